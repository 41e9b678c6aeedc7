"""When a candidate may be dropped before all of its folds or steps are done."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from tuner.trial import Bar, Trial

FEWEST_LEADERS = 5
MOST_LEADERS = 10
LEADING_SHARE = 0.25


@dataclass(frozen=True)
class Pruner:
    """Drops a candidate that trails all of the best finished trials, as they stood after the same step.

    So a slow start is safe for as long as one of the best trials started as slowly.

    Parameters
    ----------
    sign : int
        1 if a higher score is better, -1 if a lower one is.
    averaged : bool
        Whether the scores are those of folds, whose mean so far counts. Otherwise the latest counts.
    margin : float
        How far behind the last leader a candidate may be, in standard deviations of the leaders.
    """

    sign: int
    averaged: bool = True
    margin: float = 2.0

    def bar(self, trials: Sequence[Trial]) -> Bar | None:
        """None while too few of `trials` have finished with `fold_scores`."""
        finished = [
            trial.outcome
            for trial in trials
            if trial.outcome.status == "finished" and trial.outcome.fold_scores
        ]
        if len(finished) < FEWEST_LEADERS:
            return None
        count = min(max(math.ceil(LEADING_SHARE * len(finished)), FEWEST_LEADERS), MOST_LEADERS)
        leaders = sorted(finished, key=lambda outcome: outcome.loss)[:count]
        standings = zip(*(self._standings(leader.fold_scores) for leader in leaders), strict=False)
        limits = tuple(self._limit(step) for step in standings)
        return Bar(limits[:-1], self.sign, self.averaged, leaders[-1].loss)

    def _standings(self, scores: Sequence[float]) -> list[float]:
        if not self.averaged:
            return list(scores)
        return [total / count for count, total in enumerate(accumulate(scores), start=1)]

    def _limit(self, standings: Sequence[float]) -> float:
        if not all(map(math.isfinite, standings)):  # such as the AUC of a fold with one class
            return -self.sign * math.inf
        last = min(standings) if self.sign > 0 else max(standings)
        return last - self.sign * self.margin * statistics.pstdev(standings)
