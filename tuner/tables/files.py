"""Which reader a file needs."""

import csv
from collections.abc import Sequence
from pathlib import Path
from zipfile import BadZipFile

import pyarrow as pa

from tuner.errors import InputError
from tuner.tables.archives import ARCHIVE_SUFFIXES, unpacked
from tuner.tables.cells import Grid, Places
from tuner.tables.delimited import find_encoding, read_arff, read_delimited, split_pasted_lines
from tuner.tables.markup import is_markup, read_markup
from tuner.tables.options import ReadOptions
from tuner.tables.outline import find_outline
from tuner.tables.schema import TableSchema
from tuner.tables.source import Source
from tuner.tables.table import check_size
from tuner.tables.typed_files import TYPED_READERS, read_typed_file
lazy from tuner.tables.workbook import read_workbook

WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # since much that is named .xls is text


def read_file(path: Path, options: ReadOptions, expect: Sequence[str], stored: TableSchema) -> Source:
    """The columns of the table in a file."""
    check_size(bytes=path.stat().st_size)
    suffix = path.suffix.lower()
    try:
        if suffix in ARCHIVE_SUFFIXES:
            with unpacked(path, options.sheet) as (inner, sheet):
                return read_file(inner, options.model_copy(update={"sheet": sheet}), expect, stored)
        if suffix in TYPED_READERS:
            return read_typed_file(path, options)
        with path.open("rb") as file:
            is_workbook = file.read(4) in WORKBOOK_SIGNATURES
        return (_from_workbook if is_workbook else _from_text)(path, options, expect, stored)
    except UnicodeError:
        if options.encoding:
            raise InputError(f"It is not {options.encoding} text. Set another encoding, or none.") from None
        raise InputError(
            "It holds NUL bytes, so it is damaged or no table of a known kind. "
            "If it is UTF-16 without a byte-order mark, set encoding = 'utf-16-le'."
        ) from None
    except (BadZipFile, csv.Error, pa.ArrowException) as error:
        raise InputError(str(error)) from None


def _from_workbook(path: Path, options: ReadOptions, expect: Sequence[str], stored: TableSchema) -> Source:
    grid, sheet, notes = read_workbook(path, options.sheet, expect, stored.sheet)
    return _from_grid(grid, options, expect, "row", notes, TableSchema(sheet=sheet))


def _from_text(path: Path, options: ReadOptions, expect: Sequence[str], stored: TableSchema) -> Source:
    encoding, notes = options.encoding or find_encoding(path, stored.encoding), []
    if not options.encoding and not encoding.startswith("utf"):
        notes.append(f"Read as {encoding} text. Set encoding if letters look wrong.")
    saved_as = TableSchema(encoding=encoding)
    if path.suffix.lower() == ".arff":
        names, nominal, grid = read_arff(path, encoding)
        return Source(names, grid.columns, Places(grid.lines), nominal, notes, saved_as)
    if is_markup(path, encoding):
        return _from_grid(read_markup(path, encoding), options, expect, "row", notes, saved_as)
    grid, separator = read_delimited(path, encoding, options.separator)
    return _from_grid(
        grid, options, expect, "line", notes, saved_as.model_copy(update={"separator": separator})
    )


def _from_grid(
    grid: Grid,
    options: ReadOptions,
    expect: Sequence[str],
    unit: str,
    notes: list[str],
    saved_as: TableSchema,
) -> Source:
    if pasted := split_pasted_lines(grid, options.separator):
        grid, separator = pasted
        notes = [*notes, f"Split the table's one column at each {separator!r}."]
        saved_as = saved_as.model_copy(update={"separator": separator})
    outline = find_outline(grid, options, expect)
    grid = grid.take(outline.rows)
    return Source(outline.names, grid.columns, Places(grid.lines, unit), (), notes + outline.notes, saved_as)
