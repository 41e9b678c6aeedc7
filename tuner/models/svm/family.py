"""scikit-learn's SVC and SVR as a family, with an approximate kernel for many rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from tuner.errors import InputError
from tuner.models.checks import whole_number
from tuner.models.family import Family, Setup, parameters_of
from tuner.models.folds import Outputs, Training, scores_from_decision
from tuner.models.redundancy import RedundancyDamper
from tuner.models.svm.landmarks import LandmarkSVC, LandmarkSVR
from tuner.models.svm.rbf import rbf_times
from tuner.results import Params, Task

AMPLE_ITERATIONS = 1_000_000
MOST_EXACT_ROWS = 6000
USUAL_LANDMARKS = 2000
MOST_LANDMARKS = 6000
FEWEST_ROWS_FOR_PRODUCTS = 1000  # to predict; libsvm is quick enough for fewer
MOST_KERNEL_WIDTHS = 1e3  # across the support vectors, or the products would lose their digits


def iteration_limit(n_rows: int) -> int:
    """The default `max_iter` for this many training rows: ample for sound candidates, an end to the rest."""
    return max(AMPLE_ITERATIONS, 100 * n_rows)


def landmarks_for(params: Mapping[str, Any], n_rows: int) -> int:
    """How many rows the kernel is taken to, or 0 for the exact machine."""
    wanted = params.get("landmarks", "auto")
    if wanted == "auto":
        wanted = USUAL_LANDMARKS if n_rows > MOST_EXACT_ROWS else 0
    count = whole_number("landmarks", wanted or 0, MOST_LANDMARKS, least=0)
    return count if count < n_rows and params.get("kernel", "rbf") == "rbf" else 0


@dataclass(frozen=True)
class SvmFamily(Family):
    def baseline(self, task: Task) -> Params:
        return {"class_weight": "balanced"} if task == "classification" else {"target_scaling": "standard"}

    def from_format_1(self, params: Mapping[str, Any]) -> Params:
        return {"landmarks": 0, **super().from_format_1(params)}

    def check_parameters(self, names: Sequence[str]) -> None:
        if "gamma" in names and "gamma_factor" in names:
            raise InputError("give gamma or gamma_factor, not both.")

    def fit(self, params: Params, training: Training, setup: Setup) -> Any:
        params = dict(params)
        if not params.pop("damp_redundancy", False):
            return super().fit(params, training, setup)
        damper = RedundancyDamper()
        damped = replace(training, columns=damper.fit_transform(training.columns))
        return Pipeline([("damp", damper), ("model", super().fit(params, damped, setup))])

    def build(self, params: Params, training: Training, setup: Setup) -> Any:
        X = training.columns
        landmarks = landmarks_for(params, len(X))
        params = {name: value for name, value in params.items() if name != "landmarks"}
        if (factor := params.pop("gamma_factor", None)) is not None:
            params["gamma"] = _scaled_gamma(factor, X)
        if not landmarks:
            return super().build({"max_iter": iteration_limit(len(X)), **params}, training, setup)
        gamma = params.get("gamma", "scale")
        if isinstance(gamma, str):
            if gamma not in ("scale", "auto"):
                raise InputError(f'gamma must be a number, "scale" or "auto", not {gamma!r}.')
            params["gamma"] = 1 / X.shape[1] if gamma == "auto" else _scaled_gamma(1.0, X)
        machine = LandmarkSVC if setup.task == "classification" else LandmarkSVR
        own = {name: value for name, value in params.items() if name in parameters_of(machine)}
        return machine(landmarks, **{"random_state": setup.seed, **own})

    def quick_outputs(self, estimator: Any, X: np.ndarray) -> Outputs | None:
        """More than two classes vote, which scikit-learn is left to do."""
        if not hasattr(estimator, "classes_"):
            answers = _decision_by_products(estimator, X)
            return None if answers is None else Outputs(answers)
        if len(estimator.classes_) > 2 or hasattr(estimator, "predict_proba"):
            return None
        decision = _decision_by_products(estimator, X)
        decision = estimator.decision_function(X) if decision is None else decision
        return Outputs(estimator.classes_[(decision >= 0).astype(int)], scores_from_decision(decision))


def _scaled_gamma(factor: float, X: np.ndarray) -> float:
    return float(factor / (X.shape[1] * X.var() or 1.0))


def _decision_by_products(machine: Any, X: np.ndarray) -> np.ndarray | None:
    """None where the machine's own way is as quick, or the only one."""
    vectors = getattr(machine, "support_vectors_", None)
    if not (isinstance(vectors, np.ndarray) and isinstance(X, np.ndarray) and machine.kernel == "rbf"):
        return None
    if len(X) < FEWEST_ROWS_FOR_PRODUCTS or not len(vectors):
        return None
    if np.sqrt(machine._gamma) * np.ptp(vectors, axis=0).max() > MOST_KERNEL_WIDTHS:
        return None
    return rbf_times(X, vectors, machine._gamma, machine.dual_coef_.T)[:, 0] + machine.intercept_[0]


SVM = SvmFamily(
    "svm",
    "sklearn.svm:SVC",
    "sklearn.svm:SVR",
    evaluator="tuner.models.svm.evaluator:SvmFolds",
    scaling="rank",
    imputation="flag",
    own_params=("gamma_factor", "damp_redundancy", "landmarks"),
    optimizer="pso",
    trials=500,
    has_kernels=True,
    trusted_types=(
        "tuner.models.redundancy.RedundancyDamper",
        "tuner.models.svm.landmarks.LandmarkSVC",
        "tuner.models.svm.landmarks.LandmarkSVR",
    ),
)
