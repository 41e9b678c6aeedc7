"""Scores of pooled out-of-fold predictions. They run once a trial, so they skip scikit-learn's checks."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

Task = Literal["classification", "regression"]


@dataclass(frozen=True)
class Predictions:
    """Held-out rows of all folds, end to end. Classes are codes from 0."""

    truth: np.ndarray
    prediction: np.ndarray
    fold: np.ndarray
    scores: np.ndarray | None = None  # rows by classes
    positive: int = 1  # the class that precision and recall are about, when there are two

    def take(self, rows: np.ndarray) -> "Predictions":
        scores = None if self.scores is None else self.scores[rows]
        return Predictions(self.truth[rows], self.prediction[rows], self.fold[rows], scores, self.positive)

    @property
    def class_scores(self) -> np.ndarray:
        assert self.scores is not None, "only classifiers have scores"
        return self.scores

    @cached_property
    def confusion(self) -> np.ndarray:
        """Counts by true class (rows) and predicted class (columns)."""
        n = self.class_scores.shape[1]
        return np.bincount(self.truth * n + self.prediction, minlength=n * n).reshape(n, n)


@dataclass(frozen=True)
class Metric:
    name: str
    task: Task
    function: Callable[[Predictions], float]
    kind: Literal["share", "error", "r2", "correlation"]  # decides the shape of its interval

    @property
    def sign(self) -> int:
        """1 where higher is better, -1 where lower is."""
        return -1 if self.kind == "error" else 1

    def __call__(self, held_out: Predictions) -> float:
        return float(self.function(held_out))


def accuracy(held_out: Predictions) -> float:
    return np.count_nonzero(held_out.truth == held_out.prediction) / len(held_out.truth)


def balanced_accuracy(held_out: Predictions) -> float:
    rows = held_out.confusion.tolist()
    recalls = [row[code] / sum(row) for code, row in enumerate(rows) if any(row)]
    return sum(recalls) / len(recalls)


def _per_class(held_out: Predictions, totals: np.ndarray) -> float:
    """Hits over `totals` for the positive class of two, or else the mean over the classes that occur."""
    confusion = held_out.confusion
    shares = confusion.diagonal() / np.where(totals > 0, totals, 1)
    if len(shares) == 2:
        return shares[held_out.positive]
    return shares[confusion.sum(axis=0) + confusion.sum(axis=1) > 0].mean()


def precision(held_out: Predictions) -> float:
    return _per_class(held_out, held_out.confusion.sum(axis=0))


def recall(held_out: Predictions) -> float:
    return _per_class(held_out, held_out.confusion.sum(axis=1))


def f1(held_out: Predictions) -> float:
    return _per_class(held_out, (held_out.confusion.sum(axis=0) + held_out.confusion.sum(axis=1)) / 2)


def auc(held_out: Predictions) -> float:
    """Area under the ROC curve; with many classes, the mean of each against the rest.

    Rows are compared within their fold, since each fold's model has its own scale. Where no fold holds
    two classes, as in leave-one-out, they are pooled.
    """
    scores = held_out.class_scores
    areas = []
    for code in range(1 if scores.shape[1] == 2 else 0, scores.shape[1]):
        member = held_out.truth == code
        for fold in (held_out.fold, np.zeros_like(held_out.fold)):
            pairs = np.bincount(fold, member) @ np.bincount(fold, ~member)
            if pairs:
                areas.append(_pairs_won(scores[:, code], member, fold) / pairs)
                break
    return float(np.mean(areas)) if areas else math.nan


def _pairs_won(score: np.ndarray, member: np.ndarray, fold: np.ndarray) -> float:
    key = fold + 1j * score  # complex numbers sort by fold, then by score
    others, members = np.sort(key[~member]), key[member]
    below_or_tied = (others.searchsorted(members, "left") + others.searchsorted(members, "right")) / 2
    return (below_or_tied - others.real.searchsorted(members.real, "left")).sum()


def rmse(held_out: Predictions) -> float:
    return math.sqrt(np.mean(np.square(held_out.truth - held_out.prediction)))


def mae(held_out: Predictions) -> float:
    return np.mean(np.abs(held_out.truth - held_out.prediction))


def r2(held_out: Predictions) -> float:
    spread = held_out.truth.var()
    return 1 - rmse(held_out) ** 2 / spread if spread else math.nan


def pearson_r(held_out: Predictions) -> float:
    if np.ptp(held_out.truth) == 0 or np.ptp(held_out.prediction) == 0:
        return 0.0
    return np.corrcoef(held_out.truth, held_out.prediction)[0, 1]


METRICS = {
    metric.name: metric
    for metric in (
        Metric("balanced_accuracy", "classification", balanced_accuracy, "share"),
        Metric("accuracy", "classification", accuracy, "share"),
        Metric("auc", "classification", auc, "share"),
        Metric("precision", "classification", precision, "share"),
        Metric("recall", "classification", recall, "share"),
        Metric("f1", "classification", f1, "share"),
        Metric("rmse", "regression", rmse, "error"),
        Metric("mae", "regression", mae, "error"),
        Metric("r2", "regression", r2, "r2"),
        Metric("pearson_r", "regression", pearson_r, "correlation"),
    )
}


def metrics_for(task: Task) -> dict[str, Metric]:
    """The metrics that suit a task, its default first."""
    return {name: metric for name, metric in METRICS.items() if metric.task == task}
