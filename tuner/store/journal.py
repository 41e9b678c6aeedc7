"""The record of every trial: one JSON line each, only ever appended to."""

import json
import math
import os
import threading
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from tuner.results import FORMAT
from tuner.store.layout import check_format
from tuner.trial import Candidate, Outcome, Trial

Trials = dict[tuple[str, str], list[Trial]]  # by search and fold


def read_journal(path: Path) -> Trials:
    """Every whole line. A torn or damaged one is skipped, and its trial will be run again."""
    found: dict[tuple[str, str], dict[int, Trial]] = defaultdict(dict)
    for line in path.read_bytes().splitlines() if path.exists() else ():
        try:
            record = json.loads(line)
            version, place, trial = record["format"], (record["search"], record["fold"]), _trial(record)
        except ValueError, KeyError, TypeError:
            continue
        check_format(version, path)
        if trial.number in found[place] and found[place][trial.number].outcome.transient:
            # It was tried again, and the search went on from there.
            found[place] = {number: old for number, old in found[place].items() if number < trial.number}
        found[place][trial.number] = trial
    return defaultdict(list, {place: [by[number] for number in sorted(by)] for place, by in found.items()})


class JournalWriter:
    """Each line reaches the system before the next trial is recorded, so a killed process loses none."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("ab+", buffering=0)
        self._writing = threading.Lock()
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
            "status": outcome.status,
            "params": trial.candidate.params,
            "mask": None if mask is None else (mask.view(np.uint8) + ord("0")).tobytes().decode(),
            "loss": _finite(outcome.loss),
            "score": _finite(outcome.score),
            "values": [_finite(value) for value in outcome.values],
            "fold_scores": [_finite(score) for score in outcome.fold_scores],
            "error": outcome.error,
            "transient": outcome.transient,
            "started": started,
            "seconds": seconds,
            "elapsed": trial.elapsed,
        }
        self._write(json.dumps(record).encode() + b"\n")

    def close(self) -> None:
        with self._writing, self._file:
            os.fsync(self._file.fileno())

    def _write(self, line: bytes) -> None:
        try:
            with self._writing:
                while line:
                    line = line[self._file.write(line) :]
        except OSError as error:
            error.filename = str(self._file.name)
            raise


def journalled_times(outcome: Outcome) -> tuple[float, float]:
    """Its start and duration, rounded once for the journal and MLflow, so that a rebuilt copy is the same."""
    return round(outcome.started, 3), round(outcome.seconds, 6)


def _finite(number: float | None) -> float | None:
    """JSON has no infinity and no NaN."""
    return number if number is not None and math.isfinite(number) else None


def _numbers(written: list[float | None]) -> tuple[float, ...]:
    return tuple(math.nan if number is None else number for number in written)


def _trial(record: dict[str, Any]) -> Trial:
    """Format 1 has no status, values, fold scores or transient failures."""
    mask = None if record["mask"] is None else np.frombuffer(record["mask"].encode(), np.uint8) == ord("1")
    outcome = Outcome(
        loss=math.inf if record["loss"] is None else record["loss"],
        score=record["score"],
        error=record["error"],
        started=record["started"],
        seconds=record["seconds"],
        fold_scores=_numbers(record.get("fold_scores", [])),
        values=_numbers(record.get("values", [])),
        pruned=record.get("status") == "pruned",
        transient=record.get("transient", False),
    )
    return Trial(record["number"], Candidate(record["params"], mask), outcome, record["elapsed"])
