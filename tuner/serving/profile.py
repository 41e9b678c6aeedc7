"""How each feature was spread in the training rows: what drift, reasons and examples are measured from."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tuner.results import Stored

BINS = 10
MOST_CATEGORIES = 20
MOST_ROWS = 50_000
FEWEST_IN_A_BIN = 0.5  # rows, so that an empty bin has a logarithm
GAP_WORDS = ("NA", "None")  # categories to us, and gaps to pandas.read_csv


class Spread(Stored):
    """Numbers fall between `edges`, and text into `categories` or the rest. The last share is the gaps'."""

    edges: list[float] = []
    categories: list[str] | None = None  # the commonest first; None for numbers
    shares: list[float]
    middle: float | str | None  # the median, or the commonest category
    is_whole: bool = False
    gap_word: str | None = None  # a category that pandas reads as a gap, where the column had no real gaps

    def counts(self, column: pd.Series) -> np.ndarray:
        return _counts(column, self.edges, self.categories)

    def drift(self, column: pd.Series, count_gaps: bool = True) -> float:
        """The population stability index of new values."""
        bins = slice(None if count_gaps else -1)
        counts = np.maximum(self.counts(column)[bins], FEWEST_IN_A_BIN)
        before = np.maximum(self.shares[bins], FEWEST_IN_A_BIN / len(column))
        now, before = counts / counts.sum(), before / before.sum()
        return float((now - before) @ np.log(now / before))

    def examples(self, count: int) -> list[Any]:
        """Values that span the training values, without being any one row's."""
        values: list[Any] = self.categories or self.edges or [self.middle]
        return [values[at * len(values) // count] for at in range(count)]


def spread_of(column: pd.Series) -> Spread:
    gap_word = _gap_word(column)
    if len(column) > MOST_ROWS:
        column = column.iloc[np.random.default_rng(0).choice(len(column), MOST_ROWS, replace=False)]
    edges: list[float] = []
    categories, is_whole = None, False
    if column.dtype.kind == "f":
        known = np.sort(column.to_numpy()[np.isfinite(column.to_numpy())])
        if len(known):
            edges = np.unique(known[np.arange(1, BINS) * len(known) // BINS]).tolist()
        is_whole = bool((known == np.floor(known)).all())
    else:
        counts = column.value_counts()
        categories = [str(level) for level in counts.index[counts > 0][:MOST_CATEGORIES]]
    shares = _counts(column, edges, categories) / len(column)
    return Spread(
        edges=edges,
        categories=categories,
        shares=shares.tolist(),
        middle=middle_of(column),
        is_whole=is_whole,
        gap_word=gap_word,
    )


def _gap_word(column: pd.Series) -> str | None:
    if column.dtype.kind == "f" or column.hasnans:
        return None
    held = [word for word in GAP_WORDS if (column == word).any()]
    return held[0] if len(held) == 1 else None


def middle_of(column: pd.Series) -> float | str | None:
    if column.dtype.kind in "fiu":
        known = column.to_numpy(float)[column.notna().to_numpy()]
        return float(np.median(known)) if len(known) else None
    return str(column.value_counts().index[0]) if column.notna().any() else None


def example_rows(profile: Mapping[str, Spread], count: int) -> pd.DataFrame:
    """Invented rows. Each feature starts at another of its values, so that the rows are not all extremes."""
    columns = {}
    for at, (name, spread) in enumerate(profile.items()):
        values = spread.examples(count)
        turned = values[at % count :] + values[: at % count]
        columns[name] = np.array(turned, float if spread.categories is None else object)
    return pd.DataFrame(columns)


def _counts(column: pd.Series, edges: list[float], categories: list[str] | None) -> np.ndarray:
    if categories is None:
        bins, size = np.searchsorted(edges, column.to_numpy(float, na_value=np.nan)), len(edges) + 1
    else:
        codes, levels = pd.factorize(column)
        place = {level.casefold(): at for at, level in enumerate(categories)}
        places = [place.get(str(level).casefold(), len(categories)) for level in levels]
        bins, size = np.array([*places, 0])[codes], len(categories) + 1
    return np.bincount(np.where(column.isna(), size, bins), minlength=size + 1)
