"""Keeps MLflow level with the journal from a background thread, so that logging never sets the pace."""

import sqlite3
import threading
from collections import deque
from contextlib import nullcontext

from tuner.errors import TunerError
from tuner.store.journal import Trials, read_journal
from tuner.store.layout import Record, Version, entries
from tuner.store.tracking.embedded import EmbeddedBackend, UnknownSchema
from tuner.store.tracking.library import outside_uri, quiet_mlflow, without_credentials
from tuner.store.tracking.runs import Backend, RunMaker
from tuner.trial import FINAL, Trial

PAUSE = 0.2  # seconds between writes
RETRY_PAUSE = 10.0
EMBEDDED_BATCH = 1000
CLIENT_BATCH = 40
PATIENCE_ON_INTERRUPT = 3.0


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
        self._interrupted = False
        self._problem: str | None = None
        self.experiment_id: str | None = None
        self._thread = threading.Thread(target=self._keep_trying, name="tuner-mlflow", daemon=True)
        self._thread.start()

    def add(self, search: str, fold: str, trial: Trial) -> None:
        self._waiting.append((search, fold, trial))

    def close(self, result: Record | None) -> str | None:
        """Log what is left, and the result. Returns a note for the user if MLflow is behind."""
        self._result = result
        self._closing.set()
        self._thread.join()
        return self._problem

    def abandon(self) -> None:
        """Mark unfinished searches as killed, if that is quick."""
        self._interrupted = True
        self._closing.set()
        self._thread.join(PATIENCE_ON_INTERRUPT)

    def _keep_trying(self) -> None:
        with quiet_mlflow() if self._uri else nullcontext():
            while True:
                last_try = self._closing.is_set()
                try:
                    self._copy()
                except Exception as error:
                    self._problem = self._explain(error)
                    if last_try:
                        return
                    self._closing.wait(RETRY_PAUSE)
                else:
                    self._problem = None
                    return

    def _copy(self) -> None:
        backend = self._connect()
        try:
            self.experiment_id = backend.experiment_id
            self._put_searches(backend, "RUNNING")
            self._add_trials(backend, self._trials)
            while True:
                closing = self._closing.wait(PAUSE)
                fresh = [self._waiting.popleft() for _ in range(len(self._waiting))]
                self._trials += fresh
                self._add_trials(backend, fresh)
                if closing:
                    self._put_searches(backend, "KILLED")
                    return
        finally:
            backend.close()

    def _connect(self) -> Backend:
        if self._uri is None:
            try:
                return EmbeddedBackend(self._version, self._maker.prefix)
            except UnknownSchema:
                pass
        from tuner.store.tracking.client import ClientBackend

        with quiet_mlflow():
            return ClientBackend(self._version, self._uri or f"sqlite:///{self._version.store.database}")

    def _add_trials(self, backend: Backend, trials: list[tuple[str, str, Trial]]) -> None:
        key, quick = self._maker.trial_key, isinstance(backend, EmbeddedBackend)
        absent = [(name, fold, t) for name, fold, t in trials if not backend.holds(key(name, fold, t.number))]
        size = EMBEDDED_BATCH if quick else CLIENT_BATCH
        for start in range(0, len(absent), size):
            if quick or not self._interrupted:
                backend.add([self._maker.trial(*trial) for trial in absent[start : start + size]])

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
        if self._uri:  # the error's own text may hold the URI's password
            cause = getattr(error, "error_code", type(error).__name__)
            problem = f"MLflow at {without_credentials(self._uri)} did not take every run ({cause})."
        else:
            damaged = type(error) is sqlite3.DatabaseError
            problem = f"{self._version.store.database} did not take every run ({error})."
            problem += " Delete that file to have it rebuilt." * damaged
        return f"{problem} The journal holds them all; running the study again, or `tuner ui`, catches up."


def catch_up(version: Version) -> str:
    """Copy whatever MLflow lacks of a version, and return its experiment's id."""
    mirror = Mirror(version, read_journal(version.journal_path))
    if problem := mirror.close(version.result_if_finished()):
        raise TunerError(problem)
    assert mirror.experiment_id is not None
    return mirror.experiment_id
