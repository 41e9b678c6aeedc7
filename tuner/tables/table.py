"""A table with what was learnt while reading it, and how large one may be."""

from dataclasses import dataclass, field

import pandas as pd

from tuner.errors import InputError
from tuner.tables.schema import TableSchema

LIMITS = {"rows": 5_000_000, "columns": 20_000, "cells": 100_000_000, "bytes": 2_000_000_000}


@dataclass(frozen=True)
class Table:
    """`notes` tell the user what was understood or left out. `problems` say why a column is unusable.

    `schema` says how the source was read, by the source's own column names.
    """

    frame: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    problems: dict[str, str] = field(default_factory=dict)
    schema: TableSchema = field(default_factory=TableSchema)


def check_size(**counts: int) -> None:
    """Refuse a table that is past one of the `LIMITS`. Rows and columns imply cells."""
    counts.setdefault("cells", counts.get("rows", 0) * counts.get("columns", 0))
    for unit, count in counts.items():
        if count > LIMITS[unit]:
            raise InputError(
                f"The table has more than {LIMITS[unit]:,} {unit}, which is the limit. "
                "Keep only the rows and columns that the study needs."
            )
