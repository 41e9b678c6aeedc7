"""A header of several lines: names repeated per period, and units or metadata under the names."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import dropwhile

import numpy as np
import pyarrow.compute as pc

from tuner.tables.cells import Grid
from tuner.tables.numbers import is_number
from tuner.tables.spellings import written_frequency

MOST_LINES_UNDER = 15
ROWS_SAMPLED = 30
COLUMNS_SAMPLED = 40
PERIOD_WORD = re.compile("year|quarter|month|period|date|time", re.IGNORECASE)
UNIT = re.compile(
    r"-+|%.*|\(\D*\)|\[.*\]|in \D+|per ?cent|pct|ratio|[$€£]\D*|(?:USD|EUR|GBP)\b\D*", re.IGNORECASE
)


@dataclass(frozen=True)
class Heading:
    """The columns' names. The heading's lines are given as positions among the filled rows."""

    names: list[str]
    name_rows: list[int]
    skipped_rows: list[int]  # units and metadata

    @property
    def rows(self) -> list[int]:
        return sorted([*self.name_rows, *self.skipped_rows])


def read_heading(grid: Grid, used: np.ndarray, start: int, markers: frozenset[str]) -> Heading:
    """The whole heading around the header at `start`. `used` are the filled rows; `markers` mean no value."""
    names = grid.row(used[start])
    described = _count_descriptions(grid, used[start + 1 :], markers)
    under = list(range(start + 1, start + 1 + described))
    # A line of years looks like data, so the first lines after the descriptions are tried as well.
    after = range(start + 1 + described, min(start + 3 + described, len(used) - 1))
    for other in (start - 1, *under, *after, start - 2):
        if other < 0 or not _could_complete(grid.row(used[other]), names):
            continue
        upper, lower = (grid.row(used[at]) for at in sorted((start, other)))
        if other in after and not _is_line_of_periods(lower, upper):
            continue
        if joined := _join(upper, lower):
            last = max(start, other)
            name_rows = sorted((start, other))
            if last + 2 < len(used) and (
                keys := _names_of_keys(grid.row(used[last + 1]), upper, lower, joined)
            ):
                joined, last = keys, last + 1
                name_rows.append(last)
            end = last + 1 + _count_descriptions(grid, used[last + 1 :], markers)
            return Heading(joined, name_rows, [at for at in range(name_rows[0], end) if at not in name_rows])
    return Heading(names, [start], under)


def _could_complete(row: list[str], names: list[str]) -> bool:
    """Whether the row has a cell where a name is repeated or missing."""
    counts = Counter(names)
    return any(cell and (counts[name] > 1 or not name) for cell, name in zip(row[1:], names[1:], strict=True))


def _is_line_of_periods(row: list[str], names: list[str]) -> bool:
    """Whether every repeated or missing name has a period under it."""
    counts = Counter(names)
    pairs = dropwhile(lambda pair: not pair[1], zip(row, names, strict=True))  # past the rows' labels
    cells = [cell for cell, name in pairs if cell and (counts[name] > 1 or not name)]
    return len(cells) > 1 and all(map(written_frequency, cells))


def _join(upper: list[str], lower: list[str]) -> list[str] | None:
    """Names such as "ROA 2019", if the two lines together tell apart what one line repeats."""
    # A cell merged across a group of columns is written only above the first of them.
    groups = list(upper)
    for at in range(1, len(groups)):
        groups[at] = groups[at] or groups[at - 1]
    counts = Counter(cell for group, cell in zip(groups, lower, strict=True) if group and cell)
    repeated = [at for at, cell in enumerate(lower) if counts[cell] > 1]
    repeats_above = len(set(filter(None, upper))) < len(list(filter(None, upper)))
    if not repeated and not (repeats_above and _is_line_of_periods(lower, upper)):
        return None
    names, grouped = [], []
    for at, (own, group, cell) in enumerate(zip(upper, groups, lower, strict=True)):
        in_group = own or (repeated and repeated[0] <= at <= repeated[-1])
        if not cell or not in_group or group == cell:
            names.append(cell or own)
        else:
            names.append(f"{cell} {group}" if written_frequency(group) else f"{group} {cell}")
            grouped.append(names[-1])
    return names if len(set(grouped)) == len(grouped) > 1 else None


def _names_of_keys(row: list[str], upper: list[str], lower: list[str], names: list[str]) -> list[str] | None:
    """pandas writes the names of the leading columns on a line of their own, under the others."""
    keys = len(list(filter(None, row)))
    if any(row[keys:]) or any(map(is_number, row)) or 2 * keys > len(row):
        return None
    # One name above is the column's own, and then this row is data, unless it names the line of periods.
    above = [name for name in upper[:keys] + lower[:keys] if name]
    if len(above) == 1 and not PERIOD_WORD.fullmatch(above[0]):
        return None
    return None if any(upper[: keys - 1] + lower[: keys - 1]) else row[:keys] + names[keys:]


def _count_descriptions(grid: Grid, rows: np.ndarray, markers: frozenset[str]) -> int:
    """How many of the first `rows` describe the columns, with words where the data has numbers."""
    columns = grid.columns[:COLUMNS_SAMPLED]
    sample = list(
        zip(*(column.text.take(rows[:ROWS_SAMPLED]).to_pylist() for column in columns), strict=True)
    )
    if len(sample) < 2:
        return 0
    record = max(reversed(sample), key=lambda row: sum(map(is_number, row)))
    numeric = [at for at, cell in enumerate(record) if is_number(cell)]
    label_at = next((at for at, cell in enumerate(record) if cell), 0)
    is_dated = bool(written_frequency(record[label_at]))
    past_heading = rows[min(MOST_LINES_UNDER, len(sample) - 1) :]

    def is_description(position: int, at: int) -> bool:
        """A word that the data repeats further down is a category or a marker."""
        text = sample[position][at]
        return not pc.any(pc.equal(columns[at].text.take(past_heading), text)).as_py()

    count = 0
    for position, row in enumerate(sample[: min(MOST_LINES_UNDER, len(sample) - 1)]):
        label = row[label_at]
        words = [at for at in numeric if row[at].lower() not in markers]
        if not any(is_number(row[at]) for at in words):
            is_worded = len(words) > 1 or (len(words) == 1 and UNIT.fullmatch(row[words[0]]))
            if _holds_units(row) or (is_worded and all(is_description(position, at) for at in words)):
                count = position + 1
                continue
        if label.endswith(":") and not record[label_at].endswith(":"):
            count = position + 1
        elif is_dated and label.lower() not in markers and not re.search(r"\d", label):
            count = position + 1  # such as "Multiplier" in the column of dates
        elif any(is_number(row[at]) for at in words):
            break
    return count


def _holds_units(row: tuple[str, ...]) -> bool:
    units = [cell for cell in row if cell and cell.lower() not in ("unit", "units")]
    return len(units) > 1 and all(map(UNIT.fullmatch, units))
