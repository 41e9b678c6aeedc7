"""MLflow's client in a process of its own, where it slows no search and touches no one's logging."""

import logging
import os
import warnings
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tuner.errors import TunerError
from tuner.execution.process import Process
from tuner.store.layout import Version
from tuner.tracking.library import QUIET, without_credentials
from tuner.tracking.runs import Run

LONGEST_CAUSE = 200


class ClientBackend:
    def __init__(self, version: Version, uri: str, process: Process) -> None:
        self._process = process
        self._session = _Session(version, uri)
        self.experiment_id: str = self._ask("experiment_id")
        self._held: set[str] = self._ask("whole_runs")

    def holds(self, key: str) -> bool:
        return key in self._held

    def add(self, runs: Sequence[Run]) -> None:
        self._ask("add", runs)
        self._held.update(run.key for run in runs)

    def put(self, run: Run) -> None:
        self._ask("put", run)

    def close(self) -> None:
        """The process stays for the next attempt, since MLflow is slow to import."""

    def _ask(self, method: str, *arguments: Any) -> Any:
        return self._process.call(self._session, (method, arguments))


def sqlite_uri(path: Path) -> str:
    return f"sqlite:///{quote(path.as_posix(), safe='/:')}"


def make_database(path: Path) -> None:
    with closing(Process()) as process:
        process.call(_make_database, path)


class _Session:
    """Lives in the client's process."""

    def __init__(self, version: Version, uri: str) -> None:
        self._version = version
        self._uri = uri
        self._writer: Any = None

    def __call__(self, request: tuple[str, tuple]) -> Any:
        method, arguments = request
        try:
            if self._writer is None:
                _silence_mlflow()
                from tuner.tracking.client import ClientWriter

                self._writer = ClientWriter(self._version, self._uri)
            return getattr(self._writer, method)(*arguments)
        except Exception as error:
            raise TunerError(self._cause(error)) from None

    def _cause(self, error: Exception) -> str:
        from requests import ConnectionError, Timeout

        if isinstance(error.__context__, ConnectionError | Timeout):
            return "it does not answer"
        if self._uri != without_credentials(self._uri):  # the error's own text may repeat them
            return getattr(error, "error_code", type(error).__name__)
        return " ".join(str(error).split())[:LONGEST_CAUSE]


def _make_database(path: Path) -> None:
    _silence_mlflow()
    from mlflow import MlflowClient

    os.chdir(path.parent)
    MlflowClient(f"sqlite:///{path.name}").search_experiments()


def _silence_mlflow() -> None:
    os.environ.update({**QUIET, **os.environ})
    logging.disable()  # its messages may hold the URI's password
    warnings.simplefilter("ignore")
