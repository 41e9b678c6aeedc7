"""An SVM for many rows: the kernel is taken to a few hundred of them (Nystroem's method).

That makes the machine a linear one, and its cost grows no faster than the rows. The hinge is rounded
a little, so that Newton's method can fit it. The parameters are those of `SVC` and `SVR`.
"""

from collections.abc import Mapping
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from tuner.models.checks import row_weights
from tuner.models.newton import Loss, minimise
from tuner.models.svm.rbf import rbf_times
from tuner.models.weights import times_class_weights

ROUNDING = 0.25  # of the hinge, to either side, in margins or in typical deviations of the target
MOST_CELLS = 40_000_000  # rows times landmarks; more rows than that tell so few coefficients nothing new
FAINTEST = 1e-5  # of the landmarks' strongest direction; float32 cannot follow a weaker one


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
        gram = rbf_times(self.landmarks_, self.landmarks_, self.gamma, np.eye(len(self.landmarks_)))
        strengths, axes = np.linalg.eigh(gram)
        strong = strengths > FAINTEST * strengths[-1]
        whitening = axes[:, strong] / np.sqrt(strengths[strong])
        features = rbf_times(X[rows], self.landmarks_, self.gamma, whitening.astype(np.float32))
        lines = [minimise(features, _hinge(*both[:, rows], width), weights, 1 / self.C) for both in ends]
        self.dual_coef_ = whitening @ np.column_stack([line.slopes for line in lines])
        self.intercept_ = np.array([line.intercept for line in lines])

    def _answers(self, X: np.ndarray) -> np.ndarray:
        return rbf_times(X, self.landmarks_, self.gamma, self.dual_coef_) + self.intercept_


class LandmarkSVC(ClassifierMixin, _LandmarkMachine):
    """A classifier of class codes. With more than two, each is set against the rest."""

    def __init__(
        self,
        landmarks: int = 400,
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
        landmarks: int = 400,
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


def _hinge(lowest: np.ndarray, highest: np.ndarray, width: float) -> Loss:
    """The distance outside a range, with a parabola in place of each corner."""

    def loss(answers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        outside = np.array([lowest - answers, answers - highest])
        into_corner = (outside + width).clip(0, 2 * width)
        losses = into_corner**2 / (4 * width) + (outside - width).clip(min=0)
        in_corners = np.count_nonzero(np.abs(outside) < width, axis=0)
        return losses.sum(axis=0), (into_corner[1] - into_corner[0]) / (2 * width), in_corners / (2 * width)

    return loss


def _even_sample(groups: np.ndarray, size: int, random: np.random.Generator) -> np.ndarray:
    """At most `size` rows, as evenly from the groups as their sizes allow, so that a rare class is kept."""
    turn = np.empty(len(groups))
    for group in np.unique(groups):
        rows = np.flatnonzero(groups == group)
        turn[rows] = random.permutation(len(rows))
    return np.sort(np.argsort(turn, kind="stable")[: max(size, groups.max() + 1)])
