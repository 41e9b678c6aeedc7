"""A search repeated inside each outer fold, and the test of what it chose there."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline

from tuner.data.dataset import Dataset
from tuner.data.splits import Split
from tuner.data.validation import Validation
from tuner.evaluation.metrics import Metric
from tuner.execution.workers import Workers
from tuner.models.folds import Outputs
from tuner.models.labels import LabelledClassifier
from tuner.models.pipeline import Model, outputs_of
from tuner.optimizers import make_optimizer
from tuner.search.guidance import RECIPES
from tuner.search.loop import Budget, SearchRun, search
from tuner.search.objective import Objective
from tuner.space import Space
from tuner.trial import FINAL, Trial


class Tested(NamedTuple):
    test: Outputs
    train: Outputs | None  # only for a hold-out, where papers set the two side by side


@dataclass(frozen=True)
class Problem:
    """What a study's searches and baselines share."""

    dataset: Dataset
    validation: Validation
    metric: Metric
    seed: int

    @property
    def outer_folds(self) -> list[str]:
        return [str(number + 1) for number in range(len(self.validation.outer_splits))]

    @property
    def has_holdout(self) -> bool:
        return self.validation.is_holdout

    def outer_split(self, fold: str) -> Split:
        return self.validation.outer_splits[int(fold) - 1]

    def training_rows(self, fold: str) -> np.ndarray:
        return np.arange(len(self.dataset)) if fold == FINAL else self.outer_split(fold)[0]

    def inner_splits(self, fold: str) -> list[Split]:
        return self.validation.inner_splits(None if fold == FINAL else int(fold) - 1)


@dataclass(frozen=True)
class Search:
    name: str
    model: Model
    space: Space
    optimizer: str
    budget: Budget  # of each fold's search
    recipe: str
    features: list[str]  # what its masks choose from

    @property
    def most_trials(self) -> float:
        """In each fold; infinite for a budget in seconds alone."""
        return min(self.budget.trials or math.inf, self.space.size)

    def folds(self, problem: Problem) -> list[str]:
        """Where it runs. One candidate needs no search in outer folds, unless that picks the winner."""
        repeated = self.space.size > 1 or problem.has_holdout
        return [*(problem.outer_folds if repeated else ()), FINAL]


def run_search(
    problem: Problem,
    plan: Search,
    fold: str,
    workers: Workers,
    journalled: Iterable[Trial] = (),
    on_trial: Callable[[Trial], None] = lambda trial: None,
) -> SearchRun:
    dataset = problem.dataset.with_features(plan.features)
    splits = problem.inner_splits(fold)
    guidance = RECIPES[plan.recipe](plan.space, problem.metric, dataset, problem.training_rows(fold))
    objective = Objective(plan.model, dataset, splits, problem.metric, guidance)
    seed = int(np.random.SeedSequence([problem.seed, 0 if fold == FINAL else int(fold)]).generate_state(1)[0])
    optimizer = make_optimizer(plan.optimizer, plan.space, seed, guidance.starts(seed))
    isolated = plan.model.family.needs_processes(plan.most_trials * len(splits), workers.jobs)
    return search(
        plan.space, optimizer, workers.evaluator(objective, isolated), plan.budget, journalled, on_trial
    )


@dataclass(frozen=True, eq=False)
class OuterTest:
    """Fits the pipeline that would be exported on a fold's training rows, and predicts its test rows."""

    dataset: Dataset
    model: Model
    with_training: bool

    def __call__(self, task: tuple[Split, dict, list[str]]) -> Tested:
        (train, test), params, names = task
        features = self.dataset.features[names]
        pipeline = self.model.fit(params, features.take(train), self.dataset.target(train).values[train])

        def predict(rows: np.ndarray) -> Outputs:
            return outputs_of(
                pipeline[-1], pipeline[0].transform(features.take(rows)), self.dataset.n_classes
            )

        return Tested(predict(test), predict(train) if self.with_training else None)


def fit_on_all_rows(dataset: Dataset, model: Model, params: dict, names: list[str]) -> Pipeline:
    """The model that users receive. It predicts their own labels."""
    values = dataset.target(np.arange(len(dataset))).values
    pipeline = model.fit(params, dataset.features[names], values)
    if dataset.classes is not None:
        pipeline.set_params(model=LabelledClassifier.of_fitted(pipeline[-1], dataset.classes))
    return pipeline
