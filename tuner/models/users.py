"""A user's own model as a family: a class, an estimator object or a pipeline."""

import hashlib
import inspect
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sklearn.base import clone

from tuner.errors import InputError
from tuner.models.family import Family, Params, Setup, load
from tuner.models.folds import Training

if TYPE_CHECKING:
    from tuner.evaluation.metrics import Task

IN_MEMORY = "object:"  # starts the name of a model that cannot be imported by its name
TRIALS = 30


@dataclass(frozen=True)
class ImportedClass(Family):
    """A class that a study names as "package.module:Class"."""

    def code_fingerprint(self) -> str | None:
        with suppress(OSError, TypeError):
            return hashlib.sha256(Path(inspect.getfile(load(self.name))).read_bytes()).hexdigest()[:16]
        return None


@dataclass(frozen=True)
class GivenClass(Family):
    """A class that cannot be imported, such as one from a notebook."""

    given: Any = field(default=None, compare=False)
    fingerprint: str = ""

    def estimator_class(self, task: "Task") -> Any:
        return self.given

    def code_fingerprint(self) -> str:
        return self.fingerprint


@dataclass(frozen=True)
class GivenObject(GivenClass):
    """An estimator object. A candidate's parameters are set on a clone of it."""

    def estimator_class(self, task: "Task") -> Any:
        return type(self.given)

    def parameter_names(self, task: "Task") -> list[str]:
        return list(self.given.get_params())

    def build(self, params: Params, training: Training, setup: Setup) -> Any:
        unseeded = [
            name
            for name, value in self.given.get_params().items()
            if name.split("__")[-1] == "random_state" and value is None
        ]
        return clone(self.given).set_params(**{**dict.fromkeys(unseeded, setup.seed), **params})


def users_family(model: Any, task: "Task") -> Family:
    """`model` is "package.module:Class", a class or an estimator object."""
    import joblib

    if isinstance(model, str):
        _check_class(_imported(model), model, task)
        return ImportedClass(model, model, model, trials=TRIALS, is_users=True)
    kind = model if inspect.isclass(model) else type(model)
    _check_class(kind, kind.__name__, task)
    family = GivenClass if model is kind else GivenObject
    name = IN_MEMORY + kind.__name__
    return family(name, None, None, trials=TRIALS, is_users=True, given=model, fingerprint=joblib.hash(model))


def _imported(name: str) -> Any:
    try:
        return load(name)
    except Exception as error:
        raise InputError(f"cannot import {name} with {sys.executable}: {error}") from None


def _check_class(found: Any, name: str, task: "Task") -> None:
    if not (inspect.isclass(found) and hasattr(found, "fit") and hasattr(found, "predict")):
        raise InputError(f"{name} is not an estimator: a class with fit and predict.")
    other = "RegressorMixin" if task == "classification" else "ClassifierMixin"
    if other in (base.__name__ for base in found.__mro__):
        raise InputError(f"{name} cannot do {task}.")
