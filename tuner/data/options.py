"""The settings that say how to read a table and how to bring it into shape."""

from datetime import date
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictInt, field_validator, model_validator

Frequency = Literal["year", "half", "quarter", "month", "week", "day", "step"]
Value = bool | int | float | str | date
Condition = Value | tuple[Value, ...] | dict[Literal["low", "high"], Value]
CountedFromOne = Annotated[StrictInt, Field(ge=1)]


class ReadOptions(BaseModel):
    """What a file leaves open. A setting left at None is worked out from the file."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    sheet: str | CountedFromOne | None = None
    header: StrictBool | CountedFromOne | None = None  # the line of the column names; false for none
    footer: int | None = Field(default=None, ge=0)  # how many filled lines follow the table
    separator: str | None = Field(default=None, pattern=r"^[\t !#-~]$")
    decimal: Literal[".", ","] | None = None
    encoding: str = "utf-8"
    missing: tuple[str | int | float, ...] = ()  # markers beyond the usual ones
    categorical: tuple[str, ...] = ()  # columns that hold categories, whatever they look like
    day_first: bool | None = None
    frequency: Frequency | None = None

    @field_validator("encoding")
    @classmethod
    def _refuse_unknown_encodings(cls, encoding: str) -> str:
        try:
            "a".encode(encoding)
        except LookupError:
            raise ValueError(f"{encoding!r} is no text encoding; try 'utf-8', 'cp1252' or 'utf-16'") from None
        return encoding


class ReshapeOptions(BaseModel):
    """The steps from a table as published to one row per entity and period."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    periods_as_columns: bool = False
    indicator: str | None = None  # the column that says which indicator a row holds
    value: str = "value"  # the column of that indicator's values
    rename: dict[str, str] = {}
    filter: dict[str, Condition] = {}
    exclude_periods: tuple[int | str | date, ...] = ()
    max_missing: float | None = Field(default=None, ge=0, le=1)  # a share of each entity's cells
    complete_rows: bool = False

    @model_validator(mode="after")
    def _refuse_empty_conditions(self) -> Self:
        for column, condition in self.filter.items():
            if condition in ((), {}):
                raise ValueError(f"the filter on {column!r} needs a value, a list of values, or low and high")
        return self


class TableOptions(ReadOptions, ReshapeOptions):
    """Both kinds of setting, with flat keys."""
