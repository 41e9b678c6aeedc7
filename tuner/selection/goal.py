"""What selection is given: trials with their out-of-fold outputs, and what they are judged by."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from tuner.data.dataset import Dataset
from tuner.evaluation.metrics import Metric
from tuner.models.families import Family, find_family
from tuner.models.folds import Outputs
from tuner.results import Config
lazy from tuner.evaluation.held_out import HeldOut

Origin = Literal["start", "tuned", "baseline"]  # "tuned" was picked for its loss on these very rows


class Contender(NamedTuple):
    """One trial, with its outputs for the inner folds' held-out rows."""

    search: str
    config: Config
    outputs: Outputs
    origin: Origin = "start"


@dataclass(frozen=True)
class Goal:
    """The metric and the held-out rows by which a recipe is chosen."""

    metric: Metric
    dataset: Dataset
    held_out: HeldOut
    own_labels: bool = False  # keep the estimator's labels, as the papers do
    families: Mapping[str, Family] = field(default_factory=dict)  # by model, for those that no name finds

    @cached_property
    def truth(self) -> np.ndarray:
        """Class codes, or numbers in the units that the models predict."""
        rows, fold = self.held_out.rows, self.held_out.fold
        return np.concatenate([t.values[rows[fold == at]] for at, t in enumerate(self.held_out.targets)])

    @cached_property
    def weights(self) -> np.ndarray:
        """Of the held-out rows."""
        rows, weights = self.held_out.rows, self.dataset.weights
        return np.ones(len(rows)) if weights is None else weights[rows]

    def respects_directions(self, config: Config) -> bool:
        """Whether a model rises and falls with the features as the study says it must."""
        if not self.dataset.directions.keys() & set(config.features):
            return True
        return self.family_of(config).honours_directions(config.params)

    def family_of(self, config: Config) -> Family:
        return self.families.get(config.model) or find_family(config.model, self.dataset.task)
