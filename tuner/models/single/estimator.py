"""A model of one column: the one whose best monotone curve fits the target most closely."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.linear_model import LogisticRegression

LEAST_SLOPE = 1e-3


class _Single(BaseEstimator):
    """`directions` holds 1 or -1 for a column that may only raise or lower the prediction, or else 0."""

    def __init__(self, directions: Sequence[int] | None = None) -> None:
        self.directions = directions

    def _choose(self, X: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        """`targets` has a row for each thing to predict, and their gains add up."""
        centred = targets - np.average(targets, axis=1, weights=weights, keepdims=True)
        gains = np.zeros((X.shape[1], len(targets), 2))  # last, falling and rising
        for column, values in enumerate(X.T):
            place = np.unique(values, return_inverse=True)[1]
            totals = np.bincount(place, weights)
            for index, target in enumerate(centred):
                means = np.bincount(place, weights * target) / totals
                for rising in (0, 1):
                    curve = isotonic_regression(means, weights=totals, increasing=bool(rising)).x
                    gains[column, index, rising] = totals @ curve**2
        if self.directions is not None:
            gains[np.greater(self.directions, 0), :, 0] = -1
            gains[np.less(self.directions, 0), :, 1] = -1
        self.column_ = int(gains.max(axis=2).sum(axis=1).argmax())
        self.direction_ = 1 if gains[self.column_, -1].argmax() else -1
        self.n_features_in_ = X.shape[1]


class SingleRegressor(RegressorMixin, _Single):
    """Predicts by straight lines through the middles of the monotone curve's steps."""

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        self._choose(X, y[None], weights)
        values, place = np.unique(X[:, self.column_], return_inverse=True)
        totals = np.bincount(place, weights)
        means = np.bincount(place, weights * y) / totals
        curve = isotonic_regression(means, weights=totals, increasing=self.direction_ > 0)
        starts = curve.blocks[:-1]
        self.knots_ = np.add.reduceat(values * totals, starts) / curve.weights
        self.heights_ = curve.x[starts]
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.interp(X[:, self.column_], self.knots_, self.heights_)


class SingleClassifier(ClassifierMixin, _Single):
    """A logistic regression on the column, so that its scores order rows exactly as the column does."""

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        self.classes_ = np.unique(y)
        told_apart = self.classes_[1:] if len(self.classes_) == 2 else self.classes_
        self._choose(X, (y == told_apart[:, None]).astype(float), weights)
        column = X[:, [self.column_]]
        logistic = LogisticRegression().fit(column, y, sample_weight=weights)
        self.slopes_, self.intercepts_ = logistic.coef_[:, 0], logistic.intercept_
        if len(self.classes_) == 2 and self.slopes_[0] * self.direction_ <= 0:
            share = np.average(y == self.classes_[1], weights=weights)
            self.slopes_ = np.array([LEAST_SLOPE * self.direction_])
            self.intercepts_ = np.log(share / (1 - share)) - self.slopes_ * column.mean()
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        margins = X[:, [self.column_]] * self.slopes_ + self.intercepts_
        return expit(np.hstack([-margins, margins])) if len(self.classes_) == 2 else softmax(margins, axis=1)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]
