"""Which columns become features when the study does not list them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from tuner.data.leaks import COPY, STRONG, KnownTarget
from tuner.data.levels import Levels
from tuner.errors import InputError, suggest
from tuner.tables.table import Table

ROW_IDS = "row ids or names"
ENTITY_NAMES = "another name for the entity"
PERIOD_NAMES = "another name for the period"
PARENT_IDS = "an id of rows that belong together"
UNKNOWN_LAGS = "a lag of the target that is not known yet"
FEWEST_TO_JUDGE = 10  # distinct values; fewer are categories, however they are spread


def require_columns(table: Table, names: Iterable[str], place: str) -> None:
    for name in names:
        if name not in table.frame:
            raise InputError(f"{place}: the table has no column {name!r}. {suggest(name, table.frame)}")


def require_readable(table: Table, names: Iterable[str]) -> None:
    for name in names:
        if name in table.problems:
            raise InputError(table.problems[name])


def unify_case(column: pd.Series) -> pd.Series:
    """Spell labels that differ only in letter case, such as Yes and YES, the commonest way."""
    if is_numeric_dtype(column) or column.dtype.kind == "M":
        return column
    spellings = column.value_counts().sort_index().sort_values(ascending=False, kind="stable").index
    commonest = {spelling.casefold(): spelling for spelling in reversed(spellings)}
    if len(commonest) == len(spellings):
        return column
    return column.map({spelling: commonest[spelling.casefold()] for spelling in spellings})


@dataclass(frozen=True)
class ColumnJudge:
    """Judges columns that have the same rows as these fields."""

    target: KnownTarget | None  # None for an index
    hindsight: list[KnownTarget]  # what else is known only later, such as whether the entity ever fails
    last: KnownTarget | None  # for a forecast, the target in the features' period
    entities: np.ndarray | None
    periods: np.ndarray | None

    def why_not_a_feature(self, column: Levels) -> str | None:
        """The reason to leave a column out, if there is one."""
        if len(column) + (column.filled_share < 1) <= 1:
            return "empty or constant"
        if column.kind == "date":
            return "dates"
        if self.last and self.last.is_copied_by(column):
            return COPY
        leak = self.leak(column)
        if leak == COPY:
            return leak
        if self.periods is not None and column.is_calendar and column.is_constant_within(self.periods, 0.02):
            return PERIOD_NAMES
        if len(column) >= FEWEST_TO_JUDGE and column.kind != "fraction":
            if (column.kind == "text" or column.is_evenly_spaced) and self._is_one_per_entity(column):
                return ENTITY_NAMES
            if self._names_rows(column):
                return leak if leak and column.filled_share < 0.9 else ROW_IDS
        return leak

    def why_maybe_an_id(self, column: Levels) -> str | None:
        """The kind of id that whole numbers would be, where they may as well be amounts."""
        if column.kind != "whole" or len(column) < FEWEST_TO_JUDGE:
            return None
        if self._is_one_per_entity(column):
            return ENTITY_NAMES
        return ROW_IDS if _has_one_width(column) and column.rows_per_level == 1 else None

    def is_label(self, column: Levels) -> bool:
        """Whether text or whole numbers name the rows or the entities. Amounts also tell them apart."""
        if column.filled_share < 0.5 or (column.is_number and column.values[0] < 0):
            return False
        if self._is_one_per_entity(column) or self._names_rows(column):
            return True
        return column.is_number and column.rows_per_level == 1 and _has_one_width(column)

    def leak(self, column: Levels) -> str | None:
        outcomes = [self.target, *self.hindsight] if self.target else []
        return next(filter(None, (outcome.leak(column) for outcome in outcomes)), None)

    def is_strong(self, column: Levels) -> bool:
        return self.target is not None and column.is_number and self.target.strength(column) >= STRONG

    def _names_rows(self, column: Levels) -> bool:
        if column.kind == "text":
            return column.rows_per_level < 2
        if column.rows_per_level > 1.1:
            return False
        values = column.values.to_numpy(float)
        step = np.ptp(values) / column.counts.sum()
        ascending = bool((np.diff(column.codes[column.codes >= 0]) >= 0).all())
        if step < 1.5 or (step < 100 and ascending and column.rows_per_level < 1.02):
            return True
        # Amounts that lie this close would coincide now and then.
        return column.rows_per_level == 1 and bool(np.mean(np.diff(values) == 1) * len(values) >= 12)

    def _is_one_per_entity(self, column: Levels) -> bool:
        """Names repeat and change a little, so nearly one per entity is enough."""
        if self.entities is None:
            return False
        known = (column.codes >= 0) & (self.entities >= 0)
        entities = self.entities[known]
        count = len(pd.unique(entities))
        if count > 0.9 * len(entities) or not 0.8 * count < len(column) < 1.5 * count:
            return False
        return len(pd.unique(entities * len(column) + column.codes[known])) < 1.2 * len(column)

    def bears_on_target(self, column: Levels) -> bool:
        if self.target is None:
            return True
        return self.target.correlation(column) > 2.5 / np.sqrt(len(column))


def _has_one_width(column: Levels) -> bool:
    low, high = column.values[0], column.values[-1]
    return bool(low >= 10_000 and len(f"{low:.0f}") == len(f"{high:.0f}"))
