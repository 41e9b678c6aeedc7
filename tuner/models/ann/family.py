"""The neural networks as a family."""

from dataclasses import dataclass

from tuner.models.family import Family
from tuner.results import Params, Task


@dataclass(frozen=True)
class AnnFamily(Family):
    def baseline(self, task: Task) -> Params:
        return {}


ANN = AnnFamily(
    "ann",
    "tuner.models.ann:ANNClassifier",
    "tuner.models.ann:ANNRegressor",
    imputation="flag",
    weights_name="row_weights",
    has_kernels=True,
    grid=("layers", "neurons"),
    trusted_types=(
        "tuner.models.ann.estimator.ANNClassifier",
        "tuner.models.ann.estimator.ANNRegressor",
        "tuner.models.ann.ANNClassifier",  # as format 1 names them
        "tuner.models.ann.ANNRegressor",
    ),
    libraries=("numba",),
)
