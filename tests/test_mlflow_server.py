"""A real `mlflow server` on loopback, named by MLFLOW_TRACKING_URI."""

import os
import signal
import sys
import warnings
from collections import Counter
from contextlib import ExitStack, suppress
from http.client import HTTPConnection, HTTPException
from subprocess import DEVNULL

import pytest
from durability import (
    TUNER,
    assert_mirrored,
    family_of,
    finish,
    free_port,
    mlflow_client,
    mlflow_runs,
    run,
    run_here,
    running,
    started,
    tree_search,
    wait_until,
    wait_until_gone,
    write_study,
)
from unsteady_proxy import FAULTS, proxy

from tuner.tracking.database import ensure_database

SECRET = "pa55word"  # made up; the server checks none


class Server:
    def __init__(self, folder):
        self.folder, self.port, self._stack = folder, free_port(), ExitStack()
        self.uri = f"http://127.0.0.1:{self.port}"
        self.env = {"MLFLOW_TRACKING_URI": f"http://analyst:{SECRET}@127.0.0.1:{self.port}"}
        ensure_database(folder / "server.db")

    def start(self):
        command = (sys.executable, "-m", "mlflow", "server", "--host=127.0.0.1", f"--port={self.port}")
        command += ("--workers=1", "--backend-store-uri=sqlite:///server.db")
        lean = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        server = started(*command, cwd=self.folder, env=lean, stdout=DEVNULL, stderr=DEVNULL)
        wait_until(self._answers, self._stack.enter_context(server), pause=0.1)

    def kill(self):
        self._stack.close()

    def count(self, study):
        client = mlflow_client(None, self.uri)
        experiment = client.get_experiment_by_name(study.stem)
        return len(client.search_runs([experiment.experiment_id])) if experiment else 0

    def _answers(self):
        with suppress(OSError, HTTPException):
            connection = HTTPConnection("127.0.0.1", self.port)
            connection.request("GET", "/health", headers={"Connection": "close"})
            return connection.getresponse().read() == b"OK"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("server"))
    try:
        server.start()
        yield server
    finally:
        server.kill()


def assert_secret_kept(texts, *folders):
    assert SECRET not in "".join(texts)
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    assert files
    assert [path for path in files if SECRET.encode() in path.read_bytes()] == []


def test_a_server_that_goes_down_mid_study_is_caught_up_later(server, tmp_path, monkeypatch):
    study = write_study(tmp_path, tree_search(trials=10), name="outage")
    monkeypatch.setattr("tuner.tracking.mirror.LAST_PAUSES", ())
    monkeypatch.setattr("tuner.tracking.mirror.RETRY_PAUSE", 600)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    is_down = True

    def fault(number, path):
        if "logged-models" in path:  # as MLflow 2 answers
            return 404
        return "dropped" if is_down and number > 45 else None

    with proxy(server.port, fault) as address:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://analyst:{SECRET}@{address}")
        with pytest.warns(RuntimeWarning) as warned:
            version = run_here(study)
        warning = str(warned[0].message)
        assert f"MLflow at http://{address} did not take every run (it does not answer)" in warning
        assert 1 < server.count(study) < 31

        is_down = False
        version.report_path.write_text("<p>the report</p>")
        with started(*TUNER, "ui", cwd=tmp_path) as ui:
            link, notes = finish(ui)
    assert link.startswith(f"outage: http://{address}/#/experiments/")
    assert_mirrored(version, server.uri)
    (report,) = server.folder.rglob("report.html")
    assert report.read_text() == "<p>the report</p>"
    assert (report.parent / "model" / "MLmodel").exists()
    assert_secret_kept([warning, link, notes], tmp_path, server.folder)
    assert not version.store.database.exists()


def test_dropped_and_throttled_requests_end_with_each_run_exactly_once(server, tmp_path, monkeypatch):
    study = write_study(tmp_path, tree_search(trials=12), name="unsteady", baselines=["dummy"])
    met = Counter()

    def fault(number, path):
        met[path] += 1
        if path.endswith("runs/create") and met[path] % 3 == 0:
            return FAULTS[met[path] // 3 % len(FAULTS)]
        return FAULTS[number // 9 % len(FAULTS)] if number % 9 == 0 else None

    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_BACKOFF_JITTER", "0")
    with (
        proxy(server.port, fault) as address,
        warnings.catch_warnings(action="error", category=RuntimeWarning),
    ):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://{address}")
        version = run_here(study)
    assert_mirrored(version, server.uri)
    experiment = mlflow_runs(version, server.uri)[0].info.experiment_id
    (model,) = mlflow_client(version, server.uri).search_logged_models([experiment])
    assert model.status == "READY"


def test_a_kill_while_logging_leaves_no_run_twice_or_running(server, tmp_path, monkeypatch):
    study = write_study(tmp_path, tree_search(trials=20), name="killed")
    for stop, status in ((signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 130)):
        runs = server.count(study) + 5
        with running(study, env=server.env) as process:
            wait_until(lambda runs=runs: server.count(study) > runs, process, pause=0.1)
            family = family_of(process)
            os.killpg(process.pid, stop)
            finish(process, status)
        wait_until_gone(family)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server.uri)
    assert_mirrored(run_here(study), server.uri)


def test_a_raised_budget_replaces_runs_and_what_someone_deleted_stays_deleted(server, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server.uri)
    study = write_study(tmp_path, tree_search(trials=4), name="raised", baselines=["dummy"])
    version = run_here(study, set={"search.trials": 2})
    client = mlflow_client(version, server.uri)
    first = {run.info.run_name: run.info for run in mlflow_runs(version, server.uri)}
    client.set_tag(first["pso-tree"].run_id, "reviewed", "yes")
    client.create_registered_model("risk")
    client.create_model_version("risk", f"{first['pso-tree'].artifact_uri}/model", first["pso-tree"].run_id)
    for name in ("dummy", "pso-tree 1 #0", "pso-tree 1 #1"):
        client.delete_run(first[name].run_id)
    mlflow_client(version, f"sqlite:///{server.folder}/server.db")._tracking_client.store._hard_delete_run(
        first["pso-tree 1 #1"].run_id  # what `mlflow gc` does
    )

    runs = {run.info.run_name: run for run in mlflow_runs(run_here(study), server.uri)}
    trials = {f"pso-tree {fold} #{number}" for fold in (1, 2, "final") for number in range(4)}
    assert set(runs) == {"pso-tree", "pso-tree (outdated)", *trials} - {"pso-tree 1 #0", "pso-tree 1 #1"}
    search = runs["pso-tree"]
    assert (search.data.metrics["trials"], search.data.tags["reviewed"]) == (4, "yes")
    assert {run.data.tags.get("mlflow.parentRunId") for run in runs.values()} == {None, search.info.run_id}
    assert runs["pso-tree (outdated)"].info.run_id == first["pso-tree"].run_id  # kept for the registry
    assert [file.path for file in client.list_artifacts(search.info.run_id)] == ["config.json", "model"]

    client.delete_experiment(search.info.experiment_id)
    with pytest.warns(RuntimeWarning, match=r"'raised' was deleted.*\[mlflow\] experiment"):
        run_here(study)
    assert client.get_experiment(search.info.experiment_id).lifecycle_stage == "deleted"


@pytest.mark.parametrize(
    "uri", ["http://analyst:{secret}@127.0.0.1:{port}", "sqlite://analyst:{secret}@/own.db"]
)
def test_a_store_that_never_answers_stops_no_study_and_its_password_stays_secret(tmp_path, uri):
    env = {"MLFLOW_TRACKING_URI": uri.format(secret=SECRET, port=free_port())}
    env["MLFLOW_HTTP_REQUEST_BACKOFF_JITTER"] = "0"
    out, errors = run(write_study(tmp_path, tree_search(trials=3)), env=env)
    assert "did not take every run" in errors
    assert_secret_kept([out, errors], tmp_path)
