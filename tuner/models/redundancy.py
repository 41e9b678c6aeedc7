"""Ten versions of one ratio count ten times in a distance. Damping makes them count about once."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

BLOCK = 1000  # columns whose likeness to all others is in memory at once


def unit_columns(X: np.ndarray) -> np.ndarray:
    """Centred and of length 1, so that their products are correlations. A constant column is 0."""
    centred, varies = X - X.mean(axis=0), np.ptp(X, axis=0) > 0
    return centred * (varies / np.where(varies, np.linalg.norm(centred, axis=0), 1.0))


def likeness(train: np.ndarray, columns: slice = slice(None)) -> np.ndarray:
    """Correlations to the fourth power: 1 for a copy, and next to nothing for a chance correlation."""
    unit = unit_columns(train)
    return np.square(np.square(unit[:, columns].T @ unit))


def damping(copies: np.ndarray) -> np.ndarray:
    """A column's weight, from the sum of its likenesses."""
    return 1 / np.sqrt(np.maximum(copies, 1))


class RedundancyDamper(TransformerMixin, BaseEstimator):
    """Centres each column, and shrinks it by the number of near copies it has."""

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        blocks = (slice(start, start + BLOCK) for start in range(0, X.shape[1], BLOCK))
        self.mean_ = X.mean(axis=0)
        self.weights_ = damping(np.concatenate([likeness(X, block).sum(axis=1) for block in blocks]))
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return (X - self.mean_) * self.weights_
