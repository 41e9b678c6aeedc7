"""From a candidate's parameters to a fitted scikit-learn pipeline, and from that to its outputs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from tuner.errors import InputError, suggest
from tuner.execution.autolog import without_autolog
from tuner.models.families import family_of
from tuner.models.family import TARGET_SCALERS, Family, Setup
from tuner.models.folds import Outputs, Training, scores_from_decision
from tuner.models.preparation import AS_GIVEN, IMPUTATIONS, RARE_CATEGORIES, SCALINGS, Preparer, Unprepared
from tuner.models.weights import normalised
from tuner.results import Params, Task

# Parameters that any model takes: those with a few named values, and all of them.
PREPARATION = {
    "scaling": SCALINGS,
    "imputation": IMPUTATIONS,
    "target_scaling": tuple(TARGET_SCALERS),
    "rare_categories": RARE_CATEGORIES,
}
COMMON_PARAMETERS = (*PREPARATION, "screen")


class Preparation(NamedTuple):
    """A `Preparer`'s parameters."""

    scaling: str
    imputation: str
    rare_categories: str
    screen: int | None


class SortedParams(NamedTuple):
    """A candidate's parameters, sorted by what they are for."""

    preparation: Preparation
    target_scaling: str
    model: Params


@dataclass(frozen=True)
class Model:
    """A family at one task.

    Parameters
    ----------
    family : from `find_family`.
    seed : for whatever the estimator draws at random.
    classes : the labels in code order, or None for regression.
    directions : by feature name, 1 if the prediction may never fall as it rises, and -1 if never rise.
    """

    family: Family
    seed: int
    classes: list[Any] | None
    directions: Mapping[str, int] = field(default_factory=dict)

    @property
    def task(self) -> Task:
        return "regression" if self.classes is None else "classification"

    @property
    def usable_directions(self) -> Mapping[str, int]:
        """More than two classes have no up and down."""
        return self.directions if len(self.classes or ()) <= 2 else {}

    def config(self, params: Mapping[str, Any]) -> SortedParams:
        # TOML has no null, so "none" stands for it.
        own: Params = {name: None if _is_none(value) else value for name, value in params.items()}
        for name, value in own.items():
            if is_weight_by_label(name, value):
                own[name] = self._weights_by_code(value)
        screen = own.get("screen")
        if screen is not None and not (isinstance(screen, Integral) and int(screen) >= 0):
            raise InputError(f"screen must be a whole number of features, not {screen!r}.")
        if params.get("scaling") == AS_GIVEN and not self.family.is_users:
            raise InputError(f'scaling = "{AS_GIVEN}" is for a model of your own. Use "none".')
        preparation = Preparation(
            params.get("scaling", self.family.scaling),
            params.get("imputation", self.family.imputation),
            params.get("rare_categories", "encode"),
            int(screen) if screen else None,
        )
        target_scaling = params.get("target_scaling", "none") if self.task == "regression" else "none"
        of_model = {name: value for name, value in own.items() if name not in COMMON_PARAMETERS}
        return SortedParams(preparation, target_scaling, of_model)

    def _weights_by_code(self, weights: Mapping[Any, float]) -> dict[int, float]:
        by_name = {str(label): code for code, label in enumerate(self.classes or ())}
        for name in map(str, weights):
            if name not in by_name:
                raise InputError(f"class_weight: there is no class {name!r}. {suggest(name, by_name)}")
        if not all(isinstance(weight, Real) and 0 <= float(weight) < math.inf for weight in weights.values()):
            raise InputError(f"class_weight: each weight must be a number of 0 or more; got {dict(weights)}.")
        return {by_name[str(name)]: weight for name, weight in weights.items()}

    def fit(
        self,
        params: Mapping[str, Any],
        features: pd.DataFrame,
        target: np.ndarray,
        weights: np.ndarray | None = None,
        groups: np.ndarray | None = None,
    ) -> Pipeline:
        """The preparer and the estimator, fitted on class codes or numbers, with a weight per row or none."""
        config = self.config(params)
        target = np.asarray(target, np.float64 if self.classes is None else np.int64)
        preparer, training = prepare(config.preparation, features, target, weights, groups)
        training = replace(training, directions=preparer.directions(self.usable_directions))
        return Pipeline([("prepare", preparer), ("model", self.fit_estimator(config, training))])

    def fit_estimator(self, config: SortedParams, training: Training) -> Any:
        with without_autolog():
            return self.family.fit(config.model, training, Setup(self.task, self.seed, config.target_scaling))


def is_weight_by_label(name: str, value: Any) -> bool:
    """Whether a parameter is one such as `class_weight = { failed = 5, ok = 1 }`."""
    return name.split("__")[-1] == "class_weight" and isinstance(value, Mapping) and "choices" not in value


def _is_none(value: Any) -> bool:
    return isinstance(value, str) and value == "none"


def prepare(
    preparation: Preparation,
    features: pd.DataFrame,
    target: np.ndarray,
    weights: np.ndarray | None,
    groups: np.ndarray | None = None,
) -> tuple[Preparer, Training]:
    """A fitted preparer, and what it makes of the training rows. Rows of no weight are left out."""
    if weights is not None:
        counted = np.flatnonzero(weights > 0)
        if len(counted) < len(weights):
            features, target, weights = features.take(counted), target[counted], weights[counted]
            groups = None if groups is None else groups[counted]
        weights = normalised(weights, target)
    preparer = (Unprepared if preparation.scaling == AS_GIVEN else Preparer)(*preparation)
    return preparer, Training(
        preparer.fit_transform(features, target, weights, groups), target, preparer.source_, weights
    )


def predict_outputs(pipeline: Pipeline, features: pd.DataFrame, n_classes: int) -> Outputs:
    """The answers of a pipeline from `Model.fit`. `n_classes` is 0 for regression."""
    return outputs_of(pipeline[-1], pipeline[0].transform(features), n_classes)


def outputs_of(estimator: Any, X: np.ndarray, n_classes: int) -> Outputs:
    """The answers of an estimator that was fitted on class codes or numbers."""
    if type(estimator) is Pipeline and len(estimator) > 1:
        return outputs_of(estimator[-1], _transformed(estimator, X), n_classes)
    if type(estimator).__name__ == "TransformedTargetRegressor":
        scaled = outputs_of(estimator.regressor_, X, n_classes).prediction
        return Outputs(np.ravel(estimator.transformer_.inverse_transform(scaled[:, None])))
    family = family_of(estimator.__class__)
    prediction, own_scores = (family and family.quick_outputs(estimator, X)) or _asked(
        estimator, X, n_classes
    )
    if not np.isfinite(prediction if own_scores is None else own_scores).all():
        raise ValueError("the model predicted a value that is not finite")
    if not n_classes:
        return Outputs(prediction.astype(float))
    codes = prediction.astype(np.int64)
    if own_scores is None:
        return Outputs(codes, np.eye(n_classes)[codes])
    scores = np.zeros((len(codes), n_classes))
    scores[:, estimator.classes_] = own_scores
    return Outputs(codes, scores)


def _transformed(pipeline: Pipeline, X: np.ndarray) -> np.ndarray:
    for _, step in pipeline.steps[:-1]:
        X = X if step in (None, "passthrough") else step.transform(X)
    return X


def _asked(estimator: Any, X: np.ndarray, n_classes: int) -> Outputs:
    """With a score for each of `estimator.classes_`, where it has any: probabilities if it has those."""
    prediction = np.ravel(estimator.predict(X))
    if n_classes and hasattr(estimator, "classes_"):
        if hasattr(estimator, "predict_proba"):
            return Outputs(prediction, estimator.predict_proba(X))
        if hasattr(estimator, "decision_function"):
            return Outputs(prediction, scores_from_decision(estimator.decision_function(X)))
    return Outputs(prediction)


def join_outputs(parts: list[Outputs]) -> Outputs:
    scores = [part.scores for part in parts if part.scores is not None]
    return Outputs(np.concatenate([part.prediction for part in parts]), np.vstack(scores) if scores else None)
