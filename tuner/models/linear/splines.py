"""Linear splines: each column's effect may bend at a few of its quantiles."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from tuner.models.checks import whole_number

MOST_PIECES = 100


def pieces_of(splines: Any) -> int:
    """From the `splines` parameter. One piece is a straight line."""
    return max(1, whole_number("splines", splines or 0, MOST_PIECES, least=0))


class Ramps(TransformerMixin, BaseEstimator):
    """Cuts each column into ramps that add up to it. Each rises between two knots, and is flat elsewhere.

    A coefficient is thus a slope, and slopes of one sign make a monotone curve. The ramps are scaled
    so that a straight line costs the same penalty as it does without them.
    """

    def __init__(self, pieces: int = 3) -> None:
        self.pieces = pieces

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        at = np.linspace(0, len(X) - 1, self.pieces + 1).round().astype(int)
        knots = np.sort(X, axis=0)[at].T
        rises = knots[:, 1:] > knots[:, :-1]
        rises[~rises.any(axis=1), 0] = True  # a constant column keeps its place
        self.column_, piece = np.nonzero(rises)
        self.low_, self.high_ = knots[self.column_, piece], knots[self.column_, piece + 1]
        self.scale_ = np.sqrt(rises.sum(axis=1))[self.column_]
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        ramps = X.take(self.column_, axis=1).clip(self.low_, self.high_)
        ramps -= (self.low_ + self.high_) / 2
        ramps *= self.scale_
        return ramps
