"""Bulk writes to the store's own SQLite database: MLflow's client costs more per run than a trial does."""

import json
import sqlite3
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from tuner.store.layout import Version
from tuner.tracking.contents import RunMaker
from tuner.tracking.database import ensure_database
from tuner.tracking.embedded_models import RunModels
from tuner.tracking.runs import (
    CONFIG_FILE,
    KEY_TAG,
    OCCASIONAL_TAGS,
    PARENT_TAG,
    REPORT_FILE,
    Holdings,
    Run,
    key_of,
)
from tuner.tracking.sql import Tables

# Tables and charts read a metric's latest value. A history of that one value would double its size.
TRIAL_HISTORIES = ("score", "loss")
PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
# One row, since each row that is fetched is a wait for the GIL.
RUNS_OF_VERSION = f"""
    SELECT json_group_array(json_array(
        run_uuid, coalesce(own.value, run_uuid), experiment_id, start_time, status, lifecycle_stage))
    FROM tags version JOIN runs USING (run_uuid)
    LEFT JOIN (SELECT run_uuid, value FROM tags WHERE key = '{KEY_TAG}') own USING (run_uuid)
    WHERE version.key = 'version' AND version.value = ?
"""


class NeedsClient(Exception):
    """The tables are not the ones that this file was written for."""


class EmbeddedBackend:
    """A backend, as runs.py describes one. A run's id is its key."""

    def __init__(self, version: Version, database: Path) -> None:
        ensure_database(database)
        self._version = version
        self._artifacts = version.store.folder / "artifacts" / version.study
        self._ids: dict[str, str] = {}
        self._added = False
        self._db = Tables(database)
        try:
            if not self._db.are_as_known():
                raise NeedsClient
            self._db.execute("PRAGMA synchronous = NORMAL")
            self._db.execute("PRAGMA cache_size = -65536")
            with self._db.transaction():
                active = "SELECT run_uuid FROM runs WHERE run_uuid = ? AND lifecycle_stage = 'active'"
                self._parent_id = self._db.first(active, version.header.mlflow.parent_run)
                self._experiment = self._open_experiment()
                self._follow_the_store()
        except BaseException:
            self._db.close()
            raise

    def holdings(self) -> Holdings:
        starts, deleted = {}, set()
        for run_id, found, _, start, status, stage in json.loads(
            self._db.first(RUNS_OF_VERSION, self._version.id)
        ):
            key = key_of(found)
            if stage == "active":
                self._ids[key] = run_id
                starts[key] = None if status == "RUNNING" else start
            else:
                deleted.add(key)
        return Holdings(str(self._experiment), starts, deleted - set(starts))

    def add(self, trials: Sequence[Run]) -> None:
        with self._db.transaction():
            self._write(trials)
        self._added = True

    def put(self, run: Run) -> str:
        with self._db.transaction():
            self._write(
                [run._replace(tags=run.tags | ({PARENT_TAG: self._parent_id} if self._parent_id else {}))]
            )
        run_id = self._ids[run.key]
        folder = self._artifacts / run_id / "artifacts"
        for name in (CONFIG_FILE, REPORT_FILE):
            if name in run.files:
                folder.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(run.files[name])
            else:
                (folder / name).unlink(missing_ok=True)
        RunModels(self._db, self._experiment, run_id, self._artifacts).keep_only(run.model)
        return run_id

    def find(self, tags: Mapping[str, str]) -> list[str]:
        having = " INTERSECT ".join(["SELECT run_uuid FROM tags WHERE key = ? AND value = ?"] * len(tags))
        query = f"SELECT run_uuid FROM runs WHERE experiment_id = ? AND run_uuid IN ({having})"
        values = [text for pair in tags.items() for text in pair]
        return [run_id for (run_id,) in self._db.rows(query, self._experiment, *values)]

    def id_of(self, key: str) -> str | None:
        return self._ids.get(key)

    def tags(self, run_id: str) -> dict[str, str]:
        return json.loads(
            self._db.first("SELECT json_group_object(key, value) FROM tags WHERE run_uuid = ?", run_id)
        )

    def set_tags(self, run_id: str, tags: Mapping[str, str | None]) -> None:
        for name, value in tags.items():
            if value is None:
                self._db.execute("DELETE FROM tags WHERE run_uuid = ? AND key = ?", run_id, name)
            else:
                self._db.insert("tags", [(run_id, name, value)], "REPLACE")

    def set_experiment_tags(self, tags: Mapping[str, str]) -> None:
        self._db.insert("experiment_tags", [(self._experiment, *pair) for pair in tags.items()], "REPLACE")

    def finish(self, trials: int) -> None:
        """No receipt: whatever the store's own database loses is built again."""

    def close(self) -> None:
        with suppress(sqlite3.Error):
            if self._added:  # without statistics, sorting runs by a metric takes 60 times longer
                self._db.execute("PRAGMA analysis_limit = 1000")
                self._db.execute("ANALYZE")
        self._db.close()

    def _open_experiment(self) -> int:
        """The stated one, or the parent run's, or the one that has the runs, which may have been renamed."""
        db, version = self._db, self._version
        stated = version.header.mlflow.experiment
        entry_keys = set(map(RunMaker(version).entry_key, version.header.entries))
        found = json.loads(db.first(RUNS_OF_VERSION, version.id))
        homes = {run_id: home for run_id, key, home, *_ in found if key_of(key) in entry_keys}
        number = db.first("SELECT experiment_id FROM runs WHERE run_uuid = ?", self._parent_id)
        number = next(iter(homes.values()), None) if number is None else number
        if stated or number is None:
            name, now = stated or version.study, int(time.time() * 1000)
            db.insert("experiments", [(name, self._artifacts.as_uri(), "active", now, now)])
            number = db.first("SELECT experiment_id FROM experiments WHERE name = ?", name)
        if db.first("SELECT lifecycle_stage FROM experiments WHERE experiment_id = ?", number) != "active":
            db.execute("UPDATE experiments SET lifecycle_stage = 'active' WHERE experiment_id = ?", number)
            restore = (
                "UPDATE runs SET lifecycle_stage = 'active', deleted_time = NULL WHERE experiment_id = ?"
            )
            db.execute(restore, number)
        for run_id, home in homes.items():
            if home != number:
                self._move(run_id, number)
        return number

    def _move(self, run_id: str, experiment: int) -> None:
        children = f"SELECT run_uuid FROM tags WHERE key = '{PARENT_TAG}' AND value = ?2"
        self._db.execute(
            f"UPDATE runs SET experiment_id = ?1 WHERE run_uuid = ?2 OR run_uuid IN ({children})",
            experiment,
            run_id,
        )
        models = "SELECT model_id FROM logged_models WHERE source_run_id = ?"
        for table in ("logged_models", "logged_model_params", "logged_model_tags", "logged_model_metrics"):
            self._db.execute(
                f"UPDATE {table} SET experiment_id = ? WHERE model_id IN ({models})", experiment, run_id
            )

    def _follow_the_store(self) -> None:
        """MLflow holds absolute paths, which a move of the store's folder outdates."""
        here = self._artifacts.as_uri()
        inside_store = "/" + "/".join(here.split("/")[-2:]) + "/"
        elsewhere = self._db.first(
            "SELECT artifact_uri FROM tags JOIN runs USING (run_uuid) WHERE key = 'kind' "
            "AND value != 'trial' AND instr(artifact_uri, ?) AND instr(artifact_uri, ?) != 1",
            inside_store,
            here,
        )
        if elsewhere is None or not elsewhere.startswith("file:"):
            return
        before = elsewhere[: elsewhere.rindex(inside_store) + len(inside_store) - 1]
        for table, column in PATH_COLUMNS:
            is_inside = f"instr({column} || '/', ?1 || '/') = 1"
            update = f"UPDATE {table} SET {column} = replace({column}, ?1, ?2) WHERE {is_inside}"
            self._db.execute(update, before, here)

    def _write(self, runs: Sequence[Run]) -> None:
        rows: dict[str, list[tuple]] = defaultdict(list)
        artifacts, constant = self._artifacts.as_uri(), (self._experiment, "active", "LOCAL", "unknown")
        for run in runs:
            if run.key in self._ids:
                self._clear(self._ids[run.key], run)
            run_id, stamp = self._ids.setdefault(run.key, run.key), run.end or run.start
            location = f"{artifacts}/{run_id}/artifacts"
            rows["runs"].append((run_id, run.name, run.status, run.start, run.end, location, *constant))
            rows["params"] += [(run_id, *pair) for pair in run.params.items()]
            rows["tags"] += [(run_id, *pair) for pair in run.tags.items()]
            rows["tags"].append((run_id, "mlflow.runName", run.name))
            metrics = [(run_id, *metric, stamp, 0) for metric in run.metrics]
            if run.parent:
                rows["tags"].append((run_id, PARENT_TAG, self._ids[run.parent]))
                rows["metrics"] += [metric for metric in metrics if metric[1] in TRIAL_HISTORIES]
                rows["latest_metrics"] += metrics
            else:
                rows["metrics"] += metrics
                rows["latest_metrics"] += {metric[1]: metric for metric in metrics}.values()
        for table, values in rows.items():
            self._db.insert(table, values)

    def _clear(self, run_id: str, run: Run) -> None:
        """A name and tags that users gave it in the UI stay."""
        for table in ("params", "metrics", "latest_metrics"):
            self._db.execute(f"DELETE FROM {table} WHERE run_uuid = ?", run_id)
        own_tags = json.dumps([*OCCASIONAL_TAGS, *run.tags])
        self._db.execute(
            "DELETE FROM tags WHERE run_uuid = ? AND key IN (SELECT value FROM json_each(?))",
            run_id,
            own_tags,
        )
        update = "UPDATE runs SET status = ?, start_time = ?, end_time = ? WHERE run_uuid = ?"
        self._db.execute(update, run.status, run.start, run.end, run_id)
