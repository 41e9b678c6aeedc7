"""The embedded MLflow database: what it holds, and how it is rebuilt."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from durability import (
    FEATURES,
    TREE_SPACE,
    assert_mirrored,
    mlflow_client,
    mlflow_runs,
    run_here,
    store_of,
    tree_search,
    version_of,
    write_study,
)

import tuner
from tuner.store.trials_table import trial_rows
from tuner.tracking.mirror import catch_up

SEARCH = tree_search(trials=12, space={**TREE_SPACE, "criterion": ["gini", "no such criterion"]})


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_study(tmp_path, SEARCH, baselines=["dummy"])


def read_back(version, uri=None):
    """Each run by name, without what depends on the ids that its database gave out."""
    client, own = (
        mlflow_client(version, uri),
        ("mlflow.parentRunId", "mlflow.note.content", "tuner.key", "tuner.state"),
    )
    return {
        run.info.run_name: {
            "info": (run.info.status, run.info.start_time, run.info.end_time, run.info.user_id),
            "params": run.data.params,
            "metrics": run.data.metrics,
            "tags": {key: value for key, value in run.data.tags.items() if key not in own},
            "curve": sorted(
                (m.step, m.value) for m in client.get_metric_history(run.info.run_id, "best_loss")
            ),
        }
        for run in mlflow_runs(version, uri)
    }


def alter(version, statement):
    with closing(sqlite3.connect(version.store.database, isolation_level=None)) as database:
        database.execute(statement)


def test_bulk_written_runs_read_back_as_client_written_ones(study, monkeypatch):
    version = run_here(study)
    other = f"sqlite:///{shutil.copy(version.store.database, study.parent / 'other.db')}"
    with closing(sqlite3.connect(study.parent / "other.db")) as database:
        tables = ("params", "tags", "metrics", "latest_metrics", "runs", "logged_models", "inputs")
        database.executescript("".join(f"DELETE FROM {table};" for table in tables))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", other)
    catch_up(version)
    assert all("tuner.key" in run.data.tags for run in mlflow_runs(version, other))
    assert not any("tuner.key" in run.data.tags for run in mlflow_runs(version))
    assert read_back(version) == read_back(version, other)


def test_runs_say_what_the_journal_and_the_result_say(study):
    version = run_here(study)
    runs, rows = read_back(version), trial_rows(version)
    assert {row["status"] for row in rows} == {"finished", "failed"}
    assert {name for row in rows for name in row["features"]} == set(FEATURES)
    for row in rows:
        run = runs[f"pso-tree {row['fold']} #{row['trial']}"]
        assert run["info"][0] == row["status"].upper()
        assert (run["tags"]["fold"], run["tags"].get("error")) == (row["fold"], row["error"])
        assert json.loads(run["params"]["features"]) == row["features"]
        assert int(run["params"]["max_depth"]) == run["metrics"]["param.max_depth"] == row["max_depth"]

    search, (entry,) = runs["pso-tree"], version.result().searches
    assert json.loads(search["params"]["features"]) == entry.features
    assert search["metrics"]["estimate_low"] == entry.estimate.low
    assert search["tags"]["data_fingerprint"] == version.result().data_fingerprint
    losses = [row["loss"] for row in rows if row["fold"] == "final"]
    assert search["curve"][-1][0] == 11
    for step, loss in search["curve"]:
        assert loss == min(loss for loss in losses[: step + 1] if loss is not None)
    assert runs["dummy"]["tags"]["kind"] == "baseline"


def test_keys_that_mlflow_refuses_and_long_lists_of_features_are_logged_whole(study):
    from mlflow.utils.validation import _validate_metric_name, _validate_param

    from tuner.tracking.runs import as_params, parameter_metrics

    params = dict.fromkeys(["Tier 1 ratio (%)", "Tier 1 ratio [%]", "Rủi ro", "../up", "a/b", "x" * 300], 1)
    names = [f"ratio number {number}" for number in range(2000)]
    logged = as_params(params, list(map(json.dumps, names)))
    for key, value in logged.items():
        assert _validate_param(key, value).value == value
    metrics = parameter_metrics(params)
    for key, _, _ in metrics:
        _validate_metric_name(key)
    assert len({key for key, _, _ in metrics}) == len(params)
    assert [name for key in logged if key.startswith("features") for name in json.loads(logged[key])] == names


def test_an_unknown_schema_falls_to_the_client_and_nothing_is_logged_twice(study):
    version = run_here(study, set={"search.trials": 4})
    alter(version, "ALTER TABLE tags RENAME COLUMN value TO VALUE")  # the same to SQL, but not to our check
    run_here(study, set={"search.trials": 8})
    assert sum({"tuner.key", "fold"} <= set(run.data.tags) for run in mlflow_runs(version)) == 3 * 4
    assert_mirrored(version)
    alter(version, "ALTER TABLE tags RENAME COLUMN VALUE TO value")
    assert_mirrored(run_here(study))


def test_a_deleted_database_is_rebuilt(study):
    version = run_here(study)
    before = read_back(version)
    version.store.database.unlink()
    assert read_back(run_here(study)) == before


def test_a_damaged_database_stops_no_study(study):
    store_of(study).folder.mkdir()
    store_of(study).database.write_bytes(b"not a database" * 1000)
    with pytest.warns(RuntimeWarning, match="Delete that file to have it rebuilt"):
        run_here(study)
    store_of(study).database.unlink()
    assert_mirrored(run_here(study))


@pytest.mark.parametrize("for_good", [False, True])
def test_a_deleted_experiment_is_rebuilt(study, for_good):
    version = run_here(study)
    client, runs = mlflow_client(version), mlflow_runs(version)
    client.delete_experiment(runs[0].info.experiment_id)
    if for_good:  # what `mlflow gc` does
        for run in runs:
            client._tracking_client.store._hard_delete_run(run.info.run_id)
        client._tracking_client.store._hard_delete_experiment(runs[0].info.experiment_id)
    assert_mirrored(run_here(study))


def test_a_renamed_experiment_and_a_users_own_tag_are_kept(study):
    version = run_here(study, set={"search.trials": 4})
    client = mlflow_client(version)
    (search,) = (run.info for run in mlflow_runs(version) if run.info.run_name == "pso-tree")
    client.set_tag(search.run_id, "reviewed", "yes")
    client.rename_experiment(search.experiment_id, "for the board")
    run_here(study)
    assert client.get_experiment_by_name("banks") is None
    assert len(client.search_runs([search.experiment_id])) == 3 * 12 + 2
    assert client.get_run(search.run_id).data.tags["reviewed"] == "yes"


def test_a_moved_store_works_artifacts_included(study, tmp_path):
    version = run_here(study)
    version.report_path.write_text("<p>the report</p>")
    catch_up(version)
    moved = tmp_path / "Rủi ro (moved)" / study.name
    moved.parent.mkdir()
    version.store.folder.rename(store_of(moved).folder)
    study.with_suffix(".csv").unlink()

    version = version_of(moved)
    catch_up(version)
    assert_mirrored(version)
    (search,) = (run.info for run in mlflow_runs(version) if run.info.run_name == "pso-tree")
    copy = mlflow_client(version).download_artifacts(search.run_id, "report.html", str(tmp_path))
    assert Path(copy).read_text() == "<p>the report</p>"
    tuner.load("banks", store=version.store.folder).export(tmp_path / "export")
    assert (tmp_path / "export" / "model" / "MLmodel").exists()
