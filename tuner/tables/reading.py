"""One way in for every table: CSV and its kin, workbooks, Parquet, ARFF and DataFrames."""

import csv
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import pyarrow as pa

from tuner.data.options import ReadOptions
from tuner.errors import InputError, listing
from tuner.tables.cells import Cells, Grid
from tuner.tables.delimited import read_arff, read_delimited
from tuner.tables.outline import find_outline, fold
from tuner.tables.parsing import Column, ColumnReader
from tuner.tables.table import Table, check_size

__all__ = ["Table", "read_table"]

WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
PARQUET_SUFFIXES = {".parquet", ".pq"}
DEFAULTS = ReadOptions()


@dataclass(frozen=True)
class Source:
    """The table's columns under their written names: cells still to be typed, or a DataFrame's own."""

    names: list[str]
    columns: Sequence[Cells | pd.Series]
    lines: np.ndarray
    unit: str = "line"
    separator: str = ""
    nominal: Collection[str] = ()
    notes: list[str] = field(default_factory=list)


def read_table(
    source: Path | pd.DataFrame,
    options: ReadOptions = DEFAULTS,
    *,
    expect: Sequence[str] = (),
    as_text: Sequence[str] = (),
    keep_empty_rows: bool = False,
) -> Table:
    """Read a table into columns of float64, int64, str or datetime64, with unique names.

    `expect` names columns that may be there: they help to find the sheet and the header, and give
    their spelling to a header that looks the same. `as_text` columns stay as written. A file's rows
    of nothing but blanks are dropped unless `keep_empty_rows`; a DataFrame's never are.
    """
    as_text = [*as_text, *options.categorical]
    expect = [*expect, *as_text]
    if isinstance(source, pd.DataFrame):
        return _typed_table(_from_frame(source), options, expect, as_text)
    path = Path(source)
    try:
        return _typed_table(_from_file(path, options, expect, keep_empty_rows), options, expect, as_text)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except UnicodeError:
        raise InputError(
            f"{path.name} is not {options.encoding} text. Set encoding, for example to 'cp1252' for a CSV "
            "file from Excel on Windows, or to 'utf-16' for its Unicode text."
        ) from None
    except (InputError, BadZipFile, csv.Error, pa.ArrowException) as error:
        raise InputError(f"{path.name}: {error}") from None


def _from_file(path: Path, options: ReadOptions, expect: Sequence[str], keep_empty_rows: bool) -> Source:
    check_size(bytes=path.stat().st_size)
    suffix = path.suffix.lower()
    if suffix in PARQUET_SUFFIXES:
        return _from_frame(_read_parquet(path))
    if suffix == ".arff":
        names, nominal, grid = read_arff(path, options.encoding)
        return Source(names, grid.columns, grid.lines, nominal=nominal)
    if suffix in WORKBOOK_SUFFIXES:
        from tuner.tables.workbook import read_workbook

        (grid, notes), unit, separator = read_workbook(path, options.sheet, expect), "row", ""
    else:
        (grid, separator), unit, notes = read_delimited(path, options.encoding, options.separator), "line", []
    outline = find_outline(grid, options, expect, keep_empty_rows)
    grid = _rows_of(grid, outline.rows)
    return Source(outline.names, grid.columns, grid.lines, unit, separator, notes=notes + outline.notes)


def _rows_of(grid: Grid, rows: np.ndarray) -> Grid:
    unbroken = len(rows) and rows[-1] - rows[0] == len(rows) - 1
    taken = slice(rows[0], rows[-1] + 1) if unbroken else rows  # a slice copies nothing
    return Grid([column.take(taken) for column in grid.columns], grid.lines[taken], grid.widths[taken])


def _read_parquet(path: Path) -> pd.DataFrame:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        check_size(rows=file.metadata.num_rows, columns=file.metadata.num_columns)
        return file.read().to_pandas()


def _from_frame(frame: pd.DataFrame) -> Source:
    check_size(rows=len(frame), columns=frame.shape[1])
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(level=levels) if levels else frame
    labels = [" ".join(map(str, label)) if isinstance(label, tuple) else label for label in frame.columns]
    names = Cells.from_objects(labels).text.to_pylist()
    series = [column for _, column in frame.items()]
    nominal = {name for name, column in zip(names, series, strict=True) if column.dtype in ("category", bool)}
    columns = [column if column.dtype.kind in "iufM" else _cells_of(column) for column in series]
    return Source(names, columns, np.arange(1, len(frame) + 1), "row", nominal=nominal)


def _cells_of(column: pd.Series) -> Cells:
    if isinstance(column.dtype, pd.StringDtype):
        return Cells.from_text(pa.array(column, pa.string(), from_pandas=True))
    return Cells.from_objects(column.to_numpy(dtype=object))


def _typed_table(
    source: Source, options: ReadOptions, expect: Sequence[str], as_text: Sequence[str]
) -> Table:
    if not len(source.lines) or not source.columns:
        raise InputError("The table has no rows.")
    names, problems = _unique_names(source, expect)
    textual = {*as_text, *(names[at] for at in names if source.names[at] in source.nominal)}
    voters = [source.columns[at] for at, name in names.items() if name not in textual]
    reader = ColumnReader(
        [cells for cells in voters if isinstance(cells, Cells)],
        options,
        source.lines,
        source.unit,
        source.separator,
    )
    columns, in_percent = {}, []
    for position, name in names.items():
        column = source.columns[position]
        if name in textual:
            columns[name] = reader.read_text(column if isinstance(column, Cells) else _cells_of(column))
        elif not isinstance(column, Cells):
            columns[name] = _plain_array(column, reader)
        else:
            try:
                columns[name] = reader.read(column)
                in_percent += [name] * reader.in_percent
            except InputError as error:
                columns[name] = reader.read_text(column)
                problems.setdefault(name, f"Column {name!r}: {error}")
    notes = [f"Dropped the percent signs in {listing(in_percent, 5)}: 12% is 12."] if in_percent else []
    return Table(pd.DataFrame(columns), source.notes + notes, problems)


def _plain_array(column: pd.Series, reader: ColumnReader) -> Column:
    if column.dtype.kind == "M":
        return pd.DatetimeIndex(column).tz_localize(None).to_numpy()
    numbers = reader.without_markers(column.to_numpy(dtype=np.float64, na_value=np.nan))
    is_whole = column.dtype.kind in "iu" and np.abs(numbers).max() < 2**63
    return column.to_numpy(dtype=np.int64) if is_whole else numbers


def _unique_names(source: Source, expect: Sequence[str]) -> tuple[dict[int, str], dict[str, str]]:
    """A name for each column worth keeping, by position, and a problem for each name that is shared."""
    written = [" ".join(name.split()) if "\n" in name else name for name in source.names]
    spelling = {fold(name): name for name in expect if name not in written}
    respelled = [name if name in expect else spelling.get(fold(name), name) for name in written]
    taken, seen = set(respelled), Counter[str]()
    names, problems = {}, {}
    for position, (name, column) in enumerate(zip(respelled, source.columns, strict=True)):
        if not name and isinstance(column, Cells) and column.is_blank():
            continue
        first = respelled.index(name) if seen[name] else position
        if name and first != position and _are_equal(source.columns[first], column):
            continue
        seen[name] += 1
        unique = (
            f"column_{position + 1}" if not name else name if first == position else f"{name}_{seen[name]}"
        )
        while unique != name and unique in taken:
            unique += "_"
        taken.add(unique)
        names[position] = unique
        if name and first != position:
            problems[name] = problems[unique] = (
                f"Columns {first + 1} and {position + 1} are both named {name!r}, and differ. "
                f"Rename one in the file, or drop {name!r} and {unique!r}."
            )
    return names, problems


def _are_equal(one: Cells | pd.Series, other: Cells | pd.Series) -> bool:
    if isinstance(one, Cells):
        return isinstance(other, Cells) and one.text.equals(other.text)
    return one.equals(other)
