"""The default of `minimize`: the optimizer that suits the space and the trials that were spent so far."""

from collections.abc import Sequence

import numpy as np

from tuner.optimizers.contract import Losses, Optimizer
from tuner.optimizers.evolution import MOST_LEVELS, Cmaes, CmaesOptions
from tuner.optimizers.samplers import Nsga2, Nsga2Options, Tpe, TpeOptions
from tuner.space import Choice, Range, Space

FIRST_TRIALS = 24
TRIALS_PER_CHOICE = 8  # for each value of a choice: TPE is the better judge of those
TRIALS_FOR_A_FRONT = 200
REFINING_STEP = 0.12  # as a share of each range


class Staged:
    """TPE finds a good region in few trials, and CMA-ES goes on from its best point.

    With several objectives NSGA-II goes on from TPE's trials. A space with no continuous range stays with
    TPE. The stages count trials, not shares of the budget, so a larger budget continues a smaller one.
    """

    several_objectives = True

    def __init__(self, space: Space, seed: int, starts: Sequence[np.ndarray], objectives: int = 1) -> None:
        self._space = space
        self._seed = seed
        self._objectives = objectives
        self._first = Tpe(space, seed, starts, TpeOptions(), objectives)
        self._current: Optimizer = self._first
        self._points = list(starts)
        self._losses: list = []

    def tell_starts(self, losses: Losses) -> None:
        self._losses += losses
        self._first.tell_starts(losses)

    def ask(self) -> Sequence[np.ndarray]:
        if self._current is self._first and len(self._losses) >= self._first_stage():
            self._current = self._second()
        points = self._current.ask()
        if self._current is self._first:
            self._points += points
        return points

    def tell(self, losses: Losses) -> None:
        if self._current is self._first:
            self._losses += losses
        self._current.tell(losses)

    def _first_stage(self) -> float:
        """How many trials TPE gets."""
        axes = self._space.axes
        if not any(isinstance(axis, Range) and axis.count > MOST_LEVELS for axis in axes):
            return np.inf
        if self._objectives > 1:
            return TRIALS_FOR_A_FRONT
        return FIRST_TRIALS + TRIALS_PER_CHOICE * sum(axis.count for axis in axes if isinstance(axis, Choice))

    def _second(self) -> Optimizer:
        second: Nsga2 | Cmaes
        if self._objectives > 1:
            second = Nsga2(self._space, self._seed, self._points, Nsga2Options(), self._objectives)
        else:
            second = Cmaes(self._space, self._seed, self._points, CmaesOptions(sigma0=REFINING_STEP))
        second.tell_starts(self._losses)
        return second
