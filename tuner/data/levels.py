"""A column seen as its distinct values, which is all that finding roles needs to know of it."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from tuner.data.entities import entity_keys
from tuner.tables.spellings import read_either_way

Kind = Literal["text", "whole", "fraction", "date"]

LAST_LIKELY_DAY = date(2050, 12, 31)  # numbers such as 2101 are more often ids than years
PROBED_VALUES = 25


def kind_of(column: pd.Series) -> Kind:
    if column.dtype.kind == "M":
        return "date"
    if not is_numeric_dtype(column):
        return "text"
    if column.dtype.kind in "iub":
        return "whole"
    values = column.to_numpy(float)
    return "fraction" if (values > np.floor(values)).any() else "whole"


def is_calendar(values: pd.Index) -> bool:
    """Whether distinct, sorted values are written as years, quarters, months or dates."""
    if values.dtype.kind == "M" or values.empty:
        return not values.empty
    for value in values[np.unique(np.linspace(0, len(values) - 1, PROBED_VALUES).astype(int))]:
        text = str(value).strip().removesuffix(".0")
        stretch = read_either_way(text)
        if stretch is None or stretch.last > LAST_LIKELY_DAY:
            return False
    return True


@dataclass(frozen=True, eq=False)
class Levels:
    """A level is one of a column's distinct values."""

    name: str
    kind: Kind
    codes: np.ndarray  # each row's place in `values`; -1 for a blank
    values: pd.Index  # sorted

    @classmethod
    def of(cls, column: pd.Series) -> Self:
        """Spellings of one name are one level."""
        kind = kind_of(column)
        codes, values = pd.factorize(column, sort=True)
        if kind == "text" and len(values):
            _, first, merged = np.unique(
                pd.factorize(entity_keys(values))[0], return_index=True, return_inverse=True
            )
            codes, values = np.where(codes >= 0, merged[codes], -1), values[first]
        return cls(str(column.name), kind, codes, values)

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self))

    @property
    def filled_share(self) -> float:
        return float(self.counts.sum() / len(self.codes))

    @property
    def rows_per_level(self) -> float:
        return float(self.counts.sum() / max(len(self), 1))

    @property
    def dispersion(self) -> float:
        """The counts' variance over their mean: 0 in a balanced panel, 1 or more for random values."""
        return float(self.counts.var() / self.counts.mean())

    @property
    def is_number(self) -> bool:
        return self.kind in ("whole", "fraction")

    @cached_property
    def is_calendar(self) -> bool:
        return self.kind != "fraction" and is_calendar(self.values)

    @property
    def is_evenly_spaced(self) -> bool:
        """Whether the numbers advance by one step, as a counter's do, with few steps skipped."""
        if not self.is_number or len(self) < 3:
            return False
        steps = np.diff(self.values.to_numpy(float))
        return bool(np.isclose(steps, steps.min(), rtol=0.05).mean() >= 0.7)

    def is_constant_within(self, groups: np.ndarray, exceptions: float = 0.0) -> bool:
        """Whether each group has one level, but for blanks and that share of the rows."""
        known = (self.codes >= 0) & (groups >= 0)
        codes, groups = self.codes[known], groups[known]
        some_level = np.zeros(groups.max(initial=0) + 1, codes.dtype)
        some_level[groups] = codes
        comparable = len(codes) - np.count_nonzero(np.bincount(groups))
        return bool(comparable > 0 and (codes != some_level[groups]).sum() <= exceptions * comparable)
