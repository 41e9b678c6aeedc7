"""Rows that are copies or near copies of each other, as oversampling or a lost id leaves them."""

import numpy as np
import pandas as pd

from tuner.data.dependence import Evidence, persistence, ranks
from tuner.data.levels import kind_of

# How many rows like it a repeated row could expect, if the columns were independent:
UNLIKELY = 0.5
UNCOMMON = 3.0
IMPOSSIBLE = 1e-3
FEWEST_PATTERNS = 50

PROBED_ROWS = 400
NEIGHBOURS = 50
JUMP = 2.5  # the next neighbour is this many times further than a near copy
FEWEST_MEASURES = 3
MOST_MEASURES = 30
MOST_ROWS_COMPARED = 50_000


def find_copies(frame: pd.DataFrame, evidence: Evidence | None = None) -> np.ndarray | None:
    """A number for each row, which copies share. None if there are none.

    A few categorical columns repeat their combinations naturally, and those rows are no copies.
    """
    serials = [name for name, column in frame.items() if _is_serial(column)]
    if 0 < len(serials) < frame.shape[1]:  # copies may have been given ids of their own
        patterns, expected = _patterns(frame.drop(columns=serials), IMPOSSIBLE)
        if (expected < IMPOSSIBLE).any():
            return _numbered(patterns, expected < IMPOSSIBLE)
    if serials or frame.empty:
        return None
    patterns, expected = _patterns(frame, UNLIKELY)
    repeated = np.isfinite(expected)
    if not (expected < UNCOMMON).any():
        return None
    if np.median(expected[repeated]) >= UNLIKELY:
        outcomes = evidence.outcomes if evidence and len(expected) >= FEWEST_PATTERNS else []
        if not any(persistence(patterns, outcome) >= 0.4 for outcome in outcomes):
            return None
        return patterns if np.median(expected[repeated]) < UNCOMMON else None
    return _numbered(patterns, expected < UNCOMMON)


def first_of_copies(frame: pd.DataFrame) -> np.ndarray:
    """Which rows are no copy of an earlier one."""
    copies = find_copies(frame)
    return np.ones(len(frame), bool) if copies is None else ~pd.Series(copies).duplicated().to_numpy()


def _is_serial(column: pd.Series) -> bool:
    if kind_of(column) == "fraction" or not column.iloc[:1000].dropna().is_unique:
        return False
    return column.count() > 0.9 * len(column) and column.dropna().is_unique


def _patterns(frame: pd.DataFrame, enough: float) -> tuple[np.ndarray, np.ndarray]:
    """Each row's combination of values, and how many rows chance gives each; infinite if it is no repeat."""
    patterns = pd.factorize(pd.util.hash_pandas_object(frame, index=False))[0]
    _, first, counts = np.unique(patterns, return_index=True, return_counts=True)
    repeated = np.flatnonzero(counts > 1)
    # Dormant accounts and empty reports are alike without being copies.
    numbers = frame.select_dtypes("number").iloc[first[repeated]]
    if numbers.shape[1]:
        repeated = repeated[(counts[repeated] <= 10) | np.nan_to_num(numbers.to_numpy(float)).any(axis=1)]
    expected = np.full(len(counts), np.inf)
    expected[repeated] = len(frame)
    for _, column in frame.items():
        if (expected[repeated] < enough).all():
            break
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        expected[repeated] *= np.bincount(codes)[codes[first[repeated]]] / len(frame)
    return patterns, expected


def _numbered(patterns: np.ndarray, is_copied: np.ndarray) -> np.ndarray:
    alone = len(is_copied) + np.arange(len(patterns))
    return pd.factorize(np.where(is_copied[patterns], patterns, alone))[0]


def find_near_copies(evidence: Evidence) -> tuple[np.ndarray, np.ndarray] | None:
    """Pairs of rows that are far nearer to each other than to the rest, if they also share the target."""
    features = evidence.features
    names = list(features.select_dtypes("number").columns[: 2 * MOST_MEASURES])
    names = [name for name in names if features[name].iloc[:1000].nunique() > 20][:MOST_MEASURES]
    if len(names) < FEWEST_MEASURES or not NEIGHBOURS <= len(features) <= MOST_ROWS_COMPARED:
        return None
    points = np.column_stack([ranks(features[name]) for name in names])
    probes = np.random.default_rng(0).permutation(len(points))[:PROBED_ROWS]
    neighbours, near = _nearest(points, probes)
    clustered = np.flatnonzero(near)
    if len(clustered) < 0.15 * len(probes):
        return None
    rows, inside, outside = (
        probes[clustered],
        neighbours[clustered, 0],
        neighbours[clustered, near[clustered]],
    )
    for outcome in evidence.outcomes:
        gain = (outcome[rows] - outcome[outside]) ** 2 - (outcome[rows] - outcome[inside]) ** 2
        # A smooth effect also makes the nearer row more alike, but explains little of the variance.
        if gain.mean() > max(4 * gain.std() / np.sqrt(len(gain)), 0.3 * outcome.var()):
            neighbours, near = _nearest(points, np.arange(len(points)))
            row, place = np.nonzero(np.arange(neighbours.shape[1]) < near[:, None])
            return row, neighbours[row, place]
    return None


def _nearest(points: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows' neighbours, nearest first, and how many of them come before the last jump in distance."""
    count = min(NEIGHBOURS, len(points) // 4)
    squares = np.sum(points**2, axis=1)
    neighbours, near = [], []
    for chunk in np.array_split(rows, 1 + len(rows) * len(points) // 2_000_000):
        squared = squares[chunk, None] + squares - 2 * points[chunk] @ points.T
        squared[np.arange(len(chunk)), chunk] = np.inf
        nearest = np.argpartition(squared, count, axis=1)[:, :count]
        nearest = np.take_along_axis(nearest, np.take_along_axis(squared, nearest, 1).argsort(axis=1), 1)
        ordered = np.take_along_axis(squared, nearest, 1).clip(1e-12)
        jumps = ordered[:, 1:] > JUMP**2 * ordered[:, :-1]
        neighbours.append(nearest)
        near.append((jumps * np.arange(1, count)).max(axis=1))
    return np.concatenate(neighbours), np.concatenate(near)
