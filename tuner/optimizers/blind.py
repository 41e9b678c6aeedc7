"""Random and grid search, which take no notice of the losses."""

from collections.abc import Sequence

import numpy as np

from tuner.optimizers.contract import Losses, Options
from tuner.space import Space

RANDOM_BATCH = 8
GRID_BATCH = 64


class Random:
    """Every point of the cube is as likely as any other."""

    several_objectives = True

    def __init__(self, space: Space, seed: int, starts: Sequence[np.ndarray], objectives: int = 1) -> None:
        self._random = np.random.default_rng(seed)
        self._n_axes = space.n_axes

    def ask(self) -> Sequence[np.ndarray]:
        return list(self._random.uniform(size=(RANDOM_BATCH, self._n_axes)))

    def tell(self, losses: Losses) -> None:
        """The next points do not depend on them."""


class GridOptions(Options):
    def check(self, space: Space, objectives: int, place: str) -> None:
        space.check_grid(place)


class Grid:
    """Every point once, shuffled so that a budget short of the grid still spans it."""

    Options = GridOptions
    exhaustive = True
    several_objectives = True

    def __init__(
        self, space: Space, seed: int, starts: Sequence[np.ndarray], options: GridOptions, objectives: int = 1
    ) -> None:
        self._waiting = np.random.default_rng(seed).permutation(np.array(list(space.grid())))

    def ask(self) -> Sequence[np.ndarray]:
        batch, self._waiting = np.split(self._waiting, [GRID_BATCH])
        return list(batch)

    def tell(self, losses: Losses) -> None:
        """The next points do not depend on them."""
