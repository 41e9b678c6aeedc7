"""A table's columns under their written names, whichever kind of file or frame they came from."""

import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from tuner.tables.cells import Cells, Places
from tuner.tables.schema import TableSchema
from tuner.tables.table import check_size

if TYPE_CHECKING:
    import polars

type TableSource = Path | str | pd.DataFrame | polars.DataFrame | polars.LazyFrame


@dataclass(frozen=True)
class Source:
    """Each column is cells still to be typed, or a frame's own numbers or dates."""

    names: list[str]
    columns: Sequence[Cells | pd.Series]
    places: Places
    nominal: Collection[str] = ()  # the columns that the source itself calls categories
    notes: list[str] = field(default_factory=list)
    saved_as: TableSchema = field(default_factory=TableSchema)  # the encoding, separator and sheet

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> Self:
        check_size(rows=len(frame), columns=frame.shape[1])
        levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
        frame = (frame.reset_index(level=levels) if levels else frame).reset_index(drop=True)
        labels = [" ".join(map(str, label)) if isinstance(label, tuple) else label for label in frame.columns]
        names = Cells.from_objects(labels).text.to_pylist()
        series = [column for _, column in frame.items()]
        nominal = {name for name, each in zip(names, series, strict=True) if each.dtype in ("category", bool)}
        columns = [column if column.dtype.kind in "iufM" else Cells.from_series(column) for column in series]
        return cls(names, columns, Places(np.arange(1, len(frame) + 1), "row"), nominal)


def is_frame(source: object) -> bool:
    """Whether `source` is a pandas or Polars frame."""
    polars = sys.modules.get("polars")  # whoever holds a Polars frame has imported it
    return isinstance(source, pd.DataFrame) or (
        polars is not None and isinstance(source, polars.DataFrame | polars.LazyFrame)
    )


def as_pandas(frame: Any) -> pd.DataFrame:
    """A pandas frame as it is, and a Polars frame as a pandas one."""
    return frame if isinstance(frame, pd.DataFrame) else from_arrow(frame.lazy().collect().to_arrow())


def from_arrow(table: pa.Table) -> pd.DataFrame:
    """Decimals become floats and dates timestamps, so that no column is left as Python objects.

    The table is used up, which frees each of its columns once it is converted.
    """
    for position, column in enumerate(table.schema):
        if pa.types.is_decimal(column.type):
            # Through text, because a direct cast can miss the nearest float.
            floats = table.column(position).cast(pa.string()).cast(pa.float64())
            table = table.set_column(position, column.name, floats)
    return table.to_pandas(date_as_object=False, split_blocks=True, use_threads=False, self_destruct=True)
