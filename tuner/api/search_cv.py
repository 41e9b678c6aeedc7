"""`tuner.SearchCV`: the search loop as a scikit-learn estimator."""

import time
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from numbers import Integral
from os import PathLike
from typing import Any, ClassVar, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.utils import Tags, check_random_state, get_tags, indexable
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from tuner.api.compiled_folds import CompiledFolds
from tuner.api.cv_results import cv_results
from tuner.api.estimator_log import run_and_log
from tuner.api.estimator_objective import EstimatorObjective, configured, keep_columns
from tuner.api.scoring import Scoring, is_routing, route
from tuner.api.single_search import SingleSearch, Stated, Subject, checked_starts
from tuner.errors import InputError, suggest
from tuner.execution.attempts import numerical_work
from tuner.execution.autolog import without_autolog
from tuner.execution.workers import Workers
from tuner.optimizers import is_exhaustive
from tuner.search.loop import Budget, SearchRun
from tuner.space import Mask, Space, parse_dimensions
from tuner.space.points import point_of
from tuner.trial import Trial
lazy from tuner.api.estimator_guidance import EstimatorGuidance

RECIPES = ("plain", "guided")


def _delegated(method: str) -> Any:
    """A method of the refitted estimator, on the selected columns."""

    def exists(search: SearchCV) -> bool:
        return bool(search.refit) and hasattr(getattr(search, "best_estimator_", search.estimator), method)

    def call(self: SearchCV, X: Any) -> Any:
        selected = self._selected(X)
        return getattr(self.best_estimator_, method)(selected)

    call.__name__, call.__doc__ = method, f"`best_estimator_.{method}` on the selected columns."
    return available_if(exists)(call)


class SearchCV(MetaEstimatorMixin, BaseEstimator):
    """Tunes any estimator or pipeline, and with `select_features` its input columns too.

    `best_score_` is optimistic: for an honest estimate, put the search inside `cross_val_score`.

    Parameters
    ----------
    estimator : estimator
    space : mapping
        Laid out as in a study file, with the names that `set_params` takes.
    optimizer, options, trials, seconds, starts
        As for `tuner.minimize`.
    select_features : bool
    max_features : int, optional
        The most columns to keep. It turns `select_features` on.
    recipe : {"plain", "guided"}
        "plain" chases the mean score of the folds. "guided" starts from likely features and the
        ranges' starts, and leaves them only on clear evidence.
    cv, scoring, refit, n_jobs, random_state
        As for scikit-learn's searches. Of several scores, the search follows the one that `refit`
        names, or else the first.
    store : path, optional
    name : str, optional
        With either, each `fit` logs its trials as a new version of that study. Otherwise it writes no files.

    Attributes
    ----------
    best_params_, best_score_, best_index_, best_estimator_, cv_results_, scorer_, n_splits_, refit_time_
        As in scikit-learn. `best_estimator_` takes the selected columns only.
    support_ : ndarray of bool
        The selected columns.
    """

    best_estimator_: Any
    __metadata_request__fit: ClassVar = {"groups": UNUSED}  # it is the splitter that asks for them

    def __init__(
        self,
        estimator: Any,
        space: Mapping[str, Any],
        *,
        optimizer: str = "pso",
        options: Stated | None = None,
        trials: int | None = 100,
        seconds: float | None = None,
        starts: Stated | Sequence[Stated] | None = None,
        select_features: bool = False,
        max_features: int | None = None,
        recipe: str = "plain",
        cv: Any = None,
        scoring: Any = None,
        refit: bool | str | Callable[[dict[str, Any]], int] = True,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        store: str | PathLike[str] | None = None,
        name: str | None = None,
    ) -> None:
        self.estimator = estimator
        self.space = space
        self.optimizer = optimizer
        self.options = options
        self.trials = trials
        self.seconds = seconds
        self.starts = starts
        self.select_features = select_features
        self.max_features = max_features
        self.recipe = recipe
        self.cv = cv
        self.scoring = scoring
        self.refit = refit
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.store = store
        self.name = name

    def fit(self, X: Any, y: Any = None, groups: Any = None, **params: Any) -> Self:
        """Search, then fit the best candidate on all rows.

        Parameters
        ----------
        X, y : array-like
        groups : array-like, optional
            For the splitter.
        **params
            For the estimator's `fit`; one with an entry for each row is split with the rows.
            `sample_weight` weighs the scores too. Under metadata routing they go to whoever asks.
        """
        X, y, groups = indexable(X, y, groups)
        validate_data(self, X, y, skip_check_array=True)
        space, seed = self._make_space(), _seed_from(self.random_state)
        if self.trials is None and self.seconds is None and not is_exhaustive(self.optimizer):
            raise InputError("Give trials or seconds.")
        budget, stated = Budget(self.trials, self.seconds), checked_starts(space, self.starts)
        with without_autolog():
            objective = self._make_objective(space, stated, X, y, groups, params)
            starts: Sequence[np.ndarray] = [point_of(space, start) for start in stated]
            if not is_exhaustive(self.optimizer):
                guidance = objective.guidance
                starts = guidance.starts(seed) if guidance else [*starts, *space.stated_start()]
            search = SingleSearch(space, self.optimizer, self.options, seed, budget, starts, signs=[1])
            self._conclude(self._run(search, objective), objective, space)
        return self

    predict = _delegated("predict")
    predict_proba = _delegated("predict_proba")
    predict_log_proba = _delegated("predict_log_proba")
    decision_function = _delegated("decision_function")
    score_samples = _delegated("score_samples")
    transform = _delegated("transform")

    @available_if(lambda self: self.refit and hasattr(self.estimator, "transform"))
    def fit_transform(self, X: Any, y: Any = None, **params: Any) -> Any:
        return self.fit(X, y, **params).transform(X)

    def score(self, X: Any, y: Any = None, **params: Any) -> float:
        """The score that the search followed, of the refitted estimator."""
        selected = self._selected(X)
        if is_routing():
            params = process_routing(self, "score", **params).scorer.score
        scoring = Scoring(self.estimator, self.scoring, self.refit)
        return scoring(self.best_estimator_, selected, y, **params)[0]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The selected columns, which are the ones that `best_estimator_` takes."""
        check_is_fitted(self)
        return self._column_names(input_features)[self.support_]

    def get_metadata_routing(self) -> MetadataRouter:
        to_scorer = MethodMapping().add(caller="fit", callee="score").add(caller="score", callee="score")
        return (
            MetadataRouter(owner=self)
            .add(estimator=self.estimator, method_mapping=MethodMapping().add(caller="fit", callee="fit"))
            .add(scorer=check_scoring(self.estimator, self.scoring), method_mapping=to_scorer)
            .add(splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))
        )

    @property
    def classes_(self) -> np.ndarray:
        return self.best_estimator_.classes_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "best_index_")

    def __sklearn_tags__(self) -> Tags:
        return deepcopy(get_tags(self.estimator))

    def _make_space(self) -> Space:
        dimensions = parse_dimensions(self.space)
        valid = self.estimator.get_params()
        for name in dimensions:
            # A step that the space replaces brings parameters of its own.
            if name not in valid and name.split("__")[0] not in set(dimensions) - {name}:
                raise InputError(f"space: the estimator has no parameter {name!r}. {suggest(name, valid)}")
        most = self.max_features
        if most is not None and not (isinstance(most, Integral) and most >= 1):
            raise InputError(f"max_features must be a whole number of at least 1; got {most!r}.")
        columns = getattr(self, "n_features_in_", 0)
        if (self.select_features or most is not None) and columns > 1:
            return Space(dimensions, columns, Mask(1, min(most or columns, columns)))
        return Space(dimensions, columns)

    def _make_objective(
        self, space: Space, starts: list[Stated], X: Any, y: Any, groups: Any, params: Stated
    ) -> EstimatorObjective:
        if self.recipe not in RECIPES:
            raise InputError(f"recipe: there is no {self.recipe!r}. {suggest(self.recipe, RECIPES)}")
        scoring = Scoring(self.estimator, self.scoring, self.refit)
        routed = route(self, scoring, groups, params)
        splitter = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        splits = list(splitter.split(X, y, **routed.split))
        compiled = guidance = None
        if not routed.fit and not routed.score:
            compiled = CompiledFolds.if_possible(
                self.estimator, X, y, splits, self.scoring, [*space.dimensions]
            )
        if self.recipe == "guided":
            weights = routed.score.get("sample_weight")
            guidance = EstimatorGuidance(
                self.estimator, X, y, weights, splits, scoring.followed, space, starts
            )
        return EstimatorObjective(self.estimator, X, y, splits, scoring, routed, compiled, guidance)

    def _run(self, search: SingleSearch, objective: EstimatorObjective) -> SearchRun:
        # Threads are safe to start unasked; processes, as in scikit-learn, wait for n_jobs.
        jobs = None if objective.compiled and self.n_jobs is None else effective_n_jobs(self.n_jobs)
        with numerical_work(), Workers(jobs) as workers:
            evaluate = workers.evaluator(objective, isolated=workers.jobs > 1 and not objective.compiled)
            if self.store is None and self.name is None:
                return search.run(evaluate)
            features = [str(name) for name in self._column_names()]
            subject = Subject(type(self.estimator).__name__, objective.scoring.label, features)
            return run_and_log(search, evaluate, subject, self.store, self.name)

    def _conclude(self, run: SearchRun, objective: EstimatorObjective, space: Space) -> None:
        if all(trial.failed for trial in run.trials):
            _raise_the_cause(run.trials[0], objective)
        results = cv_results(run.trials, len(objective.splits), objective.scoring.names)
        best = run.trials[self.refit(results)] if callable(self.refit) else run.best
        mask = best.candidate.mask
        if hasattr(self, "best_estimator_"):  # of an earlier fit
            del self.best_estimator_
        if self.refit:
            started, chosen = time.perf_counter(), configured(self.estimator, best.candidate.params)
            chosen.fit(keep_columns(objective.X, mask), objective.y, **objective.routed.fit)
            self.best_estimator_, self.refit_time_ = chosen, time.perf_counter() - started
        self.cv_results_ = results
        self.n_splits_, self.scorer_ = len(objective.splits), objective.scoring.scorer
        self.best_index_, self.best_score_ = best.number, best.outcome.score
        self.best_params_ = dict(best.candidate.params)
        self.support_ = np.ones(space.n_features, dtype=bool) if mask is None else mask

    def _column_names(self, given: Any = None) -> np.ndarray:
        numbered = [f"x{column}" for column in range(getattr(self, "n_features_in_", 0))]
        return np.asarray(
            getattr(self, "feature_names_in_", numbered) if given is None else given, dtype=object
        )

    def _selected(self, X: Any) -> Any:
        check_is_fitted(self)
        if not hasattr(self, "best_estimator_"):
            raise AttributeError("This SearchCV was fitted with refit=False, so it has no best_estimator_.")
        if self.support_.all():
            return X
        validate_data(self, X, reset=False, skip_check_array=True)
        return keep_columns(X, self.support_)


def _raise_the_cause(failed: Trial, objective: EstimatorObjective) -> None:
    """Callers expect the estimator's own error, so it is made again."""
    try:
        objective(failed.candidate)
    except ValueError as error:
        if objective.routed.fit:
            raise ValueError(
                f"Every candidate failed, given {', '.join(objective.routed.fit)}: {error}"
            ) from error
        raise


def _seed_from(random_state: Any) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))
