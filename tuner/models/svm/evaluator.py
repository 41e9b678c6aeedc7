"""scikit-learn's SVC and SVR on every fold of a study, in one compiled call per candidate."""

import math
import threading
from collections.abc import Mapping, Sequence
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np

from tuner.models.checks import row_weights
from tuner.models.folds import Fold, Outputs, scores_from_decision
from tuner.models.redundancy import damping, likeness
from tuner.models.svm import smo
from tuner.models.svm.family import AMPLE_ITERATIONS, iteration_limit, landmarks_for
from tuner.models.weights import times_class_weights

OWN_DEFAULTS = {"gamma_factor": 1.0, "damp_redundancy": False, "landmarks": "auto"}
SHARED_DEFAULTS = {"kernel": "rbf", "C": 1.0, "gamma": "scale", "tol": 1e-3, **OWN_DEFAULTS}
SVC_DEFAULTS = {**SHARED_DEFAULTS, "class_weight": None}
SVR_DEFAULTS = {**SHARED_DEFAULTS, "epsilon": 0.1}
ROWS_FOR_CENTRE = 400
MOST_LIKENESS_CELLS = 50_000_000

# Beyond these, float32 cannot be trusted and the estimator takes over.
LARGEST_VALUE = 1e12  # of a centred value or target, and of its reciprocal: squares must stay in range
MOST_KERNEL_WIDTHS = 2e3  # from a column's centre to its farthest value, or rounding would move neighbours
LARGEST_TERM = 2e6  # C times a typical kernel value, or rounding would rival the margin

_LAST = threading.local()


class SvmFolds:
    """A `FoldEvaluator` for the RBF and linear kernels.

    Besides scikit-learn's parameters it takes `gamma_factor`, which multiplies `gamma="scale"`, and
    `damp_redundancy`, which puts a `RedundancyDamper` before the machine.
    """

    def __init__(self, folds: Sequence[Fold], n_classes: int) -> None:
        self._folds = folds
        self._n_classes = n_classes
        self._n_train = np.array([len(fold.train) for fold in folds])
        n_test = [len(fold.test) for fold in folds]
        self._test_starts = np.cumsum([0, *n_test])
        self._most_rows = int(self._n_train.max())

        shape = (len(folds), max(fold.train.shape[1] for fold in folds))
        self._source = np.full(shape, -1)
        self._mean, self._variance, self._reach = np.zeros((3, *shape))
        self._values = np.zeros((*shape, max(self._n_train + n_test)), np.float32)
        self._targets = np.zeros((len(folds), 0 if n_classes else self._most_rows), np.float32)
        self._counts = np.zeros((len(folds), max(n_classes, 2)), np.int64)
        self._target_centre = np.zeros(len(folds))
        self._weights, self._balanced = np.zeros((2, len(folds), self._most_rows))
        with np.errstate(over="ignore", invalid="ignore"):  # what overflows is declined when it is used
            for index, fold in enumerate(folds):
                self._store(index, fold)

        self._class_starts = np.pad(self._counts.cumsum(axis=1), ((0, 0), (1, 0)))
        self._fold_of_row = np.repeat(np.arange(len(folds)), n_test)
        self._present = (self._counts > 0)[self._fold_of_row]
        n_present = np.count_nonzero(self._counts, axis=1)
        self._has_two_classes = (n_present == 2)[self._fold_of_row, None]
        self._can_fit = n_present.min() >= 2 if n_classes else np.abs(self._targets).max() < LARGEST_VALUE

    def _store(self, index: int, fold: Fold) -> None:
        """Neither kernel's machine changes when the data is shifted, so centre it to spare float32."""
        weights = row_weights(fold.weights, len(fold.train))
        if self._n_classes:
            order = np.argsort(fold.target, kind="stable")
            train = fold.train[order]
            self._balanced[index, : len(train)] = times_class_weights(weights, fold.target, "balanced")[order]
            self._weights[index, : len(train)] = weights[order]
            self._counts[index] = np.bincount(fold.target, minlength=self._counts.shape[1])
        else:
            train = fold.train
            self._weights[index, : len(train)] = weights
            self._counts[index, 0] = len(train)
            self._target_centre[index] = np.median(fold.target)
            self._targets[index, : len(train)] = fold.target - self._target_centre[index]
        centred = np.vstack([train, fold.test]) - np.median(
            train[:: 1 + len(train) // ROWS_FOR_CENTRE], axis=0
        )
        n_rows, n_columns = centred.shape
        self._values[index, :n_columns, :n_rows] = centred.T
        self._source[index, :n_columns] = fold.source
        self._mean[index, :n_columns] = train.mean(axis=0)
        self._variance[index, :n_columns] = train.var(axis=0)
        self._reach[index, :n_columns] = np.abs(centred[: len(train)]).max(axis=0)

    def __call__(self, params: Mapping[str, Any], mask: np.ndarray) -> Outputs | None:
        defaults = SVC_DEFAULTS if self._n_classes else SVR_DEFAULTS
        defaults = {**defaults, "max_iter": iteration_limit(self._most_rows)}
        settings = {**defaults, **params}
        if not (self._can_fit and settings.keys() == defaults.keys() and _is_covered(settings)):
            return None
        if landmarks_for(settings, self._most_rows):
            return None
        kept = np.append(mask, False)[self._source]  # a source of -1 marks padding
        n_columns = kept.sum(axis=1)
        if not n_columns.all():
            return None
        reach = self._reach.max(axis=1, where=kept, initial=0.0)
        if not reach.max() < LARGEST_VALUE or ((reach > 0) & (reach < 1 / LARGEST_VALUE)).any():
            return None
        values, mean, variance = self._values, self._mean, self._variance
        if settings["damp_redundancy"]:
            if kept.size * kept.shape[1] > MOST_LIKENESS_CELLS:
                return None
            damped = damping(self._likeness @ kept[:, :, None].astype(np.float32))
            values, mean, variance = values * damped, np.zeros_like(mean), variance * damped[:, :, 0] ** 2
        gammas = _gammas(settings, mean, variance, kept)
        typical_kernel = variance.sum(axis=1, where=kept).max() if settings["kernel"] == "linear" else 1
        weights = self._balanced if settings.get("class_weight") else self._weights
        if settings["C"] * weights.sum() / self._n_train.sum() * typical_kernel > LARGEST_TERM:
            return None
        if (np.sqrt(gammas) * np.maximum(reach, 1 / LARGEST_VALUE)).max() > MOST_KERNEL_WIDTHS:
            return None

        votes, margins = np.zeros((2, *self._present.shape))
        smo.fit_and_vote(
            values,
            self._targets,
            self._class_starts,
            self._test_starts,
            np.argsort(~kept, axis=1, kind="stable"),
            n_columns,
            gammas,
            float(settings["C"]) * weights,
            float(settings.get("epsilon", 0.0)),
            float(settings["tol"]),
            int(settings["max_iter"]),
            # A lower limit asks for libsvm's own path, cut short.
            int(settings["max_iter"]) >= AMPLE_ITERATIONS,
            *_room(self._most_rows, kept.shape[1]),
            votes,
            margins,
        )
        return self._outputs(votes, margins) if np.isfinite(margins).all() else None

    @cached_property
    def _likeness(self) -> np.ndarray:
        n_folds, width = self._source.shape
        padded = np.zeros((n_folds, width, width), np.float32)
        for square, fold in zip(padded, self._folds, strict=True):
            square[: len(fold.source), : len(fold.source)] = likeness(fold.train)
        return padded

    def _outputs(self, votes: np.ndarray, margins: np.ndarray) -> Outputs:
        if not self._n_classes:
            return Outputs(margins[:, 0] + self._target_centre[self._fold_of_row])
        if self._n_classes == 2:
            return Outputs(votes.argmax(axis=1), scores_from_decision(margins[:, 1]))
        # As in SVC.decision_function: margins only break ties between votes, unless one machine is all.
        decision = np.where(self._has_two_classes, margins, votes + margins / (3 * (np.abs(margins) + 1)))
        return Outputs(votes.argmax(axis=1), scores_from_decision(np.where(self._present, decision, -np.inf)))


def _room(n_rows: int, n_columns: int) -> tuple[smo.Dual, smo.Newton]:
    """A thread keeps its last room, since touching fresh memory is a tenth of a large fit."""
    size = (math.ceil(n_rows / smo.LANES) * smo.LANES, math.ceil(n_columns / smo.BLOCK) * smo.BLOCK)
    if getattr(_LAST, "size", None) != size:
        _LAST.room, _LAST.size = smo.allocate(*size), size
    return _LAST.room


def _gammas(
    settings: Mapping[str, Any], mean: np.ndarray, variance: np.ndarray, kept: np.ndarray
) -> np.ndarray:
    n_columns = kept.sum(axis=1)
    if settings["kernel"] == "linear":
        return np.full(len(kept), smo.LINEAR)
    if settings["gamma"] == "auto":
        return 1.0 / n_columns
    if settings["gamma"] != "scale":
        return np.full(len(kept), float(settings["gamma"]))
    # The variance of all kept values is that within their columns plus that between them.
    grand_mean = mean.sum(axis=1, where=kept) / n_columns
    between = np.where(kept, mean - grand_mean[:, None], 0.0) ** 2
    spread = (variance + between).sum(axis=1, where=kept)
    return float(settings["gamma_factor"]) / np.where(spread > 0, spread, 1.0)


def _is_covered(settings: Mapping[str, Any]) -> bool:
    gamma, factor, weight = settings["gamma"], settings["gamma_factor"], settings.get("class_weight")
    epsilon, max_iter = settings.get("epsilon", 0.0), settings["max_iter"]
    return (
        _is_one_of(settings["kernel"], "rbf", "linear")
        and all(_is_positive(value) for value in (settings["C"], settings["tol"], factor))
        and (
            _is_one_of(gamma, "scale") or (factor == 1 and (_is_one_of(gamma, "auto") or _is_positive(gamma)))
        )
        and (weight is None or _is_one_of(weight, "balanced"))
        and (_is_positive(epsilon) or (isinstance(epsilon, Real) and epsilon == 0))
        and (isinstance(max_iter, Integral) and 0 < int(max_iter) < 2**31)
    )


def _is_one_of(value: object, *names: str) -> bool:
    return isinstance(value, str) and value in names


def _is_positive(value: object) -> bool:
    return isinstance(value, Real) and 0 < float(value) < math.inf
