"""Imputation, encoding and scaling, fitted on training rows and exported with the model.

One NumPy class, not a ColumnTransformer: it is fitted for every fold of every search, and rules and
`.fis` files need to map its columns back to the user's names and units.
"""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin

from tuner.errors import InputError, listing

SCALINGS = ("minmax", "standard", "rank", "none")
IMPUTATIONS = ("median", "flag", "none")
MOST_LEVELS = 30  # the commonest categories get a column each
MOST_RANK_KNOTS = 1000


class Preparer(TransformerMixin, BaseEstimator):
    """Gives the scaled numbers, then was-missing flags, then one column per category.

    `imputation` is "median"; "flag", the median and a flag for each column with gaps; or "none", for
    models that take gaps. A category that training did not see is 0 in every column.
    """

    def __init__(self, scaling: str = "standard", imputation: str = "median") -> None:
        self.scaling = scaling
        self.imputation = imputation

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.columns_ = list(X.columns)
        is_number = np.array([dtype.kind in "fiub" for dtype in X.dtypes])
        self.numbers_ = np.flatnonzero(is_number)
        self.levels_ = [(int(at), _commonest(X.iloc[:, at])) for at in np.flatnonzero(~is_number)]
        ordered = np.sort(self._numbers(X), axis=0)  # gaps sort last
        counts = np.count_nonzero(~np.isnan(ordered), axis=0)
        ordered[0, counts == 0] = 0.0
        last, each = np.maximum(counts, 1) - 1, np.arange(len(counts))
        self.medians_ = (ordered[last // 2, each] + ordered[(last + 1) // 2, each]) / 2
        self.flagged_ = np.flatnonzero((counts < len(X)) & (self.imputation == "flag"))
        low, span = ordered[0], ordered[last, each] - ordered[0]

        self.offset_, self.scale_ = np.zeros(len(each)), np.ones(len(each))
        if self.scaling == "minmax":
            self.offset_, self.scale_ = low.copy(), np.where(span > 0, span, 1.0)
        elif self.scaling == "standard":
            filled = np.where(np.isnan(ordered), self.medians_, ordered)
            self.offset_, self.scale_ = filled.mean(axis=0), np.where(span > 0, filled.std(axis=0), 1.0)
        elif self.scaling == "rank":
            self.knots_ = [_rank_knots(ordered[: last[column] + 1, column]) for column in each]
        categories = [at for at, levels in self.levels_ for _ in levels]
        self.source_ = np.concatenate([self.numbers_, self.numbers_[self.flagged_], categories]).astype(
            np.int64
        )
        return self

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        if list(X.columns) != self.columns_:
            if absent := [name for name in self.columns_ if name not in X]:
                raise InputError(f"The table lacks the model's column(s): {listing(absent)}.")
            X = X[self.columns_]
        numbers = self._numbers(X)
        gaps = np.isnan(numbers)
        if self.imputation != "none":
            numbers = np.where(gaps, self.medians_, numbers)
        scaled = np.asfortranarray((numbers - self.offset_) / self.scale_)
        if self.scaling == "rank":
            for column, (values, ranks) in enumerate(self.knots_):
                scaled[:, column] = np.interp(scaled[:, column], values, ranks)
        categories = [_one_hot(X.iloc[:, at], levels) for at, levels in self.levels_]
        return np.ascontiguousarray(np.hstack([scaled, gaps[:, self.flagged_], *categories]))

    def unknown_categories(self, X: pd.DataFrame) -> dict[str, list[str]]:
        """By column, the values that have no column of their own."""
        unknown = {}
        for at, levels in self.levels_:
            values = X[self.columns_[at]].dropna().drop_duplicates()
            unknown[self.columns_[at]] = values[~_one_hot(values, levels).any(axis=1)].tolist()
        return {name: values for name, values in unknown.items() if values}

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        names = [self.columns_[at] for at in self.numbers_]
        names += [f"{self.columns_[at]} is missing" for at in self.numbers_[self.flagged_]]
        names += [f"{self.columns_[at]} is {level!r}" for at, levels in self.levels_ for level in levels]
        return np.array(names, dtype=object)

    def affine(self) -> tuple[np.ndarray, np.ndarray]:
        """The offset and scale of every output column, which is (original - offset) / scale."""
        if self.scaling == "rank":
            raise InputError("rank scaling cannot be written as an offset and a scale.")
        rest = len(self.source_) - len(self.numbers_)
        return np.pad(self.offset_, (0, rest)), np.pad(self.scale_, (0, rest), constant_values=1.0)

    def original(self, column: int, value: float) -> float:
        """A value of a scaled column in the user's units."""
        if self.scaling == "rank":
            values, ranks = self.knots_[column]
            return float(np.interp(value, ranks, values))
        return float(value * self.scale_[column] + self.offset_[column])

    def _numbers(self, X: pd.DataFrame) -> np.ndarray:
        numeric = X.iloc[:, self.numbers_] if self.levels_ else X
        numbers = np.array(numeric.to_numpy(float, na_value=np.nan), order="F")
        numbers[np.isinf(numbers)] = np.nan
        return numbers


def _rank_knots(ordered: np.ndarray) -> np.ndarray:
    """Distinct values above their mid-ranks, from 0 to 1."""
    if len(ordered) > MOST_RANK_KNOTS:
        ordered = ordered[np.linspace(0, len(ordered) - 1, MOST_RANK_KNOTS).round().astype(int)]
    first = np.searchsorted(ordered, ordered, side="left")
    after = np.searchsorted(ordered, ordered, side="right")
    return np.array([ordered, (first + after) / (2 * len(ordered))])[:, first == np.arange(len(ordered))]


def _commonest(column: pd.Series) -> list[str]:
    counts = column.value_counts()
    seen = sorted((-count, str(level)) for level, count in counts.items() if count)
    return sorted(level for _, level in seen[:MOST_LEVELS]) or [""]


def _spelling(level: object) -> str:
    text = str(level).casefold()
    return {"true": "1", "false": "0"}.get(text, text)


def _one_hot(column: pd.Series, levels: list[str]) -> np.ndarray:
    codes, distinct = pd.factorize(column)
    position = {_spelling(level): at for at, level in enumerate(levels)}
    positions = np.array([*(position.get(_spelling(value), -1) for value in distinct), -1])
    return positions[codes][:, None] == np.arange(len(levels))
