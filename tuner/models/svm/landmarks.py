"""An SVM for many rows: the kernel is taken to a sample of them (Nystroem's method).

That makes the machine a linear one, and its cost grows no faster than the rows. The hinge is rounded
a little, so that it has a gradient. The parameters are those of `SVC` and `SVR`.
"""

from collections.abc import Mapping
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from tuner.models.checks import row_weights
from tuner.models.svm.primal import solve
from tuner.models.svm.rbf import rbf_times
from tuner.models.weights import times_class_weights

ROUNDING = 0.25  # of the hinge, to either side, in margins or in typical deviations of the target
MOST_CELLS = 60_000_000  # rows times landmarks; a longer table is sampled


class _LandmarkMachine(BaseEstimator):
    C: float
    gamma: float
    landmarks: int
    random_state: int

    def _fit(
        self, X: np.ndarray, groups: np.ndarray, weights: np.ndarray, ends: np.ndarray, width: float
    ) -> None:
        """`ends` is machines by 2 by rows: the lowest and the highest answer that cost a row nothing."""
        random = np.random.default_rng(self.random_state)
        rows = _even_sample(groups, MOST_CELLS // self.landmarks, random)
        weights = (
            weights[rows]
            * (np.bincount(groups, weights) / np.bincount(groups[rows], weights[rows]))[groups[rows]]
        )
        self.landmarks_ = X[_even_sample(groups, self.landmarks, random)]
        self.dual_coef_, self.intercept_ = solve(
            X[rows], self.landmarks_, self.gamma, self.C * weights, ends[:, :, rows], width
        )

    def _answers(self, X: np.ndarray) -> np.ndarray:
        return rbf_times(X, self.landmarks_, self.gamma, self.dual_coef_, np.float32) + self.intercept_


class LandmarkSVC(ClassifierMixin, _LandmarkMachine):
    """A classifier of class codes. With more than two, each is set against the rest."""

    def __init__(
        self,
        landmarks: int = 2000,
        C: float = 1.0,
        gamma: float = 1.0,
        class_weight: str | Mapping[int, float] | None = None,
        random_state: int = 0,
    ) -> None:
        self.landmarks = landmarks
        self.C = C
        self.gamma = gamma
        self.class_weight = class_weight
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        weights = times_class_weights(row_weights(sample_weight, len(y)), y, self.class_weight)
        told_apart = self.classes_[1:] if len(self.classes_) == 2 else self.classes_
        ends = np.where(y == told_apart[:, None, None], [[1.0], [np.inf]], [[-np.inf], [-1.0]])
        self._fit(X, codes, weights, ends, ROUNDING)
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        answers = self._answers(X)
        return answers[:, 0] if len(self.classes_) == 2 else answers

    def predict(self, X: np.ndarray) -> np.ndarray:
        decision = self.decision_function(X)
        return self.classes_[decision.argmax(axis=1) if decision.ndim == 2 else (decision > 0).astype(int)]


class LandmarkSVR(RegressorMixin, _LandmarkMachine):
    def __init__(
        self,
        landmarks: int = 2000,
        C: float = 1.0,
        gamma: float = 1.0,
        epsilon: float = 0.1,
        random_state: int = 0,
    ) -> None:
        self.landmarks = landmarks
        self.C = C
        self.gamma = gamma
        self.epsilon = epsilon
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        centre = np.median(y)
        ends = np.array([[y - centre - self.epsilon, y - centre + self.epsilon]])
        width = ROUNDING * (np.abs(y - centre).mean() or 1.0)
        self._fit(X, np.zeros(len(y), np.int64), row_weights(sample_weight, len(y)), ends, width)
        self.intercept_ += centre
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self._answers(X)[:, 0]


def _even_sample(groups: np.ndarray, size: int, random: np.random.Generator) -> np.ndarray:
    """At most `size` rows, as evenly from the groups as their sizes allow, so that a rare class is kept."""
    turn = np.empty(len(groups))
    for group in np.unique(groups):
        rows = np.flatnonzero(groups == group)
        turn[rows] = random.permutation(len(rows))
    return np.sort(np.argsort(turn, kind="stable")[: max(size, groups.max() + 1)])
