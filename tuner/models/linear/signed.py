"""Logistic and ridge regression whose slopes keep stated signs. The parameters are scikit-learn's."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from tuner.models.checks import row_weights
from tuner.models.linear.newton import Line, logistic_loss, minimise, squared_loss
from tuner.models.weights import times_class_weights


def fit_logistic(
    X: np.ndarray, is_positive: np.ndarray, weights: np.ndarray, alpha: float, signs: np.ndarray | None = None
) -> Line:
    odds = weights[is_positive].sum() / weights[~is_positive].sum()
    return minimise(X, logistic_loss(is_positive), weights, alpha, signs, start=np.log(odds))


def two_class_scores(log_odds: np.ndarray) -> np.ndarray:
    return expit(np.column_stack([-log_odds, log_odds]))


class SignedLogistic(ClassifierMixin, BaseEstimator):
    """For two class codes. `signs` has 1, -1 or 0 for each column."""

    def __init__(
        self,
        signs: Sequence[int] | None = None,
        alpha: float = 1.0,
        class_weight: str | Mapping[int, float] | None = None,
    ) -> None:
        self.signs = signs
        self.alpha = alpha
        self.class_weight = class_weight

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        self.classes_ = np.unique(y)
        if len(self.classes_) != 2:
            raise ValueError(f"the training rows hold {len(self.classes_)} class(es), not two")
        weights = times_class_weights(row_weights(sample_weight, len(y)), y, self.class_weight)
        signs = None if self.signs is None else np.array(self.signs)
        slopes, intercept = fit_logistic(X, y == self.classes_[1], weights, self.alpha, signs)
        self.coef_, self.intercept_ = slopes[None], np.array([intercept])
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return two_class_scores(X @ self.coef_[0] + self.intercept_[0])

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class SignedRidge(RegressorMixin, BaseEstimator):
    """`signs` has 1, -1 or 0 for each column."""

    def __init__(self, signs: Sequence[int] | None = None, alpha: float = 1.0) -> None:
        self.signs = signs
        self.alpha = alpha

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        weights, signs = (
            row_weights(sample_weight, len(y)),
            None if self.signs is None else np.array(self.signs),
        )
        mean, scale = y.mean(), y.std() or 1.0
        slopes, intercept = minimise(X, squared_loss((y - mean) / scale), weights, self.alpha, signs)
        self.coef_, self.intercept_ = slopes * scale, float(intercept * scale + mean)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X @ self.coef_ + self.intercept_
