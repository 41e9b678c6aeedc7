"""A real `mlflow server` on loopback, named by MLFLOW_TRACKING_URI."""

import os
import signal
import sys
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
    version_of,
    wait_until,
    wait_until_gone,
    write_study,
)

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


def test_a_server_that_goes_down_mid_study_is_caught_up_later(server, tmp_path):
    study = write_study(tmp_path, tree_search(trials=20), name="outage")
    with running(study, env=server.env) as process:
        wait_until(lambda: server.count(study) > 5, process, pause=0.1)
        server.kill()
        out, errors = finish(process)
    server.start()
    assert "Winner: pso-tree" in out
    assert f"MLflow at {server.uri} did not take every run (it does not answer)" in errors
    assert server.count(study) < 61

    with started(*TUNER, "ui", cwd=tmp_path, env=server.env) as ui:
        link, notes = finish(ui)
    assert link.startswith(f"outage: {server.uri}/#/experiments/")
    assert_mirrored(version_of(study), server.uri)
    assert_secret_kept([out, errors, link, notes], tmp_path, server.folder)
    assert not version_of(study).store.database.exists()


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


def test_a_raised_budget_and_a_deleted_experiment(server, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server.uri)
    study = write_study(tmp_path, tree_search(trials=4), name="raised", baselines=["dummy"])
    run_here(study, set={"search.trials": 2})
    version = run_here(study)
    assert_mirrored(version, server.uri)

    mlflow_client(version, server.uri).delete_experiment(
        mlflow_runs(version, server.uri)[0].info.experiment_id
    )
    version.report_path.write_text("<p>the report</p>")
    assert_mirrored(run_here(study), server.uri)
    assert "<p>the report</p>" in [path.read_text() for path in server.folder.rglob("report.html")]


@pytest.mark.parametrize(
    "uri", ["http://analyst:{secret}@127.0.0.1:{port}", "sqlite://analyst:{secret}@/own.db"]
)
def test_a_store_that_never_answers_stops_no_study_and_its_password_stays_secret(tmp_path, uri):
    env = {"MLFLOW_TRACKING_URI": uri.format(secret=SECRET, port=free_port())}
    out, errors = run(write_study(tmp_path, tree_search(trials=3)), env=env)
    assert "did not take every run" in errors
    assert_secret_kept([out, errors], tmp_path)
