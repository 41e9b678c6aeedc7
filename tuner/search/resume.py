"""Resuming a search in which a trial failed through no fault of its own."""

from collections.abc import Generator, Sequence
from contextlib import closing
from itertools import takewhile

from tuner.search.loop import Evaluate
from tuner.trial import Candidate, Outcome, Trial


def settled(journalled: Sequence[Trial]) -> list[Trial]:
    """The trials before the first that ran out of memory or lost its worker.

    That one is tried again. Its new loss may steer the search elsewhere, so later ones cannot be replayed.
    """
    return list(takewhile(lambda trial: not trial.outcome.transient, journalled))


def sparing(evaluate: Evaluate, journalled: Sequence[Trial]) -> Evaluate:
    """`evaluate`, but with no work for a finished trial that is proposed again after such a retry."""
    later = journalled[len(settled(journalled)) :]
    known = {trial.candidate.key: trial.outcome for trial in later if trial.outcome.status == "finished"}
    if not known:
        return evaluate

    def evaluate_the_rest(candidates: Sequence[Candidate]) -> Generator[Outcome]:
        with closing(evaluate([each for each in candidates if each.key not in known])) as outcomes:
            for candidate in candidates:
                yield known[candidate.key] if candidate.key in known else next(outcomes)

    return evaluate_the_rest
