"""CMA-ES, in the variant of the `cmaes` library that also takes integers and choices."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field, StrictInt
lazy from cmaes import CatCMAwM

from tuner.optimizers.contract import Losses, Options
from tuner.optimizers.masks import units_of
from tuner.space import Choice, Range, Space

USUAL_STEP = 0.2  # as a share of each range
MOST_LEVELS = 200  # a range with more values than this is searched as if it were continuous
TRUST_IN_START = 0.5  # the share of first draws that copy a choice from the best start
FIRST_FLIPS = 2.0  # features that a first draw adds to the best start's mask, and drops from it
SMALLEST_SPREAD = 1e-8  # of a generation along the cube's axes
MOST_DOUBLINGS = 4


class CmaesOptions(Options):
    """Named as in Optuna's `CmaEsSampler`."""

    sigma0: float = Field(default=USUAL_STEP, gt=0, le=1, strict=True)  # the first descent's first steps
    popsize: StrictInt | None = Field(default=None, ge=4, le=10_000)  # default: 4 + 3 ln(axes)


class Cmaes:
    """Begins at the best start, or in the middle. Once it has settled it begins anew, twice as large."""

    Options = CmaesOptions

    def __init__(self, space: Space, seed: int, starts: Sequence[np.ndarray], options: CmaesOptions) -> None:
        self._space = space
        self._options = options
        self._starts = starts
        self._random = np.random.default_rng(seed)
        self._restarts = 0
        self._run = self._begin(None)

    def tell_starts(self, losses: Losses) -> None:
        if np.isfinite(min(losses)):
            self._run = self._begin(self._starts[int(np.argmin(losses))])

    def ask(self) -> Sequence[np.ndarray]:
        return self._run.ask()

    def tell(self, losses: Losses) -> None:
        self._run.tell(losses)
        if self._run.has_settled:
            self._restarts += 1
            self._run = self._begin(None)

    def _begin(self, start: np.ndarray | None) -> _Run:
        size = self._options.popsize or 4 + math.floor(3 * math.log(self._space.n_axes))
        size *= 2 ** min(self._restarts, MOST_DOUBLINGS)
        if start is not None:
            centre = start
        elif self._restarts:
            centre = self._random.uniform(size=self._space.n_axes)
        else:
            centre = np.full(self._space.n_axes, 0.5)
        chances = _first_chances(self._space, start)
        sigma = USUAL_STEP if self._restarts else self._options.sigma0
        return _Run(self._space, centre, sigma, chances, size, self._random)


class _Run:
    """One descent. The library takes continuous, stepped and unordered values apart."""

    def __init__(
        self,
        space: Space,
        centre: np.ndarray,
        sigma: float,
        chances: list[np.ndarray],
        size: int,
        random: np.random.Generator,
    ) -> None:
        self._space = space
        self._random = random
        ranges = {index: axis for index, axis in enumerate(space.axes) if isinstance(axis, Range)}
        self._continuous = [index for index, axis in ranges.items() if axis.count > MOST_LEVELS]
        self._stepped = [index for index, axis in ranges.items() if axis.count <= MOST_LEVELS]
        self._choices = [index for index in range(len(space.axes)) if index not in ranges]
        self._counts = np.array([space.axes[index].count for index in self._choices])
        self._strategy = CatCMAwM(
            x_space=[[0.0, 1.0]] * len(self._continuous) or None,
            z_space=[_levels(ranges[index]) for index in self._stepped] or None,
            c_space=[len(row) for row in chances] or None,
            population_size=size,
            mean=centre[self._continuous + self._stepped],
            sigma=sigma,
            cov=np.eye(len(ranges)),
            cat_param=_padded(chances) if chances else None,
            seed=int(random.integers(2**32)),
        )
        self._patience = 10 + math.ceil(30 * max(len(ranges), 1) / size)  # generations with no gain
        self._lowest = self._lowest_middle = math.inf
        self._stalled = 0
        self._solutions: list[Any] = []
        self.has_settled = False

    def ask(self) -> list[np.ndarray]:
        self._solutions = [self._strategy.ask() for _ in range(self._strategy.population_size)]
        return [self._point(solution) for solution in self._solutions]

    def tell(self, losses: Losses) -> None:
        best, middle = min(losses), sorted(losses)[len(losses) // 2]
        # The middle counts too, so that one lucky draw does not end a descent that is still gaining.
        gained = best < self._lowest or middle < self._lowest_middle
        self._stalled = 0 if gained else self._stalled + 1
        self._lowest, self._lowest_middle = min(self._lowest, best), min(self._lowest_middle, middle)
        self.has_settled = self._stalled >= self._patience or self._has_shrunk() or math.isinf(self._lowest)
        if not self.has_settled:
            # Ranks, since the library's penalty for leaving the cube cannot weigh a failure's infinity.
            ranks = np.argsort(np.argsort(losses, kind="stable")).astype(float)
            self._strategy.tell(list(zip(self._solutions, ranks, strict=True)))

    def _has_shrunk(self) -> bool:
        if not self._continuous:
            return False
        spread = np.ptp([solution.x for solution in self._solutions], axis=0)
        # With other axes, a generation that is held at the bounds may still have more to find.
        return len(self._continuous) == self._space.n_axes and spread.max() < SMALLEST_SPREAD

    def _point(self, solution: Any) -> np.ndarray:
        point = np.empty(self._space.n_axes)
        if self._continuous:
            point[self._continuous] = solution.x
        if self._stepped:
            point[self._stepped] = solution.z
        if solution.c is not None:
            chosen, on = np.split(solution.c.argmax(axis=1), [len(self._choices)])
            point[self._choices] = (chosen + 0.5) / self._counts
            point[len(self._space.axes) :] = units_of(on == 1, self._random)
        return point


def _levels(axis: Range) -> list[float]:
    return [axis.unit(axis.nth(index)) for index in range(int(axis.count))]


def _first_chances(space: Space, start: np.ndarray | None) -> list[np.ndarray]:
    """Of each value of each choice, then of each feature being off and on."""
    chances = []
    for index, axis in enumerate(space.axes):
        if isinstance(axis, Choice):
            count = len(axis.values)
            row = np.full(count, 1 / count)
            if start is not None:
                row *= 1 - TRUST_IN_START
                row[min(int(start[index] * count), count - 1)] += TRUST_IN_START
            chances.append(row)
    if space.mask is None:
        return chances
    if start is None:
        middle_size = (space.mask.fewest + space.mask.most) / 2
        on = np.full(space.n_mask_axes, min(middle_size / space.n_mask_axes, 0.9))
    else:
        kept = space.mask.decode(start[len(space.axes) :])
        dropped, added = (min(FIRST_FLIPS / max(side.sum(), 1), 0.25) for side in (kept, ~kept))
        on = np.where(kept, 1 - dropped, added)
    return chances + list(np.column_stack([1 - on, on]))


def _padded(rows: list[np.ndarray]) -> np.ndarray:
    table = np.zeros((len(rows), max(len(row) for row in rows)))
    for index, row in enumerate(rows):
        table[index, : len(row)] = row
    return table
