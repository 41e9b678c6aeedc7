"""Text files, split into cells: CSV with any separator, and ARFF."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
lazy from bs4.dammit import UnicodeDammit

from tuner.errors import InputError
from tuner.tables.cells import Cells, Grid
from tuner.tables.numbers import is_number
from tuner.tables.table import check_size

SEPARATORS = "\t;|,"  # on a tie the comma loses, because it is also a decimal mark
SAMPLE_LINES = 60
CHUNK = 1 << 20
MOST_ODD_LINES = 1000
CELLS_PER_BATCH = 50_000
NUMBER_AFTER_SPACE = re.compile(r" [-+]?\d*\.?\d+(?:[eE][-+]?\d+)?(?: |$)", re.MULTILINE)
ATTRIBUTE = re.compile(r"""@attribute\s+(?:'(.+?)'|"(.+?)"|([^\s{]+))\s*(.+)""", re.IGNORECASE)


def find_encoding(path: Path, stored: str | None) -> str:
    """The encoding that a byte-order mark names, else the first that fits of UTF-8, `stored` and cp1252."""
    legacy = [stored] if stored and not stored.lower().startswith("utf") else []
    decoded = UnicodeDammit(path.read_bytes() or b"\n", user_encodings=["utf-8", *legacy, "cp1252"])
    return decoded.original_encoding or "utf-8"


def read_delimited(path: Path, encoding: str, separator: str | None) -> tuple[Grid, str]:
    """The file's cells, and the separator between them."""
    with path.open(encoding=encoding) as file:
        start = file.read(CHUNK)
        if "\0" in start:
            raise UnicodeError
        sample = start.split("\n", SAMPLE_LINES)[:SAMPLE_LINES]
        separator = separator or _find_separator(sample)
        lines = _count_lines(start, iter(partial(file.read, CHUNK), ""))

    # Arrow is several times faster, but needs one row on every line, and most rows of one width.
    lines_by_width = _widths(sample, separator)
    width = max(lines_by_width, key=lambda width: (lines_by_width[width], width), default=0)
    check_size(rows=lines, columns=width)
    if width and separator != " " and f'{separator} "' not in start:
        with suppress(pa.ArrowInvalid, InputError):
            grid = _read_with_arrow(path, encoding, separator, width)
            if len(grid.lines) == lines:
                return grid, separator
    with path.open(encoding=encoding) as file:
        return _read_ragged(_without_mark(file, strip=separator == " "), delimiter=separator), separator


def split_pasted_lines(grid: Grid, separator: str | None) -> tuple[Grid, str] | None:
    """The cells and separator of a delimited file whose lines were pasted into one column."""
    filled = [column for column in grid.columns if not column.is_blank()]
    if len(filled) != 1:
        return None
    sample = [line for line in filled[0].text[:SAMPLE_LINES].to_pylist() if line]
    separator = separator or _find_separator(sample)
    split = [line for line in sample if separator in line]
    if separator == " " or 2 * len(split) <= len(sample) or all(map(is_number, split)):
        return None
    text = (f"{line}\n" for line in filled[0].text.to_pylist())
    return _read_ragged(text, int(grid.lines[0]) - 1, delimiter=separator), separator


def read_arff(path: Path, encoding: str) -> tuple[list[str], set[str], Grid]:
    """The attributes' names, those among them that are nominal, and the cells."""
    names, nominal, line_number = [], set(), 0
    with path.open(encoding=encoding) as file:
        lines = iter(_without_mark(file, strip=True))
        for line in lines:
            line_number += 1
            if match := ATTRIBUTE.match(line):
                names.append(match[1] or match[2] or match[3])
                if match[4].startswith("{"):
                    nominal.add(names[-1])
            elif line.lower().startswith("@data"):
                break
        rows = ("" if line.startswith("%") else line for line in lines)
        grid = _read_ragged(rows, line_number, quotechar="'", escapechar="\\")
    if len(uneven := np.flatnonzero(grid.widths != len(names))):
        raise InputError(
            f"Line {grid.lines[uneven[0]]} does not hold one value for each of the {len(names)} attributes. "
            "Sparse ARFF and values with commas in double quotes are not read."
        )
    columns = [Cells(pc.utf8_trim(column.text, '"')) for column in grid.columns]
    return names, nominal, Grid(columns, grid.lines, grid.widths)


def _without_mark(lines: Iterable[str], strip: bool) -> Iterable[str]:
    unmarked = (line.removeprefix("\ufeff") for line in lines)
    return map(str.strip, unmarked) if strip else unmarked


def _widths(lines: list[str], separator: str) -> Counter[int]:
    """How many of the filled lines have each number of cells."""
    rows = csv.reader(_without_mark(lines, strip=False), delimiter=separator, skipinitialspace=True)
    return Counter(len(row) for row in rows if row)


def _find_separator(sample: list[str]) -> str:
    """The separator that splits the most lines into the same number of cells."""

    def agreeing_lines(separator: str) -> int:
        if not any(separator in line for line in sample):
            return 0
        return max((count for width, count in _widths(sample, separator).items() if width > 1), default=0)

    agreement = {separator: agreeing_lines(separator) for separator in SEPARATORS}
    best = max(agreement, key=agreement.__getitem__)
    filled = [line for line in sample if line.strip()]
    if 2 * agreement[best] < len(filled):
        spaced = sum(bool(NUMBER_AFTER_SPACE.search(line.strip())) for line in filled)
        if 2 * spaced >= len(filled) and not any(best in line for line in filled[-3:]):
            return " "
    return best if agreement[best] else ","


def _count_lines(start: str, rest: Iterable[str]) -> int:
    """The lines, counted without holding the file in memory."""
    count, last = start.count("\n"), start
    for last in rest:
        count += last.count("\n")
        check_size(rows=count)
    return count if last.endswith("\n") else count + 1


def _read_with_arrow(path: Path, encoding: str, separator: str, width: int) -> Grid:
    """Every line as a row. The few of another width, such as titles, are split apart and put back."""
    odd: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        odd[row.number] = row.text
        return "skip" if len(odd) <= MOST_ODD_LINES else "error"

    names = [str(position) for position in range(width)]
    with path.open("rb") as file:
        chunks = pyarrow.csv.read_csv(
            file,
            pyarrow.csv.ReadOptions(column_names=names, encoding=encoding, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=separator, ignore_empty_lines=False, invalid_row_handler=set_aside
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ).columns
    height = len(chunks[0])
    if not odd:  # each column is freed once it is trimmed
        return Grid.rectangular(Cells.from_text(chunks.pop(0)) for _ in range(width))

    others = _read_ragged(odd.values(), delimiter=separator)
    if len(others.lines) != len(odd):
        raise InputError("A quote is open at the end of a line.")
    is_odd = np.zeros(height + len(odd), dtype=bool)
    is_odd[np.array(list(odd)) - 1] = True
    order = np.where(is_odd, height + np.cumsum(is_odd), np.cumsum(~is_odd)) - 1
    check_size(rows=len(order), columns=len(others.columns))
    columns = []
    for at in range(max(width, len(others.columns))):
        usual = chunks.pop(0).chunks if chunks else [pa.repeat("", height)]
        apart = others.columns[at].text if at < len(others.columns) else pa.repeat("", len(odd))
        columns.append(Cells.from_text(pa.concat_arrays([*usual, apart]).take(order)))
    widths = np.concatenate([np.full(height, width), others.widths])[order]
    return Grid(columns, np.arange(1, len(order) + 1), widths)


def _read_ragged(text: Iterable[str], lines_before: int = 0, **dialect: Any) -> Grid:
    """Rows of any length, padded with blanks. Empty lines are skipped."""
    reader = csv.reader(text, skipinitialspace=True, strict=True, **dialect)
    chunks: list[list[pa.Array]] = []
    lines: list[int] = []
    widths: list[int] = []

    def rows() -> Iterable[list[str]]:
        line = lines_before + 1
        try:
            for row in reader:
                if row:
                    lines.append(line)
                    widths.append(len(row))
                    yield row
                line = lines_before + reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"Line {line} cannot be split into cells ({error}). Check its quotes.") from None

    remaining = iter(rows())
    while batch := list(islice(remaining, max(200, CELLS_PER_BATCH // max(len(chunks), 50)))):
        width = max(len(chunks), *widths[-len(batch) :])
        check_size(rows=len(lines), columns=width)
        if width > len(chunks):
            blanks = pa.repeat("", len(lines) - len(batch))
            chunks += [[blanks] for _ in range(width - len(chunks))]
        for chunk, cells in zip_longest(chunks, zip_longest(*batch, fillvalue="")):
            chunk.append(pa.array(cells or [""] * len(batch), pa.string()))
    columns = [Cells.from_text(pa.chunked_array(chunks.pop(0))) for _ in range(len(chunks))]
    return Grid(columns, np.array(lines, dtype=np.int64), np.array(widths, dtype=np.int64))
