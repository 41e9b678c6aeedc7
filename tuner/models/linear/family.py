"""Logistic and ridge regression as a family."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

from sklearn.pipeline import Pipeline

from tuner.errors import InputError
from tuner.models.family import Family, Params, Setup
from tuner.models.folds import Training
from tuner.models.linear.splines import Ramps

if TYPE_CHECKING:
    from tuner.evaluation.metrics import Task

MOST_PIECES = 100


@dataclass(frozen=True)
class LinearFamily(Family):
    def baseline(self, task: "Task") -> Params:
        if task == "regression":
            return {"alpha": 1e-9, "solver": "svd"}  # least squares that survives collinearity
        return {"class_weight": "balanced", "scaling": "rank", "imputation": "flag", "max_iter": 1000}

    def fit(self, params: Params, training: Training, setup: Setup) -> Any:
        params = dict(params)
        pieces = params.pop("splines", None) or 0
        if not (isinstance(pieces, Integral) and 0 <= int(pieces) <= MOST_PIECES):
            raise InputError(f"splines must be a whole number from 0 to {MOST_PIECES}, not {pieces!r}.")
        if int(pieces) < 2:
            return super().fit(params, training, setup)
        ramps = Ramps(int(pieces)).fit(training.columns)
        bent = replace(
            training,
            columns=ramps.transform(training.columns),
            source=training.source[ramps.column_],
            directions=None if training.directions is None else training.directions[ramps.column_],
        )
        return Pipeline([("splines", ramps), ("model", super().fit(params, bent, setup))])


LINEAR = LinearFamily(
    "linear",
    "sklearn.linear_model:LogisticRegression",
    "sklearn.linear_model:Ridge",
    own_params=("splines",),
    trials=20,
    trusted_types=("tuner.models.linear.splines.Ramps",),
)
