"""Which stored version a named `minimize` may continue: only one whose trials its function still gives."""

import math
import statistics
from collections.abc import Callable, Sequence
from contextlib import closing
from itertools import count, takewhile
from typing import Any, NamedTuple

from tuner.api.single_search import SingleSearch
from tuner.execution.fingerprint import data_marks, fingerprint_of
from tuner.search.loop import Evaluate
from tuner.search.resume import settled
from tuner.store.journal import read_journal
from tuner.store.layout import Store, Version, digest
from tuner.trial import FINAL, Outcome, Trial, best_trial

VERSIONS_CHECKED = 3  # the latest ones
ROUNDING = 1e-9  # relative: sums on another number of threads differ by less
NOISY_CALLS = 4
NOISY_DEVIATIONS = 8  # of so few calls. An unchanged function lies further off about once in 170 times
SEPARATOR = "-"


class Resumption(NamedTuple):
    version: Version
    trials: int  # that the journal answers
    note: str | None
    code: str  # for the version's header: the marks of the function's code and data


def find_version(
    store: Store, study: str, search: SingleSearch, function: Callable[..., Any], evaluate: Evaluate
) -> Resumption:
    """The latest version that passes the check, or else a new one."""
    check = _Check(function, evaluate)
    fingerprint, code = check.fingerprint, SEPARATOR.join([*check.fingerprint, *sorted(check.data_marks)])

    def numbered(number: int) -> Version:
        return Version(store, study, digest([search.identity, fingerprint.code, number]))

    earlier = list(takewhile(lambda version: version.journal_path.exists(), map(numbered, count())))
    for version in reversed(earlier[-VERSIONS_CHECKED:]):
        trials = settled(read_journal(version.journal_path).get((search.name, FINAL), []))
        trials = trials[: search.budget.trials]
        if not trials:
            return Resumption(version, 0, None, code)
        earlier_marks = set((version.header.entries[search.name].code or "").split(SEPARATOR))
        if evidence := check.evidence(trials, earlier_marks):
            said = f"Resuming {study!r} from {len(trials):,} trials: {evidence}."
            return Resumption(version, len(trials), said, code)
    note = None
    if earlier:
        note = (
            f"Starting {study!r} afresh: the function no longer gives the values of its earlier trials, "
            "or it is noisy and the data that it names has changed."
        )
    elif study in store.studies():
        note = f"Starting {study!r} afresh: the code or the settings differ from those of its earlier trials."
    return Resumption(numbered(len(earlier)), 0, note, code)


class _Check:
    """Calls the function on journalled trials, since no fingerprint sees all that it reads."""

    def __init__(self, function: Callable[..., Any], evaluate: Evaluate) -> None:
        self.fingerprint, self.data_marks = fingerprint_of(function), data_marks(function)  # before any call
        self._function = function
        self._evaluate = evaluate
        self._calls: dict[tuple[str, bytes], list[Outcome]] = {}

    def evidence(self, trials: Sequence[Trial], earlier_marks: set[str]) -> str | None:
        """Why these trials still hold, or None if they do not."""
        best = best_trial(trials)
        if best is None:
            fails_alike = self._outcomes(trials[0], 1)[0].error == trials[0].outcome.error
            return "the first still fails in the same way" if fails_alike else None
        # The first is checked first, since with noise the best is the luckiest.
        first = next(trial for trial in trials if trial.outcome.status == "finished")
        for trial in (first, best):
            [again] = self._outcomes(trial, 1)
            if again.error is not None:
                return None
            if not all(map(_is_close, _numbers(again), _numbers(trial.outcome), strict=False)):
                fresh = self._outcomes(trial, NOISY_CALLS)
                if self._reads_the_same(earlier_marks) and _is_within_noise(trial.outcome, fresh):
                    return "the function is noisy, and the value that was checked is within its noise"
                return None
        return "the function gives the same values for the first and the best"

    def _reads_the_same(self, earlier_marks: set[str]) -> bool:
        """A list or a file that the calls have just changed is one that it writes, such as a log."""
        untouched = self.data_marks & data_marks(self._function)
        return {self.fingerprint.values, *untouched} <= earlier_marks

    def _outcomes(self, trial: Trial, calls: int) -> list[Outcome]:
        made = self._calls.setdefault(trial.candidate.key, [])
        with closing(self._evaluate([trial.candidate] * (calls - len(made)))) as outcomes:
            made += outcomes
        return made[:calls]


def _numbers(outcome: Outcome) -> Sequence[float]:
    return outcome.values or [outcome.loss]


def _is_close(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=ROUNDING)


def _is_within_noise(journalled: Outcome, fresh: Sequence[Outcome]) -> bool:
    if any(outcome.error for outcome in fresh):
        return False
    for old, *new in zip(_numbers(journalled), *map(_numbers, fresh), strict=True):
        mean = statistics.fmean(new)
        if not _is_close(old, mean) and abs(old - mean) > NOISY_DEVIATIONS * statistics.stdev(new):
            return False
    return True
