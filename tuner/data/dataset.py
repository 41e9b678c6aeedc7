"""A study's rows, ready to be split: features, target, and who and when each row is."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tuner.data.periods import Periods
from tuner.data.settings import IndexSettings
from tuner.data.soundness import SoundnessIndex
from tuner.evaluation.metrics import Task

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
    features: pd.DataFrame  # floats, or categories
    about: pd.DataFrame  # target (class codes or floats) and, where they apply, entity, period and last
    target_name: str
    classes: list[Any] | None = None  # the labels as written, sorted
    positive: int = 1
    frequency: str | None = None
    day_first: bool | None = None
    horizon: int = 0
    index: IndexSettings | None = None
    scale_target: bool = False

    def __len__(self) -> int:
        return len(self.features)

    @property
    def task(self) -> Task:
        return "regression" if self.classes is None else "classification"

    @property
    def n_classes(self) -> int:
        return len(self.classes or ())

    @cached_property
    def names(self) -> list[str]:
        return list(self.features.columns)

    @cached_property
    def entities(self) -> np.ndarray | None:
        return pd.factorize(self.about["entity"], sort=True)[0] if "entity" in self.about else None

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
        if self.entities is None or self.index or self.entities.max() + 1 == len(self):
            return False
        return bool(self.about["target"].groupby(self.entities).nunique().max() == 1)

    def with_features(self, names: list[str]) -> "Dataset":
        return self if names == self.names else replace(self, features=self.features[names])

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

    def metadata(self) -> dict[str, Any]:
        """Everything but the two frames, as JSON holds it."""
        plain = ("target_name", "classes", "positive", "frequency", "day_first", "horizon", "scale_target")
        index = self.index.model_dump(mode="json") if self.index else None
        return {**{name: getattr(self, name) for name in plain}, "index": index}

    @classmethod
    def restore(cls, features: pd.DataFrame, about: pd.DataFrame, metadata: dict[str, Any]) -> "Dataset":
        index = IndexSettings(**metadata["index"]) if metadata["index"] else None
        return cls(features, about, **{**metadata, "index": index})

    @cached_property
    def fingerprint(self) -> str:
        """Of the values in use, not of the file: the same table saved another way has the same one."""
        digest = hashlib.sha256(json.dumps([self.names, self.metadata()]).encode())
        for frame in (self.features, self.about):
            digest.update(pd.util.hash_pandas_object(frame, index=False).to_numpy().tobytes())
        return digest.hexdigest()[:16]
