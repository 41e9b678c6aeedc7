"""MLflow's databases: the store's own is made and upgraded, and anyone else's is never migrated."""

import gc
import os
import re
import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_path
lazy import sqlalchemy
lazy from alembic.migration import MigrationContext
lazy from alembic.script import ScriptDirectory
lazy from mlflow import MlflowClient
lazy from mlflow.db import upgrade
lazy from mlflow.store import db_migrations
lazy from mlflow.store.db.utils import create_sqlalchemy_engine

from tuner.environment import library_version
from tuner.errors import TunerError
from tuner.execution.process import Process
from tuner.store.layout import replacing
from tuner.tracking.destination import Destination, Refused
from tuner.tracking.library import silence_mlflow

DATABASES = ("sqlite", "postgresql", "mysql", "mssql")
DRIVER_PACKAGES = {"psycopg": "psycopg[binary]", "psycopg2": "psycopg2-binary", "MySQLdb": "mysqlclient"}
# SQLite keeps each of these twice, as a table and as the index of its key, unless it is told not to.
KEYED_TABLES = ("params", "tags", "metrics", "latest_metrics")


class TooNew(Refused):
    """A later MLflow than the installed one has upgraded the database."""


def ensure_database(path: Path) -> None:
    """Copy in an empty database. MLflow takes seconds to make one, so it is made once per release."""
    if path.exists():
        return
    with FileLock(path.with_name("mlflow.lock")), tempfile.TemporaryDirectory() as scratch:
        if path.exists():
            return
        template = source = user_cache_path("bank-tuner") / f"empty-mlflow-{library_version('mlflow')}.db"
        if not template.exists():
            with closing(Process()) as process:
                source = process.call(_make_database, Path(scratch))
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
    """Runs in a process of its own."""
    gc.disable()  # it is short-lived, and collecting would take a fifth of its time
    silence_mlflow()
    os.chdir(folder)
    MlflowClient("sqlite:///made.db").search_experiments()
    with closing(sqlite3.connect("made.db", isolation_level=None)) as database:
        database.execute("UPDATE experiments SET artifact_location = 'artifacts'")
        for table in KEYED_TABLES:
            definitions = (
                "SELECT sql FROM sqlite_master WHERE tbl_name = ? AND sql NOT NULL ORDER BY type DESC"
            )
            create, *indexes = (sql for (sql,) in database.execute(definitions, (table,)).fetchall())
            database.executescript(";".join([f"DROP TABLE {table}", f"{create} WITHOUT ROWID", *indexes]))
        database.execute("VACUUM INTO 'empty.db'")
    with closing(sqlite3.connect("empty.db", isolation_level=None)) as database:
        database.execute("PRAGMA journal_mode = WAL")
    return folder / "empty.db"


def prepare(destination: Destination) -> None:
    """Call this before MLflow opens a database, which it would migrate unasked. This imports MLflow."""
    if re.split(r"[+:]", destination.uri)[0] not in DATABASES:
        return
    if destination.own_database:
        ensure_database(destination.own_database)
    migrations = _migrations()
    revisions = _revisions(destination.uri)
    if revisions is None or revisions == set(migrations.get_heads()):
        return
    installed = f"the installed MLflow {library_version('mlflow')}"
    if not revisions <= {script.revision for script in migrations.walk_revisions()}:
        raise TooNew(f"Its tables are those of a later release than {installed}. Upgrade MLflow.")
    if destination.own_database is None:
        raise Refused(
            f"Its tables are those of an earlier release than {installed}, and upgrading them would lock "
            "out whoever uses that one. Point MLFLOW_TRACKING_URI at the MLflow server in front of the "
            "database, or have its owner run `mlflow db upgrade`."
        )
    _upgrade(destination.uri, destination.own_database)


def _migrations() -> Any:
    return ScriptDirectory(str(Path(db_migrations.__file__).parent))


def _revisions(uri: str) -> set[str] | None:
    """The migrations that the database stands at, or None if it has nothing to migrate. This only reads."""
    try:
        engine = create_sqlalchemy_engine(uri)  # with the certificates that MLflow would use
    except ModuleNotFoundError as error:
        package = DRIVER_PACKAGES.get(error.name or "", error.name)
        raise Refused(f'Its database driver, {error.name}, is missing: pip install "{package}".') from None
    file = engine.url.database
    if engine.name == "sqlite" and not (file and (file.startswith("file:") or Path(file).exists())):
        return None
    try:
        with engine.connect() as connection:
            revisions = set(MigrationContext.configure(connection).get_current_heads())
            return revisions if revisions or sqlalchemy.inspect(connection).has_table("experiments") else None
    except sqlalchemy.exc.DBAPIError as error:
        cause = error.orig if engine.name == "sqlite" else "it does not answer, or refuses the login"
        raise TunerError(str(cause)) from None
    finally:
        engine.dispose()


def _upgrade(uri: str, path: Path) -> None:
    """SQLite cannot take a failed migration back, so a copy is kept until it is through."""
    with (
        FileLock(path.with_name("mlflow.lock")),
        closing(sqlite3.connect(path, timeout=60)) as database,
        closing(sqlite3.connect("")) as copy,
    ):
        database.backup(copy)
        try:
            upgrade([uri], standalone_mode=False)
        except BaseException:
            copy.backup(database)
            raise
