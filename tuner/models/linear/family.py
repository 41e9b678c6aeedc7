"""Logistic and ridge regression as a family."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sklearn.pipeline import Pipeline

from tuner.errors import InputError
from tuner.models.family import Coefficient, Family, Setup
from tuner.models.folds import Training
from tuner.models.linear.coefficients import coefficients_of
from tuner.models.linear.signed import SignedLogistic, SignedRidge
from tuner.models.linear.splines import Ramps, pieces_of
from tuner.results import Params, Task

# scikit-learn's defaults, which are all that the signed estimators can do.
UNSIGNED_UNLESS = {"l1_ratio": 0, "fit_intercept": True, "positive": False}
PENALTIES: dict[str, Params] = {"l1": {"l1_ratio": 1}, "l2": {"l1_ratio": 0}, "none": {"C": math.inf}}


@dataclass(frozen=True)
class LinearFamily(Family):
    def baseline(self, task: Task) -> Params:
        if task == "regression":
            return {"alpha": 1e-9, "solver": "svd"}  # least squares that survives collinearity
        return {"class_weight": "balanced", "scaling": "rank", "imputation": "flag", "max_iter": 1000}

    def parameter_names(self, task: Task) -> list[str]:
        names = super().parameter_names(task)
        return list(dict.fromkeys([*names, "C"])) if task == "classification" else names

    def check_parameters(self, names: Sequence[str]) -> None:
        if "C" in names and "alpha" in names:
            raise InputError("give C or alpha, which is its inverse, not both.")

    def from_format_1(self, params: Mapping[str, Any]) -> Params:
        """scikit-learn has dropped `penalty` and `n_jobs` since."""
        kept = {name: value for name, value in params.items() if name not in ("penalty", "n_jobs")}
        return super().from_format_1(kept | PENALTIES.get(params.get("penalty", ""), {}))

    def honours_directions(self, params: Mapping[str, Any]) -> bool:
        return all(params.get(name, usual) == usual for name, usual in UNSIGNED_UNLESS.items())

    def fit(self, params: Params, training: Training, setup: Setup) -> Any:
        params = dict(params)
        pieces = pieces_of(params.pop("splines", None))
        if pieces == 1:
            return super().fit(params, training, setup)
        ramps = Ramps(pieces).fit(training.columns)
        bent = replace(
            training,
            columns=ramps.transform(training.columns),
            source=training.source[ramps.column_],
            directions=None if training.directions is None else training.directions[ramps.column_],
        )
        return Pipeline([("splines", ramps), ("model", super().fit(params, bent, setup))])

    def build(self, params: Params, training: Training, setup: Setup) -> Any:
        params = dict(params)
        if isinstance(C := params.get("C"), int | float) and C > 0:  # scikit-learn refuses any other by name
            params["alpha"] = 1 / params.pop("C")
        if training.directions is None or not self.honours_directions(params):
            return super().build(params, training, setup)
        signed = SignedLogistic if setup.task == "classification" else SignedRidge
        own = {name: params[name] for name in ("alpha", "class_weight") if name in params}
        return signed(training.directions.tolist(), **own)

    def coefficients(self, pipeline: Pipeline) -> list[Coefficient]:
        return coefficients_of(pipeline)


LINEAR = LinearFamily(
    "linear",
    "sklearn.linear_model:LogisticRegression",
    "sklearn.linear_model:Ridge",
    evaluator="tuner.models.linear.evaluator:LogisticFolds",
    own_params=("splines",),
    trials=20,
    trusted_types=(
        "tuner.models.linear.splines.Ramps",
        "tuner.models.linear.signed.SignedLogistic",
        "tuner.models.linear.signed.SignedRidge",
    ),
)
