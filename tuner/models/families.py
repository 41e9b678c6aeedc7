"""The model families. To add one, add an entry here and a file in search_spaces/."""

import hashlib
import inspect
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from tuner.errors import InputError, suggest
from tuner.evaluation.metrics import Task

Params = dict[str, Any]

FITS_WORTH_PROCESSES = 100


def load(reference: str) -> Any:
    """The object that "package.module:name" names."""
    module, name = reference.split(":")
    return getattr(import_module(module), name)


@dataclass(frozen=True)
class Family:
    name: str
    classifier: str | None  # "package.module:Class", imported on first use
    regressor: str | None
    evaluator: str | None = None  # a FoldEvaluator
    scaling: str = "standard"  # these two hold where a space names none
    imputation: str = "median"
    defaults: Params = field(default_factory=dict)  # where ours differ from the class's
    own_params: tuple[str, ...] = ()  # that `adapt` takes away before the class sees them
    adapt: Callable[[Params, np.ndarray, np.ndarray], Params] | None = None  # to the prepared columns
    optimizer: str = "tpe"
    trials: int = 50
    has_compiled_estimator: bool = False
    holds_the_gil: bool = False  # so many fits of it run in processes

    @property
    def is_users(self) -> bool:
        return self.name not in FAMILIES

    def needs_processes(self, fits: float, jobs: int) -> bool:
        """A user's class may crash. Others move only when there is enough work to pay for the start."""
        return self.is_users or (self.holds_the_gil and jobs > 1 and fits >= FITS_WORTH_PROCESSES)

    def estimator_class(self, task: Task) -> Any:
        reference = self.classifier if task == "classification" else self.regressor
        if reference is None:
            raise InputError(f"{self.name} cannot do {task}.")
        return load(reference)

    def parameter_names(self, task: Task) -> list[str]:
        signature = inspect.signature(self.estimator_class(task))
        return [*signature.parameters, *self.own_params]

    def takes_any_parameter(self, task: Task) -> bool:
        parameters = inspect.signature(self.estimator_class(task)).parameters.values()
        return any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)

    def code_fingerprint(self) -> str | None:
        """Of a user's module, so that fixing it starts a new version instead of replaying old failures."""
        if not self.is_users:
            return None
        with suppress(OSError, TypeError):
            return hashlib.sha256(Path(inspect.getfile(load(self.name))).read_bytes()).hexdigest()[:16]
        return None


def _adapt_svm(params: Params, X: np.ndarray, source: np.ndarray) -> Params:
    from tuner.models.svm_folds import iteration_limit

    params = {"max_iter": iteration_limit(len(X)), **params}
    if (factor := params.pop("gamma_factor", None)) is not None:
        params["gamma"] = float(factor / (X.shape[1] * X.var() or 1.0))
    return params


def _adapt_anfis(params: Params, X: np.ndarray, source: np.ndarray) -> Params:
    """A count per feature becomes a count per column: a category or a flag adds columns."""
    sets = params.get("sets")
    if isinstance(sets, list):
        features, feature_of_column = np.unique(source, return_inverse=True)
        if len(sets) != len(features):
            raise InputError(f"sets lists {len(sets)} counts for {len(features)} features.")
        return {**params, "sets": [sets[feature] for feature in feature_of_column]}
    return params


FAMILIES = {
    family.name: family
    for family in (
        Family(
            "svm",
            "sklearn.svm:SVC",
            "sklearn.svm:SVR",
            evaluator="tuner.models.svm_folds:SvmFolds",
            scaling="rank",
            imputation="flag",
            own_params=("gamma_factor", "damp_redundancy"),
            adapt=_adapt_svm,
            optimizer="pso",
            trials=500,
        ),
        Family(
            "tree",
            "sklearn.tree:DecisionTreeClassifier",
            "sklearn.tree:DecisionTreeRegressor",
            evaluator="tuner.models.tree_folds:TreeFolds",
            scaling="none",
            imputation="flag",
            optimizer="pso",
            trials=500,
        ),
        Family(
            "ann",
            "tuner.models.ann:ANNClassifier",
            "tuner.models.ann:ANNRegressor",
            imputation="flag",
            has_compiled_estimator=True,
        ),
        Family(
            "anfis",
            None,
            "tuner.models.anfis:ANFISRegressor",
            scaling="minmax",
            adapt=_adapt_anfis,
            holds_the_gil=True,
        ),
        Family("linear", "sklearn.linear_model:LogisticRegression", "sklearn.linear_model:Ridge", trials=20),
        Family(
            "forest",
            "sklearn.ensemble:RandomForestClassifier",
            "sklearn.ensemble:RandomForestRegressor",
            scaling="none",
            imputation="flag",
            trials=15,
            holds_the_gil=True,
        ),
        Family(
            "boosting",
            "sklearn.ensemble:HistGradientBoostingClassifier",
            "sklearn.ensemble:HistGradientBoostingRegressor",
            scaling="none",
            imputation="none",
            defaults={"early_stopping": False},  # its own split by row would mix a panel's entities
            trials=15,
            holds_the_gil=True,
        ),
        Family("dummy", "sklearn.dummy:DummyClassifier", "sklearn.dummy:DummyRegressor", scaling="none"),
    )
}


def find_family(name: str, task: Task) -> Family:
    """A bundled family, or one for the class that "package.module:Class" names."""
    if name in FAMILIES:
        family = FAMILIES[name]
    elif name.count(":") == 1:
        family = Family(name, name, name, trials=30)
        _check_users_class(name, task)
    else:
        raise InputError(
            f'unknown model {name!r}. {suggest(name, FAMILIES)} Or write "package.module:Class".'
        )
    family.estimator_class(task)
    return family


def _check_users_class(name: str, task: Task) -> None:
    try:
        found = load(name)
    except Exception as error:
        raise InputError(f"cannot import {name} with {sys.executable}: {error}") from None
    if not (inspect.isclass(found) and hasattr(found, "fit") and hasattr(found, "predict")):
        raise InputError(f"{name} is not an estimator: a class with fit and predict.")
    other = "RegressorMixin" if task == "classification" else "ClassifierMixin"
    if other in (base.__name__ for base in found.__mro__):
        raise InputError(f"{name} cannot do {task}.")


def untuned(name: str, task: Task) -> Mapping[str, Any]:
    """A family's config as a baseline: the class's defaults, with classes weighted and inputs scaled."""
    if task == "regression":
        by_family: dict[str, Params] = {
            "linear": {"alpha": 1e-9, "solver": "svd"},
            "svm": {"target_scaling": "standard"},
        }
        return by_family.get(name, {})  # so small a ridge is least squares that survives collinearity
    if name == "linear":
        return {"class_weight": "balanced", "scaling": "rank", "imputation": "flag", "max_iter": 1000}
    return {"class_weight": "balanced"} if name in ("svm", "tree", "forest", "boosting") else {}
