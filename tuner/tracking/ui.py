"""MLflow's own UI on a store, on loopback."""

import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException

from tuner.errors import InputError, TunerError
from tuner.execution.process import Process
from tuner.store.layout import Store, StudyBusy
from tuner.tracking.embedded import ensure_database
from tuner.tracking.library import QUIET, outside_uri, without_credentials
from tuner.tracking.mirror import catch_up, experiment_of
from tuner.tracking.views import SEARCHES, link_to

HOST = "127.0.0.1"
USUAL_PORT = 5000
START_SECONDS = 120


def study_links(store: Store, studies: list[str]) -> dict[str, str]:
    """Bring MLflow up to date, and give each study's part of a UI address; "" has all of them together."""
    ids = {}
    for study in studies:
        newest = store.find(study)
        try:
            with store.locked(study):
                for version in store.versions(study):
                    if version != newest:
                        catch_up(version)
                ids[study] = catch_up(newest)  # last, so that the view sorts by its metric's direction
        except StudyBusy:  # its own process is logging it
            ids[study] = experiment_of(newest)
    together = {"": link_to(SEARCHES, *ids.values())} if len(ids) > 1 else {}
    return together | {study: link_to(SEARCHES, experiment) for study, experiment in ids.items()}


def outside_server() -> str | None:
    """The address of the user's own MLflow server, which has a UI already."""
    uri = outside_uri()
    return without_credentials(uri).rstrip("/") if uri and uri.startswith("http") else None


@contextmanager
def serving(store: Store, port: int | None) -> Iterator[tuple[str, Process]]:
    """Start the server and yield its address once it answers. It cannot outlive this process."""
    port = _free_port(port)
    if not outside_uri():
        ensure_database(store.database)
    with closing(Process()) as keeper:
        keeper.call(_start_server, (store, port))
        yield f"http://{HOST}:{port}", keeper


def _start_server(place: tuple[Store, int]) -> None:
    """Runs in the keeper's process, which ends when the server does."""
    store, port = place
    environment = {
        **QUIET,
        **os.environ,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # a sixth of the memory
        # Not an argument, which would show its password in the list of processes.
        "MLFLOW_BACKEND_STORE_URI": outside_uri() or f"sqlite:///{store.database.name}",
    }
    command = [
        sys.executable,
        "-P",
        "-m",
        "mlflow",
        "server",
        f"--host={HOST}",
        f"--port={port}",
        "--workers=1",
    ]
    folder = None if outside_uri() else store.folder  # the user's URI may hold a relative path
    with tempfile.TemporaryFile("w+") as log:
        server = subprocess.Popen(command, env=environment, cwd=folder, stdout=log, stderr=log)
        if not _wait_until_up(server, port):
            log.seek(0)
            said = "" if outside_uri() else "\n".join(log.read().splitlines()[-5:])
            raise TunerError(f"The MLflow server did not start. {said}")
    threading.Thread(target=lambda: os._exit(server.wait())).start()


def _free_port(wanted: int | None) -> int:
    for port in (USUAL_PORT, 0) if wanted is None else (wanted,):
        with suppress(OSError, OverflowError), socket.create_server((HOST, port)) as probe:
            return probe.getsockname()[1]
    raise InputError(f"Port {wanted} is in use or cannot be opened. Choose another with --port.")


def _wait_until_up(server: subprocess.Popen, port: int) -> bool:
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        connection = HTTPConnection(HOST, port, timeout=5)
        try:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
        except (OSError, HTTPException):
            time.sleep(0.1)
        finally:
            connection.close()
    return False
