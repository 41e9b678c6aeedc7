"""Whether 1.234 is a little over one or over a thousand: what a table's columns say about each other."""

import re
from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from tuner.errors import InputError
from tuner.tables.cells import Cells, Places
from tuner.tables.numbers import WrittenNumbers, is_among, looks_numeric
from tuner.tables.ranges import is_far_outside
from tuner.tables.schema import Mark, TableSchema

ROWS_HEARD = 2000
MOST_CODE_LISTS = 40
CODE_LIST = re.compile(r"(?:[1-9]\d{0,3}|0(?!,\d\d))(?:, ?(?:[1-9]\d{0,3}|0))*")  # 1,2 but not 0,25 or 1,05
THOUSANDS = re.compile(r"\d+(?:,\d{3})*")


class DecimalMarks:
    """Settles each column's decimal mark: by its own cells, the stored schema, then its neighbours."""

    def __init__(
        self,
        columns: Mapping[str, Cells],
        markers: frozenset[str],
        separator: str | None,
        stored: TableSchema,
    ) -> None:
        self._columns = {name: cells.take(slice(0, ROWS_HEARD)) for name, cells in columns.items()}
        self._markers, self._separator, self._stored = markers, separator, stored

    def point_is_safe(self, name: str, numbers: np.ndarray) -> bool:
        """Whether nothing speaks against reading the column's 1.234 with a decimal point."""
        if (
            self._separator == ";"
            or self._stored_mark(name) == ","
            or self._is_unlike_training(name, numbers)
        ):
            return False
        return not self._has_commas or not ("," in self._proofs.values() or self._doubtful_commas)

    def settle(self, name: str, cells: Cells, written: WrittenNumbers, places: Places) -> Mark | None:
        """The column's decimal mark; None if it has no mark at all. An InputError says what is in doubt."""
        if len(written.proof) == 2:
            point, comma = (places.quote(cells, position) for position in written.proof.values())
            raise InputError(f"{point} has a decimal point and {comma} a decimal comma. Write them one way.")
        if written.proof:
            return next(iter(written.proof))
        comma_at, point_at = written.first_with(","), written.first_with(".")
        position = point_at if comma_at is None else comma_at
        if position is None:
            return None
        if self._stored_mark(name):
            mark = self._as_stored(name, written)
        else:
            mark = self._as_neighbours(has_comma=comma_at is not None)
        if mark is None or self._other_mark_fits_better(name, written, mark):
            raise InputError(
                f"{places.quote(cells, position)} may have a decimal mark or a thousands separator. "
                "Set decimal = '.' or decimal = ','."
            )
        return mark

    def holds_codes(self, name: str) -> bool:
        """Whether the column's "1,2" is a list of codes, since the table's decimal mark is the point."""
        if name not in self._lists or not self._are_few(name):
            return False
        if any(text.count(",") > 1 or " " in text for text in self._lists[name]):
            return True
        if proven := set(self._proofs.values()):
            return proven == {"."}
        points = (pc.any(pc.match_substring_regex(c.text, r"^-?\d+\.\d+$")) for c in self._columns.values())
        return self._separator == "," and any(found.as_py() for found in points)

    def _stored_mark(self, name: str) -> Mark | None:
        column = self._stored.columns.get(name)
        return (column and column.decimal) or self._stored.decimal

    def _as_stored(self, name: str, written: WrittenNumbers) -> Mark | None:
        """The training table's mark, unless this table was evidently saved another way."""
        known = {other: mark for other, mark in self._proofs.items() if other in self._stored.columns}
        changed = {mark for other, mark in known.items() if mark != self._stored_mark(other)}
        return changed.pop() if len(changed) == 1 else self._stored_mark(name)

    def _other_mark_fits_better(self, name: str, written: WrittenNumbers, mark: Mark) -> bool:
        if mark in self._proofs.values() or not self._is_unlike_training(name, written.values(mark)):
            return False
        return not self._is_unlike_training(name, written.values("," if mark == "." else "."))

    def _is_unlike_training(self, name: str, numbers: np.ndarray) -> bool:
        """Whether the range speaks against a reading, where the training file's mark is no sure guide."""
        column = self._stored.columns.get(name)
        if self._stored_mark(name) and self._separator == self._stored.separator:
            return False
        return bool(column and column.range and is_far_outside(numbers, column.range))

    def _as_neighbours(self, has_comma: bool) -> Mark | None:
        proven = set(self._proofs.values())
        if len(proven) == 1:
            return proven.pop()
        if has_comma or self._separator == ";" or (not proven and self._doubtful_commas):
            return None
        return "."

    @cached_property
    def _has_commas(self) -> bool:
        return any(pc.any(pc.match_substring(cells.text, ",")).as_py() for cells in self._columns.values())

    @cached_property
    def _proofs(self) -> dict[str, Mark]:
        """The mark of each column of numbers that leaves no doubt. What may be codes proves nothing."""
        proofs = {}
        for name, cells in self._columns.items():
            if name not in self._lists and looks_numeric(cells, self._markers):
                marks = WrittenNumbers(cells, self._markers).proof
                if len(marks) == 1:
                    proofs[name] = next(iter(marks))
        return proofs

    @cached_property
    def _lists(self) -> dict[str, list[str]]:
        """The distinct cells of each column that may hold lists of codes."""
        lists = {}
        for name, cells in self._columns.items():
            if not pc.any(pc.match_substring(cells.text, ",")).as_py():
                continue
            distinct = pc.unique(cells.text)
            texts = distinct.filter(~is_among(distinct, self._markers)).to_pylist()
            if not all(map(CODE_LIST.fullmatch, texts)) or all(map(THOUSANDS.fullmatch, texts)):
                continue
            # Where commas separate the cells, a decimal comma is the rarer thing. Elsewhere, codes repeat.
            if self._separator == "," or len(texts) <= min(MOST_CODE_LISTS, len(cells.text) / 3):
                lists[name] = texts
        return lists

    def _are_few(self, name: str) -> bool:
        return len(self._lists[name]) <= MOST_CODE_LISTS

    @cached_property
    def _doubtful_commas(self) -> bool:
        return not all(map(self.holds_codes, self._lists))
