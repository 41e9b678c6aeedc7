"""Keeps every size of a front improving, whichever optimizer leads the search."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tuner.optimizers.contract import Losses, Optimizer
from tuner.space import Space

NUDGE = 0.1  # the deviation of a step in the parameters, as a share of each range


class _Best(NamedTuple):
    loss: float
    parameters: np.ndarray  # their axes of the cube
    features: np.ndarray  # a mask


class EverySize:
    """Takes turns with `leader`, and in its turn tries one variant of each size's best candidate.

    An optimizer settles on the one size that scores best. Left to itself it would tune that size alone,
    and the front would credit to features what was due to tuning.
    """

    def __init__(self, space: Space, seed: int, leader: Optimizer, has_starts: bool) -> None:
        assert space.mask is not None
        self._space, self._mask = space, space.mask
        self._leader = leader
        self._random = np.random.default_rng([seed, 1])
        self._best: dict[int, _Best] = {}
        self._asked: Sequence[np.ndarray] = []
        self._is_own_turn = not has_starts
        self._turns = 0
        self._leaders_points = 0  # since the last turn

    def ask(self) -> Sequence[np.ndarray]:
        sizes = self._mask.sizes
        if not self._is_own_turn:
            self._asked = self._leader.ask()
        elif untried := [size for size in sizes if size not in self._best]:
            self._asked = [self._first_point(size) for size in untried]
        else:
            self._turns += 1
            self._asked = [self._variant(size) for size in sizes]
        return self._asked

    def tell(self, losses: Losses) -> None:
        n_parameters, n_sizes = len(self._space.axes), len(self._mask.sizes)
        for point, loss in zip(self._asked, losses, strict=True):
            features = self._mask.decode(point[n_parameters:])
            size = int(np.count_nonzero(features))
            if size not in self._best or loss < self._best[size].loss:
                self._best[size] = _Best(loss, point[:n_parameters].copy(), features)
        if self._is_own_turn:
            self._is_own_turn, self._leaders_points = False, 0
        else:
            self._leader.tell(losses)
            self._leaders_points += len(losses)
            self._is_own_turn = self._leaders_points >= n_sizes or len(self._best) < n_sizes

    def _first_point(self, size: int) -> np.ndarray:
        parameters = self._overall_best().parameters if self._best else self._space.start(np.empty(0))
        return self._point(parameters, np.zeros(self._space.n_features), size)

    def _variant(self, size: int) -> np.ndarray:
        """In turn: the best parameters of all, a neighbouring size's features, a nudge, and a swap."""
        own, best = self._best[size], self._overall_best()
        parameters, heights = own.parameters, own.features.astype(float)
        moves = ("borrow", "neighbour", "nudge", "swap") if len(parameters) else ("neighbour", "swap")
        move = moves[(self._turns - 1) % len(moves)]
        if move == "borrow" or math.isinf(own.loss):
            parameters = best.parameters
        if move == "nudge":
            parameters = self._random.normal(parameters, NUDGE).clip(0, 1)
        elif move == "neighbour":
            heights += 2 * self._best[self._neighbour(size)].features
        elif move == "swap" and not own.features.all():
            heights[self._random.choice(np.flatnonzero(~own.features))] = 2
        return self._point(parameters, heights, size)

    def _neighbour(self, size: int) -> int:
        sizes = self._mask.sizes
        place = sizes.index(size) + int(self._random.choice([-1, 1]))
        return sizes[min(max(place, 0), len(sizes) - 1)]

    def _overall_best(self) -> _Best:
        return min(self._best.values(), key=lambda best: best.loss)

    def _point(self, parameters: np.ndarray, heights: np.ndarray, size: int) -> np.ndarray:
        """With the `size` highest features. Heights are whole numbers, and chance decides between equals."""
        features = self._mask.highest(heights + self._random.uniform(size=len(heights)), size)
        return np.concatenate([parameters, self._mask.encode(features)])
