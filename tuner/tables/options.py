"""The settings that say how to read a table."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictInt, field_validator

Frequency = Literal["year", "half", "quarter", "month", "week", "day", "step"]
CountedFromOne = Annotated[StrictInt, Field(ge=1)]


class ReadOptions(BaseModel):
    """What a file leaves open. A setting left at None is worked out from the file."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    sheet: str | CountedFromOne | None = None  # also a file in a .zip, or a variable in a .mat
    header: StrictBool | CountedFromOne | None = None  # the line of the column names; false for none
    footer: int | None = Field(default=None, ge=0)  # how many filled lines follow the table
    separator: str | None = Field(default=None, pattern=r"^[\t !#-~]$")
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    missing: tuple[str | int | float, ...] = ()  # markers beyond the usual ones
    categorical: tuple[str, ...] = ()  # columns that hold categories, whatever they look like
    day_first: bool | None = None
    frequency: Frequency | None = None

    @property
    def markers(self) -> frozenset[str]:
        """`missing`, as cells are compared with it."""
        return frozenset(str(marker).strip().lower() for marker in self.missing)

    @field_validator("encoding")
    @classmethod
    def _refuse_unknown_encodings(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError(f"{encoding!r} is no text encoding; try 'utf-8', 'cp1252' or 'utf-16'") from None
        return encoding
