"""A user's function or scikit-learn scorer as a metric. docs/metrics.md says what it receives."""

import hashlib
import inspect
import math
import pkgutil
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from tuner.errors import InputError
from tuner.evaluation.predictions import Predictions, Totals
from tuner.execution.signatures import signature_of

PROBABILITY_NAMES = ("y_score", "y_proba", "y_prob", "proba", "probability", "probabilities", "scores")
PROBE_ROWS = 240


class _Answers(BaseEstimator):
    """Stands in for a model before a scorer. It answers with predictions that were made already."""

    def __init__(self, held_out: Predictions, labels: np.ndarray | None) -> None:
        self.held_out = held_out
        self.labels = labels

    def predict(self, X: np.ndarray) -> np.ndarray:
        return _as_written(self.held_out.prediction, self.labels)


class _Numbers(RegressorMixin, _Answers):
    pass


class _Classes(ClassifierMixin, _Answers):
    labels: np.ndarray

    @property
    def classes_(self) -> np.ndarray:
        return np.sort(self.labels)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.held_out.class_scores[:, np.argsort(self.labels)]


def _as_written(values: np.ndarray, labels: np.ndarray | None) -> np.ndarray:
    """A copy, so that a function which writes to its arguments harms nothing."""
    return values.copy() if labels is None else labels[values]


@dataclass(frozen=True, eq=False)
class UserFormula:
    name: str
    function: Callable[..., float]
    labels: np.ndarray | None  # in the order of their codes; None for regression
    required: list[str]  # the function's parameters that have no default
    accepted: list[str]

    def __call__(self, held_out: Predictions, totals: Totals) -> np.ndarray:
        if totals.groups is None:
            return np.array([self.score(held_out)])
        scores = np.full(totals.cases, np.nan)
        with warnings.catch_warnings(action="ignore"):
            for case in range(totals.cases):
                with suppress(ValueError, ZeroDivisionError):  # its rows lack a class
                    scores[case] = self.score(held_out.take(totals.rows_of(case)))
        return scores

    def score(self, held_out: Predictions) -> float:
        options: dict[str, Any] = {}
        if held_out.weights is not None:
            if "sample_weight" not in self.accepted:
                raise InputError(
                    f"validation.metric: the rows are weighted, so {self.name} needs a "
                    "`sample_weight` parameter."
                )
            options["sample_weight"] = held_out.weights.copy()
        elif "sample_weight" in self.required:
            options["sample_weight"] = np.ones(len(held_out))
        truth = _as_written(held_out.truth, self.labels)
        if len(set(self.required) - {"sample_weight"}) == 3:  # a scorer: (estimator, X, y)
            model = _Numbers(held_out, None) if self.labels is None else _Classes(held_out, self.labels)
            return float(self.function(model, np.empty((len(truth), 0)), truth, **options))
        if self.labels is not None and set(self.accepted[1:2]) & set(PROBABILITY_NAMES):
            if len(self.labels) > 2:
                probabilities = _Classes(held_out, self.labels).predict_proba(truth)
                return float(self.function(truth, probabilities, **options))
            is_positive = (held_out.truth == held_out.positive).astype(int)
            probabilities = held_out.class_scores[:, held_out.positive].copy()
            return float(self.function(is_positive, probabilities, **options))
        if self.labels is not None and len(self.labels) == 2 and "pos_label" in self.accepted:
            options["pos_label"] = self.labels[held_out.positive]
        return float(self.function(truth, _as_written(held_out.prediction, self.labels), **options))


class UserMetric(NamedTuple):
    name: str
    formula: UserFormula
    sign: int
    needs_labels: bool
    code: str


def examine(metric: str | Callable[..., float], classes: Sequence[Any] | None) -> UserMetric:
    """Try a function on made-up predictions, to learn its direction and to fail before any search."""
    function = _imported(metric) if isinstance(metric, str) else metric
    name = metric if isinstance(metric, str) else _name_of(function)
    labels = None if classes is None else np.asarray(classes)
    good, bad = _probes(len(classes or ()))
    try:
        formula = UserFormula(name, function, labels, *_parameters(function))
        with warnings.catch_warnings(action="ignore"):
            scores = [formula.score(each) for each in (good, bad, replace(good, prediction=bad.prediction))]
    except Exception as error:
        raise InputError(
            f"validation.metric: {name} failed on trial predictions with {type(error).__name__}: {error}. "
            "It must take (y_true, y_pred) or (y_true, y_score), or be a scorer that reads no features, "
            "and return one number."
        ) from None
    higher_is_better = getattr(function, "greater_is_better", None)
    if higher_is_better is None:
        if scores[0] == scores[1] or math.isnan(scores[0] - scores[1]):
            raise InputError(
                f"validation.metric: {name} gives {scores[0]:g} for good predictions and {scores[1]:g} for "
                "bad ones, so it is not clear which way is better. Check it, or set its attribute "
                "`greater_is_better` to True or False."
            )
        higher_is_better = scores[0] > scores[1]
    needs_labels = labels is not None and scores[0] != scores[2]
    return UserMetric(name, formula, 1 if higher_is_better else -1, needs_labels, _code(function, scores))


def _imported(reference: str) -> Callable[..., float]:
    try:
        return pkgutil.resolve_name(reference)
    except Exception as error:
        raise InputError(f"validation.metric: cannot import {reference!r}: {error}") from None


def _name_of(function: Callable[..., float]) -> str:
    inner = getattr(function, "_score_func", None) or getattr(function, "func", function)  # scorer, partial
    name = getattr(inner, "__name__", type(inner).__name__).strip("<>")
    return f"user:{name}"  # never a built-in metric's name, which would stand for another formula


def _parameters(function: Callable[..., float]) -> tuple[list[str], list[str]]:
    """The names of those that must be given, and of all that may be."""
    parameters = signature_of(function).parameters.values()
    named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    return [each.name for each in named if each.default is each.empty], [each.name for each in named]


def _probes(n_classes: int) -> tuple[Predictions, Predictions]:
    """Predictions that are nearly right, and others that are mostly wrong."""
    random, fold = np.random.default_rng(0), np.zeros(PROBE_ROWS, dtype=np.int64)
    if not n_classes:
        truth = random.uniform(1, 100, PROBE_ROWS)
        near = truth * random.uniform(0.99, 1.01, PROBE_ROWS)
        return Predictions(truth, near, fold), Predictions(truth, 101 - near, fold)
    codes = np.arange(PROBE_ROWS) % n_classes

    def answers(right_share: float) -> Predictions:
        guess = np.where(random.random(PROBE_ROWS) < right_share, codes, (codes + 1) % n_classes)
        scores = 0.6 * np.eye(n_classes)[guess] + 0.4 * random.dirichlet(np.ones(n_classes), PROBE_ROWS)
        return Predictions(codes, guess, fold, scores)

    return answers(0.95), answers(0.2)


def _code(function: Callable[..., float], scores: list[float]) -> str:
    """Changes with the function's source, and with its answers, which also show its settings."""
    source = ""
    with suppress(OSError, TypeError):  # typed at a prompt, or not a plain function
        source = inspect.getsource(function)
    answers = " ".join(f"{score:.9g}" for score in scores)
    return hashlib.sha256(f"{source} {answers}".encode()).hexdigest()[:12]
