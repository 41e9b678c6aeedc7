"""One fold's way: search its training rows, choose a recipe there, and test that on the rows it never saw."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from tuner.errors import Halted, TunerError
from tuner.evaluation.held_out import HeldOut
from tuner.execution.attempts import describe
from tuner.execution.workers import Attempts, Pool
from tuner.models.folds import Outputs
from tuner.models.pipeline import Model
from tuner.models.warm_up import warm_up, warm_up_ahead
from tuner.optimizers import is_exhaustive, make_optimizer
from tuner.results import Member, Recipe
from tuner.search import loop
from tuner.search.fitting import Fit, Fitter, Rows, fold_by_fold
from tuner.search.guidance import guidance_for
from tuner.search.objective import Objective
from tuner.search.problem import OuterFold, Search
from tuner.search.resume import settled, sparing
from tuner.selection import Contender, Goal, combine, recipe_of_blend, recipe_of_one, shortlist
from tuner.selection.front import best_of_each_size
from tuner.selection.goal import Origin
from tuner.store.fits import Fits
from tuner.store.layout import digest
from tuner.study.plan import Plan
from tuner.study.progress import Gauge, Progress
from tuner.study.recording import Recording
from tuner.trial import Candidate, Trial

COMPILING = "Compiling the {} kernels. This takes some seconds, and later runs skip it."
TRIALS_A_TEST_TAKES = 0.5  # about; for the progress bar


@dataclass(frozen=True)
class Tested:
    """A recipe with its answers."""

    recipe: Recipe
    inner_score: float | None
    test: Outputs | None  # None on all rows
    training: Outputs | None  # only beside a hold-out, where papers set the two side by side


@dataclass
class Found:
    """What one search, baseline or blend came to in one fold."""

    run: loop.SearchRun | None = None
    best: Tested | None = None
    front: dict[int, Tested] = field(default_factory=dict)  # by size
    contenders: list[Contender] = field(default_factory=list)  # for the blend
    error: str | None = None
    seconds: float = 0.0


class Nesting:
    """Its methods run side by side on threads, and hand every fit to the pool."""

    def __init__(
        self, plan: Plan, pool: Pool, record: Recording, fits: Fits, progress: Progress | None
    ) -> None:
        """`progress` hears of kernels being compiled. It is None where the fits run on other machines."""
        self._plan = plan
        self._pool = pool
        self._record = record
        self._fits = fits
        self._progress = progress
        self._cold = {name: threading.Lock() for name in plan.families}
        self._searches = {search.name: search for search in plan.searches}
        self._fitter = Fitter(plan.problem.repeats, plan.searches)

    def search(self, search: Search, fold: OuterFold, gauge: Gauge) -> Found:
        with _finding(gauge) as found:
            with gauge.paused():
                self._warm_up(search)
            if self._plan.needs_inner_folds(search, fold):
                self._search(search, fold, gauge, found)
            else:
                only = search.config(search.space.decode(search.space.start()))
                found.best = self._test(
                    Recipe(members=[Member(**dict(only), search=search.name)]), fold, None
                )
        return found

    def blend(self, searched: Sequence[Found], fold: OuterFold, gauge: Gauge) -> Found:
        with _finding(gauge) as found:
            contenders = [contender for each in searched for contender in each.contenders]
            if not contenders:
                raise TunerError("no search or baseline gave a model to blend")
            goal = self._goal(fold, own_labels=False)
            recipe = recipe_of_blend(contenders, goal)
            found.best = self._test(recipe, fold, _inner_score(recipe, contenders, goal))
        return found

    def compile_ahead(self) -> None:
        """Start on every family's kernels, side by side and behind the other families' work."""
        for model in self._plan.families:
            self._warm_up_with(warm_up_ahead, model)

    def _warm_up(self, search: Search) -> None:
        """Once for each family, so that no trial or budget pays for imports and compiling."""
        model = search.planned.model
        if (lock := self._cold.get(model)) is None:
            return
        with lock:
            if model in self._cold:
                self._warm_up_with(warm_up, model)
                del self._cold[model]

    def _warm_up_with(self, warm: Callable[[Model, Callable[[], None]], None], model: str) -> None:
        if self._progress is not None:
            own = Model(self._plan.families[model], 0, self._plan.problem.dataset.classes)
            warm(own, partial(self._progress.say, COMPILING.format(model)))

    def _search(self, search: Search, fold: OuterFold, gauge: Gauge, found: Found) -> None:
        goal = self._goal(fold, search.keeps_own_labels)
        found.run, objective = self._run_loop(search, fold, goal, gauge)
        best = found.run.best
        joins_blend = self._plan.has_blend and search.family is not None and search.family.uses_features
        for_blend = shortlist(found.run.trials, search.space, search.n_starts) if joins_blend else []
        by_size = best_of_each_size(found.run.trials, search.space) if search.planned.front else {}

        wanted = list({trial.number: trial for trial in (best, *for_blend, *by_size.values())}.values())
        outputs = self._answers(fold, "inner", [(search, trial.candidate) for trial in wanted], objective)
        contenders = {
            trial.number: Contender(search.name, search.config(trial.candidate), own, _origin(search, trial))
            for trial, own in zip(wanted, outputs, strict=True)
        }

        def test_alone(trial: Trial) -> Tested:
            contender = contenders[trial.number]
            recipe = recipe_of_one(contender, goal)
            return self._test(recipe, fold, _inner_score(recipe, [contender], goal))

        found.best = test_alone(best)
        found.front = {size: test_alone(trial) for size, trial in by_size.items()}
        found.contenders = [contenders[trial.number] for trial in for_blend]

    def _run_loop(
        self, search: Search, fold: OuterFold, goal: Goal, gauge: Gauge
    ) -> tuple[loop.SearchRun, Objective]:
        planned, space, budget = search.planned, search.space, search.budget
        dataset = fold.searched_on.dataset.with_features(planned.features)
        guidance = guidance_for(
            planned.recipe or "plain", space, goal.metric, dataset, fold.searched_on.rows, planned.starts
        )
        objective = Objective(
            search, goal, fold.inner_splits, guidance, partial(self._fit_candidates, search, fold)
        )
        # Every fold has the same seed, so their first candidates are the same and can share fits.
        name = planned.optimizer or "grid"
        starts = [] if is_exhaustive(name) else guidance.starts(fold.seed)
        optimizer = make_optimizer(name, space, fold.seed, starts, planned.options, budget.trials)

        def advance(trial: Trial) -> None:
            by_trials = (trial.number + 1) / (search.most_trials + TRIALS_A_TEST_TAKES)
            gauge.done = min(max(by_trials, trial.elapsed / budget.seconds if budget.seconds else 0.0), 1.0)

        def on_trial(trial: Trial) -> None:
            self._record.record(search.name, fold.name, trial)
            advance(trial)

        journalled = self._record.journalled.get((search.name, fold.name), [])
        if replayed := settled(journalled)[: budget.trials]:
            gauge.earlier_seconds = replayed[-1].elapsed
            advance(replayed[-1])
        evaluate = sparing(objective, journalled)
        run = loop.search(space, optimizer, evaluate, budget, settled(journalled), on_trial, objective.pruner)
        return run, objective

    def _goal(self, fold: OuterFold, own_labels: bool) -> Goal:
        dataset = fold.searched_on.dataset
        held_out = HeldOut(dataset, fold.inner_splits)
        return Goal(self._plan.problem.metric, dataset, held_out, own_labels, self._plan.families)

    def _test(self, recipe: Recipe, fold: OuterFold, inner_score: float | None) -> Tested:
        if fold.number is None:
            return Tested(recipe, inner_score, None, None)
        searches = [self._searches[member.search] for member in recipe.members]
        members = [(s, s.candidate(member)) for s, member in zip(searches, recipe.members, strict=True)]
        test = combine(recipe, self._answers(fold, "test", members))
        if not fold.validation.is_holdout:
            return Tested(recipe, inner_score, test, None)
        return Tested(recipe, inner_score, test, combine(recipe, self._answers(fold, "training", members)))

    def _answers(
        self,
        fold: OuterFold,
        rows: Rows,
        wanted: Sequence[tuple[Search, Candidate]],
        objective: Objective | None = None,
    ) -> list[Outputs]:
        """From the store, from the search that has just ended, or else by fitting."""
        keys = [_key(search, fold, rows, candidate) for search, candidate in wanted]
        answers = {key: outputs for key in keys if (outputs := self._fits.get(key)) is not None}
        to_fit: dict[str, Fit] = {}
        for key, (search, candidate) in zip(keys, wanted, strict=True):
            if key in answers:
                continue
            if objective and (outputs := objective.outputs_of(candidate)) is not None:
                answers[key] = outputs
                self._fits.put(key, outputs)
            else:
                to_fit[key] = Fit(search.name, fold.name, rows, candidate)
        isolated = any(self._is_isolated(self._searches[fit.search]) for fit in to_fit.values())
        attempts = self._pool.attempts(self._fitter, list(to_fit.values()), isolated)
        for key, fitted in zip(to_fit, attempts, strict=True):
            if fitted.error is not None:
                raise TunerError(fitted.error)
            answers[key] = fitted.value
            self._fits.put(key, fitted.value)
        return [answers[key] for key in keys]

    def _fit_candidates(
        self, search: Search, fold: OuterFold, candidates: Sequence[Candidate], inner_folds: slice
    ) -> Attempts:
        fits = [Fit(search.name, fold.name, "inner", candidate, inner_folds) for candidate in candidates]
        isolated = self._is_isolated(search)
        # A compiled evaluator shares work between a candidate's folds, so they stay together.
        is_divisible = search.family is not None and search.family.evaluator is None
        if is_divisible and len(fits) < self._pool.jobs:
            folds = range(len(fold.inner_splits))[inner_folds]
            return fold_by_fold(self._pool, self._fitter, fits, folds, isolated)
        return self._pool.attempts(self._fitter, fits, isolated)

    def _is_isolated(self, search: Search) -> bool:
        if search.family is None:
            return False
        first = self._plan.problem.first
        fits = search.most_trials * len(first.folds) * len(first.all_rows.inner_splits)
        return search.family.needs_processes(fits, self._pool.jobs)


@contextmanager
def _finding(gauge: Gauge) -> Iterator[Found]:
    """Keeps a failure in what was found, so that the other searches go on."""
    found = Found()
    with gauge:
        try:
            yield found
        except OSError, Halted:  # a full disk or a lost cluster is not this search's failure
            raise
        except Exception as error:
            found.error = str(error) if isinstance(error, TunerError) else describe(error)
    found.seconds = gauge.seconds


def _origin(search: Search, trial: Trial) -> Origin:
    if search.planned.kind == "baseline":
        return "baseline"
    return "start" if trial.number < search.n_starts else "tuned"


def _key(search: Search, fold: OuterFold, rows: Rows, candidate: Candidate) -> str:
    features = candidate.features(search.planned.features)
    return digest([search.planned.identity, fold.name, rows, candidate.params, features], 24)


def _inner_score(recipe: Recipe, contenders: Sequence[Contender], goal: Goal) -> float:
    outputs = [
        next(c.outputs for c in contenders if (c.search, c.config) == (member.search, member.config))
        for member in recipe.members
    ]
    return goal.metric(goal.held_out.beside(combine(recipe, outputs)))
