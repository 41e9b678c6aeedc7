"""What every model family can be asked, with the answers that suit a plain scikit-learn estimator."""

import inspect
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
lazy from sklearn.pipeline import Pipeline

from tuner.errors import InputError
from tuner.execution.signatures import signature_of
from tuner.models.folds import Fold, Outputs, Training
from tuner.models.weights import resampled, times_class_weights
from tuner.results import Params, Task
lazy from tuner.models.anfis import MembershipCurves

TARGET_SCALERS = {
    "standard": "sklearn.preprocessing:StandardScaler",
    "minmax": "sklearn.preprocessing:MinMaxScaler",
    "none": None,
}


class Setup(NamedTuple):
    """What a fit needs to know besides its parameters and rows."""

    task: Task
    seed: int
    target_scaling: str = "none"


class Coefficient(NamedTuple):
    """One term of a linear model: the change in log odds, or in the target, for one unit of a column."""

    column: str
    value: float
    unit: str  # such as "per standard deviation"
    importance: float  # the term's standard deviation over the training rows
    class_code: int | None = None  # with more than two classes, the one that it is for


@dataclass(frozen=True)
class Family:
    """A kind of model. A family with special cases subclasses this in its own folder."""

    name: str
    classifier: str | None  # "package.module:Class", imported on first use
    regressor: str | None
    evaluator: str | None = None  # a FoldEvaluator
    scaling: str = "standard"  # these two hold where a space names none
    imputation: str = "median"
    defaults: Params = field(default_factory=dict)  # where ours differ from the class's
    own_params: tuple[str, ...] = ()  # that the family takes away before the class sees them
    directions_param: str | None = None  # the class's parameter for a direction per column
    weights_name: str = "sample_weight"  # of row weights, in the class's `fit`
    optimizer: str = "tpe"
    trials: int = 50
    grid: tuple[str, str] | None = None  # the two parameters that the report tabulates
    trusted_types: tuple[str, ...] = ()  # in its exports, beyond those that skops itself trusts
    libraries: tuple[str, ...] = ()  # that a served model needs, beyond scikit-learn
    blend_prior: float = 1.0  # its weight in a blend before any evidence, beside other families
    is_readable: bool = False  # whether it has rules, or picks one feature
    uses_features: bool = True
    has_kernels: bool = False  # which Numba compiles on first use
    fits_worth_processes: float = math.inf  # for one that holds the GIL: enough to pay for their start
    is_users: bool = False

    # What it can do

    def unavailable(self) -> str | None:
        """Why it cannot run on this machine and how to get it, or None."""
        return None

    def estimator_class(self, task: Task) -> Any:
        reference = self.classifier if task == "classification" else self.regressor
        if reference is None:
            raise InputError(f"{self.name} cannot do {task}.")
        return load(reference)

    def parameter_names(self, task: Task) -> list[str]:
        return [*parameters_of(self.estimator_class(task)), *self.own_params]

    def takes_any_parameter(self, task: Task) -> bool:
        parameters = parameters_of(self.estimator_class(task)).values()
        return any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)

    def check_parameters(self, names: Sequence[str]) -> None:
        """Raise an InputError if a space may not name these together."""

    def baseline(self, task: Task) -> Params:
        """Its untuned parameters: the class's defaults, with the classes weighted."""
        return {"class_weight": "balanced"} if "class_weight" in self.parameter_names(task) else {}

    def from_format_1(self, params: Mapping[str, Any]) -> Params:
        """A config of a format 1 store, with the defaults of its day written in, so that it refits alike."""
        return {"rare_categories": "ignore", **params}

    def honours_directions(self, params: Mapping[str, Any]) -> bool:
        """Whether it keeps to `increasing` and `decreasing`, for numbers or two classes."""
        return self.directions_param is not None or not self.uses_features

    def code_fingerprint(self) -> str | None:
        """Of a user's code, so that mending it starts a new version instead of replaying old failures."""
        return None

    def needs_processes(self, fits: float, jobs: int) -> bool:
        """A user's class may crash. Others move only when there is enough work to pay for the start."""
        return self.is_users or (jobs > 1 and fits > self.fits_worth_processes)

    def warm_up(self, task: Task) -> None:
        """Import and compile what its first fit needs, so that no trial or budget pays for it."""
        n_classes = 2 if task == "classification" else 0
        X, y, source = np.eye(4), np.array([0, 1, 0, 1], np.int64 if n_classes else np.float64), np.arange(4)
        if self.evaluator:
            load(self.evaluator)([Fold(X, X, y, source)], n_classes)({}, np.ones(4, dtype=bool))
        elif self.has_kernels:
            self.fit({}, Training(X, y, source), Setup(task, seed=0)).predict(X)
        self.estimator_class(task)

    # Fitting

    def fit(self, params: Params, training: Training, setup: Setup) -> Any:
        """A fitted estimator of prepared columns."""
        params, weights = {**self.defaults, **params}, training.weights
        if weights is not None and params.get("class_weight") is not None:
            weights = times_class_weights(weights, training.target, params["class_weight"])
            params["class_weight"] = None
        if training.directions is not None and self.directions_param:
            params[self.directions_param] = training.directions.tolist()
        estimator = self.build(params, training, setup)
        weights_param = None if weights is None else self.weights_param(estimator)
        if scaler := TARGET_SCALERS[setup.target_scaling]:
            wrapper = load("sklearn.compose:TransformedTargetRegressor")
            estimator = wrapper(estimator, transformer=load(scaler)(), check_inverse=False)

        if weights is None:
            estimator.fit(training.columns, training.target)
        elif weights_param:
            estimator.fit(training.columns, training.target, **{weights_param: weights})
        else:
            rows = resampled(weights, training.target, setup.seed)
            estimator.fit(training.columns.take(rows, axis=0), training.target[rows])
        return estimator

    def build(self, params: Params, training: Training, setup: Setup) -> Any:
        """The estimator, not yet fitted."""
        estimator_class = self.estimator_class(setup.task)
        seeded = {"random_state": setup.seed} if "random_state" in parameters_of(estimator_class) else {}
        return estimator_class(**{**seeded, **params})

    def weights_param(self, estimator: Any) -> str | None:
        """The name under which its `fit` takes row weights. Without one, the rows are resampled."""
        return self.weights_name if self.weights_name in parameters_of(type(estimator).fit) else None

    def quick_outputs(self, estimator: Any, X: np.ndarray) -> Outputs | None:
        """Its answers by a quicker way than `predict` and `predict_proba` in turn, if there is one.

        The scores have a column for each of `estimator.classes_`.
        """
        if not (self.uses_features and hasattr(estimator, "predict_proba")):
            return None
        scores = estimator.predict_proba(X)[:, : len(estimator.classes_)]
        return Outputs(estimator.classes_[scores.argmax(axis=1)], scores)

    # Reading a fitted pipeline

    def rules(self, pipeline: Pipeline, target: str, classes: Sequence[Any] | None = None) -> list[str]:
        """The model in words, in the columns' own names and units. Empty for a model that has no rules.

        `classes` gives the labels in code order. Without it they are the last step's `classes_`.
        """
        return []

    def coefficients(self, pipeline: Pipeline) -> list[Coefficient]:
        """A linear model's terms, the most important first. Empty for any other model."""
        return []

    def memberships(self, pipeline: Pipeline, points: int) -> dict[str, MembershipCurves]:
        """A fuzzy model's sets by feature, in the features' own units. Empty for any other model."""
        return {}

    def chosen_feature(self, pipeline: Pipeline) -> str | None:
        """The one feature that it picked, for a family that picks one."""
        return None

    def extra_files(self, pipeline: Pipeline, target: str) -> dict[str, str]:
        """Text files for an export, by name. An InputError says why one cannot be written."""
        return {}


def load(reference: str) -> Any:
    """The object that "package.module:name" names."""
    module, name = reference.split(":")
    return getattr(import_module(module), name)


@cache
def parameters_of(function: Any) -> Mapping[str, inspect.Parameter]:
    return signature_of(function).parameters
