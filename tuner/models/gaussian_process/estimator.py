"""The mean of a Gaussian process, for numbers and for classes."""

import math
from numbers import Real
from typing import Self

import numpy as np
from scipy.linalg import solve
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import validate_data
lazy from scipy.spatial.distance import cdist

from tuner.errors import InputError
from tuner.models.checks import row_weights, whole_number
from tuner.models.gaussian_process.likelihood import SMOOTHNESSES, likeliest_kernel, matern

MOST_ROWS = 6000  # memory grows with their square, and time with their cube
MOST_STEPS = 1000
CELLS_AT_ONCE = 100_000  # of the kernel, in predicting
SHARPNESS = 2.0  # a logistic curve this steep follows the fitted shares near one half


class _Process(BaseEstimator):
    """
    Parameters
    ----------
    smoothness : 1.5 for smooth functions or 0.5 for rough ones; the Matérn kernel's nu.
    spread : how far the columns' scales are expected to differ, as the deviation of their logarithms.
    max_iter : about how many kernels are tried.
    tuning_rows : the kernel is learnt on at most this many rows. All rows are then fitted with it.
    random_state : for drawing those rows.
    """

    def __init__(
        self,
        smoothness: float = 1.5,
        spread: float = 0.5,
        max_iter: int = 12,
        tuning_rows: int = 300,
        random_state: int | None = 0,
    ) -> None:
        self.smoothness = smoothness
        self.spread = spread
        self.max_iter = max_iter
        self.tuning_rows = tuning_rows
        self.random_state = random_state

    def _check(self, n_rows: int) -> None:
        if self.smoothness not in SMOOTHNESSES:
            raise InputError(f"smoothness must be 0.5 or 1.5, not {self.smoothness!r}.")
        if not (isinstance(self.spread, Real) and 0 < float(self.spread) < math.inf):
            raise InputError(f"spread must be a number above 0, not {self.spread!r}.")
        whole_number("max_iter", self.max_iter, MOST_STEPS)
        whole_number("tuning_rows", self.tuning_rows, MOST_ROWS, least=2)
        if n_rows > MOST_ROWS:
            raise InputError(
                f'gaussian-process takes at most {MOST_ROWS:,} rows; got {n_rows:,}. Use model = "svm".'
            )

    def _fit(self, X: np.ndarray, targets: np.ndarray, sample_weight: np.ndarray | None) -> Self:
        """`targets` is rows by outputs."""
        weights = row_weights(sample_weight, len(X))
        X, targets, weights = X[weights > 0], targets[weights > 0], weights[weights > 0]
        self._check(len(X))
        self.centre_, self.mean_ = X.mean(axis=0), np.average(targets, axis=0, weights=weights)
        X, targets = X - self.centre_, targets - self.mean_
        radius = math.sqrt(X.var(axis=0).sum()) or 1.0
        deviation = math.sqrt(np.average(np.square(targets).mean(axis=1), weights=weights)) or 1.0

        some = np.random.default_rng(self.random_state).permutation(len(X))[: self.tuning_rows]
        sample = X[some] / radius, targets[some] / deviation, weights[some]
        kernel = likeliest_kernel(*sample, self.smoothness, self.spread, self.max_iter)
        self.scales_, self.noise_ = kernel.scales / radius, kernel.noise / kernel.signal
        self.rows_ = X * self.scales_
        covariance = matern(cdist(self.rows_, self.rows_), self.smoothness) + np.diag(self.noise_ / weights)
        self.duals_ = np.ascontiguousarray(solve(covariance, targets, assume_a="pos").T)
        return self

    def _means(self, X: np.ndarray) -> np.ndarray:
        scaled = (validate_data(self, X, reset=False, dtype=np.float64) - self.centre_) * self.scales_
        means, step = np.empty((len(scaled), len(self.duals_))), CELLS_AT_ONCE // len(self.rows_)
        for start in range(0, len(scaled), step):
            likeness = matern(cdist(scaled[start : start + step], self.rows_), self.smoothness)
            # Not BLAS, which rounds by a row's place in the batch.
            means[start : start + step] = np.einsum("ij,kj->ik", likeness, self.duals_)
        return means + self.mean_


class ProcessRegressor(RegressorMixin, _Process):
    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        return self._fit(X, y[:, None], sample_weight)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self._means(X)[:, 0]


class ProcessClassifier(ClassifierMixin, _Process):
    """Fits each class's 0 and 1 as numbers, with one kernel for all. A study calibrates its scores."""

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64)
        self.classes_ = np.unique(y)
        fitted = self.classes_[1:] if len(self.classes_) == 2 else self.classes_
        return self._fit(X, (y[:, None] == fitted).astype(float), sample_weight)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        shares = self._means(X)
        return softmax(
            SHARPNESS * (np.hstack([1 - shares, shares]) if len(self.classes_) == 2 else shares), 1
        )

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]
