"""Cells as written, before anything is known about headers or types."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time
from numbers import Real
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

LARGEST_EXACT_WHOLE = 2**53


@dataclass(frozen=True)
class Cells:
    """One column as trimmed text, in which a blank is the empty string.

    `stored` marks the cells that the source holds as numbers, whose decimal mark is beyond doubt.
    `percent_format` says whether a workbook shows them as percentages; None if that cannot be read.
    """

    text: pa.Array
    stored: np.ndarray | None = None
    percent_format: bool | None = False

    @classmethod
    def from_text(cls, text: pa.Array | pa.ChunkedArray) -> Self:
        text = pc.utf8_trim_whitespace(text.fill_null("") if text.null_count else text)
        return cls(text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text)

    @classmethod
    def from_objects(cls, values: Sequence[object] | np.ndarray) -> Self:
        objects = np.fromiter(values, dtype=object, count=len(values))
        stored = np.fromiter((type(value) is float for value in objects), dtype=bool, count=len(objects))
        numbers = np.zeros(len(objects))
        numbers[stored] = objects[stored]
        others = np.flatnonzero(~stored)
        objects[others] = [value if type(value) is str else _spell(value) for value in objects[others]]
        objects[stored] = ""
        text = pc.if_else(stored, _spell_numbers(numbers), pa.array(objects, pa.string()))
        return cls(pc.utf8_trim_whitespace(text), stored)

    @classmethod
    def from_series(cls, column: pd.Series) -> Self:
        """A frame's column. Each distinct value is spelled once, since ids and labels repeat."""
        if isinstance(column.dtype, pd.StringDtype):
            return cls.from_text(pa.array(column, pa.string(), from_pandas=True))
        if column.dtype == object:
            return cls.from_objects(column.to_numpy())
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
        return cls.from_objects(distinct.to_numpy(dtype=object)).take(codes)

    def is_blank(self) -> bool:
        return not pc.max(pc.binary_length(self.text)).as_py()

    def take(self, rows: np.ndarray | slice) -> Self:
        text = self.text[rows] if isinstance(rows, slice) else self.text.take(rows)
        return replace(self, text=text, stored=None if self.stored is None else self.stored[rows])


@dataclass(frozen=True)
class Places:
    """Where the table's rows are in the source, for messages."""

    lines: np.ndarray
    unit: str = "line"

    def quote(self, cells: Cells, position: int) -> str:
        return f"{cells.text[position].as_py()[:60]!r} {self.at(position)}"

    def at(self, position: int) -> str:
        return f"on {self.unit} {self.lines[position]}"


@dataclass(frozen=True)
class Grid:
    """A sheet or a text file. Each row has its line number, and the count of cells that its line holds."""

    columns: list[Cells]
    lines: np.ndarray
    widths: np.ndarray

    @classmethod
    def rectangular(cls, columns: Iterable[Cells], first_line: int = 1) -> Self:
        columns = list(columns)
        height = len(columns[0].text) if columns else 0
        return cls(columns, np.arange(first_line, first_line + height), np.full(height, len(columns)))

    def take(self, rows: np.ndarray) -> Self:
        unbroken = len(rows) and rows[-1] - rows[0] == len(rows) - 1 and (np.diff(rows) == 1).all()
        taken = slice(rows[0], rows[-1] + 1) if unbroken else rows  # a slice copies nothing
        return type(self)(
            [column.take(taken) for column in self.columns], self.lines[taken], self.widths[taken]
        )

    def row(self, position: int) -> list[str]:
        return [column.text[position].as_py() for column in self.columns]


def _spell(value: object) -> str:
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, Real):
        return "" if value != value else str(value).removesuffix(".0")
    return str(value)


def _spell_numbers(numbers: np.ndarray) -> pa.Array:
    """The shortest text that reads back the same, and plain digits for whole numbers."""
    whole = (numbers == np.trunc(numbers)) & (np.abs(numbers) <= LARGEST_EXACT_WHOLE)
    digits = pa.array(np.where(whole, numbers, 0).astype(np.int64), mask=~whole).cast(pa.string())
    decimals = pa.array(numbers, mask=whole | ~np.isfinite(numbers)).cast(pa.string())
    return pc.coalesce(digits, decimals, "")
