"""The record of every trial: one JSON line each, only ever appended to."""

import json
import os
from collections import defaultdict
from pathlib import Path

import numpy as np

from tuner.store.layout import FORMAT, check_format
from tuner.trial import Candidate, Outcome, Trial

Trials = dict[tuple[str, str], list[Trial]]  # by search and fold


def read_journal(path: Path) -> Trials:
    """Every whole line. A torn or damaged one is skipped, and its trial will be run again."""
    found: dict[tuple[str, str], dict[int, Trial]] = defaultdict(dict)
    for line in path.read_bytes().splitlines() if path.exists() else ():
        try:
            record = json.loads(line)
            version, place, trial = record["format"], (record["search"], record["fold"]), _trial(record)
        except (ValueError, KeyError, TypeError):
            continue
        check_format(version, path)
        found[place][trial.number] = trial
    return defaultdict(list, {place: [by[number] for number in sorted(by)] for place, by in found.items()})


class JournalWriter:
    """Each line reaches the system before the next trial is recorded, so a killed process loses none."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("ab+", buffering=0)
        if self._file.tell():
            self._file.seek(-1, 2)
            if self._file.read(1) != b"\n":
                self._write(b"\n")  # so that a torn line does not spoil the next

    def append(self, search: str, fold: str, trial: Trial) -> None:
        mask, outcome = trial.candidate.mask, trial.outcome
        started, seconds = journalled_times(outcome)
        record = {
            "format": FORMAT,
            "search": search,
            "fold": fold,
            "number": trial.number,
            "params": trial.candidate.params,
            "mask": None if mask is None else (mask.view(np.uint8) + ord("0")).tobytes().decode(),
            "loss": None if trial.failed else outcome.loss,
            "score": outcome.score,
            "error": outcome.error,
            "started": started,
            "seconds": seconds,
            "elapsed": trial.elapsed,
        }
        self._write(json.dumps(record).encode() + b"\n")

    def close(self) -> None:
        with self._file:
            os.fsync(self._file.fileno())

    def _write(self, line: bytes) -> None:
        try:
            while line:
                line = line[self._file.write(line) :]
        except OSError as error:
            error.filename = str(self._file.name)
            raise


def journalled_times(outcome: Outcome) -> tuple[float, float]:
    """Its start and duration, rounded once for the journal and MLflow, so that a rebuilt copy is the same."""
    return round(outcome.started, 3), round(outcome.seconds, 6)


def _trial(record: dict) -> Trial:
    mask = None if record["mask"] is None else np.frombuffer(record["mask"].encode(), np.uint8) == ord("1")
    loss = np.inf if record["loss"] is None else record["loss"]
    outcome = Outcome(loss, record["score"], record["error"], record["started"], record["seconds"])
    return Trial(record["number"], Candidate(record["params"], mask), outcome, record["elapsed"])
