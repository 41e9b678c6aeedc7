"""The values a search passes around: candidates, outcomes and trials."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, Literal, NamedTuple

import numpy as np

FINAL = "final"  # the fold name of the search on all rows; outer folds are "1", "2", ...
Status = Literal["finished", "failed", "pruned"]


class Bar(NamedTuple):
    """What a candidate must meet after each fold or step, or else be dropped."""

    limits: tuple[float, ...]  # none for the last step, when the work is done anyway
    sign: int  # 1 if a higher score is better, -1 if a lower one is
    averaged: bool  # whether the mean of the scores so far counts, or the latest
    loss: float  # a dropped candidate is taken to be no better than this

    def drops(self, scores: Sequence[float]) -> bool:
        """Whether a candidate with these scores so far is hopeless."""
        if not 0 < len(scores) <= len(self.limits):
            return False
        standing = sum(scores) / len(scores) if self.averaged else scores[-1]
        return self.sign * standing < self.sign * self.limits[len(scores) - 1]


@dataclass(frozen=True, eq=False)
class Candidate:
    """One point of a space. An inactive parameter is absent; a mask of None keeps every feature."""

    params: dict[str, Any]
    mask: np.ndarray | None = None
    bar: Bar | None = None  # only on its way to be evaluated, in a search that prunes

    @cached_property
    def key(self) -> tuple[str, bytes]:
        """Equal for equal candidates. Objects that JSON cannot hold count by identity."""
        return json.dumps(self.params, default=id), b"" if self.mask is None else self.mask.tobytes()

    def features(self, names: Sequence[str]) -> list[str]:
        return list(names if self.mask is None else compress(names, self.mask.tolist()))


class Outcome(NamedTuple):
    """What evaluating a candidate gave. A failure has an error, no score and an infinite loss."""

    loss: float = math.inf  # what the optimizer minimises
    score: float | None = None  # the metric that is reported
    error: str | None = None
    started: float = 0.0
    seconds: float = 0.0
    fold_scores: tuple[float, ...] = ()
    values: tuple[float, ...] = ()  # of a function with several objectives
    pruned: bool = False  # it was dropped as hopeless, so its loss and score are of part of the work
    transient: bool = False  # it failed for want of memory or a killed worker, so the next run tries again

    @property
    def status(self) -> Status:
        if self.error is not None:
            return "failed"
        return "pruned" if self.pruned else "finished"


class Trial(NamedTuple):
    """One distinct candidate, evaluated."""

    number: int
    candidate: Candidate
    outcome: Outcome
    elapsed: float  # seconds the search had used when this trial ended, over all its runs

    @property
    def failed(self) -> bool:
        return self.outcome.error is not None


def best_trial(trials: Iterable[Trial]) -> Trial | None:
    """The lowest loss. In a tie fewer features win, then the earlier trial."""
    finished = [trial for trial in trials if trial.outcome.status == "finished"]
    lowest = min((trial.outcome.loss for trial in finished), default=None)
    tied = [trial for trial in finished if trial.outcome.loss == lowest]
    return min(tied, key=_size_then_number, default=None)


def improvements(trials: Iterable[Trial]) -> list[Trial]:
    """The trials that were the best so far when they ended: a convergence curve."""
    curve: list[Trial] = []
    for trial in trials:
        if best_trial([*curve[-1:], trial]) is trial:
            curve.append(trial)
    return curve


def pareto_front(trials: Iterable[Trial], signs: Sequence[int]) -> list[Trial]:
    """The trials that no other beats in one objective and matches in the rest, by the first objective.

    A sign is 1 where a higher value is better, and -1 where a lower one is.
    """
    finished = [trial for trial in trials if trial.outcome.status == "finished"]
    if not finished:
        return []
    losses = -np.array(signs) * np.array([trial.outcome.values for trial in finished])
    front: list[int] = []
    for row in np.lexsort(losses.T[::-1]).tolist():  # in this order, only an earlier row can beat it
        ahead = losses[front]
        if not ((ahead <= losses[row]).all(axis=1) & (ahead < losses[row]).any(axis=1)).any():
            front.append(row)
    return [finished[row] for row in front]


def _size_then_number(trial: Trial) -> tuple[int, int]:
    mask = trial.candidate.mask
    return 0 if mask is None else int(np.count_nonzero(mask)), trial.number


def fold_name(repeat: int, fold: int | None) -> str:
    """Both count from 0, and None stands for all rows: "1" and "final", then "2.1" and "2.final"."""
    own = FINAL if fold is None else str(fold + 1)
    return f"{repeat + 1}.{own}" if repeat else own


def fold_order(name: str) -> tuple[int, float]:
    """Sorts fold names by repeat, then by number, with all rows last."""
    repeat, _, own = name.rpartition(".")
    return int(repeat or 1), math.inf if own == FINAL else int(own)
