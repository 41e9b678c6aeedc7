"""A table as CSV or Parquet, quick enough for a million rows. In CSV, users' text stays text."""

import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tuner.errors import InputError
from tuner.report.tables import csv_cell
from tuner.store.layout import replacing

ROWS_AT_ONCE = 100_000
PARQUET = (".parquet", ".pq")
NEEDS_QUOTES = re.compile(r'[",\r\n]')


def check_output(out: Path | None, source: Path) -> None:
    if out is None:
        return
    if out.suffix.lower() not in (".csv", ".txt", "", *PARQUET):
        raise InputError(f"--out writes .csv or .parquet files, not {out.suffix}.")
    if out.exists() and not out.is_file():
        raise InputError(f"--out: {out} is a folder or a device. Name a file.")
    if out.exists() and source.exists() and out.samefile(source):
        raise InputError(f"--out: {out} is the table to predict. Choose another file.")


def write_table(table: pd.DataFrame, out: Path | None) -> None:
    """To standard output if `out` is None. A file is replaced only if it holds earlier predictions."""
    if out is None:
        sys.stdout.writelines(_csv_parts(table))
        return
    if out.exists() and out.stat().st_size and "prediction" not in _columns_of(out):
        raise InputError(f"--out: {out} exists and holds no predictions. Move it, or write elsewhere.")
    out.parent.mkdir(parents=True, exist_ok=True)
    with replacing(out) as scratch:
        if out.suffix.lower() in PARQUET:
            mixed = {name: "str" for name, column in table.items() if column.dtype == object}
            table.astype(mixed).to_parquet(scratch, index=False)
        else:
            with scratch.open("w", encoding="utf-8", newline="") as file:
                file.writelines(_csv_parts(table))


def _columns_of(file: Path) -> list[str]:
    if file.suffix.lower() in PARQUET:
        with suppress(pa.ArrowInvalid):
            return pq.read_schema(file).names
        return []
    with file.open(encoding="utf-8-sig", errors="replace") as lines:
        return re.findall(r"\w+", lines.readline())  # a spreadsheet may have saved it with other separators


def _csv_parts(table: pd.DataFrame) -> Iterator[str]:
    yield ",".join(map(_quoted, table.columns)) + "\n"
    for start in range(0, len(table), ROWS_AT_ONCE):
        cells = [_as_text(column) for _, column in table.iloc[start : start + ROWS_AT_ONCE].items()]
        lines = pc.binary_join_element_wise(*cells, ",", null_handling="replace")
        yield "\n".join(lines.to_pylist()) + "\n"


def _as_text(column: pd.Series) -> pa.Array:
    if column.dtype.kind in "fiu":
        return pa.array(column, from_pandas=True).cast(pa.string())
    codes, distinct = pd.factorize(column)
    if column.dtype.kind == "M" and (distinct == distinct.normalize()).all():
        distinct = distinct.date
    texts = [*map(_quoted, distinct.tolist()), ""]
    return pa.array(texts, pa.string()).take(np.where(codes < 0, len(distinct), codes))


def _quoted(value: object) -> str:
    text = str(csv_cell(value))
    return '"' + text.replace('"', '""') + '"' if NEEDS_QUOTES.search(text) else text
