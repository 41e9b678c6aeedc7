"""The metrics that a study can be scored by. docs/metrics.md defines them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from tuner.data.settings import Costs
from tuner.errors import InputError, suggest
from tuner.evaluation import formulas, ranking
from tuner.evaluation.predictions import Predictions, Totals
from tuner.results import Task
lazy from tuner.evaluation.user_metric import examine

# A share lies in [0, 1], an error at or above 0, R² at or below 1 and a correlation in [-1, 1].
# Nothing is known of the range of a user's function.
Kind = Literal["share", "error", "r2", "correlation", "user"]

DEFAULT_TOP = 0.05
FOR_TWO_CLASSES = ("recall_at_top", "cost")
WEIGHTED_TO_BASE_RATE = ("log_loss", "brier", "cost")  # the others take a matched sample as it is


@dataclass(frozen=True)
class Metric:
    """Call it with `Predictions` for their score."""

    name: str
    task: Task
    formula: Callable[[Predictions, Totals], np.ndarray]
    kind: Kind
    sign: int = 1  # 1 where higher is better, -1 where lower is
    needs_labels: bool = False  # whether a classifier's cut-off changes the score
    top: float | None = None  # these two are the study's, whichever metric it is scored by
    costs: Costs | None = None
    code: str = ""  # a fingerprint of a user's function

    def __call__(self, held_out: Predictions) -> float:
        return float(self._scores(held_out)[0])

    def by_fold(self, held_out: Predictions) -> tuple[float, ...]:
        """Each fold's own score."""
        return tuple(self._scores(held_out, held_out.fold, held_out.fold.max() + 1).tolist())

    def without_each(self, held_out: Predictions, groups: np.ndarray, count: int) -> np.ndarray:
        """The score with each of `count` groups of rows left out."""
        return self._scores(held_out, groups, count, leaves_out=True)

    def _scores(
        self,
        held_out: Predictions,
        groups: np.ndarray | None = None,
        cases: int = 1,
        leaves_out: bool = False,
    ) -> np.ndarray:
        if held_out.base_rate and self.name in WEIGHTED_TO_BASE_RATE:
            held_out = held_out.at_base_rate()
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.formula(held_out, Totals(len(held_out), held_out.weights, groups, cases, leaves_out))

    @property
    def identity(self) -> str:
        """Equal for metrics that score and cut alike."""
        parts = [self.name, self.code]
        if self.name == "recall_at_top":
            parts.append(f"top={self.top or DEFAULT_TOP}")
        if self.costs:
            parts.append(f"miss={self.costs.miss} false_alarm={self.costs.false_alarm}")
        return " ".join(filter(None, parts))


# Those that need no settings.
METRICS = {
    metric.name: metric
    for metric in (
        Metric("balanced_accuracy", "classification", formulas.balanced_accuracy, "share", needs_labels=True),
        Metric("accuracy", "classification", formulas.accuracy, "share", needs_labels=True),
        Metric("auc", "classification", ranking.auc, "share"),
        Metric("precision", "classification", formulas.precision, "share", needs_labels=True),
        Metric("recall", "classification", formulas.recall, "share", needs_labels=True),
        Metric("f1", "classification", formulas.f1, "share", needs_labels=True),
        Metric("mcc", "classification", formulas.mcc, "correlation", needs_labels=True),
        Metric("average_precision", "classification", ranking.average_precision, "share"),
        Metric("log_loss", "classification", formulas.log_loss, "error", sign=-1),
        Metric("brier", "classification", formulas.brier, "error", sign=-1),
        Metric("rmse", "regression", formulas.rmse, "error", sign=-1),
        Metric("mae", "regression", formulas.mae, "error", sign=-1),
        Metric("r2", "regression", formulas.r2, "r2"),
        Metric("pearson_r", "regression", formulas.pearson_r, "correlation"),
    )
}


def metrics_for(task: Task, top: float | None = None, costs: Costs | None = None) -> dict[str, Metric]:
    """The built-in metrics that suit a task, its default first. `cost` is among them given `costs`."""
    metrics = [metric for metric in METRICS.values() if metric.task == task]
    if task == "classification":
        at_top = partial(ranking.recall_at_top, top=top or DEFAULT_TOP)
        metrics.append(Metric("recall_at_top", task, at_top, "share"))
        if costs:
            cost = partial(formulas.cost, miss=costs.miss, false_alarm=costs.false_alarm)
            metrics.append(Metric("cost", task, cost, "error", sign=-1, needs_labels=True))
    return {metric.name: replace(metric, top=top, costs=costs) for metric in metrics}


def make_metric(
    task: Task,
    metric: str | Callable[..., float],
    top: float | None = None,
    costs: Costs | None = None,
    classes: Sequence[Any] | None = None,
) -> Metric:
    """The metric that a study asks for.

    Parameters
    ----------
    task : {"classification", "regression"}
    metric : str or callable
        A built-in metric's name, "package.module:function", a function, or a scikit-learn scorer.
    top : float, optional
        The share of each period that `recall_at_top` examines.
    costs : object with `miss` and `false_alarm`, optional
        What each kind of mistake costs.
    classes : sequence, optional
        The labels as written, in the order of their codes. A user's function receives these.

    Raises
    ------
    InputError
        If the metric is unknown, or does not suit the target.
    """
    many_classes = classes is not None and len(classes) > 2
    if costs and (task == "regression" or many_classes):
        raise InputError("validation.costs: misses and false alarms need a target with two classes.")
    if callable(metric) or ":" in metric:
        user = examine(metric, (classes or (0, 1)) if task == "classification" else None)
        return Metric(
            user.name, task, user.formula, "user", user.sign, user.needs_labels, top, costs, user.code
        )
    metrics = metrics_for(task, top, costs)
    if metric in FOR_TWO_CLASSES and many_classes:
        raise InputError(f"validation.metric: {metric!r} needs a target with two classes.")
    if metric == "cost" and task == "classification" and not costs:
        raise InputError(
            "validation.metric: 'cost' needs validation.costs, such as { miss = 20, false_alarm = 1 }."
        )
    if metric not in metrics:
        raise InputError(f"validation.metric: {metric!r} is no metric for {task}. {suggest(metric, metrics)}")
    return metrics[metric]


def reported_metrics(metric: Metric, held_out: Predictions) -> dict[str, Metric]:
    """The study's own metric, and every built-in one that says something about these predictions."""
    metrics = metrics_for(metric.task, metric.top, metric.costs)
    if held_out.n_classes != 2 or (held_out.period is None and metric.top is None):
        metrics.pop("recall_at_top", None)
    return metrics | {metric.name: metric}
