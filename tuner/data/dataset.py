"""A study's rows, ready to be split: features, target, and who and when each row is."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tuner.data.facts import DatasetFacts
from tuner.data.periods import Periods
from tuner.data.settings import IndexSettings
from tuner.data.soundness import SoundnessIndex
from tuner.results import Task

AT_TARGET = "target/"  # prefixes of an index's indicators in `Dataset.about`
AT_FEATURES = "last/"


class Target(NamedTuple):
    """The target of every row, as one set of training rows defines it."""

    values: np.ndarray
    last: np.ndarray | None  # its value in the features' period, for a forecast; NaN where unknown
    offset: float = 0.0  # scores are of (value - offset) / scale
    scale: float = 1.0


@dataclass(frozen=True)
class Dataset:
    """`about` has the column target (class codes or floats), and these where they apply.

    - entity; period (an ordinal); weight
    - group: a code for the rows that stay in one fold, where those are not just the entities
    - last: for a forecast, the target in the features' period
    - event_period: for an event label, the ordinal of the entity's event, or NaN if none is known
    """

    features: pd.DataFrame  # floats, or categories
    about: pd.DataFrame
    target_name: str
    classes: list[Any] | None = None  # the labels as written, in the order of their codes
    positive: int = 1  # the positive class's code, which is 0 only in some stores of format 1
    frequency: str | None = None
    day_first: bool | None = None
    horizon: int = 0
    index: IndexSettings | None = None
    scale_target: bool = False
    known_after: int = 0  # how many periods the label itself looks ahead
    within: int | None = None  # the window of a label that was made from events
    directions: dict[str, int] = field(default_factory=dict)  # +1 or -1, for the features that have one
    base_rate: float | None = None  # the positive class's share outside this table, if that differs

    def __len__(self) -> int:
        return len(self.features)

    @property
    def task(self) -> Task:
        return "regression" if self.classes is None else "classification"

    @property
    def n_classes(self) -> int:
        return len(self.classes or ())

    @property
    def gap(self) -> int:
        """How many periods pass until a row's target is known."""
        return self.facts.gap

    @cached_property
    def weights(self) -> np.ndarray | None:
        return self.about["weight"].to_numpy(float) if "weight" in self.about else None

    def reweighted(self, weights: np.ndarray | None) -> Dataset:
        """The same rows with these weights, one for each row, in place of their own."""
        if weights is self.weights:
            return self
        about = self.about.drop(columns="weight", errors="ignore")
        return replace(self, about=about if weights is None else about.assign(weight=weights))

    @cached_property
    def names(self) -> list[str]:
        return list(self.features.columns)

    @cached_property
    def entities(self) -> np.ndarray | None:
        return pd.factorize(self.about["entity"], sort=True)[0] if "entity" in self.about else None

    @cached_property
    def groups(self) -> np.ndarray | None:
        """A code from 0 for each set of rows that belong together: an entity's, or copies of each other."""
        return self.about["group"].to_numpy() if "group" in self.about else self.entities

    def groups_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.groups is None else self.groups[rows]

    @property
    def has_several_entities(self) -> bool:
        return self.entities is not None and bool(self.entities.any())

    @cached_property
    def periods(self) -> Periods | None:
        if self.frequency is None:
            return None
        return Periods(self.about["period"].to_numpy(), self.frequency, self.day_first)

    @cached_property
    def strata(self) -> np.ndarray | None:
        return None if self.classes is None else self.about["target"].to_numpy()

    @cached_property
    def target_is_constant_per_entity(self) -> bool:
        if self.entities is None or self.index or self.within or self.entities.max() + 1 == len(self):
            return False
        return is_constant_per_entity(self.about)

    def with_features(self, names: list[str]) -> Dataset:
        if names == self.names:
            return self
        directions = {name: sign for name, sign in self.directions.items() if name in names}
        return replace(self, features=self.features[names], directions=directions)

    def target(self, train: np.ndarray) -> Target:
        """Anything the target needs fitted, an index or a scale, is fitted on `train` alone."""
        if self.index:
            index = self.fit_index(train)
            values = np.ravel(index.transform(self._indicators(AT_TARGET)))
            last = np.ravel(index.transform(self._indicators(AT_FEATURES))) if self.horizon else None
        else:
            values = self.about["target"].to_numpy()
            last = self.about["last"].to_numpy(float) if self.horizon else None
        if self.scale_target:
            return Target(values, last, values[train].min(), np.ptp(values[train]) or 1.0)
        return Target(values, last)

    def fit_index(self, train: np.ndarray) -> SoundnessIndex:
        assert self.index is not None
        return SoundnessIndex(
            scaling=self.index.scaling,
            entity="entity" if self.index.scaling == "entity" else None,
            n_components=self.index.components,
            lower_is_sounder=self.index.lower_is_sounder,
        ).fit(self._indicators(AT_TARGET).iloc[train])

    def _indicators(self, prefix: str) -> pd.DataFrame:
        assert self.index is not None
        columns = {prefix + name: name for name in self.index.columns}
        if self.index.scaling == "entity":
            columns["entity"] = "entity"
        return self.about[list(columns)].rename(columns=columns)

    @cached_property
    def facts(self) -> DatasetFacts:
        """Everything but the two frames."""
        return DatasetFacts(**{name: getattr(self, name) for name in DatasetFacts.model_fields})

    @classmethod
    def restore(cls, features: pd.DataFrame, about: pd.DataFrame, facts: DatasetFacts) -> Dataset:
        return cls(features, about, **dict(facts))

    @cached_property
    def fingerprint(self) -> str:
        """Of the values in use, not of the file: the same table saved another way has the same one."""
        digest = hashlib.sha256(json.dumps([self.names, self.facts.model_dump(mode="json")]).encode())
        for frame in (self.features, self.about):
            digest.update(pd.util.hash_pandas_object(frame, index=False).to_numpy().tobytes())
        return digest.hexdigest()[:16]


def target_frame(about: pd.DataFrame, is_classes: bool) -> pd.DataFrame:
    """The target, as categories if it is classes, or the indicators of an index."""
    targets = about[[name for name in about if name == "target" or name.startswith(AT_TARGET)]]
    return targets.astype("category") if is_classes else targets


def is_constant_per_entity(about: pd.DataFrame) -> bool:
    """Whether the target never changes within an entity, but for the odd mistyped cell."""
    if "entity" not in about or "target" not in about:
        return False
    values = about["target"].groupby(about["entity"]).agg(["min", "max"])
    changes = values["min"] != values["max"]
    steady = values["min"][~changes].value_counts()
    unusual = steady.sum() - steady.max() if len(steady) else 0
    return bool(changes.sum() <= min(max(1, 0.02 * len(values)), 0.1 * unusual))
