"""About how many CPU seconds a study takes, from the table's shape alone.

Nothing is timed on the user's machine, so the same table always gets the same study. The rates were
measured on one core of a cloud server.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tuner.data.dataset import Dataset
from tuner.data.sampling import thinned
from tuner.models.categories import MOST_LEVELS

START_UP = 4.0  # seconds of imports and tracking
SECONDS_A_TRIAL = 0.02  # over all folds, besides its fits: scoring, the journal and MLflow
SECONDS_A_ROW = 6e-5  # for the result: every entry's scores, intervals and stored predictions
USE_OF_A_FURTHER_CORE = 0.7
MOST_USEFUL_CORES = 8
# How many fits a candidate takes in five nested folds, and on what share of the rows.
SHARED_FITS = (16, 0.69)  # a starting point recurs in every fold
OWN_FITS = (25, 0.64)
FINAL_FITS = (6, 0.83)  # the outer tests, and the model that is kept


@dataclass(frozen=True)
class Shape:
    """A table as its models see it."""

    rows: int  # that a model is fitted on
    columns: int  # with one for each common category
    n_classes: int  # 0 for numbers
    evidence: int  # the rows, or those of the rarest class times the classes
    is_sample: bool  # each fold then has its own rows, and shares no fit

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        rows = thinned(dataset, np.arange(len(dataset)), seed=0).rows
        levels = dataset.features.select_dtypes(exclude="number").nunique().clip(1, MOST_LEVELS)
        counts = np.array([len(rows)]) if dataset.strata is None else np.bincount(dataset.strata[rows])
        return cls(
            rows=len(rows),
            columns=len(dataset.names) + int((levels - 1).sum()),
            n_classes=dataset.n_classes,
            evidence=int(counts.min()) * len(counts),
            is_sample=len(rows) < len(dataset),
        )

    @property
    def outputs(self) -> int:
        """Two classes need only one."""
        return self.n_classes if self.n_classes > 2 else 1

    def screened(self, most: int | None) -> Self:
        return self if most is None else replace(self, columns=min(self.columns, most))


@dataclass(frozen=True)
class Rates:
    """The microseconds of one fit, for each of these."""

    fit: float = 1000
    column: float = 0
    row: float = 0
    cell: float = 0
    further_class: float = 0  # as a share of all the above
    final_fit: float = 0  # in such fits, where the exported estimator is not the one that searches use

    def seconds(self, rows: float, shape: Shape) -> float:
        one = self.fit + self.column * shape.columns + rows * (self.row + self.cell * shape.columns)
        return one * (1 + self.further_class * (shape.outputs - 1)) / 1e6

    def of_start(self, shape: Shape, search_rows: int | None) -> float:
        """The seconds of one starting point in all folds, if the blend takes it."""
        final = self._of(FINAL_FITS, shape.rows, shape)
        if search_rows is None and not shape.is_sample:
            shared = self._of(SHARED_FITS, shape.rows, shape)
            return SECONDS_A_TRIAL + shared + self.final_fit * final
        return self.of_trial(shape, search_rows) + max(self.final_fit, 1) * final

    def of_trial(self, shape: Shape, search_rows: int | None) -> float:
        """The seconds of one further trial in all folds."""
        return SECONDS_A_TRIAL + self._of(OWN_FITS, search_rows or shape.rows, shape)

    def _of(self, fits: tuple[int, float], rows: int, shape: Shape) -> float:
        count, share = fits
        return count * self.seconds(share * rows, shape)


def wall_seconds(cpu_seconds: float, cores: int) -> float:
    """How long the user waits for that much fitting."""
    return START_UP + cpu_seconds / _speed_up(cores)


def cpu_seconds_within(seconds: float, cores: int) -> float:
    """How much fitting that wait allows."""
    return max(seconds - START_UP, 0.0) * _speed_up(cores)


def _speed_up(cores: int) -> float:
    return 1 + USE_OF_A_FURTHER_CORE * (min(cores, MOST_USEFUL_CORES) - 1)
