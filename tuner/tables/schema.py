"""How a table was read: decided once from the training table, and applied to every later one."""

from typing import Literal

from tuner.results import Stored

Mark = Literal[".", ","]
# "sign": written as 4.25% and read as 4.25. "format": a workbook's 0.0425, which it shows as 4.25%.
Percent = Literal["sign", "format"]


class Range(Stored):
    """The values of a column of numbers. `typical` is the median size of those that are not zero."""

    low: float
    high: float
    typical: float


class ColumnSchema(Stored):
    """One column. What its cells did not show is None."""

    kind: Literal["number", "date", "text"]
    decimal: Mark | None = None  # the other mark separates thousands
    percent: Percent | None = None
    currency: str | None = None
    range: Range | None = None
    day_first: bool | None = None
    digits: int | None = None  # of codes that are padded with zeros to one length
    na_is_code: bool = False  # among upper-case codes, NA is Namibia or North America


class TableSchema(Stored):
    """One table. Columns that were empty or could not be read are not in `columns`."""

    columns: dict[str, ColumnSchema] = {}
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    decimal: Mark | None = None  # for columns that showed no mark of their own
