"""Ratios, differences and products of two columns, which trees can only approach by many small steps."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

OPERATIONS = {"/": np.divide, "-": np.subtract, "*": np.multiply}
LARGEST_VALUE = 1e30  # stands for a ratio to 0
BINS = 8
ROWS_FOR_EDGES = 256
SHRINKAGE = 5  # a bin's mean is taken as if it had this many more rows, with no residual
STEP = 0.7  # the share of what a chosen pair explains that is taken from the residuals
# Every pair is tried on a few rows, and the finalists on many.
FIRST_ROUND_CELLS = 4_000_000
FEWEST_ROWS, MOST_ROWS = 300, 10_000
FINALISTS = 200
CELLS_AT_ONCE = 100_000
DECIMALS = 9  # of a gain beside the best one, so that rounding breaks no tie

Pair = tuple[int, str, int]  # a column, an operation and another column


class Residuals(NamedTuple):
    """What a first model left unexplained. Both are rows by outputs, and include the rows' weights."""

    slopes: np.ndarray
    curvatures: np.ndarray


class PairColumns(TransformerMixin, BaseEstimator):
    """Appends a column for each pair. Fitting it again keeps the pairs."""

    def __init__(self, pairs: Sequence[Pair] = ()) -> None:
        self.pairs = pairs

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        self.n_features_in_ = X.shape[1]
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return np.hstack([X, _values(X.T, self.pairs).T])


def best_pairs(
    X: np.ndarray, usable: Sequence[int], residuals: Residuals, count: int, seed: int
) -> list[Pair]:
    """Choose pairs one after another, each for what it explains of the residuals that are left.

    Parameters
    ----------
    X : ndarray
        Rows by columns, in their own units. It may have gaps.
    usable : sequence of int
        The columns to combine.
    residuals : Residuals
    count : int
        The most pairs to choose.
    seed : int
        For the samples of rows.

    Returns
    -------
    list of Pair
    """
    pairs = [(one, sign, other) for sign in OPERATIONS for one, other in combinations(usable, 2)]
    if not (pairs and residuals.slopes.any()):
        return []
    random = np.random.default_rng(seed)
    if len(pairs) > FINALISTS:
        n_rows = min(max(FIRST_ROUND_CELLS // len(pairs), FEWEST_ROWS), MOST_ROWS)
        columns, sampled = _sample(X, residuals, n_rows, random)
        step = CELLS_AT_ONCE // columns.shape[1]
        blocks = (_values(columns, pairs[start : start + step]) for start in range(0, len(pairs), step))
        gains = np.concatenate([_fit_bins(_above_edges(block), sampled).gains for block in blocks])
        pairs = [pairs[at] for at in _best_first(gains)[:FINALISTS]]

    columns, left = _sample(X, residuals, MOST_ROWS, random)
    above = _above_edges(_values(columns, pairs))
    chosen: list[int] = []
    for _ in range(min(count, len(pairs))):
        fit = _fit_bins(above, left)
        best = next(at for at in _best_first(fit.gains) if at not in chosen)
        chosen.append(best)
        explained = fit.means[:, best][above[:, best].sum(axis=0)]
        left = left._replace(slopes=left.slopes - STEP * left.curvatures * explained)
    return [pairs[at] for at in chosen]


def _values(columns: np.ndarray, pairs: Sequence[Pair]) -> np.ndarray:
    """Pairs by rows, from columns by rows."""
    values = np.empty((len(pairs), columns.shape[1]))
    with np.errstate(all="ignore"):
        for own, (one, sign, other) in zip(values, pairs, strict=True):
            OPERATIONS[sign](columns[one], columns[other], out=own)
    return values.clip(-LARGEST_VALUE, LARGEST_VALUE, out=values)


def _sample(
    X: np.ndarray, residuals: Residuals, n_rows: int, random: np.random.Generator
) -> tuple[np.ndarray, Residuals]:
    """Up to about so many rows in random order, as columns by rows, with residuals that make up for the rest.

    Half of the chances follow the size of the residual, so that a rare class is kept.
    """
    chances = np.ones(len(X))
    if len(X) > n_rows:
        sizes = np.abs(residuals.slopes).sum(axis=1)
        chances = np.minimum(n_rows * (sizes / sizes.sum() + 1 / len(X)) / 2, 1)
    rows = random.permutation(np.flatnonzero(random.random(len(X)) < chances))
    return np.ascontiguousarray(X[rows].T), Residuals(
        *(part[rows] / chances[rows, None] for part in residuals)
    )


def _above_edges(values: np.ndarray) -> np.ndarray:
    """Edges by pairs by rows: whether a value is above each edge of its bins. Gaps are above all."""
    ordered = np.sort(values[:, :ROWS_FOR_EDGES], axis=1)
    edges = ordered[:, np.arange(1, BINS) * ordered.shape[1] // BINS].T
    return ~(values <= np.nan_to_num(edges, nan=np.inf)[:, :, None])


class _BinFit(NamedTuple):
    means: np.ndarray  # bins by pairs by outputs
    gains: np.ndarray  # by pair


def _fit_bins(above: np.ndarray, residuals: Residuals) -> _BinFit:
    both = np.hstack(residuals)
    in_all = np.broadcast_to(both.sum(axis=0), (above.shape[1], both.shape[1]))
    beyond = [in_all, *(of_edge.astype(float) @ both for of_edge in above), np.zeros_like(in_all)]
    slopes, curvatures = np.split(-np.diff(beyond, axis=0), 2, axis=2)
    means = slopes / (curvatures + SHRINKAGE * residuals.curvatures.mean())
    return _BinFit(means, (means * slopes).sum(axis=(0, 2)))


def _best_first(gains: np.ndarray) -> list[int]:
    return np.argsort(-np.round(gains / (gains.max() or 1.0), DECIMALS), kind="stable").tolist()
