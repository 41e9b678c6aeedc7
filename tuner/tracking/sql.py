"""MLflow's tables in SQLite, as far as the bulk writer uses them."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

COLUMNS = {
    "experiments": "name artifact_location lifecycle_stage creation_time last_update_time",
    "experiment_tags": "experiment_id key value",
    "runs": (
        "run_uuid name status start_time end_time artifact_uri experiment_id lifecycle_stage "
        "source_type user_id"
    ),
    "params": "run_uuid key value",
    "tags": "run_uuid key value",
    "metrics": "run_uuid key value step timestamp is_nan",
    "latest_metrics": "run_uuid key value step timestamp is_nan",
    "logged_models": (
        "model_id experiment_id name artifact_location creation_timestamp_ms last_updated_timestamp_ms "
        "status lifecycle_stage source_run_id"
    ),
    "logged_model_params": "model_id experiment_id param_key param_value",
    "logged_model_tags": "model_id experiment_id tag_key tag_value",
    "logged_model_metrics": (
        "model_id experiment_id run_id metric_name metric_value metric_step metric_timestamp_ms"
    ),
    "inputs": "input_uuid source_type source_id destination_type destination_id",
}
# Long statements, since each one is a single wait for the GIL while the search runs.
ROWS_PER_STATEMENT = 2048


class Tables:
    def __init__(self, path: Path) -> None:
        self._connection = sqlite3.connect(path, timeout=60, isolation_level=None)

    def are_as_known(self) -> bool:
        """Whether each has the columns above, and needs a value in no other."""
        for table, written in COLUMNS.items():
            found = self.rows(f"PRAGMA table_info({table})")
            required = {
                name for _, name, _, not_null, default, key in found if not_null and not (default or key)
            }
            if not required <= set(written.split()) <= {column[1] for column in found}:
                return False
        return True

    def rows(self, statement: str, *values: Any) -> list[Any]:
        return self._connection.execute(statement, values).fetchall()

    def first(self, statement: str, *values: Any) -> Any:
        """The first value of the first row, or None."""
        row = self._connection.execute(statement, values).fetchone()
        return row and row[0]

    def execute(self, statement: str, *values: Any) -> None:
        self._connection.execute(statement, values).fetchall()

    def insert(self, table: str, rows: Sequence[tuple], on_conflict: str = "IGNORE") -> None:
        columns = COLUMNS[table].split()
        marks = f"({','.join('?' * len(columns))})"
        insert = f"INSERT OR {on_conflict} INTO {table} ({','.join(columns)}) VALUES "
        start = 0
        while left := len(rows) - start:
            # Powers of two, so that few statements need compiling.
            size = min(ROWS_PER_STATEMENT, 2 ** (left.bit_length() - 1))
            self._connection.execute(
                insert + ",".join([marks] * size),
                list(chain.from_iterable(rows[start : start + size])),
            )
            start += size

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self._connection.execute("BEGIN IMMEDIATE")
        with self._connection:
            yield

    def close(self) -> None:
        self._connection.close()
