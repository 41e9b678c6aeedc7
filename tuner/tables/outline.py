"""Where the table lies in a sheet: under its titles, beneath its header and above its footer."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from tuner.errors import InputError, counted, listing
from tuner.tables.cells import Grid
from tuner.tables.heading import Heading, read_heading
from tuner.tables.numbers import MISSING_AMONG_NUMBERS, as_mask, is_number
from tuner.tables.options import ReadOptions
from tuner.tables.spellings import written_frequency

HEAD_ROWS = 60  # the header is looked for among these
TAIL_ROWS = 200  # and the footer among these
ROWS_COMPARED = 6
COLUMNS_COMPARED = 40
MOST_RATINGS = 7
REMARK = re.compile(
    r"[*©†]|# |```|\(?\d[)/] |(?:sources?|notes?|footnotes?|legend)\s*(?::|$)"
    r"|(?:data from|last updated|generated|exported|downloaded|printed|copyright|end of)\b"
    r"|\(?\d+ (?:rows|records)\b",
    re.IGNORECASE,
)
TOTAL = re.compile(r"(?:(?:grand |sub-?)?totals?|sum):?", re.IGNORECASE)
AVERAGE = re.compile(r"(?:average|mean|median):?", re.IGNORECASE)


@dataclass(frozen=True)
class Outline:
    names: list[str]  # one for each column of the grid, empty where the file gives none
    rows: np.ndarray
    notes: list[str]


def fold(name: str) -> str:
    """A name without what the eye misses: letter case, spacing and Unicode normal form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def find_outline(grid: Grid, options: ReadOptions, expect: Sequence[str]) -> Outline:
    filled = np.array([pc.binary_length(column.text).to_numpy() > 0 for column in grid.columns]).T
    if not filled.any():
        raise InputError("It is empty.")
    used = np.flatnonzero(filled.any(axis=1))
    start, has_header = _find_start(grid, filled, used, options, expect)
    if has_header:
        heading = read_heading(grid, used, start, MISSING_AMONG_NUMBERS | options.markers)
        start, rows = heading.rows[0], used[heading.rows[-1] + 1 :]
    else:
        heading, rows = Heading([""] * len(grid.columns), [], []), used[start:]
    lines, notes = grid.lines[used], []
    if start:
        notes.append(f"Skipped {counted(start, 'title line')} above line {lines[start]}.")
    if not has_header:
        notes.append(
            f"Line {lines[start]} is data, so the columns are named column_1, column_2 and so on. "
            f"If it holds their names, set header = {lines[start]}."
        )
    if len(heading.name_rows) > 1:
        notes.append(f"Joined the names on lines {listing(lines[heading.name_rows])}.")
    if heading.skipped_rows:
        notes.append(f"Left out the units or descriptions on line {listing(lines[heading.skipped_rows])}.")

    footer = _footer_length(grid, filled, rows) if options.footer is None else min(options.footer, len(rows))
    if footer:
        first = rows[-footer]
        notes.append(
            f"Left out {counted(footer, 'footer line')} from line {grid.lines[first]} "
            f"({next(filter(None, grid.row(first)))[:40]!r}). Set footer = 0 to keep them."
        )
        rows = rows[:-footer]
    if has_header:
        repeated = np.any([_repeats_of(grid, grid.row(row), rows) for row in used[heading.rows]], axis=0)
        if repeated.any():
            notes.append(f"Left out repeats of the header on line {listing(grid.lines[rows[repeated]], 5)}.")
            rows = rows[~repeated]
        widest = max(used[heading.name_rows], key=lambda row: grid.widths[row])
        notes += _check_widths(grid, filled, widest, rows)
    return Outline(heading.names, rows, notes)


def _find_start(
    grid: Grid, filled: np.ndarray, used: np.ndarray, options: ReadOptions, expect: Sequence[str]
) -> tuple[int, bool]:
    """The table's first row, as a position in `used`, and whether that row is a header."""
    if not isinstance(options.header, bool | None):
        at = np.flatnonzero(grid.lines[used] == options.header)
        if not len(at):
            raise InputError(f"header = {options.header}, but that line is empty.")
        return int(at[0]), True

    counts = filled[used[:HEAD_ROWS]].sum(axis=1)
    full = int(np.argmax(counts >= 0.8 * counts.max()))
    if options.header is not False:
        if (named := _row_with_names(grid, used, counts, full, expect)) is not None:
            return named, True
        if _is_header(grid, used[full:]):
            return full, True

    # The first full row is data. Above it may lie sparser data, and a header with blank cells.
    for start in range(full, 0, -1):
        count = counts[start - 1]
        could_be_header = options.header is not False and count > 1 and 2 * count >= counts[full]
        if could_be_header and _is_header(grid, used[start - 1 :]):
            return start - 1, True
        if count == 1 and not any(map(is_number, grid.row(used[start - 1]))):
            return start, options.header is True
    return 0, options.header is True


def _row_with_names(
    grid: Grid, used: np.ndarray, counts: np.ndarray, full: int, expect: Sequence[str]
) -> int | None:
    """The row near the first full one that holds the most expected names, if it can be the header."""
    wanted = set(map(fold, expect))
    matches = [len(wanted.intersection(map(fold, grid.row(row)))) for row in used[: full + 3] if wanted]
    if not any(matches):
        return None
    best = max(range(len(matches)), key=lambda at: (matches[at], -abs(at - full)))
    # A title such as "Quarter: 2019Q1" can hold an expected name, and so can a row of data.
    is_title = best < full and 2 * counts[best] <= counts[full] and _is_header(grid, used[full:])
    is_data = best > full and not _is_header(grid, used[best:])
    return None if is_title or is_data else best


def _is_header(grid: Grid, rows: np.ndarray) -> bool:
    """Whether the first of `rows` is unlike the next few: words or periods above numbers."""
    sample = rows[: ROWS_COMPARED + 1]
    columns = [column.text.take(sample).to_pylist() for column in grid.columns[:COLUMNS_COMPARED]]
    tops, *others = zip(*columns, strict=True)
    others = [row for row in others if row != tops]
    periods = [top for top in tops if written_frequency(top)]
    periods_are_names = _are_a_sequence(periods)
    votes = 0
    for position, top in enumerate(tops):
        below = [row[position] for row in others if row[position].lower() not in MISSING_AMONG_NUMBERS]
        if not top:
            continue
        if top in periods and periods_are_names:
            votes += -1 if below and all(map(written_frequency, below)) else 1
        elif top in below or top in periods or is_number(top) or top.lower() in MISSING_AMONG_NUMBERS:
            votes -= 1
        elif below and 2 * sum(map(is_number, below)) >= len(below):
            votes += 1
    return votes > 0 or (votes == 0 and not any(map(is_number, tops)))


def _are_a_sequence(periods: list[str]) -> bool:
    """Whether these are several periods, and not amounts that happen to look like years."""
    if len(set(periods)) < 2 or not all(map(str.isdecimal, periods)):
        return len(set(periods)) > 1
    return bool(np.abs(np.diff([int(period) for period in periods])).min() <= 10)


def _footer_length(grid: Grid, filled: np.ndarray, rows: np.ndarray) -> int:
    """How many last rows are remarks and sums. A row that is merely sparse is data."""
    tail = range(max(1, len(rows) - TAIL_ROWS), len(rows))
    if not tail:
        return 0
    counts = filled[rows[tail.start :]].sum(axis=1)
    for position, count in zip(tail, counts, strict=True):
        if count > 2 and position < len(rows) - 5:
            continue
        row = rows[position]
        column = grid.columns[int(filled[row].argmax())].text
        label = column[row].as_py()
        if not _names_a_summary(label) and (count > 2 or is_number(label)):
            continue
        above = rows[max(0, position - 1000) : position]
        labels = column.take(above).to_pylist()
        if label in labels or not _is_remark(grid, row, count, label, above, labels):
            continue
        # No full record may follow: each later row lacks many of the cells that records always have.
        always = filled[above].all(axis=0)
        later = rows[position + 1 :]
        records = later[3 * filled[later][:, always].sum(axis=1) > 2 * always.sum()]
        if all(_names_a_summary(text) or REMARK.match(text) for text in column.take(records).to_pylist()):
            return len(rows) - position
    return 0


def _names_a_summary(label: str) -> bool:
    return bool(TOTAL.fullmatch(label) or AVERAGE.fullmatch(label))


def _is_remark(grid: Grid, row: int, count: int, label: str, above: np.ndarray, labels: list[str]) -> bool:
    among_numbers = all(map(is_number, labels[-5:]))
    if _names_a_summary(label):  # but "average" among a few other words is a rating
        return bool(TOTAL.fullmatch(label)) or among_numbers or len(set(labels)) > MOST_RATINGS
    if REMARK.match(label):
        return not any(map(REMARK.match, labels[-3:]))
    if count > 1 or len(grid.columns) == 1:
        return False
    words = len(label.split())
    set_apart = grid.lines[row] > grid.lines[above[-1]] + 1 or grid.widths[row] < grid.widths[above].min()
    longest = max(len(text.split()) for text in labels)
    return (words > 1 and among_numbers) or (words > 2 and set_apart) or words > longest + 5


def _repeats_of(grid: Grid, names: list[str], rows: np.ndarray) -> np.ndarray:
    same = np.ones(len(rows), dtype=bool)
    for column, name in zip(grid.columns, names, strict=True):
        if not same.any():
            break
        same &= as_mask(pc.equal(column.text, name))[rows]
    return same


def _check_widths(grid: Grid, filled: np.ndarray, header: int, rows: np.ndarray) -> list[str]:
    """A line that is longer than the header has had its cells shifted, and would be misread."""
    width = grid.widths[header]
    named = np.flatnonzero(filled[header])[-1] + 1
    overflowing = rows[(grid.widths[rows] > width) & filled[rows, named:].any(axis=1)]
    if len(overflowing):
        raise InputError(
            f"Line {grid.lines[overflowing[0]]} has {grid.widths[overflowing[0]]} cells, but the header on "
            f"line {grid.lines[header]} has {width}. Quote the values that hold the separator, "
            "or set separator or header."
        )
    short = rows[grid.widths[rows] < named]
    if not len(short):
        return []
    return [f"Cells missing at the end of line {listing(grid.lines[short], 5)} are blank."]
