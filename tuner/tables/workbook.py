"""Workbooks: the cells of the sheet that holds the data."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from tuner.errors import InputError, listing, suggest
from tuner.tables.cells import Cells, Grid
from tuner.tables.outline import HEAD_ROWS, fold
from tuner.tables.sheet_formats import Cell, check_sheet_sizes, is_open_document, read_formats
from tuner.tables.table import check_size


def read_workbook(
    path: Path, sheet: str | int | None, expect: Sequence[str], stored_sheet: str | None
) -> tuple[Grid, str | None, list[str]]:
    """The sheet's cells, its name, and a note on which sheet that is if there was a choice."""
    check_sheet_sizes(path)
    gives_merged = not is_open_document(path)
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:  # whatever its suffix
            names = _visible_sheets(workbook) if sheet is None else [_named_sheet(workbook, sheet)]
            sheets = [workbook.get_sheet_by_name(name, load_merged_cells=gives_merged) for name in names]
    except CalamineError as error:
        raise InputError(f"It cannot be read as a workbook ({error}).") from None
    sheets = [found for found in sheets if found.start is not None]
    if not sheets:
        return Grid.rectangular([]), None, []
    chosen = _sheet_with_data(sheets, expect, stored_sheet)
    check_size(rows=chosen.height, columns=chosen.width)
    formats, (top, left) = read_formats(path, chosen.name), chosen.start or (0, 0)
    rows = _rows(chosen, chosen.merged_cell_ranges if gives_merged else formats.merged)
    columns = []
    for position, values in enumerate(zip(*rows, strict=True), start=left):
        in_percent = formats.shows_percent(position)
        columns.append(replace(Cells.from_objects(_shown(values)), percent_format=in_percent))
    others = listing(repr(other.name) for other in sheets if other is not chosen)
    notes = [f"Read sheet {chosen.name!r}, not {others}. Set sheet to read another."] if others else []
    return Grid.rectangular(columns, first_line=top + 1), chosen.name, notes


def _visible_sheets(workbook: CalamineWorkbook) -> list[str]:
    return [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]


def _named_sheet(workbook: CalamineWorkbook, sheet: str | int) -> str:
    names = workbook.sheet_names
    by_folded = {fold(name): name for name in names}
    if name := by_folded.get(fold(str(sheet))):
        return name
    if isinstance(sheet, int) and sheet <= len(names):
        return names[sheet - 1]
    raise InputError(f"There is no sheet {sheet!r}. {suggest(sheet, names)}")


def _sheet_with_data(sheets: list[CalamineSheet], expect: Sequence[str], stored: str | None) -> CalamineSheet:
    """The sheet with the most expected names in one row, and then with the most numbers."""
    if len(sheets) == 1:
        return sheets[0]
    wanted = set(map(fold, expect))
    ranks, first_rows = {}, {}
    for sheet in sheets:
        head = sheet.to_python(nrows=HEAD_ROWS)
        words = [{fold(cell) for cell in row if isinstance(cell, str) and cell} for row in head]
        numbers = sum(isinstance(cell, int | float) for row in head for cell in row) / len(head)
        ranks[sheet.name] = max(len(wanted & row) for row in words), numbers * sheet.height, sheet.height
        first_rows[sheet.name] = max(words, key=len)
    best = max(sheets, key=lambda sheet: ranks[sheet.name])
    alike = [name for name, row in first_rows.items() if len(row) > 1 and row == first_rows[best.name]]
    if stored in alike:
        return next(sheet for sheet in sheets if sheet.name == stored)
    if len(alike) > 1:
        raise InputError(
            f"Sheets {listing(map(repr, alike))} have the same columns. Set sheet to choose one."
        )
    return best


def _rows(sheet: CalamineSheet, merged: list[tuple[Cell, Cell]]) -> list[list[Any]]:
    """A cell merged downwards, such as a bank's name beside its years, counts for each row that it covers."""
    rows, (top, left) = sheet.to_python(), sheet.start or (0, 0)
    for (first, column), (last, last_column) in merged:
        if column == last_column and 0 <= first - top < len(rows) and 0 <= column - left < sheet.width:
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    return rows


def _shown(column: Sequence[object]) -> list[object]:
    """Truth values as a spreadsheet shows them."""
    return [str(cell).upper() if type(cell) is bool else cell for cell in column]
