"""The settings that say how to bring a table into shape."""

from collections.abc import Iterable
from datetime import date
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from tuner.tables.options import ReadOptions

Value = bool | int | float | str | date
Condition = Value | tuple[Value, ...] | dict[Literal["low", "high"], Value]


class PeriodParts(BaseModel):
    """The two columns in which a period is written."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    year: str
    quarter: str | None = None
    month: str | None = None

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.year, self.quarter, self.month) if name]

    @model_validator(mode="after")
    def _need_two_columns(self) -> Self:
        if len(set(self.columns)) != 2 or (self.quarter and self.month):
            raise ValueError("give the column of years, and that of either quarters or months")
        return self


class ReshapeOptions(BaseModel):
    """The steps from a table as published to one row per entity and period."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    periods_as_columns: bool = False
    time_from: PeriodParts | None = None  # makes the column of periods
    indicator: str | None = None  # the column that says which indicator a row holds
    value: str = "value"  # the column of that indicator's values
    rename: dict[str, str] = {}
    filter: dict[str, Condition] = {}
    exclude_periods: tuple[int | str | date, ...] = ()
    max_missing: float | None = Field(default=None, ge=0, le=1)  # a share of each entity's cells
    complete_rows: bool = False

    @property
    def indicator_column(self) -> str | None:
        """`indicator` after renaming, so that the file's own name for it will do."""
        return self.rename.get(self.indicator, self.indicator) if self.indicator else None

    def with_old_names(self, names: Iterable[str | None]) -> list[str]:
        """The names that are given, and those that `rename` turns into them."""
        given = [name for name in names if name]
        return given + [old for old, new in self.rename.items() if new in given]

    @model_validator(mode="after")
    def _refuse_empty_conditions(self) -> Self:
        for column, condition in self.filter.items():
            if condition in ((), {}):
                raise ValueError(f"the filter on {column!r} needs a value, a list of values, or low and high")
        return self


class TableOptions(ReadOptions, ReshapeOptions):
    """Both kinds of setting, with flat keys."""
