"""One way in for every table: a file of any kind, or a pandas or Polars frame."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from tuner.errors import InputError, listing
from tuner.tables.cells import Cells
from tuner.tables.files import read_file
from tuner.tables.options import ReadOptions
from tuner.tables.outline import fold
from tuner.tables.parsing import Column, ColumnReader
from tuner.tables.schema import ColumnSchema, TableSchema
from tuner.tables.source import Source, TableSource, as_pandas, is_frame
from tuner.tables.spellings import split_period, written_frequency
from tuner.tables.table import Table

__all__ = ["Table", "TableSource", "as_pandas", "is_frame", "read_table"]

DEFAULTS = ReadOptions()
MOST_SHARED_COLUMNS = 64  # beyond this, pandas is quicker with a copy of them in one block


def read_table(
    source: TableSource,
    options: ReadOptions = DEFAULTS,
    *,
    expect: Sequence[str] = (),
    as_text: Sequence[str] = (),
    schema: TableSchema | None = None,
) -> Table:
    """Read a table into columns of float64, int64, str or datetime64, with unique names.

    Parameters
    ----------
    source : path, pandas.DataFrame or Polars frame
        A sheet's or text file's blank rows are dropped. A frame keeps every row.
    options : ReadOptions
        What the user stated, which comes before anything that is stored or found.
    expect : sequence of str
        Columns that may be there. They help to find the sheet and the header, and lend their
        spelling to a header that looks the same.
    as_text : sequence of str
        Columns that stay as written.
    schema : TableSchema, optional
        How an earlier table was read. Its columns keep their type and unit, and it settles
        whatever this table leaves ambiguous.

    Returns
    -------
    Table
        The frame, notes for the user, a problem for each unusable column, and this table's schema.
    """
    stored = schema or TableSchema()
    as_text = [*as_text, *options.categorical]
    expect = [*expect, *as_text, *stored.columns]
    if not isinstance(source, Path | str):
        if not is_frame(source):
            raise InputError(f"A table is a path or a DataFrame, not {type(source).__name__}.")
        return _typed_table(Source.from_frame(as_pandas(source)), options, expect, as_text, stored)
    path = Path(source)
    try:
        return _typed_table(read_file(path, options, expect, stored), options, expect, as_text, stored)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None


def _typed_table(
    source: Source, options: ReadOptions, expect: Sequence[str], as_text: Sequence[str], stored: TableSchema
) -> Table:
    if not len(source.places.lines) or not source.columns:
        raise InputError("The table has no rows.")
    names, problems = _unique_names(source, expect)
    stored = _with_later_periods(stored, list(names.values()))
    kinds = {names[at]: "text" for at in names if source.names[at] in source.nominal}
    kinds |= {name: column.kind for name, column in stored.columns.items()} | dict.fromkeys(as_text, "text")
    written = {name: source.columns[at] for at, name in names.items()}
    untyped = {name: c for name, c in written.items() if isinstance(c, Cells) and kinds.get(name) != "text"}
    reader = ColumnReader(untyped, options, source.places, source.saved_as.separator, stored)

    columns: dict[str, Column] = {}
    for name, cells in written.items():
        if kinds.get(name) == "text":
            text = cells if isinstance(cells, Cells) else Cells.from_series(cells)
            columns[name] = reader.read_text(name, text)
        elif isinstance(cells, Cells):
            columns[name] = reader.read(name, cells)
        else:
            columns[name] = reader.read_series(cells)
        if columns[name].problem:
            problems.setdefault(name, f"Column {name!r}: {columns[name].problem}")

    schemas = {name: column.schema for name, column in columns.items() if column.schema}
    marks = {column.decimal for column in schemas.values() if column.decimal}
    decimal = options.decimal or (marks.pop() if len(marks) == 1 else None)
    notes = [*source.notes, *(column.note for column in columns.values() if column.note)]
    values = {name: column.values for name, column in columns.items()}
    return Table(
        pd.DataFrame(values, copy=len(values) > MOST_SHARED_COLUMNS),
        notes + _percent_notes(schemas),
        problems,
        source.saved_as.model_copy(update={"columns": schemas, "decimal": decimal}),
    )


def _with_later_periods(stored: TableSchema, names: list[str]) -> TableSchema:
    """Where periods are columns, a new period is read as the last one that was stored."""

    def series(name: str) -> str | None:
        """ROA for the column ROA 2019, and empty for 2019. None for a name without a period."""
        if parts := split_period(name):
            return parts[0]
        return "" if written_frequency(name) else None

    new = {name: series(name) for name in names if stored.columns and name not in stored.columns}
    if all(of is None for of in new.values()):
        return stored
    last = {series(name): column for name, column in stored.columns.items()}
    later = {name: last[of] for name, of in new.items() if of is not None and of in last}
    return stored.model_copy(update={"columns": stored.columns | later})


def _percent_notes(schemas: dict[str, ColumnSchema]) -> list[str]:
    notes = []
    for percent, twelve in (("sign", "12"), ("format", "0.12")):
        if names := [name for name, column in schemas.items() if column.percent == percent]:
            notes.append(f"Percentages in {listing(names, 5)}: 12% is {twelve}.")
    return notes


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
        if not name:
            unique = f"column_{position + 1}"
        else:
            unique = name if first == position else f"{name}_{seen[name]}"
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
