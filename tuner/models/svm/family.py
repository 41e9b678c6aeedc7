"""scikit-learn's SVC and SVR as a family."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from sklearn.pipeline import Pipeline

from tuner.errors import InputError
from tuner.models.family import Family, Params, Setup
from tuner.models.folds import Training
from tuner.models.redundancy import RedundancyDamper

if TYPE_CHECKING:
    from tuner.evaluation.metrics import Task

AMPLE_ITERATIONS = 1_000_000


def iteration_limit(n_rows: int) -> int:
    """The default `max_iter` for this many training rows: ample for sound candidates, an end to the rest."""
    return max(AMPLE_ITERATIONS, 100 * n_rows)


@dataclass(frozen=True)
class SvmFamily(Family):
    def baseline(self, task: "Task") -> Params:
        return {"class_weight": "balanced"} if task == "classification" else {"target_scaling": "standard"}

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
        params = {"max_iter": iteration_limit(len(X)), **params}
        if (factor := params.pop("gamma_factor", None)) is not None:
            params["gamma"] = float(factor / (X.shape[1] * X.var() or 1.0))
        return super().build(params, training, setup)

    def labels_follow_scores(self, estimator: Any) -> bool:
        """More than two classes vote, and may tie."""
        return len(estimator.classes_) == 2 and not hasattr(estimator, "predict_proba")


SVM = SvmFamily(
    "svm",
    "sklearn.svm:SVC",
    "sklearn.svm:SVR",
    evaluator="tuner.models.svm.evaluator:SvmFolds",
    scaling="rank",
    imputation="flag",
    own_params=("gamma_factor", "damp_redundancy"),
    optimizer="pso",
    trials=500,
    has_kernels=True,
    trusted_types=("tuner.models.redundancy.RedundancyDamper",),
)
