"""What a column holds: numbers, dates or text. A column that the stored schema knows is not judged again."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tuner.errors import InputError
from tuner.tables.cells import LARGEST_EXACT_WHOLE, Cells, Places
from tuner.tables.dates import parse_date, settle_day_first
from tuner.tables.labels import NULL, read_labels
from tuner.tables.marks import DecimalMarks
from tuner.tables.numbers import MISSING_AMONG_NUMBERS, WrittenNumbers, looks_numeric
from tuner.tables.options import ReadOptions
from tuner.tables.ranges import range_of
from tuner.tables.schema import ColumnSchema, Mark, TableSchema
from tuner.tables.units import currency_of, on_stored_scale, percent_of

GLANCE = 8  # cells that are enough to rule a reading out
LARGEST_USABLE = 1e38  # trees work in single precision, which ends soon after
COULD_BE_THOUSANDS = re.compile(r"[-+]?(?:\d+|[1-9]\d{0,2}\.\d{3})|\D*")
DECIMAL_COMMA = re.compile(r"-?\d+,(?:\d\d?|\d{4,})")


class Column(NamedTuple):
    """A column as read. One with a `problem` has no schema, and cannot be used."""

    values: np.ndarray | pd.Series | pd.api.extensions.ExtensionArray
    schema: ColumnSchema | None
    problem: str | None = None
    note: str | None = None


class ColumnReader:
    """Types the columns of one table. They are read together because they share a decimal mark."""

    def __init__(
        self,
        columns: Mapping[str, Cells],
        options: ReadOptions,
        places: Places,
        separator: str | None,
        stored: TableSchema,
    ) -> None:
        self.options, self.places, self.stored = options, places, stored.columns
        self.named_markers = options.markers
        self.markers = MISSING_AMONG_NUMBERS | self.named_markers
        self.marks = DecimalMarks(columns, self.markers, separator, stored)

    def read(self, name: str, cells: Cells) -> Column:
        """Numbers or dates where the cells are such, else text."""
        try:
            return self._typed(name, cells)
        except InputError as error:
            return Column(self.read_text(name, cells).values, None, str(error))

    def read_text(self, name: str, cells: Cells) -> Column:
        return Column(*read_labels(cells, self.named_markers, self.stored.get(name)))

    def read_series(self, column: pd.Series) -> Column:
        """A frame's column of numbers or dates. It is shared with the frame where it needs no change."""
        if column.dtype.kind == "M":
            return Column(pd.DatetimeIndex(column).tz_localize(None).to_numpy(), ColumnSchema(kind="date"))
        given = column.to_numpy(dtype=np.float64, na_value=np.nan)
        numbers = self._without_markers(given)
        read = self._checked(numbers, ColumnSchema(kind="number"))
        if column.dtype.kind in "iu" and np.abs(numbers).max() < 2**63:
            return read._replace(values=column.astype(np.int64))
        return read._replace(values=column.astype(np.float64)) if numbers is given else read

    def _typed(self, name: str, cells: Cells) -> Column:
        stored = self.stored.get(name)
        if stored is None or stored.kind == "number":
            if plain := self._plain_numbers(name, cells):
                return self._numbers(name, cells, *plain, adorned=False)
            if stored is None and self.options.decimal != "," and self.marks.holds_codes(name):
                note = f"{name!r} holds lists of codes such as 1,2. Set decimal = ',' if they are numbers."
                return self.read_text(name, cells)._replace(note=note)
            if (numbers := self._plain_decimal_commas(cells)) is not None:
                return self._numbers(name, cells, numbers, ",", adorned=False)
            if stored or looks_numeric(cells, self.markers):
                return self._written_numbers(name, cells)
        text = self.read_text(name, cells)
        return self._dates(name, text) or text

    def _plain_numbers(self, name: str, cells: Cells) -> tuple[np.ndarray, Mark | None] | None:
        """The fast path: digits and decimal points that can mean only one thing."""
        glance = cells.text[:GLANCE].to_pylist()
        try:
            for text in glance:
                if text.lower() not in self.markers:
                    float(text)
            numbers = self._cast(cells.text)
        except ValueError:
            return None
        written = cells.text if cells.stored is None else cells.text.filter(~cells.stored)
        in_doubt = all(map(COULD_BE_THOUSANDS.fullmatch, glance)) or cells.stored is not None
        if in_doubt and not pc.any(pc.match_substring_regex(written, r"\.\d")).as_py():
            return numbers, None
        if self.options.decimal:
            return (numbers, ".") if self.options.decimal == "." else None
        return None if in_doubt and not self.marks.point_is_safe(name, numbers) else (numbers, ".")

    def _plain_decimal_commas(self, cells: Cells) -> np.ndarray | None:
        """The same fast path for digits and commas, where an early cell shows that they are decimal."""
        glance = cells.text[:GLANCE].to_pylist()
        if self.options.decimal == "." or not any(map(DECIMAL_COMMA.fullmatch, glance)):
            return None
        if pc.any(pc.match_substring(cells.text, ".")).as_py():
            return None
        try:
            return self._cast(pc.replace_substring(cells.text, ",", "."))
        except ValueError:
            return None

    def _cast(self, text: pa.Array) -> np.ndarray:
        # A cast that fails is slow on a long column, so those lose their markers first.
        if len(text) < 1000:
            with suppress(pa.ArrowInvalid):
                return text.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)
        missing = pc.is_in(pc.ascii_lower(text), self._marker_array)
        return (
            pc.if_else(missing, NULL, text).cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)
        )

    @cached_property
    def _marker_array(self) -> pa.Array:
        return pa.array(list(self.markers), pa.string())

    def _written_numbers(self, name: str, cells: Cells) -> Column:
        written = WrittenNumbers(cells, self.markers)
        stray = ~(written.missing | written.fits["."] | written.fits[","])
        if stray.any():
            first = int(stray.argmax())
            others = f" and {stray.sum() - 1:,} more such cells" if stray.sum() > 1 else ""
            found = f"{self.places.quote(cells, first)}{others}"
            remedy = f"If that means no value, set missing = [{cells.text[first].as_py()!r}]"
            if name in self.stored:
                raise InputError(f"it must hold numbers, not {found}. {remedy}.")
            raise InputError(
                f"it holds numbers, but also {found}. {remedy}; "
                "if these are categories, list the column under categorical."
            )
        mark = self.options.decimal or self.marks.settle(name, cells, written, self.places)
        if (unfit := ~written.missing & ~written.fits[mark or "."]).any():
            raise InputError(
                f"{self.places.quote(cells, int(unfit.argmax()))} does not fit decimal = {mark!r}."
            )
        return self._numbers(name, cells, written.values(mark or "."), mark, written.is_adorned)

    def _numbers(
        self, name: str, cells: Cells, numbers: np.ndarray, mark: Mark | None, adorned: bool
    ) -> Column:
        """The numbers in their unit. `adorned` cells hold more than digits and marks."""
        stored, percent = self.stored.get(name), None
        numbers = self._without_markers(numbers)
        if adorned or cells.percent_format:
            numbers, percent = percent_of(cells, numbers, self.places, stored)
        if stored:
            numbers, percent = on_stored_scale(numbers, percent, cells.percent_format is not None, stored)
        currency = currency_of(cells, self.places, stored) if adorned else None
        read = self._checked(
            numbers, ColumnSchema(kind="number", decimal=mark, percent=percent, currency=currency)
        )
        if (np.floor(numbers) < numbers).any():
            return read
        if stored is None and _are_ids(cells, numbers):
            return self.read_text(name, cells)
        fits_integers = (np.abs(numbers) <= LARGEST_EXACT_WHOLE).all()
        return read._replace(values=numbers.astype(np.int64)) if fits_integers else read

    def _without_markers(self, numbers: np.ndarray) -> np.ndarray:
        """NaN in place of infinities and of numbers, such as -999, that the study calls missing."""
        missing = np.isinf(numbers)
        for marker in self.named_markers:
            with suppress(ValueError):
                missing |= numbers == float(marker)
        return np.where(missing, np.nan, numbers) if missing.any() else numbers

    def _checked(self, numbers: np.ndarray, schema: ColumnSchema) -> Column:
        values = range_of(numbers)
        if values is None:
            return Column(numbers, None)
        if max(-values.low, values.high) > LARGEST_USABLE:
            at = int((np.abs(numbers) > LARGEST_USABLE).argmax())
            problem = (
                f"{numbers[at]} {self.places.at(at)} is too large to compute with. "
                f"Correct it or, if it means no value, set missing = [{numbers[at]}]."
            )
            return Column(numbers, None, problem)
        return Column(numbers, schema.model_copy(update={"range": values}))

    def _dates(self, name: str, text: Column) -> Column | None:
        """The days, if every cell is a date."""
        codes, distinct = pd.factorize(text.values)
        if not len(distinct) or not (parse_date(distinct[0], True) or parse_date(distinct[0], False)):
            return None
        texts, stored = distinct.tolist(), self.stored.get(name)
        day_first = settle_day_first(texts, self.options.day_first, stored.day_first if stored else None)
        days = [parse_date(each, day_first) for each in texts]
        if None in days:
            return None
        values = np.array([*days, None], dtype="datetime64[s]")[codes]
        return Column(values, ColumnSchema(kind="date", day_first=day_first))


def _are_ids(cells: Cells, whole_numbers: np.ndarray) -> bool:
    """Whether digits would be lost as numbers: leading zeros, or more of them than a float holds."""
    if (np.abs(whole_numbers) > LARGEST_EXACT_WHOLE).any():
        return pc.all(pc.match_substring_regex(cells.text, "^[0-9]{0,38}$")).as_py()
    padded = cells.text.filter(pc.starts_with(cells.text, "0"))
    return any(len(text) > 1 and text.isdigit() for text in pc.unique(padded).to_pylist())
