"""From a candidate's parameters to a fitted scikit-learn pipeline."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from tuner.errors import InputError, suggest
from tuner.evaluation.metrics import Task
from tuner.models.families import Family, Params, load
from tuner.models.folds import Outputs, scores_from_decision
from tuner.models.preparation import IMPUTATIONS, SCALINGS, Preparer
from tuner.models.redundancy import RedundancyDamper

TARGET_SCALERS = {"standard": StandardScaler, "minmax": MinMaxScaler, "none": None}
# Parameters that any model takes, with their values.
PREPARATION = {"scaling": SCALINGS, "imputation": IMPUTATIONS, "target_scaling": tuple(TARGET_SCALERS)}


class Config(NamedTuple):
    """A candidate's parameters, sorted by what they are for."""

    scaling: str
    imputation: str
    target_scaling: str
    model: Params


@dataclass(frozen=True)
class Model:
    """A family at one task."""

    family: Family
    seed: int
    classes: list[Any] | None  # None for regression

    @property
    def task(self) -> Task:
        return "regression" if self.classes is None else "classification"

    def config(self, params: Mapping[str, Any]) -> Config:
        # TOML has no null, so "none" stands for it.
        own = {name: None if v == "none" else v for name, v in params.items() if name not in PREPARATION}
        if isinstance(weights := own.get("class_weight"), dict):
            own["class_weight"] = self._weights_by_class(weights)
        return Config(
            params.get("scaling", self.family.scaling),
            params.get("imputation", self.family.imputation),
            params.get("target_scaling", "none") if self.task == "regression" else "none",
            own,
        )

    def _weights_by_class(self, weights: dict[Any, float]) -> dict[Any, float]:
        by_name = {str(label): code for code, label in enumerate(self.classes or ())}
        for name in map(str, weights):
            if name not in by_name:
                raise InputError(f"class_weight: there is no class {name!r}. {suggest(name, by_name)}")
        return {by_name[str(name)]: weight for name, weight in weights.items()}

    def fit_estimator(self, config: Config, X: np.ndarray, y: np.ndarray, source: np.ndarray) -> Any:
        """Fit on prepared columns; `source` gives each one's feature."""
        family = self.family
        estimator_class = family.estimator_class(self.task)
        seeded = {"random_state": self.seed} if _is_random(estimator_class) else {}
        params = {**seeded, **family.defaults, **config.model}
        damper = RedundancyDamper() if params.pop("damp_redundancy", False) else None
        X = damper.fit_transform(X) if damper else X
        estimator = estimator_class(**(family.adapt(params, X, source) if family.adapt else params))
        if scaler := TARGET_SCALERS[config.target_scaling]:
            wrapper = load("sklearn.compose:TransformedTargetRegressor")
            estimator = wrapper(estimator, transformer=scaler(), check_inverse=False)
        estimator.fit(X, y)
        return Pipeline([("damp", damper), ("model", estimator)]) if damper else estimator

    def fit(self, params: Mapping[str, Any], features: pd.DataFrame, y: np.ndarray) -> Pipeline:
        config = self.config(params)
        preparer = Preparer(config.scaling, config.imputation).fit(features)
        estimator = self.fit_estimator(config, preparer.transform(features), y, preparer.source_)
        return Pipeline([("prepare", preparer), ("model", estimator)])


@cache
def _is_random(estimator_class: type) -> bool:
    return "random_state" in inspect.signature(estimator_class).parameters


def _class_scores(estimator: Any, X: np.ndarray, prediction: np.ndarray) -> np.ndarray:
    """A column per class of `estimator.classes_`: probabilities where the model has them."""
    if hasattr(estimator, "predict_proba"):
        return estimator.predict_proba(X)
    if hasattr(estimator, "decision_function"):
        return scores_from_decision(estimator.decision_function(X))
    return (prediction[:, None] == estimator.classes_).astype(float)


def outputs_of(estimator: Any, X: np.ndarray, n_classes: int) -> Outputs:
    """The answers of an estimator that was fitted on class codes or numbers."""
    prediction = np.ravel(estimator.predict(X))
    if not np.isfinite(prediction).all():
        raise ValueError("the model predicted a value that is not finite")
    if not n_classes:
        return Outputs(prediction.astype(float))
    scores = np.zeros((len(X), n_classes))
    if hasattr(estimator, "classes_"):
        scores[:, estimator.classes_] = _class_scores(estimator, X, prediction)
    else:
        scores[np.arange(len(X)), prediction.astype(np.int64)] = 1.0
    return Outputs(prediction.astype(np.int64), scores)


def join_outputs(parts: list[Outputs]) -> Outputs:
    scores = [part.scores for part in parts if part.scores is not None]
    return Outputs(np.concatenate([part.prediction for part in parts]), np.vstack(scores) if scores else None)
