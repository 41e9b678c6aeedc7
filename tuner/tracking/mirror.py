"""Keeps MLflow level with the journal from a background thread, so that logging never sets the pace."""

import sqlite3
import threading
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress

from tuner.errors import TunerError
from tuner.execution.process import Process
from tuner.store.journal import Trials, read_journal
from tuner.store.layout import Record, Version, entries
from tuner.tracking.embedded import EmbeddedBackend, NeedsClient
from tuner.tracking.library import outside_uri, without_credentials
from tuner.tracking.remote import ClientBackend, sqlite_uri
from tuner.tracking.runs import Backend, RunMaker
from tuner.trial import FINAL, Trial

PAUSE = 0.2  # seconds between writes
RETRY_PAUSE = 10.0
EMBEDDED_BATCH = 1000
CLIENT_BATCH = 40
PATIENCE_ON_INTERRUPT = 1.5
SECONDS_BETWEEN_NOTES = 10.0


class Mirror:
    """Whatever goes wrong in MLflow, the study goes on; a later run or `tuner ui` makes up for it."""

    def __init__(self, version: Version, journalled: Trials) -> None:
        self._version = version
        self._maker = RunMaker(version)
        self._uri = outside_uri()
        self._trials = [(*place, trial) for place, trials in journalled.items() for trial in trials]
        self._waiting: deque[tuple[str, str, Trial]] = deque()
        self._result = version.result_if_finished()
        self._closing = threading.Event()
        self._ended = threading.Event()
        self._interrupted = False
        self._behind = 0
        self._client_process = Process()
        self._problem: str | None = None
        self.experiment_id: str | None = None
        threading.Thread(target=self._keep_trying, name="tuner-mlflow", daemon=True).start()

    def add(self, search: str, fold: str, trial: Trial) -> None:
        self._waiting.append((search, fold, trial))

    def close(self, result: Record | None, say: Callable[[str], None] = lambda note: None) -> str | None:
        """Log what is left, and the result. Returns a note for the user if MLflow is behind."""
        self._result = result
        self._closing.set()
        while not self._ended.wait(SECONDS_BETWEEN_NOTES):
            left = f" ({behind:,} trials to go)" if (behind := self._behind + len(self._waiting)) else ""
            say(f"The result is saved. Waiting for MLflow{left}; after Ctrl-C it catches up later.")
        return self._problem

    def abandon(self) -> None:
        """Mark unfinished searches as killed, if that is quick."""
        self._interrupted = True
        self._closing.set()
        try:
            self._ended.wait(PATIENCE_ON_INTERRUPT)
        finally:
            self._client_process.close()

    def _keep_trying(self) -> None:
        try:
            while True:
                last_try = self._closing.is_set()
                try:
                    self._copy()
                    self._problem = None
                    return
                except Exception as error:
                    self._problem = self._explain(error)
                if last_try:
                    return
                self._closing.wait(RETRY_PAUSE)
        finally:
            self._client_process.close()
            self._ended.set()

    def _copy(self) -> None:
        with closing(_connect(self._version, self._uri, self._client_process)) as backend:
            self.experiment_id = backend.experiment_id
            self._put_searches(backend, "RUNNING")
            self._add_trials(backend, self._trials)
            while True:
                last_round = self._closing.wait(PAUSE)
                fresh = [self._waiting.popleft() for _ in range(len(self._waiting))]
                self._trials += fresh
                self._add_trials(backend, fresh)
                if last_round:
                    self._put_searches(backend, "KILLED")
                    return

    def _add_trials(self, backend: Backend, trials: list[tuple[str, str, Trial]]) -> None:
        key, quick = self._maker.trial_key, isinstance(backend, EmbeddedBackend)
        absent = [(name, fold, t) for name, fold, t in trials if not backend.holds(key(name, fold, t.number))]
        size = EMBEDDED_BATCH if quick else CLIENT_BATCH
        for start in range(0, len(absent), size):
            self._behind = len(absent) - start
            if quick or not self._interrupted:
                backend.add([self._maker.trial(*trial) for trial in absent[start : start + size]])
        self._behind = 0

    def _put_searches(self, backend: Backend, status_if_unfinished: str) -> None:
        result = self._result
        finished = {entry["name"]: entry for entry in entries(result)} if result else {}
        for name in self._version.header["entries"]:
            if result and name in finished:
                final = {t.number: t for search, fold, t in self._trials if (search, fold) == (name, FINAL)}
                ordered = [final[number] for number in sorted(final)]
                backend.put(self._maker.finished(finished[name], result, ordered, backend.experiment_id))
            else:
                backend.put(self._maker.unfinished(name, status_if_unfinished, backend.experiment_id))

    def _explain(self, error: Exception) -> str:
        if self._uri:
            problem = f"MLflow at {without_credentials(self._uri)} did not take every run ({error})."
        else:
            damaged = type(error) is sqlite3.DatabaseError
            problem = f"{self._version.store.database} did not take every run ({error})."
            problem += " Delete that file to have it rebuilt." * damaged
        return f"{problem} The journal holds them all; running the study again, or `tuner ui`, catches up."


def _connect(version: Version, uri: str | None, client_process: Process) -> Backend:
    if uri is None:
        with suppress(NeedsClient):
            return EmbeddedBackend(version, RunMaker(version).prefix)
    return ClientBackend(version, uri or sqlite_uri(version.store.database), client_process)


def experiment_of(version: Version) -> str:
    """Its experiment's id. This logs no run, so it is safe while the study is running."""
    with closing(Process()) as process, closing(_connect(version, outside_uri(), process)) as backend:
        return backend.experiment_id


def catch_up(version: Version) -> str:
    """Copy whatever MLflow lacks of a version, and return its experiment's id."""
    mirror = Mirror(version, read_journal(version.journal_path))
    if problem := mirror.close(version.result_if_finished()):
        raise TunerError(problem)
    assert mirror.experiment_id is not None
    return mirror.experiment_id
