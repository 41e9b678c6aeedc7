"""What comparing and reporting read of a stored version."""

from dataclasses import dataclass
from typing import Self

from tuner.data.dataset import Dataset
from tuner.results import Header, Result
from tuner.store.layout import Version
from tuner.store.snapshot import OuterPredictions, load_dataset, load_predictions


@dataclass(frozen=True)
class StoredStudy:
    version: Version
    header: Header
    result: Result
    dataset: Dataset
    repeats: list[OuterPredictions]  # empty without outer folds

    @classmethod
    def of(cls, version: Version) -> Self:
        dataset = load_dataset(version)
        return cls(version, version.header, version.result(), dataset, load_predictions(version, dataset))
