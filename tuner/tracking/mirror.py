"""Keeps MLflow level with the journal from a background thread, so that logging never sets the pace."""

import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import replace

from tuner.errors import TunerError
from tuner.execution.process import Process
from tuner.store.journal import Trials, read_journal
from tuner.store.layout import Version
from tuner.tracking.destination import Destination, Refused
from tuner.tracking.embedded import EmbeddedBackend, NeedsClient
from tuner.tracking.publishing import Journalled, Publisher
from tuner.tracking.remote import ClientBackend, NoAnswer, Unavailable
from tuner.tracking.runs import Backend
from tuner.trial import Trial

PAUSE = 0.5  # seconds between writes
RETRY_PAUSE = 10.0
LAST_PAUSES = (0.5, 1.0, 2.0, 5.0)  # once the study has ended, between attempts that log nothing
EMBEDDED_BATCH = 2000
CLIENT_BATCH = 40
PATIENCE_ON_INTERRUPT = 1.5
SECONDS_BETWEEN_NOTES = 10.0


class Mirror:
    """Whatever goes wrong in MLflow, the study goes on; a later run or `tuner ui` makes up for it."""

    def __init__(self, version: Version, journalled: Trials, destination: Destination | None = None) -> None:
        self._version = version
        self._destination = destination or destination_of(version)
        planned = version.header.entries
        self._searches = {name for name in planned if planned[name].kind == "search"}
        self._earlier = [
            Journalled(search, fold, trial)
            for (search, fold), trials in journalled.items()
            if search in self._searches
            for trial in trials
        ]
        self._fresh: list[Journalled] = []
        self._waiting: deque[Journalled] = deque()
        self._closing = threading.Event()
        self._ended = threading.Event()
        self._interrupted = False
        self._behind = 0
        self._runs_held = 0  # when the latest attempt began
        self._client_process = Process()
        self.problem: TunerError | None = None
        self.experiment_id: str | None = None
        threading.Thread(target=self._keep_trying, name="tuner-mlflow", daemon=True).start()

    def add(self, search: str, fold: str, trial: Trial) -> None:
        if search in self._searches:  # a baseline's one trial is no run of its own
            self._waiting.append(Journalled(search, fold, trial))

    def close(self, say: Callable[[str], None] = lambda note: None) -> str | None:
        """Log what is left, and the version's result. Returns a note for the user if MLflow is behind."""
        self._closing.set()
        while not self._ended.wait(SECONDS_BETWEEN_NOTES):
            left = f" ({behind:,} trials to go)" if (behind := self._behind + len(self._waiting)) else ""
            say(f"The result is saved. Waiting for MLflow{left}; after Ctrl-C it catches up later.")
        return str(self.problem) if self.problem else None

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
            pauses = list(LAST_PAUSES)
            while True:
                had_ended, held_before = self._closing.is_set(), self._runs_held
                error = self._attempt()
                self.problem = self._explain(error) if error else None
                if error is None or isinstance(error, Refused):
                    return
                never_answered = isinstance(error, NoAnswer) and self.experiment_id is None
                if never_answered and self._closing.is_set():
                    return
                if not had_ended:
                    self._closing.wait(RETRY_PAUSE)
                    continue
                if self._runs_held > held_before:
                    pauses = list(LAST_PAUSES)
                if self._interrupted or not (isinstance(error, Unavailable) and pauses):
                    return
                time.sleep(pauses.pop(0))
        finally:
            self._client_process.close()
            self._ended.set()

    def _attempt(self) -> Exception | None:
        try:
            with closing(_connect(self._version, self._destination, self._client_process)) as backend:
                self._copy(Publisher(self._version, backend), isinstance(backend, EmbeddedBackend))
        except Exception as error:
            return error
        return None

    def _copy(self, publisher: Publisher, is_quick: bool) -> None:
        self.experiment_id, self._runs_held = publisher.experiment_id, publisher.whole_runs
        publisher.begin()
        self._log(publisher, publisher.lacking(self._standing_earlier(), from_earlier_runs=True), is_quick)
        self._log(publisher, publisher.lacking(self._fresh, from_earlier_runs=False), is_quick)
        has_ended = False
        while not has_ended:
            has_ended = self._closing.wait(PAUSE)
            arrived = [self._waiting.popleft() for _ in range(len(self._waiting))]
            self._fresh += arrived
            self._log(publisher, publisher.lacking(arrived, from_earlier_runs=False), is_quick)
        publisher.end(self._standing_earlier() + self._fresh, all_are_logged=not self._interrupted)

    def _standing_earlier(self) -> list[Journalled]:
        """A trial that failed for want of memory is run again under its number, and so are those after it."""
        again = {(search, fold, trial.number) for search, fold, trial in self._fresh}
        return [old for old in self._earlier if (old.search, old.fold, old.trial.number) not in again]

    def _log(self, publisher: Publisher, trials: Sequence[Journalled], is_quick: bool) -> None:
        size = EMBEDDED_BATCH if is_quick else CLIENT_BATCH
        for start in range(0, len(trials), size):
            self._behind = len(trials) - start
            if is_quick or not self._interrupted:
                publisher.add(trials[start : start + size])
        self._behind = 0

    def _explain(self, error: Exception) -> TunerError:
        later = "The journal holds every trial; running the study again, or `tuner ui`, catches up."
        if isinstance(error, Refused):
            return Refused(f"Nothing was logged to {self._destination.name}. {error} {later}")
        advice = " Delete that file to have it rebuilt." if type(error) is sqlite3.DatabaseError else ""
        return TunerError(f"{self._destination.name} did not take every run ({error}).{advice} {later}")


def destination_of(version: Version) -> Destination:
    return Destination.of(version.store, version.header.mlflow.parent_run)


def _connect(version: Version, destination: Destination, client_process: Process) -> Backend:
    if destination.own_database:
        with suppress(NeedsClient):
            return EmbeddedBackend(version, destination.own_database)
    return ClientBackend(version, destination, client_process)


def experiment_of(version: Version, destination: Destination) -> str:
    """Its experiment's id. This logs no run, so it is safe while the study is running."""
    with closing(Process()) as process, closing(_connect(version, destination, process)) as backend:
        return backend.holdings().experiment_id


def catch_up(version: Version, destination: Destination | None = None) -> str:
    """Copy whatever MLflow lacks of a version, and return its experiment's id."""
    version = replace(version, pinned=None)  # the report and the model are those of the store's result
    mirror = Mirror(version, read_journal(version.journal_path), destination)
    mirror.close()
    if mirror.problem:
        raise mirror.problem
    assert mirror.experiment_id is not None
    return mirror.experiment_id
