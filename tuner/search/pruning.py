"""When a candidate may be dropped before all of its folds or steps are done."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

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
            if trial.outcome.fold_scores and trial.outcome.status == "finished"
        ]
        if len(finished) < FEWEST_LEADERS:
            return None
        count = min(max(math.ceil(LEADING_SHARE * len(finished)), FEWEST_LEADERS), MOST_LEADERS)
        leaders = sorted(finished, key=lambda outcome: outcome.loss)[:count]
        steps = min(len(leader.fold_scores) for leader in leaders) - 1
        gains = self.sign * np.array([leader.fold_scores[:steps] for leader in leaders])
        with np.errstate(all="ignore"):  # a fold with one class has no AUC, and so no limit
            if self.averaged:
                gains = gains.cumsum(axis=1) / np.arange(1, steps + 1)
            limits = gains.min(axis=0) - self.margin * gains.std(axis=0)
        return Bar(tuple((self.sign * limits).tolist()), self.sign, self.averaged, leaders[-1].loss)
