"""What a column holds: numbers, dates or text."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tuner.data.options import ReadOptions
from tuner.data.periods import written_frequency
from tuner.errors import InputError
from tuner.tables.cells import LARGEST_EXACT_WHOLE, Cells
from tuner.tables.dates import parse_date, settle_day_first
from tuner.tables.numbers import (
    ALWAYS_MISSING,
    MISSING_AMONG_NUMBERS,
    WrittenNumbers,
    as_mask,
    is_among,
    is_number,
)

Column: TypeAlias = np.ndarray | pd.api.extensions.ExtensionArray

GLANCE = 8  # cells that are enough to rule a reading out
COULD_BE_THOUSANDS = re.compile(r"[-+]?(?:\d+|[1-9]\d{0,2}\.\d{3})|\D*")
ANSWERS = {"YES", "NO", "TRUE", "FALSE"}
TEXT = pd.StringDtype(na_value=np.nan)
NULL = pa.scalar(None, pa.string())


class ColumnReader:
    """Types the columns of one table. They are read together because they share a decimal mark."""

    def __init__(
        self,
        columns: Sequence[Cells],
        options: ReadOptions,
        lines: np.ndarray,
        unit: str,
        separator: str = "",
    ) -> None:
        self.columns, self.options, self.lines, self.unit = columns, options, lines, unit
        self.separator = separator
        self.named_markers = frozenset(str(marker).strip().lower() for marker in options.missing)
        self.markers = MISSING_AMONG_NUMBERS | self.named_markers
        self.in_percent = False  # whether the column read last had percent signs

    def read(self, cells: Cells) -> Column:
        """Numbers or dates where the cells are such, else text. An InputError says what is in doubt."""
        self.in_percent = False
        numbers = self._plain_numbers(cells)
        if numbers is None and self._looks_numeric(cells):
            numbers = self._written_numbers(cells)
        if numbers is None:
            text = self.read_text(cells)
            dates = self._dates(text)
            return text if dates is None else dates
        numbers = self.without_markers(numbers)
        if (np.floor(numbers) < numbers).any():
            return numbers
        if _are_ids(cells, numbers):
            return self.read_text(cells)
        fits_integers = (np.abs(numbers) <= LARGEST_EXACT_WHOLE).all()
        return numbers.astype(np.int64) if fits_integers else numbers

    def read_text(self, cells: Cells) -> Column:
        encoded = cells.text.dictionary_encode()
        distinct = encoded.dictionary
        missing = is_among(distinct, ALWAYS_MISSING | self.named_markers)
        is_na = as_mask(pc.equal(distinct, "NA"))
        if is_na.any() and not _are_codes(distinct.filter(~missing & ~is_na).to_pylist()):
            missing = missing | is_na
        if not pc.all(pc.string_is_ascii(distinct)).as_py():
            # Two spellings that look the same would split one bank in two, and leak it across folds.
            composed = (unicodedata.normalize("NFC", text) for text in distinct.to_pylist())
            distinct = pa.array([text.replace("\u00a0", " ") for text in composed], pa.string())
        distinct = pc.replace_substring_regex(
            distinct, r"^(-?\d+)\.0$", r"\1"
        )  # as pandas writes 7 near a gap
        return TEXT.__from_arrow__(pc.if_else(missing, NULL, distinct).take(encoded.indices))

    def without_markers(self, numbers: np.ndarray) -> np.ndarray:
        """NaN in place of infinities and of numbers, such as -999, that the study calls missing."""
        missing = np.isinf(numbers)
        for marker in self.named_markers:
            with suppress(ValueError):
                missing |= numbers == float(marker)
        return np.where(missing, np.nan, numbers) if missing.any() else numbers

    def _plain_numbers(self, cells: Cells) -> np.ndarray | None:
        """The fast path: digits and decimal points that can mean only one thing."""
        glance = cells.text[:GLANCE].to_pylist()
        try:
            for text in glance:
                if text.lower() not in self.markers:
                    float(text)
            numbers = self._cast(cells.text)
        except ValueError:
            return None
        if self.options.decimal == "." or (cells.stored is not None and cells.stored.all()):
            return numbers
        in_doubt = all(map(COULD_BE_THOUSANDS.fullmatch, glance))
        in_doubt = in_doubt and pc.any(pc.match_substring(cells.text, ".")).as_py()
        if self.options.decimal == "," or (in_doubt and (self.separator == ";" or self._comma_is_proven)):
            return None
        return numbers

    def _cast(self, text: pa.Array) -> np.ndarray:
        # A cast that fails is slow on a long column, so those lose their markers first.
        if len(text) < 1000:
            with suppress(pa.ArrowInvalid):
                return text.cast(pa.float64()).to_numpy()
        missing = pc.is_in(pc.ascii_lower(text), self._marker_array)
        return pc.if_else(missing, NULL, text).cast(pa.float64()).to_numpy(zero_copy_only=False)

    @cached_property
    def _marker_array(self) -> pa.Array:
        return pa.array(list(self.markers), pa.string())

    def _looks_numeric(self, cells: Cells) -> bool:
        """Whether numbers are half of the rows or of the distinct values, judged on a sample."""
        counts = pc.value_counts(cells.text)
        counts = counts.filter(~is_among(counts.field("values"), self.markers))
        sample = counts.take(np.arange(0, len(counts), len(counts) // 100 + 1))
        texts, rows = sample.field("values").to_pylist(), sample.field("counts").to_numpy()
        numeric = np.array([is_number(text) or text.rstrip("% ").lower() in self.markers for text in texts])
        if numeric.all():
            return True
        if all(map(written_frequency, texts)):  # years among quarters
            return False
        return numeric.mean() > 0.5 or 2 * rows[numeric].sum() >= rows.sum()

    def _written_numbers(self, cells: Cells) -> np.ndarray:
        written = WrittenNumbers(cells, self.markers)
        stray = ~(written.missing | written.fits["."] | written.fits[","])
        if stray.any():
            first = int(stray.argmax())
            others = f" and {stray.sum() - 1:,} more such cells" if stray.sum() > 1 else ""
            raise InputError(
                f"it holds numbers, but also {self._quote(cells, first)}{others}. If that means no value, "
                f"set missing = [{cells.text[first].as_py()!r}]; if these are categories, list the column "
                "under categorical."
            )
        mark = self.options.decimal or self._decimal_mark(cells, written)
        if (unfit := ~written.missing & ~written.fits[mark]).any():
            raise InputError(f"{self._quote(cells, int(unfit.argmax()))} does not fit decimal = {mark!r}.")
        numbers = written.values(mark)
        self._check_percent_signs(cells, numbers)
        return numbers

    def _decimal_mark(self, cells: Cells, written: WrittenNumbers) -> str:
        if len(written.proof) == 2:
            point, comma = (self._quote(cells, written.proof[mark]) for mark in ".,")
            raise InputError(f"{point} has a decimal point and {comma} a decimal comma. Write them one way.")
        if written.proof:
            return next(iter(written.proof))
        comma_at, point_at = written.first_with(","), written.first_with(".")
        position = point_at if comma_at is None else comma_at
        if position is None:
            return "."
        if len(self._proven_marks) == 1:
            return next(iter(self._proven_marks))
        if comma_at is None and self.separator != ";" and not self._proven_marks:
            return "."
        raise InputError(
            f"{self._quote(cells, position)} may have a decimal mark or a thousands separator. "
            "Set decimal = '.' or decimal = ','."
        )

    @cached_property
    def _proven_marks(self) -> set[str]:
        """The decimal marks that the table's numeric columns leave no doubt about."""
        marks: set[str] = set()
        for cells in self.columns:
            start = cells.take(slice(0, 2000))
            if self._looks_numeric(start):
                marks.update(WrittenNumbers(start, self.markers).proof)
        return marks

    @cached_property
    def _comma_is_proven(self) -> bool:
        starts = pa.concat_arrays([cells.text[:2000] for cells in self.columns])
        return pc.any(pc.match_substring(starts, ",")).as_py() and self._proven_marks == {","}

    def _check_percent_signs(self, cells: Cells, numbers: np.ndarray) -> None:
        signed = as_mask(pc.match_substring(cells.text, "%")) & ~np.isnan(numbers)
        bare = ~signed & (np.abs(numbers) > 0)
        if signed.any() and bare.any():
            raise InputError(
                f"{self._quote(cells, int(signed.argmax()))} has a percent sign and "
                f"{self._quote(cells, int(bare.argmax()))} has none. Write them one way."
            )
        self.in_percent = bool(signed.any())

    def _dates(self, text: Column) -> np.ndarray | None:
        """The days, if every cell is a date."""
        codes, distinct = pd.factorize(text)
        if not len(distinct) or not (parse_date(distinct[0], True) or parse_date(distinct[0], False)):
            return None
        texts = distinct.tolist()
        day_first = settle_day_first(texts, self.options.day_first)
        days = [parse_date(each, day_first) for each in texts]
        return None if None in days else np.array([*days, None], dtype="datetime64[s]")[codes]

    def _quote(self, cells: Cells, position: int) -> str:
        return f"{cells.text[position].as_py()[:60]!r} on {self.unit} {self.lines[position]}"


def _are_ids(cells: Cells, whole_numbers: np.ndarray) -> bool:
    """Whether digits would be lost as numbers: leading zeros, or more of them than a float holds."""
    if (np.abs(whole_numbers) > LARGEST_EXACT_WHOLE).any():
        return pc.all(pc.match_substring_regex(cells.text, "^[0-9]*$")).as_py()
    padded = cells.text.filter(pc.starts_with(cells.text, "0"))
    return any(len(text) > 1 and text.isdigit() for text in pc.unique(padded).to_pylist())


def _are_codes(texts: list[str]) -> bool:
    """Among other upper-case codes, NA is Namibia or North America."""
    return all(len(text) > 1 and text.isalpha() and text.isupper() for text in texts) and not (
        texts and set(texts) <= ANSWERS
    )
