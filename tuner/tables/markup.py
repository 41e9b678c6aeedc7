"""A web page's table, which is what many reporting systems save under the name .xls."""

from itertools import zip_longest
from pathlib import Path

lazy from bs4 import BeautifulSoup

from tuner.errors import InputError
from tuner.tables.cells import Cells, Grid
from tuner.tables.table import check_size


def is_markup(path: Path, encoding: str) -> bool:
    with path.open(encoding=encoding) as file:
        start = file.read(200).lstrip("\ufeff \t\n").lower()
    return start.startswith(("<!doctype", "<html", "<table", "<?xml", "<meta", "<head", "<div", "<style"))


def read_markup(path: Path, encoding: str) -> Grid:
    """The cells of the page's longest table."""
    text = path.read_text(encoding)
    page = BeautifulSoup(text if "<tr" in text.lower() else "", "html.parser")
    tables = [list(table.find_all("tr")) for table in page.find_all("table") if not table.find("table")]
    if not any(tables):
        raise InputError("It is XML, or a web page without a table. Save it as .xlsx or CSV.")
    rows: list[list[str]] = []
    # By column: the row before which a tall cell ends, and its text.
    spanning: dict[int, tuple[int, str]] = {}
    longest = max(tables, key=len)
    for number, line in enumerate(longest):
        row = {column: shown for column, (end, shown) in spanning.items() if number < end}
        column = 0
        for cell in line.find_all(["td", "th"]):
            while column in row:
                column += 1
            row[column] = cell.get_text(" ", strip=True)
            spanning[column] = number + _span(cell.get("rowspan")), row[column]
            column += _span(cell.get("colspan"))
            check_size(rows=number, columns=column)
        rows.append([row.get(at, "") for at in range(max(row, default=-1) + 1)])
    columns = (Cells.from_objects(column) for column in zip_longest(*rows, fillvalue=""))
    return Grid.rectangular(columns)


def _span(attribute: object) -> int:
    return max(int(str(attribute)), 1) if str(attribute).isdecimal() else 1
