"""From a candidate's parameters to a fitted scikit-learn pipeline, and from that to its outputs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from tuner.errors import InputError, suggest
from tuner.models.families import family_of
from tuner.models.family import TARGET_SCALERS, Family, Params, Setup
from tuner.models.folds import Outputs, Training, scores_from_decision
from tuner.models.preparation import IMPUTATIONS, RARE_CATEGORIES, SCALINGS, Preparer
from tuner.models.weights import normalised

if TYPE_CHECKING:
    from tuner.evaluation.metrics import Task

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


class Config(NamedTuple):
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
    def task(self) -> "Task":
        return "regression" if self.classes is None else "classification"

    @property
    def usable_directions(self) -> Mapping[str, int]:
        """More than two classes have no up and down."""
        return self.directions if len(self.classes or ()) <= 2 else {}

    def config(self, params: Mapping[str, Any]) -> Config:
        # TOML has no null, so "none" stands for it.
        own = {name: None if _is_none(value) else value for name, value in params.items()}
        for name, value in own.items():
            if name.split("__")[-1] == "class_weight" and isinstance(value, Mapping):
                own[name] = self._weights_by_code(value)
        screen = own.get("screen")
        if screen is not None and not (isinstance(screen, Integral) and int(screen) >= 0):
            raise InputError(f"screen must be a whole number of features, not {screen!r}.")
        preparation = Preparation(
            params.get("scaling", self.family.scaling),
            params.get("imputation", self.family.imputation),
            params.get("rare_categories", "encode"),
            int(screen) if screen else None,
        )
        target_scaling = params.get("target_scaling", "none") if self.task == "regression" else "none"
        of_model = {name: value for name, value in own.items() if name not in COMMON_PARAMETERS}
        return Config(preparation, target_scaling, of_model)

    def _weights_by_code(self, weights: Mapping[Any, float]) -> dict[int, float]:
        by_name = {str(label): code for code, label in enumerate(self.classes or ())}
        for name in map(str, weights):
            if name not in by_name:
                raise InputError(f"class_weight: there is no class {name!r}. {suggest(name, by_name)}")
        return {by_name[str(name)]: weight for name, weight in weights.items()}

    def fit(
        self,
        params: Mapping[str, Any],
        features: pd.DataFrame,
        target: np.ndarray,
        weights: np.ndarray | None = None,
    ) -> Pipeline:
        """The preparer and the estimator, fitted on class codes or numbers, with a weight per row or none."""
        config = self.config(params)
        target = np.asarray(target, np.float64 if self.classes is None else np.int64)
        preparer, training = prepare(config.preparation, features, target, weights)
        training = replace(training, directions=preparer.directions(self.usable_directions))
        return Pipeline([("prepare", preparer), ("model", self.fit_estimator(config, training))])

    def fit_estimator(self, config: Config, training: Training) -> Any:
        return self.family.fit(config.model, training, Setup(self.task, self.seed, config.target_scaling))


def _is_none(value: Any) -> bool:
    return isinstance(value, str) and value == "none"


def prepare(
    preparation: Preparation, features: pd.DataFrame, target: np.ndarray, weights: np.ndarray | None
) -> tuple[Preparer, Training]:
    """A fitted preparer, and what it makes of the training rows. Rows of no weight are left out."""
    if weights is not None:
        counted = np.flatnonzero(weights > 0)
        if len(counted) < len(weights):
            features, target, weights = features.take(counted), target[counted], weights[counted]
        weights = normalised(weights, target)
    preparer = Preparer(*preparation)
    return preparer, Training(
        preparer.fit_transform(features, target, weights), target, preparer.source_, weights
    )


def predict_outputs(pipeline: Pipeline, features: pd.DataFrame, n_classes: int) -> Outputs:
    """The answers of a pipeline from `Model.fit`. `n_classes` is 0 for regression."""
    return outputs_of(pipeline[-1], pipeline[0].transform(features), n_classes)


def outputs_of(estimator: Any, X: np.ndarray, n_classes: int) -> Outputs:
    """The answers of an estimator that was fitted on class codes or numbers."""
    if n_classes and _labels_follow_scores(estimator):
        own_scores = _finite(_class_scores(estimator, X))
        prediction = estimator.classes_[own_scores.argmax(axis=1)]
    else:
        prediction = _finite(np.ravel(estimator.predict(X)))
        if not n_classes:
            return Outputs(prediction.astype(float))
        has_scores = hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")
        if not (has_scores and hasattr(estimator, "classes_")):
            return Outputs(prediction.astype(np.int64), np.eye(n_classes)[prediction.astype(np.int64)])
        own_scores = _class_scores(estimator, X)
    scores = np.zeros((len(X), n_classes))
    scores[:, estimator.classes_] = own_scores[:, : len(estimator.classes_)]
    return Outputs(prediction.astype(np.int64), scores)


def _labels_follow_scores(estimator: Any) -> bool:
    last = estimator[-1] if type(estimator) is Pipeline else estimator
    family = family_of(type(last))
    return family is not None and family.labels_follow_scores(last)


def _class_scores(estimator: Any, X: np.ndarray) -> np.ndarray:
    """A column per class of `estimator.classes_`: probabilities where the model has them."""
    if hasattr(estimator, "predict_proba"):
        return estimator.predict_proba(X)
    return scores_from_decision(estimator.decision_function(X))


def _finite(values: np.ndarray) -> np.ndarray:
    if not np.isfinite(values).all():
        raise ValueError("the model predicted a value that is not finite")
    return values


def join_outputs(parts: list[Outputs]) -> Outputs:
    scores = [part.scores for part in parts if part.scores is not None]
    return Outputs(np.concatenate([part.prediction for part in parts]), np.vstack(scores) if scores else None)
