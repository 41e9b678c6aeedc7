"""A model of one column: the one whose best monotone curve fits the target most closely."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy.special import entr, expit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
lazy from scipy.optimize import isotonic_regression

from tuner.models.checks import row_weights
from tuner.models.linear.signed import fit_logistic, two_class_scores

LEAST_SLOPE = 1e-3


class _Single(BaseEstimator):
    """`directions` holds 1 or -1 for a column that may only raise or lower the prediction, or else 0."""

    def __init__(self, directions: Sequence[int] | None = None) -> None:
        self.directions = directions

    def _choose(self, X: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        """`targets` has a row for each thing to predict, and their losses add up."""
        losses = np.full((X.shape[1], len(targets), 2), np.inf)  # last, of a falling and a rising curve
        for column, values in enumerate(np.ascontiguousarray(X.T)):
            direction = 0 if self.directions is None else self.directions[column]
            _, totals, means = _by_value(values, targets, weights)
            for rising in [direction > 0] if direction else [False, True]:
                for index, of_target in enumerate(means):
                    curve = isotonic_regression(of_target, weights=totals, increasing=rising)
                    losses[column, index, int(rising)] = curve.weights @ self._loss(
                        curve.x[curve.blocks[:-1]]
                    )
        self.column_ = int(losses.min(axis=2).sum(axis=1).argmin())
        self.direction_ = 1 if losses[self.column_, -1].argmin() else -1
        self.n_features_in_ = X.shape[1]

    def _loss(self, means: np.ndarray) -> np.ndarray:
        """Of predicting each step's mean: the log loss, or the squared error less a constant."""
        return entr(means) + entr((1 - means).clip(min=0)) if is_classifier(self) else -(means**2)


def _by_value(
    values: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct values, their weights, and each target's mean at them."""
    order = values.argsort()
    values, weights = values[order], weights[order]
    starts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
    totals = np.add.reduceat(weights, starts)
    return values[starts], totals, np.add.reduceat(targets[:, order] * weights, starts, axis=1) / totals


class SingleRegressor(RegressorMixin, _Single):
    """Predicts by straight lines through the middles of the monotone curve's steps."""

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        weights = row_weights(sample_weight, len(y))
        self._choose(X, y[None] - y.mean(), weights)
        values, totals, (means,) = _by_value(X[:, self.column_], y[None], weights)
        curve = isotonic_regression(means, weights=totals, increasing=self.direction_ > 0)
        starts = curve.blocks[:-1]
        self.knots_, self.heights_ = np.add.reduceat(values * totals, starts) / curve.weights, curve.x[starts]
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.interp(X[:, self.column_], self.knots_, self.heights_)


class SingleClassifier(ClassifierMixin, _Single):
    """A logistic regression on the column, so that its scores order rows exactly as the column does.

    With more than two classes, each is set against the rest.
    """

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        weights = row_weights(sample_weight, len(y))
        self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise ValueError("the training rows hold only one class")
        told_apart = self.classes_[1:] if len(self.classes_) == 2 else self.classes_
        targets = y == told_apart[:, None]
        self._choose(X, targets, weights)
        signs = np.array([self.direction_]) if len(targets) == 1 else None
        lines = [fit_logistic(X[:, [self.column_]], target, weights, 1.0, signs) for target in targets]
        self.slopes_ = np.array([line.slopes[0] or LEAST_SLOPE * self.direction_ for line in lines])
        self.intercepts_ = np.array([line.intercept for line in lines])
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        log_odds = X[:, [self.column_]] * self.slopes_ + self.intercepts_
        if len(self.classes_) == 2:
            return two_class_scores(log_odds[:, 0])
        return expit(log_odds) / expit(log_odds).sum(axis=1, keepdims=True)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]
