"""A user's own model as a family: a class, an estimator object or a pipeline."""

import hashlib
import inspect
import pickle
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import joblib
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from tuner.errors import InputError
from tuner.execution.fingerprint import fingerprint_of
from tuner.execution.sources import sources_of
from tuner.models.family import Family, Setup, load
from tuner.models.folds import Training
from tuner.models.preparation import AS_GIVEN
from tuner.results import Params, Task

IN_MEMORY = "object:"  # starts the name of a model that cannot be imported by its name
TRIALS = 30
# How the classes end that pick columns by name or read text.
READS_COLUMNS = ("ColumnTransformer", "Encoder", "Vectorizer")


@dataclass(frozen=True)
class ImportedClass(Family):
    """A class that a study names as "package.module:Class"."""

    def code_fingerprint(self) -> str | None:
        """Of its module, and of the user's modules which that one imports."""
        module = inspect.getmodule(load(self.name))
        with suppress(OSError):
            if module and (sources := sources_of(module)):
                return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:16]
        return None


@dataclass(frozen=True)
class GivenClass(Family):
    """A class that cannot be imported, such as one from a notebook."""

    given: Any = field(default=None, compare=False)
    fingerprint: str = ""

    def estimator_class(self, task: Task) -> Any:
        return self.given

    def code_fingerprint(self) -> str:
        return self.fingerprint


@dataclass(frozen=True)
class GivenObject(GivenClass):
    """An estimator object or a pipeline. A candidate's parameters are set on a clone of it."""

    def estimator_class(self, task: Task) -> Any:
        return type(self.given)

    def parameter_names(self, task: Task) -> list[str]:
        return list(self.given.get_params())

    def build(self, params: Params, training: Training, setup: Setup) -> Any:
        unseeded = [
            name
            for name, value in self.given.get_params().items()
            if name.split("__")[-1] == "random_state" and value is None
        ]
        estimator = clone(self.given).set_params(**dict.fromkeys(unseeded, setup.seed))
        return estimator.set_params(**clone(params, safe=False))

    def fit(self, params: Params, training: Training, setup: Setup) -> Any:
        """The object's own class weights count as stated ones, so that "balanced" sees the row weights."""
        if training.weights is not None and getattr(self.given, "class_weight", None) == "balanced":
            params = {"class_weight": "balanced", **params}
        return super().fit(params, training, setup)

    def weights_param(self, estimator: Any) -> str | None:
        """A pipeline hands weights to its last step, unless an earlier one changes the rows."""
        if not isinstance(estimator, Pipeline):
            return super().weights_param(estimator)
        if any(hasattr(step, "fit_resample") for _, step in estimator.steps):
            return None
        name, last = estimator.steps[-1]
        inner = self.weights_param(last)
        return inner and f"{name}__{inner}"


def users_family(model: Any, task: Task) -> Family:
    """`model` is "package.module:Class", a class or an estimator object."""
    if isinstance(model, str):
        _check_class(_imported(model), model, task)
        return ImportedClass(model, model, model, trials=TRIALS, is_users=True)
    if inspect.isclass(model):
        _check_class(model, model.__name__, task)
        return _given(GivenClass, model, model.__name__)
    name = type(model).__name__
    last = model.steps[-1][1] if isinstance(model, Pipeline) else model
    _check_class(type(last), name, task)
    if not hasattr(model, "get_params"):
        raise InputError(
            f"This {name} has no get_params, so it cannot be copied. Give its class as the model."
        )
    family = _given(GivenObject, clone(model), name)
    if not isinstance(model, Pipeline):
        return family
    # What the pipeline does for itself is not done before it.
    parts = [type(part).__name__ for part in model.get_params().values()]
    reads_the_table = any(part.endswith(READS_COLUMNS) for part in parts)
    imputes = any(part.endswith("Imputer") for part in parts)
    return replace(
        family, scaling=AS_GIVEN if reads_the_table else "none", imputation="none" if imputes else "median"
    )


def _given(kind: type[GivenClass], model: Any, name: str) -> Family:
    fingerprint = hashlib.sha256(repr(_content(model)).encode()).hexdigest()[:16]
    name = f"{IN_MEMORY}{fingerprint[:8]}:{name}"  # a study may have two pipelines
    return kind(name, None, None, trials=TRIALS, is_users=True, given=model, fingerprint=fingerprint)


def _content(value: Any) -> Any:
    """What a model is made of, the same in every process: its settings, and the user's own code in it."""
    if inspect.isclass(value) or inspect.isroutine(value):
        return [getattr(value, "__module__", None), value.__qualname__, fingerprint_of(value)]
    if hasattr(value, "get_params"):
        return [_content(type(value)), _content(value.get_params(deep=False))]
    if isinstance(value, Mapping):
        return sorted((repr(key), _content(each)) for key, each in value.items())
    if isinstance(value, list | tuple):
        return [_content(each) for each in value]
    with suppress(pickle.PicklingError, TypeError, AttributeError):
        return [joblib.hash(value), fingerprint_of(value)]
    return fingerprint_of(value)


def _imported(name: str) -> Any:
    try:
        return load(name)
    except Exception as error:
        problem = f"cannot import {name} with {sys.executable}: {error}"
        if isinstance(error, ModuleNotFoundError) and error.name == name.partition(":")[0].partition(".")[0]:
            problem += ". For a module of your own, name the study file beside it, or work in its folder."
        raise InputError(problem) from None


def _check_class(found: Any, name: str, task: Task) -> None:
    if not (inspect.isclass(found) and hasattr(found, "fit") and hasattr(found, "predict")):
        raise InputError(f"{name} is not an estimator: a class with fit and predict.")
    other = "RegressorMixin" if task == "classification" else "ClassifierMixin"
    if other in (base.__name__ for base in found.__mro__):
        raise InputError(f"{name} cannot do {task}.")
