"""A candidate's out-of-fold answers, and the score and loss that a search makes of them."""

from collections.abc import Callable, Generator, Sequence
from functools import partial

import numpy as np

from tuner.evaluation.metrics import Predictions
from tuner.execution.attempts import attempt
from tuner.execution.workers import Attempts
from tuner.models.folds import Outputs
from tuner.search.guidance import Guidance
from tuner.search.problem import Search
from tuner.selection import Contender, Goal, combine, recipe_of_one
from tuner.trial import Candidate, Outcome

MOST_CELLS_KEPT = 5_000_000
MOST_FOLDS_SCORED = 20  # one by one; beyond that, a fold is too small to have a score of its own


class Objective:
    """Scores one search's candidates on one set of inner folds."""

    def __init__(
        self, search: Search, goal: Goal, guidance: Guidance, fit: Callable[[Sequence[Candidate]], Attempts]
    ) -> None:
        """`fit` gives each candidate's outputs for the inner folds' held-out rows."""
        self._search = search
        self._goal = goal
        self._guidance = guidance
        self._fit = fit
        ends = np.cumsum(np.bincount(goal.held_out.fold)).tolist()
        self._folds = list(map(slice, [0, *ends], ends)) if len(ends) <= MOST_FOLDS_SCORED else []
        self._kept: dict[tuple[str, bytes], tuple[float, Outputs]] = {}

    def __call__(self, candidates: Sequence[Candidate]) -> Generator[Outcome, None, None]:
        for candidate, fitted in zip(candidates, self._fit(candidates), strict=True):
            if fitted.error is None:
                judged = attempt(partial(self._judge, candidate), fitted.value)
                fitted = judged._replace(started=fitted.started, seconds=fitted.seconds + judged.seconds)
            yield fitted.outcome()

    def outputs_of(self, candidate: Candidate) -> Outputs | None:
        """A candidate's outputs, if it was scored in this run and was good enough to keep."""
        return self._kept[candidate.key][1] if candidate.key in self._kept else None

    def _judge(self, candidate: Candidate, outputs: Outputs) -> Outcome:
        metric, predictions = self._goal.metric, self._as_used(candidate, outputs)
        score = metric(predictions)
        loss = self._guidance.loss(candidate, score, predictions)
        self._keep(candidate, loss, outputs)
        return Outcome(loss, score, fold_scores=tuple(metric(predictions.take(rows)) for rows in self._folds))

    def _as_used(self, candidate: Candidate, outputs: Outputs) -> Predictions:
        """A classifier is judged with its calibration and cut-off, as it would be exported."""
        if outputs.scores is not None and not self._search.keeps_own_labels:
            contender = Contender(self._search.name, self._search.config(candidate), outputs, 0.0)
            outputs = combine(recipe_of_one(contender, self._goal), [outputs])
        return self._goal.held_out.beside(outputs)

    def _keep(self, candidate: Candidate, loss: float, outputs: Outputs) -> None:
        self._kept[candidate.key] = (loss, outputs)
        cells = outputs.prediction.size + (0 if outputs.scores is None else outputs.scores.size)
        if len(self._kept) > 1 and len(self._kept) * cells > MOST_CELLS_KEPT:
            best_first = sorted(self._kept.items(), key=lambda item: item[1][0])
            self._kept = dict(best_first[: len(best_first) // 2])
