"""Bulk writes to the store's own SQLite database: MLflow's client costs more per run than a trial does."""

import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from importlib.metadata import version as library_version
from itertools import chain
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from tuner.store.layout import Version, replacing
from tuner.tracking.remote import make_database
from tuner.tracking.runs import KEY_TAG, Run

COLUMNS = {
    "experiments": ("name", "artifact_location", "lifecycle_stage", "creation_time", "last_update_time"),
    "experiment_tags": ("experiment_id", "key", "value"),
    "runs": (
        *("run_uuid", "name", "status", "start_time", "end_time", "artifact_uri", "experiment_id"),
        *("lifecycle_stage", "source_type", "user_id"),
    ),
    "params": ("run_uuid", "key", "value"),
    "tags": ("run_uuid", "key", "value"),
    "metrics": ("run_uuid", "key", "value", "step", "timestamp", "is_nan"),
    "latest_metrics": ("run_uuid", "key", "value", "step", "timestamp", "is_nan"),
}
# Long statements, since each one is a single wait for the GIL while the search runs.
ROWS_PER_STATEMENT = 2048


class NeedsClient(Exception):
    """The tables are not the ones this file was written for, or MLflow's client began this version."""


class EmbeddedBackend:
    def __init__(self, version: Version, key_prefix: str) -> None:
        store = version.store
        ensure_database(store.database)
        self._artifacts = store.folder / "artifacts" / version.study
        self._artifacts_uri = self._artifacts.as_uri()
        self._key_range = (key_prefix, key_prefix + "g")
        self._db = sqlite3.connect(store.database, timeout=60, isolation_level=None)
        try:
            self._check_schema()
            self._db.executescript("PRAGMA synchronous = NORMAL; PRAGMA cache_size = -65536")
            with self._transaction():
                self.experiment_id = self._open_experiment(version.study)
        except BaseException:
            self._db.close()
            raise
        keys = "SELECT group_concat(run_uuid) FROM runs WHERE run_uuid BETWEEN ? AND ?"
        self._held = set((self._db.execute(keys, self._key_range).fetchone()[0] or "").split(","))
        self._added = False

    def holds(self, key: str) -> bool:
        return key in self._held

    def add(self, runs: Sequence[Run]) -> None:
        with self._transaction():
            self._insert_runs(runs)
        self._added = True

    def put(self, run: Run) -> None:
        with self._transaction():
            for table in ("params", "metrics", "latest_metrics"):
                self._db.execute(f"DELETE FROM {table} WHERE run_uuid = ?", (run.key,))
            # Tags that users added or edited in the UI stay.
            stale = [(run.key, key) for key in ("winner", "ending", "error")]
            self._db.executemany("DELETE FROM tags WHERE run_uuid = ? AND key = ?", stale)
            self._insert_runs([run])
            update = "UPDATE runs SET status = ?, end_time = ? WHERE run_uuid = ?"
            self._db.execute(update, (run.status, run.end, run.key))
            view = "INSERT OR REPLACE INTO experiment_tags (experiment_id, key, value) VALUES (?, ?, ?)"
            self._db.executemany(view, [(int(self.experiment_id), *pair) for pair in run.views.items()])
        folder = self._artifacts / run.key / "artifacts"
        for artifact in run.artifacts:
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(artifact, folder / artifact.name)

    def close(self) -> None:
        with suppress(sqlite3.Error):
            if self._added:  # without statistics, sorting runs by a metric takes 60 times longer
                self._db.executescript("PRAGMA analysis_limit = 1000; ANALYZE")
        self._db.close()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield

    def _check_schema(self) -> None:
        for table, written in COLUMNS.items():
            found = self._db.execute(f"PRAGMA table_info({table})").fetchall()
            required = {
                name for _, name, _, not_null, default, key in found if not_null and not (default or key)
            }
            if not required <= set(written) <= {column[1] for column in found}:
                raise NeedsClient(table)
        by_client = "SELECT 1 FROM tags WHERE key = ? AND value BETWEEN ? AND ?"
        if self._db.execute(by_client, (KEY_TAG, *self._key_range)).fetchone():
            raise NeedsClient(KEY_TAG)

    def _open_experiment(self, name: str) -> str:
        """Create it, restore it if it was deleted, and follow the store if its folder has moved."""
        db, now, location = self._db, int(time.time() * 1000), self._artifacts_uri
        home = (
            "SELECT e.name FROM runs JOIN experiments e USING (experiment_id) WHERE run_uuid BETWEEN ? AND ?"
        )
        (name,) = db.execute(f"{home} LIMIT 1", self._key_range).fetchone() or (name,)  # if it was renamed
        self._insert("experiments", [(name, location, "active", now, now)])
        find = "SELECT experiment_id, artifact_location, lifecycle_stage FROM experiments WHERE name = ?"
        number, old_location, stage = db.execute(find, (name,)).fetchone()
        if stage != "active":
            db.execute("UPDATE experiments SET lifecycle_stage = 'active' WHERE experiment_id = ?", (number,))
            restore = (
                "UPDATE runs SET lifecycle_stage = 'active', deleted_time = NULL WHERE experiment_id = ?"
            )
            db.execute(restore, (number,))
        if old_location != location:
            db.execute(
                "UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?", (location, number)
            )
            move = "UPDATE runs SET artifact_uri = replace(artifact_uri, ?, ?) WHERE experiment_id = ?"
            db.execute(move, (old_location, location, number))
        return str(number)

    def _insert_runs(self, runs: Sequence[Run]) -> None:
        rows: dict[str, list[tuple]] = {table: [] for table in COLUMNS}
        constant = (int(self.experiment_id), "active", "LOCAL", "unknown")
        for run in runs:
            key, stamp = run.key, run.end or run.start
            artifacts = f"{self._artifacts_uri}/{key}/artifacts"
            rows["runs"].append((key, run.name, run.status, run.start, run.end, artifacts, *constant))
            rows["params"] += [(key, *pair) for pair in run.params.items()]
            rows["tags"] += [(key, *pair) for pair in run.tags.items()]
            rows["tags"].append((key, "mlflow.runName", run.name))
            if run.parent:
                rows["tags"].append((key, "mlflow.parentRunId", run.parent))
            metrics = [(key, *metric, stamp, 0) for metric in run.metrics]
            rows["metrics"] += metrics
            rows["latest_metrics"] += {metric[1]: metric for metric in metrics}.values()
        for table, values in rows.items():
            self._insert(table, values)
        self._held.update(run.key for run in runs)

    def _insert(self, table: str, rows: list[tuple]) -> None:
        columns = COLUMNS[table]
        marks = f"({','.join('?' * len(columns))})"
        while rows:
            # Powers of two, so that few statements need compiling.
            size = min(ROWS_PER_STATEMENT, 1 << len(rows).bit_length() - 1)
            statement = (
                f"INSERT OR IGNORE INTO {table} ({','.join(columns)}) VALUES {','.join([marks] * size)}"
            )
            self._db.execute(statement, list(chain.from_iterable(rows[:size])))
            rows = rows[size:]


def ensure_database(path: Path) -> None:
    """Copy in an empty database. MLflow takes seconds to make one, so it is made once per release."""
    if path.exists():
        return
    with FileLock(path.with_name("mlflow.lock")), tempfile.TemporaryDirectory() as scratch:
        if path.exists():
            return
        template = user_cache_path("bank-tuner") / f"mlflow-{library_version('mlflow')}.db"
        source = template if template.exists() else _make_database(Path(scratch))
        for leftover in ("-wal", "-shm"):  # of a deleted database; they would corrupt the new one
            path.with_name(path.name + leftover).unlink(missing_ok=True)
        with replacing(path) as copy:
            shutil.copyfile(source, copy)
        if source != template:
            with suppress(OSError):
                template.parent.mkdir(parents=True, exist_ok=True)
                with replacing(template) as copy:
                    shutil.copyfile(source, copy)


def _make_database(folder: Path) -> Path:
    path = folder / "empty.db"
    make_database(path)
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("UPDATE experiments SET artifact_location = 'artifacts'")
        database.execute("PRAGMA journal_mode = WAL")
    return path
