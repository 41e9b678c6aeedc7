"""What a workbook's values do not say: which columns show percentages, and how far a sheet reaches."""

import re
import warnings
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO
from xml.etree.ElementTree import iterparse
from zipfile import ZipFile, is_zipfile

lazy from openpyxl import load_workbook

from tuner.tables.table import LIMITS, check_size

ROWS_SAMPLED = 200
CHUNK = 1 << 22
DECLARED_END = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>/]*><[fvi]')
PERCENT_STYLE = re.compile(rb'numFmtId="(?:9|10)"|formatCode="[^"]*%')
LITERAL = re.compile(r'"[^"]*"|\\.')  # a quoted % is only shown, and scales nothing
TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"

Cell = tuple[int, int]  # row and column, from 0


@dataclass(frozen=True)
class SheetFormats:
    percent_votes: Counter[int] | None  # by column; None if the workbook has no such format at all
    merged: list[tuple[Cell, Cell]] = field(default_factory=list)  # those that calamine does not give

    def shows_percent(self, column: int) -> bool | None:
        """Whether the column's numbers are formatted as percentages; None if none of them was seen."""
        if self.percent_votes is None:
            return False
        return self.percent_votes[column] > 0 if column in self.percent_votes else None


def is_open_document(path: Path) -> bool:
    return "content.xml" in _parts(path)


def read_formats(path: Path, sheet: str) -> SheetFormats:
    parts = _parts(path)
    if "content.xml" in parts:
        return _open_document_formats(path, sheet)
    return SheetFormats(_percent_votes(path, sheet) if "xl/workbook.xml" in parts else Counter())


def check_sheet_sizes(path: Path) -> None:
    """A sheet is loaded as a full rectangle, so one far-off value in a small file can exhaust the memory."""
    if not is_zipfile(path):
        return
    with ZipFile(path) as archive:
        check_size(bytes=sum(entry.file_size for entry in archive.infolist()))
        for name in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
            with archive.open(name) as file:
                end = DECLARED_END.search(file.read(4096))
                # The declared size counts cells that are only formatted, and those are not loaded.
                if end and int(end[2]) * _column_number(end[1]) > LIMITS["cells"]:
                    file.seek(0)
                    _check_filled_size(file)


def _check_filled_size(file: IO[bytes]) -> None:
    height, width, text = 0, 0, b""
    while chunk := file.read(CHUNK):
        text = text[-200:] + chunk
        if cells := FILLED_CELL.findall(text):
            height = max(height, int(cells[-1][1]))
            width = max(width, *map(_column_number, {column for column, _ in cells}))
        check_size(rows=height, columns=width)


def _column_number(letters: bytes) -> int:
    """1 for A, and 27 for AA. Importing openpyxl for this would slow every workbook."""
    number = 0
    for letter in letters:
        number = number * 26 + letter - ord("A") + 1
    return number


def _parts(path: Path) -> list[str]:
    if not is_zipfile(path):
        return []
    with ZipFile(path) as archive:
        return archive.namelist()


def _percent_votes(path: Path, sheet: str) -> Counter[int] | None:
    """For each column, the first numbers that are formatted as percentages against those that are not."""
    with ZipFile(path) as archive:
        if "xl/styles.xml" not in archive.namelist() or not PERCENT_STYLE.search(
            archive.read("xl/styles.xml")
        ):
            return None
    votes = Counter[int]()
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # about parts that it skips
        try:
            cells = load_workbook(file, read_only=True, data_only=True, keep_links=False)[sheet]
        except KeyError, TypeError, ValueError:  # it is stricter about styles than calamine
            return votes
        cells.reset_dimensions()
        for row in cells.iter_rows(max_row=ROWS_SAMPLED):
            for cell in row:
                if type(cell.value) in (int, float):
                    is_percent = "%" in LITERAL.sub("", cell.number_format)
                    votes[cell.column - 1] += 2 if is_percent else -1  # a year may head the column
    return votes


def _open_document_formats(path: Path, sheet: str) -> SheetFormats:
    votes, merged = Counter[int](), []
    with ZipFile(path) as archive, archive.open("content.xml") as file:
        row, is_wanted = 0, False
        for event, element in iterparse(file, events=("start", "end")):
            if event == "start" and element.tag == TABLE + "table":
                is_wanted = element.get(TABLE + "name") == sheet
            elif event == "end" and element.tag == TABLE + "table-row":
                column = 0
                for cell in element if is_wanted else ():
                    repeats = int(cell.get(TABLE + "number-columns-repeated", 1))
                    if vote := {"percentage": 2, "float": -1}.get(cell.get(VALUE_TYPE)):
                        votes.update(dict.fromkeys(range(column, column + repeats), vote))
                    if (height := int(cell.get(TABLE + "number-rows-spanned", 1))) > 1:
                        width = int(cell.get(TABLE + "number-columns-spanned", 1)) or 1
                        merged.append(((row, column), (row + height - 1, column + width - 1)))
                    column += repeats
                if is_wanted:
                    row += int(element.get(TABLE + "number-rows-repeated", 1))
                element.clear()
    return SheetFormats(votes, merged)
