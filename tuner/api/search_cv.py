"""`tuner.SearchCV`: the search loop as a scikit-learn estimator."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils import Tags, get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from tuner.api.estimator_objective import EstimatorObjective, keep_columns
from tuner.errors import InputError, suggest
from tuner.execution.attempts import numerical_work
from tuner.execution.workers import Workers
from tuner.optimizers import check_optimizer, make_optimizer
from tuner.search.loop import Budget, search
from tuner.space import Mask, Space, parse_dimensions
from tuner.trial import Trial


def _estimator_has(method: str) -> Callable[["SearchCV"], bool]:
    return lambda self: hasattr(getattr(self, "best_estimator_", self.estimator), method)


class SearchCV(MetaEstimatorMixin, BaseEstimator):
    """Tunes any estimator or pipeline, and with `select_features` its input columns too.

    `space` is laid out as in a study file, with the names that `set_params` takes. `cv` and `scoring`
    are scikit-learn's. `best_score_` is optimistic: for an honest estimate, put the search inside
    `cross_val_score`. It writes no files; `tuner.run` is the one that keeps a journal.
    """

    def __init__(
        self,
        estimator: Any,
        space: Mapping[str, Any],
        *,
        optimizer: str = "pso",
        trials: int | None = 100,
        seconds: float | None = None,
        select_features: bool = False,
        max_features: int | None = None,
        cv: Any = None,
        scoring: Any = None,
        n_jobs: int | None = None,
        random_state: int = 0,
    ) -> None:
        self.estimator = estimator
        self.space = space
        self.optimizer = optimizer
        self.trials = trials
        self.seconds = seconds
        self.select_features = select_features
        self.max_features = max_features
        self.cv = cv
        self.scoring = scoring
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        X, y, groups = indexable(X, y, groups)
        validate_data(self, X, y, skip_check_array=True)
        space = self._make_space()
        budget = Budget(self.trials, self.seconds)
        if self.trials is self.seconds is None and self.optimizer != "grid":
            raise InputError("Give trials or seconds.")
        splits = list(check_cv(self.cv, y, classifier=is_classifier(self.estimator)).split(X, y, groups))
        objective = EstimatorObjective(self.estimator, X, y, splits, self.scoring, list(space.dimensions))
        optimizer = make_optimizer(self.optimizer, space, self.random_state, space.stated_start())
        # Threads are safe to start unasked; processes, as in scikit-learn, wait for n_jobs.
        jobs = self.n_jobs or (None if objective.is_compiled else 1)
        with numerical_work(), Workers(jobs) as workers:
            evaluate = workers.evaluator(objective, isolated=workers.jobs > 1 and not objective.is_compiled)
            run = search(space, optimizer, evaluate, budget)
        if all(trial.failed for trial in run.trials):
            objective(run.trials[0].candidate)  # raises the estimator's own error, as callers expect

        best, mask = run.best, run.best.candidate.mask
        self.n_splits_ = len(splits)
        self.cv_results_ = _cv_results(run.trials, len(splits))
        self.best_index_, self.best_score_ = best.number, best.outcome.score
        self.best_params_ = dict(best.candidate.params)
        self.support_ = np.ones(space.n_features, dtype=bool) if mask is None else mask
        chosen = clone(self.estimator).set_params(**clone(self.best_params_, safe=False))
        self.best_estimator_ = chosen.fit(keep_columns(X, mask), y)
        self.scorer_ = objective.scorer
        return self

    @available_if(_estimator_has("predict"))
    def predict(self, X: Any) -> np.ndarray:
        return self._answer("predict", X)

    @available_if(_estimator_has("predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        return self._answer("predict_proba", X)

    @available_if(_estimator_has("decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        return self._answer("decision_function", X)

    def score(self, X: Any, y: Any = None) -> float:
        selected = self._selected(X)
        return self.scorer_(self.best_estimator_, selected, y)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The selected columns, which are the ones that `best_estimator_` takes."""
        check_is_fitted(self)
        numbered = [f"x{column}" for column in range(len(self.support_))]
        names = getattr(self, "feature_names_in_", numbered) if input_features is None else input_features
        return np.asarray(names, dtype=object)[self.support_]

    @property
    def classes_(self) -> np.ndarray:
        return self.best_estimator_.classes_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "best_estimator_")

    def __sklearn_tags__(self) -> Tags:
        return deepcopy(get_tags(self.estimator))

    def _make_space(self) -> Space:
        dimensions = parse_dimensions(self.space)
        valid = self.estimator.get_params()
        for name in dimensions:
            # A step that the space replaces brings parameters of its own.
            if name not in valid and name.split("__")[0] not in set(dimensions) - {name}:
                raise InputError(f"space: the estimator has no parameter {name!r}. {suggest(name, valid)}")
        if self.max_features is not None and self.max_features < 1:
            raise InputError(f"max_features must be at least 1; got {self.max_features}.")
        columns = getattr(self, "n_features_in_", 0)
        selects = (self.select_features or self.max_features is not None) and columns > 1
        space = Space(
            dimensions, columns, Mask(1, min(self.max_features or columns, columns)) if selects else None
        )
        check_optimizer(self.optimizer, space)
        return space

    def _answer(self, method: str, X: Any) -> np.ndarray:
        selected = self._selected(X)
        return getattr(self.best_estimator_, method)(selected)

    def _selected(self, X: Any) -> Any:
        check_is_fitted(self)
        if self.support_.all():
            return X
        validate_data(self, X, reset=False, skip_check_array=True)
        return keep_columns(X, self.support_)


def _cv_results(trials: list[Trial], n_splits: int) -> dict[str, Any]:
    scores = np.array([trial.outcome.fold_scores or [np.nan] * n_splits for trial in trials])
    losses = [trial.outcome.loss for trial in trials]
    params = [trial.candidate.params for trial in trials]
    results: dict[str, Any] = {"params": params}
    for name in dict.fromkeys(name for setting in params for name in setting):
        values = np.fromiter((setting.get(name) for setting in params), dtype=object)
        results[f"param_{name}"] = np.ma.array(values, mask=[name not in setting for setting in params])
    results |= {f"split{fold}_test_score": scores[:, fold] for fold in range(n_splits)}
    results |= {"mean_test_score": scores.mean(axis=1), "std_test_score": scores.std(axis=1)}
    results["rank_test_score"] = rankdata(losses, "min").astype(np.int32)
    results["mean_fit_time"] = np.array([trial.outcome.seconds / n_splits for trial in trials])
    results["error"] = [trial.outcome.error for trial in trials]
    if trials[0].candidate.mask is not None:
        results["support"] = [trial.candidate.mask for trial in trials]
    return results
