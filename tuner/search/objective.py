"""A candidate's out-of-fold answers, and the score and loss that a search makes of them."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from functools import cached_property, partial

from tuner.data.forward import Split
from tuner.evaluation.held_out import HeldOut
from tuner.evaluation.predictions import Predictions
from tuner.execution.attempts import Attempt, attempt
from tuner.execution.workers import Attempts
from tuner.models.folds import Outputs
from tuner.models.pipeline import join_outputs
from tuner.search.guidance import Guidance
from tuner.search.problem import Search
from tuner.search.pruning import Pruner
from tuner.selection import Contender, Goal, combine, recipe_of_one
from tuner.trial import Candidate, Outcome

# Gives each candidate's outputs for the held-out rows of some of the inner folds.
FitCandidates = Callable[[Sequence[Candidate], slice], Attempts]

EVERY_FOLD, FIRST_FOLDS, OTHER_FOLDS = slice(None), slice(2), slice(2, None)
FEWEST_FOLDS_TO_PRUNE = 4
FEWEST_ROWS_TO_PRUNE = 1000  # for a compiled evaluator, which on fewer is quicker than a second look
MOST_FOLDS_SCORED = 20  # one by one; beyond that, a fold is too small to have a score of its own
MOST_CELLS_KEPT = 5_000_000


class Objective:
    """Scores one search's candidates on one set of inner folds."""

    def __init__(
        self, search: Search, goal: Goal, splits: Sequence[Split], guidance: Guidance, fit: FitCandidates
    ) -> None:
        self._search = search
        self._goal = goal
        self._splits = splits
        self._guidance = guidance
        self._fit = fit
        self._scored_folds = len(splits) if len(splits) <= MOST_FOLDS_SCORED else 0
        self._kept: dict[tuple[str, bytes], tuple[float, Outputs]] = {}

    @property
    def pruner(self) -> Pruner | None:
        """The papers' recipe finishes every trial. So does a front, whose small models trail by nature."""
        planned, family = self._search.planned, self._search.family
        if planned.recipe != "guided" or planned.front or self._scored_folds < FEWEST_FOLDS_TO_PRUNE:
            return None
        is_quick = (
            family is not None and family.evaluator and len(self._goal.held_out.rows) < FEWEST_ROWS_TO_PRUNE
        )
        return None if is_quick else Pruner(self._goal.metric.sign)

    def __call__(self, candidates: Sequence[Candidate]) -> Generator[Outcome]:
        if any(candidate.bar for candidate in candidates):
            yield from self._with_pruning(candidates)
            return
        for candidate, fitted in zip(candidates, self._fit(candidates, EVERY_FOLD), strict=True):
            yield _then(fitted, partial(self._judge, candidate)).outcome()

    def outputs_of(self, candidate: Candidate) -> Outputs | None:
        """A candidate's outputs, if it was scored in this run and was good enough to keep."""
        return self._kept[candidate.key][1] if candidate.key in self._kept else None

    def _with_pruning(self, candidates: Sequence[Candidate]) -> Generator[Outcome]:
        """Every candidate does the first folds, and those that meet their bar do the others."""
        firsts = list(self._fit(candidates, FIRST_FOLDS))
        looks = [
            _then(first, partial(self._drop, own)) for own, first in zip(candidates, firsts, strict=True)
        ]
        goes_on = [look.error is None and look.value is None for look in looks]
        others = self._fit(
            [own for own, going in zip(candidates, goes_on, strict=True) if going], OTHER_FOLDS
        )
        for candidate, first, look, going in zip(candidates, firsts, looks, goes_on, strict=True):
            if not going:
                yield look.outcome()
                continue
            other = next(others)
            whole = other._replace(started=look.started, seconds=look.seconds + other.seconds)
            yield _then(whole, partial(self._judge_parts, candidate, first.value)).outcome()

    def _drop(self, candidate: Candidate, outputs: Outputs) -> Outcome | None:
        """A pruned outcome, if the first folds show the candidate to be hopeless."""
        predictions = self._as_used(candidate, outputs, self._first_folds)
        scores = self._goal.metric.by_fold(predictions)
        if candidate.bar is None or not candidate.bar.drops(scores):
            return None
        return Outcome(candidate.bar.loss, self._goal.metric(predictions), fold_scores=scores, pruned=True)

    @cached_property
    def _first_folds(self) -> Goal:
        return replace(self._goal, held_out=HeldOut(self._goal.dataset, self._splits[FIRST_FOLDS]))

    def _judge_parts(self, candidate: Candidate, *parts: Outputs) -> Outcome:
        return self._judge(candidate, join_outputs(list(parts)))

    def _judge(self, candidate: Candidate, outputs: Outputs) -> Outcome:
        metric, predictions = self._goal.metric, self._as_used(candidate, outputs, self._goal)
        score = metric(predictions)
        loss = self._guidance.loss(candidate, score, predictions)
        self._keep(candidate, loss, outputs)
        return Outcome(loss, score, fold_scores=metric.by_fold(predictions) if self._scored_folds else ())

    def _as_used(self, candidate: Candidate, outputs: Outputs, goal: Goal) -> Predictions:
        """A classifier is judged with its calibration and cut-off, as it would be exported."""
        if outputs.scores is not None and not self._search.keeps_own_labels:
            contender = Contender(self._search.name, self._search.config(candidate), outputs)
            outputs = combine(recipe_of_one(contender, goal), [outputs])
        return goal.held_out.beside(outputs)

    def _keep(self, candidate: Candidate, loss: float, outputs: Outputs) -> None:
        self._kept[candidate.key] = (loss, outputs)
        cells = outputs.prediction.size + (0 if outputs.scores is None else outputs.scores.size)
        if len(self._kept) > 1 and len(self._kept) * cells > MOST_CELLS_KEPT:
            best_first = sorted(self._kept.items(), key=lambda item: item[1][0])
            self._kept = dict(best_first[: len(best_first) // 2])


def _then(done: Attempt, step: Callable[[Outputs], Outcome | None]) -> Attempt:
    """The next step on what an attempt gave, unless it failed. Their times add up."""
    if done.error is not None:
        return done
    following = attempt(step, done.value)
    return following._replace(started=done.started, seconds=done.seconds + following.seconds)
