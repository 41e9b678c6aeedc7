"""`auto`: the optimizer that suits the space, and the trials that were spent so far."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tuner.optimizers.contract import Losses
from tuner.optimizers.evolution import MOST_LEVELS, Cmaes, CmaesOptions
from tuner.optimizers.genetic import Nsga2, Nsga2Options
from tuner.optimizers.samplers import Tpe, TpeOptions
from tuner.optimizers.surrogate import Surrogate
from tuner.space import Range, Space

SMALL_SPACE = 200  # candidates
SURROGATE_TRIALS = 300
SURROGATE_TRIALS_PER_AXIS = 40
TPE_TRIALS_FOR_A_FRONT = 200
REFINING_STEP = 0.02  # as a share of each range


class _Stage(NamedTuple):
    build: Callable[..., Any]  # an optimizer, from the space, the seed and the points that were tried
    until: float = math.inf  # trials


class Staged:
    """One optimizer after another, each with the trials before it as its starts.

    The stages count trials, not shares of the budget, so a larger budget continues a smaller one.
    """

    several_objectives = True

    def __init__(self, space: Space, seed: int, starts: Sequence[np.ndarray], objectives: int = 1) -> None:
        self._space = space
        self._seed = seed
        self._stages = _stages_for(space, objectives)
        self._points = list(starts)
        self._losses: list[Any] = []
        self._optimizer = self._stages[0].build(space, seed, starts)

    def tell_starts(self, losses: Losses) -> None:
        self._losses += losses
        self._optimizer.tell_starts(losses)

    def ask(self) -> Sequence[np.ndarray]:
        if len(self._losses) >= self._stages[0].until:
            del self._stages[0]
            self._optimizer = self._stages[0].build(self._space, self._seed, list(self._points))
            self._optimizer.tell_starts(list(self._losses))
        points = self._optimizer.ask()
        self._points += points
        return points

    def tell(self, losses: Losses) -> None:
        self._losses += losses
        self._optimizer.tell(losses)


def _stages_for(space: Space, objectives: int) -> list[_Stage]:
    tpe = partial(Tpe, options=TpeOptions(), objectives=objectives)
    ranges = [axis for axis in space.axes if isinstance(axis, Range)]
    if space.mask or not ranges or space.size <= SMALL_SPACE:
        return [_Stage(tpe)]
    if objectives > 1:
        nsga2 = partial(Nsga2, options=Nsga2Options(), objectives=objectives)
        return [_Stage(tpe, TPE_TRIALS_FOR_A_FRONT), _Stage(nsga2)]
    if all(axis.count <= MOST_LEVELS for axis in ranges):
        return [_Stage(Surrogate)]
    trials = max(SURROGATE_TRIALS, SURROGATE_TRIALS_PER_AXIS * space.n_axes)
    return [_Stage(Surrogate, trials), _Stage(partial(Cmaes, options=CmaesOptions(sigma0=REFINING_STEP)))]
