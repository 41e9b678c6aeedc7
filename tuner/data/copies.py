"""Rows that are copies of each other, as oversampling leaves them."""

from itertools import islice

import numpy as np
import pandas as pd

from tuner.data.dependence import Evidence, persistence
from tuner.data.levels import kind_of

# How many rows like it a repeated row could expect, if the columns were independent:
UNLIKELY = 0.5
UNCOMMON = 3.0
IMPOSSIBLE = 1e-3
FEWEST_PATTERNS = 50
PROBED_COLUMNS = 12


def find_copies(frame: pd.DataFrame, evidence: Evidence | None = None) -> np.ndarray | None:
    """A number for each row, which copies share. None if there are none.

    A few categorical columns repeat their combinations naturally, and those rows are no copies.
    """
    if frame.shape[1] > 2 * PROBED_COLUMNS and _rows_all_differ(frame.iloc[:, :PROBED_COLUMNS]):
        return None
    serials = [
        name for name, column in frame.items() if kind_of(column) != "fraction" and _never_repeats(column)
    ]
    if evidence and not serials:
        serials = _random_key(frame)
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


def _never_repeats(column: pd.Series) -> bool:
    if not column.iloc[:1000].dropna().is_unique:
        return False
    return column.count() > 0.9 * len(column) and column.dropna().is_unique


def _rows_all_differ(frame: pd.DataFrame) -> bool:
    """Whether these columns tell all rows apart, even without any that could be row ids."""
    unique = [name for name, column in frame.items() if _never_repeats(column)]
    if sum(kind_of(frame[name]) == "fraction" for name in unique) > 1:
        return True
    return len(unique) < frame.shape[1] and not frame.drop(columns=unique).duplicated().any()


def _random_key(frame: pd.DataFrame) -> list[str]:
    """The one column that never repeats, where three or more columns of fractions do."""
    fractions = [name for name, column in frame.items() if kind_of(column) == "fraction"]
    unique = list(islice((name for name in fractions if _never_repeats(frame[name])), 2))
    return unique if len(unique) == 1 and len(fractions) > 3 else []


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
