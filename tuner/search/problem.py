"""What a study's searches share, and what each of them is."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tuner.data.dataset import Dataset
from tuner.data.forward import Split
from tuner.data.sampling import thinned
from tuner.data.validation import Validation
from tuner.evaluation.metrics import Metric
from tuner.models.family import Family
from tuner.optimizers import is_exhaustive
from tuner.results import Config, Planned
from tuner.search.loop import Budget
from tuner.space import Space
from tuner.trial import Candidate, fold_name


class TrainingRows(NamedTuple):
    dataset: Dataset  # where the rows are a sample, its weights make up for the rest
    rows: np.ndarray


@dataclass(frozen=True, eq=False)
class OuterFold:
    """Training rows in which everything is chosen afresh. The last fold of a repeat has all the rows."""

    dataset: Dataset
    validation: Validation
    seed: int
    repeat: int  # from 0
    number: int | None  # from 0; None for all rows
    search_rows: int | None = None

    @property
    def name(self) -> str:
        return fold_name(self.repeat, self.number)

    @property
    def split(self) -> Split:
        """On all rows, nothing is left to test."""
        if self.number is None:
            return np.arange(len(self.dataset)), np.arange(0)
        return self.validation.outer_splits[self.number]

    @cached_property
    def fitted_on(self) -> TrainingRows:
        """The rows that the chosen model learns from."""
        return self._sample(None)

    @cached_property
    def searched_on(self) -> TrainingRows:
        """The rows that the inner folds divide."""
        if self.search_rows is None or len(self.fitted_on.rows) <= self.search_rows:
            return self.fitted_on
        return self._sample(self.search_rows)

    @cached_property
    def inner_splits(self) -> list[Split]:
        splits, rows = self.validation.inner_splits(self.number), self.searched_on.rows
        if len(rows) == len(self.split[0]):
            return splits
        sampled = np.zeros(len(self.dataset), dtype=bool)
        sampled[rows] = True
        thinner = [(train[sampled[train]], test[sampled[test]]) for train, test in splits]
        return [(train, test) for train, test in thinner if len(train) > 1 and len(test)]

    def _sample(self, most: int | None) -> TrainingRows:
        sample = thinned(self.dataset, self.split[0], self.seed, most)
        return TrainingRows(self.dataset.reweighted(sample.weights), sample.rows)


@dataclass(frozen=True, eq=False)
class Repeat:
    """The study with one seed."""

    outer_folds: list[OuterFold]
    all_rows: OuterFold

    @classmethod
    def of(
        cls, dataset: Dataset, validation: Validation, seed: int, repeat: int, search_rows: int | None
    ) -> Repeat:
        numbers = [*range(len(validation.outer_splits)), None]
        folds = [OuterFold(dataset, validation, seed, repeat, number, search_rows) for number in numbers]
        return cls(folds[:-1], folds[-1])

    @property
    def validation(self) -> Validation:
        return self.all_rows.validation

    @property
    def folds(self) -> list[OuterFold]:
        return [*self.outer_folds, self.all_rows]


@dataclass(frozen=True, eq=False)
class Problem:
    dataset: Dataset
    metric: Metric
    repeats: list[Repeat]

    @property
    def first(self) -> Repeat:
        """The repeat whose choices on all rows are exported."""
        return self.repeats[0]

    @property
    def outer_folds_choose(self) -> bool:
        """Whether they pick the winner. A hold-out does not, so that it stays untouched."""
        return bool(self.first.outer_folds) and not self.first.validation.is_holdout


@dataclass(frozen=True, eq=False)
class Search:
    """A search, or a baseline, which is a search of one candidate."""

    name: str
    planned: Planned
    family: Family | None  # None for a forecast from the target's own past
    space: Space
    budget: Budget  # in each fold

    @property
    def most_trials(self) -> float:
        """In each fold; infinite for a budget in seconds alone."""
        return min(self.budget.trials or math.inf, self.space.size)

    @property
    def n_starts(self) -> int:
        """How many of the first trials were fixed before any loss was seen."""
        if is_exhaustive(self.planned.optimizer or "grid"):
            return 1
        return max(len(self.planned.starts), 1)

    @property
    def keeps_own_labels(self) -> bool:
        """The papers' recipe takes labels as they come. A constant score has no cut-off to choose."""
        return self.planned.recipe == "plain" or (self.family is not None and not self.family.uses_features)

    def config(self, candidate: Candidate) -> Config:
        features = candidate.features(self.planned.features)
        return Config(model=self.planned.model, params=candidate.params, features=features)

    def candidate(self, config: Config) -> Candidate:
        kept = set(config.features)
        return Candidate(config.params, np.array([name in kept for name in self.planned.features], bool))
