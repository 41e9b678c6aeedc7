"""The neural networks as a family."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from tuner.models.family import Family, Params, Setup, four_rows

if TYPE_CHECKING:
    from tuner.evaluation.metrics import Task


@dataclass(frozen=True)
class AnnFamily(Family):
    def baseline(self, task: "Task") -> Params:
        return {}

    def warm_up(self, task: "Task") -> None:
        rows = four_rows(task)
        self.fit({"epochs": 1}, rows, Setup(task, seed=0)).predict(rows.columns)


ANN = AnnFamily(
    "ann",
    "tuner.models.ann:ANNClassifier",
    "tuner.models.ann:ANNRegressor",
    imputation="flag",
    grid=("layers", "neurons"),
    trusted_types=(
        "tuner.models.ann.estimator.ANNClassifier",
        "tuner.models.ann.estimator.ANNRegressor",
        "tuner.models.ann.ANNClassifier",  # as format 1 names them
        "tuner.models.ann.ANNRegressor",
    ),
    libraries=("numba",),
)
