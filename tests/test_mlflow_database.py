"""Databases of another MLflow release: the store's own is upgraded, and nobody else's is touched."""

import shutil
import sqlite3
import sys
from contextlib import closing

import pytest
import sqlalchemy
from durability import TUNER, assert_mirrored, finish, run_here, started, tree_search, write_study

from tuner.errors import TunerError
from tuner.tracking.database import TooNew, ensure_database, prepare
from tuner.tracking.destination import Destination, Refused
from tuner.tracking.ui import open_destination, study_links


@pytest.fixture(scope="module")
def earlier_database(tmp_path_factory):
    """As an earlier MLflow made it: by its own migrations, but for the last three."""
    from alembic import command
    from mlflow.store.db.utils import _get_alembic_config
    from mlflow.store.tracking.dbmodels.initial_models import Base

    from tuner.tracking.database import _migrations

    path = tmp_path_factory.mktemp("earlier") / "team.db"
    engine, config = sqlalchemy.create_engine(f"sqlite:///{path}"), _get_alembic_config(f"sqlite:///{path}")
    Base.metadata.create_all(engine)
    with engine.begin() as config.attributes["connection"]:
        command.upgrade(config, list(_migrations().walk_revisions())[3].revision)
    engine.dispose()
    return path


def execute(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        return database.execute(statement).fetchall()


def test_an_outside_database_is_never_migrated(earlier_database, tmp_path, monkeypatch):
    before = earlier_database.read_bytes()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{earlier_database}")
    with pytest.warns(RuntimeWarning, match="earlier release .* would lock out"):
        version = run_here(write_study(tmp_path, tree_search(trials=2)))
    assert version.result().winner == "pso-tree"
    with started(*TUNER, "ui", cwd=tmp_path) as ui:
        assert "would lock out" in finish(ui, 1)[1]
    assert earlier_database.read_bytes() == before


def test_the_stores_own_database_is_upgraded_with_its_rows(earlier_database, tmp_path):
    own = tmp_path / "mlflow.db"
    shutil.copy(earlier_database, own)
    execute(own, "INSERT INTO registered_models (name) VALUES ('risk')")
    prepare(Destination.own(own))
    ensure_database(tmp_path / "new.db")
    revision = "SELECT * FROM alembic_version"
    assert execute(own, revision) == execute(tmp_path / "new.db", revision)
    assert execute(own, "SELECT name FROM registered_models") == [("risk",)]


def test_a_failed_upgrade_is_taken_back(earlier_database, tmp_path, monkeypatch):
    def break_off(*_, **__):
        execute(own, "DROP TABLE registered_models")
        raise TunerError("no room")

    own = tmp_path / "mlflow.db"
    shutil.copy(earlier_database, own)
    monkeypatch.setattr("tuner.tracking.database.upgrade", break_off)
    with pytest.raises(TunerError, match="no room"):
        prepare(Destination.own(own))
    assert execute(own, "SELECT * FROM registered_models") == []


def test_a_later_releases_database_is_left_alone(tmp_path):
    ensure_database(path := tmp_path / "mlflow.db")
    execute(path, "UPDATE alembic_version SET version_num = 'later'")
    for destination in (Destination.own(path), Destination(f"sqlite:///{path}")):
        with pytest.raises(TooNew, match="later release"):
            prepare(destination)


def test_the_ui_shows_a_spare_database_where_a_later_release_has_upgraded_the_stores(tmp_path, monkeypatch):
    monkeypatch.setattr("tuner.tracking.ui.silence_mlflow", lambda: None)
    version, notes = run_here(write_study(tmp_path, tree_search(trials=2))), []
    execute(version.store.database, "UPDATE alembic_version SET version_num = 'later'")
    spare = open_destination(version.store, notes.append)
    assert list(study_links(version.store, ["banks"], spare, notes.append)) == ["banks"]
    assert_mirrored(version, spare.uri)
    assert len(notes) == 1
    assert execute(version.store.database, "SELECT * FROM alembic_version") == [("later",)]


def test_a_missing_driver_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg2", None)
    with pytest.raises(Refused, match='pip install "psycopg2-binary"'):
        prepare(Destination("postgresql+psycopg2:///mlflow"))
