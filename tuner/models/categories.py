"""Text as numbers: a column for each common category, and the target's mean for a feature with many."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from tuner.errors import listing

MOST_LEVELS = 30  # the commonest categories get a column each
PRIOR_ROWS = 10  # a category's mean is shrunk as if it had this many more rows, all average
ENCODING_FOLDS = 5


class Text(NamedTuple):
    """A column of categories as plain arrays, since pandas takes longer to start on one than to finish."""

    codes: np.ndarray  # -1 for a gap
    distinct: list[object]  # some of which may not occur

    @classmethod
    def of(cls, column: pd.Series) -> Text:
        if isinstance(values := column.array, pd.Categorical):
            return cls(values.codes, values.categories.tolist())
        codes, distinct = pd.factorize(column)
        return cls(codes, distinct.tolist())

    def levels_by_count(self) -> list[str]:
        """The categories that occur, the commonest first."""
        counts = np.bincount(self.codes[self.codes >= 0]).tolist()
        seen = [(-count, str(level)) for level, count in zip(self.distinct, counts, strict=False) if count]
        return [level for _, level in sorted(seen)]

    def positions(self, levels: list[str]) -> np.ndarray:
        """Each row's place in `levels`, or -1 for a gap or another category."""
        position = {_spelling(level): at for at, level in enumerate(levels)}
        return np.array([*(position.get(_spelling(value), -1) for value in self.distinct), -1])[self.codes]

    def one_hot(self, levels: list[str]) -> np.ndarray:
        return self.positions(levels)[:, None] == np.arange(len(levels))


def target_columns(target: np.ndarray) -> np.ndarray:
    """Numbers as one column, two classes as one of 0 and 1, and more classes as one such column each."""
    if target.dtype.kind == "f":
        return target[:, None]
    classes = np.unique(target)
    return (target[:, None] == (classes[1:] if len(classes) == 2 else classes)).astype(float)


def shrunk_means(places: np.ndarray, n_levels: int, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Levels by target columns. A last row, for a place of -1, holds the means of all rows."""
    overall = np.average(targets, axis=0, weights=weights)
    known = places >= 0
    totals = np.bincount(places[known], weights[known], n_levels + 1)
    excess = [np.bincount(places[known], (weights * t)[known], n_levels + 1) for t in (targets - overall).T]
    return overall + np.column_stack(excess) / (totals + PRIOR_ROWS * weights.mean())[:, None]


def means_from_other_rows(
    places: np.ndarray, n_levels: int, targets: np.ndarray, weights: np.ndarray, groups: np.ndarray | None
) -> np.ndarray:
    """Each training row's encoding, made without its own target, which a model would learn to read.

    Nor do the other rows of its group count, since a bank's quarters share their target.
    """
    units = np.arange(len(places))
    if groups is not None and len(pd.unique(groups)) >= ENCODING_FOLDS:
        units = np.unique(groups, return_inverse=True)[1]
    fold = np.random.default_rng(0).permutation(units.max() + 1)[units] % ENCODING_FOLDS
    overall = np.average(targets, axis=0, weights=weights)
    encoded = np.empty_like(targets)
    for number in range(ENCODING_FOLDS):
        inside, others = fold == number, fold != number
        means = shrunk_means(places[others], n_levels, targets[others], weights[others])
        # The other rows' average moves against this fold's, so it is swapped for that of all rows.
        encoded[inside] = means[places[inside]] - means[-1] + overall
    return encoded


def encoding_notes(features: pd.DataFrame) -> list[str]:
    """What a run says about features with more categories than get a column each."""
    texts = [name for name in features if features[name].dtype.kind not in "fiub"]
    counts = {name: features[name].nunique() for name in texts}
    many = [f"{name} ({count:,})" for name, count in counts.items() if count > MOST_LEVELS]
    if not many:
        return []
    return [
        f"Many categories in {listing(many)}: the commonest {MOST_LEVELS} get a column each, and all are "
        "encoded by their mean outcome, inside the folds."
    ]


def _spelling(level: object) -> str:
    text = str(level).casefold()
    return {"true": "1", "false": "0"}.get(text, text)
