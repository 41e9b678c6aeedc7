"""scikit-learn's SVC and SVR on every fold of a study, in one compiled call per candidate."""

import math
import threading
from collections.abc import Mapping, Sequence
from functools import cached_property
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from tuner.models import lanes
from tuner.models.checks import row_weights
from tuner.models.folds import Fold, Outputs, scores_from_decision
from tuner.models.redundancy import damping, likeness
from tuner.models.svm import dual, machines, newton, parts, smo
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


class _Columns(NamedTuple):
    """What is known of the training rows in each fold and column."""

    source: np.ndarray  # the feature behind it; -1 marks padding
    mean: np.ndarray
    variance: np.ndarray
    reach: np.ndarray  # from its centre to its farthest value


class SvmFolds:
    """A `FoldEvaluator` for the RBF and linear kernels.

    Besides scikit-learn's parameters it takes `gamma_factor`, which multiplies `gamma="scale"`, and
    `damp_redundancy`, which puts a `RedundancyDamper` before the machine.
    """

    def __init__(self, folds: Sequence[Fold], n_classes: int) -> None:
        self._folds = folds
        self._n_classes = n_classes
        self._most_rows = max(len(fold.train) for fold in folds)
        self._defaults = {
            **(SVC_DEFAULTS if n_classes else SVR_DEFAULTS),
            "max_iter": iteration_limit(self._most_rows),
        }
        n_test = [len(fold.test) for fold in folds]
        shape = (len(folds), max(fold.train.shape[1] for fold in folds))
        length = max(len(fold.train) + len(fold.test) for fold in folds) + lanes.LANES
        self._tables = machines.Tables(
            values=np.zeros((*shape, length), np.float32),
            targets=np.zeros((len(folds), 0 if n_classes else self._most_rows), np.float32),
            class_starts=np.zeros((len(folds), max(n_classes, 2) + 1), np.int64),
            test_starts=np.cumsum([0, *n_test]),
        )
        self._columns = _Columns(np.full(shape, -1), *np.zeros((3, *shape)))
        self._weights, self._balanced = np.zeros((2, len(folds), self._most_rows))
        centres = [0.0 if n_classes else float(np.median(fold.target)) for fold in folds]
        with np.errstate(over="ignore", invalid="ignore"):  # what overflows is declined when it is used
            for index, fold in enumerate(folds):
                order = self._store_targets(index, fold, centres[index])
                self._store_values(index, fold.train[order], fold)

        has_class = np.diff(self._tables.class_starts) > 0
        n_present = has_class.sum(axis=1)
        # These three have an entry for each held-out row.
        self._present = np.repeat(has_class, n_test, axis=0)
        self._has_two_classes = np.repeat(n_present == 2, n_test)[:, None]
        self._target_centres = np.repeat(centres, n_test)
        self._mean_weight = self._weights.sum() / sum(len(fold.train) for fold in folds)
        self._can_fit = (
            n_present.min() >= 2 if n_classes else np.abs(self._tables.targets).max() < LARGEST_VALUE
        )

    def _store_targets(self, index: int, fold: Fold, centre: float) -> np.ndarray:
        """Return the order in which the training rows are stored."""
        n_rows = len(fold.train)
        weights = row_weights(fold.weights, n_rows)
        if self._n_classes:
            order = np.argsort(fold.target, kind="stable")
            self._balanced[index, :n_rows] = times_class_weights(weights, fold.target, "balanced")[order]
            counts = np.bincount(fold.target, minlength=max(self._n_classes, 2))
            self._tables.class_starts[index, 1:] = counts.cumsum()
        else:
            order = np.arange(n_rows)
            self._tables.targets[index, :n_rows] = fold.target - centre
            self._tables.class_starts[index, 1:] = n_rows
        self._weights[index, :n_rows] = weights[order]
        return order

    def _store_values(self, index: int, train: np.ndarray, fold: Fold) -> None:
        """Neither kernel's machine changes when the data is shifted, so centre it to spare float32.

        `train` is a copy, and is written over.
        """
        n_rows, n_columns = train.shape
        centre = np.median(train[:: 1 + n_rows // ROWS_FOR_CENTRE], axis=0)
        train -= centre
        values = self._tables.values[index, :n_columns]
        values[:, :n_rows] = train.T
        values[:, n_rows : n_rows + len(fold.test)] = (fold.test - centre).T
        offset = train.mean(axis=0)
        self._columns.source[index, :n_columns] = fold.source
        self._columns.mean[index, :n_columns] = centre + offset
        self._columns.variance[index, :n_columns] = np.einsum("ij,ij->j", train, train) / n_rows - offset**2
        self._columns.reach[index, :n_columns] = np.maximum(train.max(axis=0), -train.min(axis=0))

    def __call__(self, params: Mapping[str, Any], mask: np.ndarray) -> Outputs | None:
        settings = {**self._defaults, **params}
        if not (self._can_fit and len(settings) == len(self._defaults) and _is_covered(settings)):
            return None
        if landmarks_for(settings, self._most_rows):
            return None
        candidate = self._candidate(settings, mask)
        if candidate is None:
            return None
        _, n_columns, n_rows = self._tables.values.shape
        votes, margins = np.zeros(self._present.shape), np.zeros(self._present.shape)
        machines.fit_and_vote(self._tables, candidate, *_room(n_rows, n_columns), votes, margins)
        return self._outputs(votes, margins) if np.isfinite(margins).all() else None

    def _candidate(self, settings: Mapping[str, Any], mask: np.ndarray) -> machines.Candidate | None:
        """None if float32 or memory would not serve."""
        source, mean, variance, reaches = self._columns
        kept = mask[source] & (source >= 0)
        n_columns, reach = kept.sum(axis=1), np.where(kept, reaches, 0.0).max(axis=1)
        is_in_range = (reach < LARGEST_VALUE) & ((reach == 0) | (reach > 1 / LARGEST_VALUE))
        if not (n_columns.all() and is_in_range.all()):
            return None
        scales = kept.astype(np.float32)
        if settings["damp_redundancy"]:
            if kept.size * kept.shape[1] > MOST_LIKENESS_CELLS:
                return None
            scales *= damping(self._likeness @ scales[:, :, None])[:, :, 0]
            mean, variance = np.zeros_like(mean), np.where(kept, variance, 0.0) * scales**2
        gammas = _gammas(settings, mean, variance, kept, n_columns)
        typical_kernel = variance.sum(axis=1, where=kept).max() if settings["kernel"] == "linear" else 1
        is_balanced = bool(settings.get("class_weight"))
        if settings["C"] * (1 if is_balanced else self._mean_weight) * typical_kernel > LARGEST_TERM:
            return None
        if (np.sqrt(gammas) * np.maximum(reach, 1 / LARGEST_VALUE)).max() > MOST_KERNEL_WIDTHS:
            return None
        most_steps = int(settings["max_iter"])
        return machines.Candidate(
            scales=scales,
            n_columns=n_columns + n_columns % 2,
            gammas=gammas,
            weights=self._balanced if is_balanced else self._weights,
            C=float(settings["C"]),
            epsilon=float(settings.get("epsilon", 0.0)),
            # A low limit asks for libsvm's own path, cut short.
            stop=smo.Stop(float(settings["tol"]), most_steps, may_shortcut=most_steps >= AMPLE_ITERATIONS),
        )

    @cached_property
    def _likeness(self) -> np.ndarray:
        n_folds, width = self._columns.source.shape
        padded = np.zeros((n_folds, width, width), np.float32)
        for square, fold in zip(padded, self._folds, strict=True):
            square[: len(fold.source), : len(fold.source)] = likeness(fold.train)
        return padded

    def _outputs(self, votes: np.ndarray, margins: np.ndarray) -> Outputs:
        if not self._n_classes:
            return Outputs(margins[:, 0] + self._target_centres)
        if self._n_classes == 2:
            return Outputs(votes.argmax(axis=1), scores_from_decision(margins[:, 1]))
        # As in SVC.decision_function: margins only break ties between votes, unless one machine is all.
        decision = np.where(self._has_two_classes, margins, votes + margins / (3 * (np.abs(margins) + 1)))
        return Outputs(votes.argmax(axis=1), scores_from_decision(np.where(self._present, decision, -np.inf)))


def _room(n_rows: int, n_columns: int) -> tuple[dual.Dual, dual.Dual, newton.Newton]:
    """A thread keeps its last room, since touching fresh memory is a tenth of a large fit."""
    size = lanes.padded(n_rows), lanes.padded(n_columns)
    if getattr(_LAST, "size", None) != size:
        part = dual.allocate(min(size[0], parts.MOST_ROWS_IN_PART), size[1])
        _LAST.room, _LAST.size = (dual.allocate(*size), part, newton.allocate(size[0])), size
    return _LAST.room


def _gammas(
    settings: Mapping[str, Any],
    mean: np.ndarray,
    variance: np.ndarray,
    kept: np.ndarray,
    n_columns: np.ndarray,
) -> np.ndarray:
    if settings["kernel"] == "linear":
        return np.full(len(kept), dual.LINEAR)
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
