"""The fold evaluator for scikit-learn's decision trees."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from tuner.models.folds import Fold, Outputs
from tuner.models.tree import cart, cuts
from tuner.models.weights import balanced

CLASS_CRITERIA = {"gini": cuts.GINI, "entropy": cuts.ENTROPY, "log_loss": cuts.ENTROPY}
NUMBER_CRITERIA = {"squared_error": cuts.SQUARED_ERROR}
UNLIMITED = 2**31
LEAST_COUNTS = {"max_depth": 1, "min_samples_leaf": 1, "min_samples_split": 2}
DEFAULTS = {
    "max_depth": None,
    "min_samples_leaf": 1,
    "min_samples_split": 2,
    "min_impurity_decrease": 0.0,
    "ccp_alpha": 0.0,
    "random_state": None,
}


class TreeFolds:
    """Answers as `DecisionTreeClassifier` or `DecisionTreeRegressor` would, fitted on each fold.

    Where two cuts are equally good scikit-learn picks one at random, and this the same one every time.
    """

    def __init__(self, folds: Sequence[Fold], n_classes: int) -> None:
        self._n_classes = n_classes
        self._tables = _tabulate(folds, n_classes)
        self._fits_float32 = bool(np.isfinite(self._tables.values).all())
        self._n_features = self._tables.source.max(initial=-1) + 1
        self._criteria = CLASS_CRITERIA if n_classes else NUMBER_CRITERIA
        self._defaults = {**DEFAULTS, "criterion": "gini" if n_classes else "squared_error"}
        self._class_weights: dict[str | None, np.ndarray] = {None: np.ones((len(folds), max(n_classes, 1)))}
        if n_classes:
            self._defaults["class_weight"] = None
            self._class_weights["balanced"] = np.array(
                [balanced(fold.target, _unit_weights(fold), n_classes) for fold in folds]
            )

    def __call__(self, params: Mapping[str, Any], mask: np.ndarray) -> Outputs | None:
        rules, weighting = self._rules(params), params.get("class_weight")
        if rules is None or not _is_key(weighting, self._class_weights) or not self._fits_float32:
            return None
        if len(mask) < self._n_features:  # the kernel does not check its bounds
            raise IndexError(f"The mask has {len(mask)} entries for {self._n_features} features.")
        mask = np.array(mask, dtype=bool)  # a read-only or strided mask would compile the kernel again
        leaves = cart.predict_folds(self._tables, mask, self._class_weights[weighting], rules)
        return Outputs(leaves.argmax(axis=1), leaves) if self._n_classes else Outputs(leaves[:, 0])

    def _rules(self, params: Mapping[str, Any]) -> cuts.Rules | None:
        settings = {**self._defaults, **params}
        if settings["max_depth"] is None:
            settings["max_depth"] = UNLIMITED
        amounts = settings["min_impurity_decrease"], settings["ccp_alpha"]
        if not (
            len(settings) == len(self._defaults)
            and _is_key(settings["criterion"], self._criteria)
            and all(_is_count(settings[name], least) for name, least in LEAST_COUNTS.items())
            and all(isinstance(amount, Real) and 0.0 <= float(amount) < math.inf for amount in amounts)
        ):
            return None
        counts = (int(settings[name]) for name in LEAST_COUNTS)
        return cuts.Rules._make([self._criteria[settings["criterion"]], *counts, *map(float, amounts)])


def _is_key(value: Any, table: Mapping[Any, Any]) -> bool:
    return (value is None or isinstance(value, str)) and value in table


def _is_count(value: Any, least: int) -> bool:
    return isinstance(value, Integral) and least <= int(value) <= UNLIMITED


def _unit_weights(fold: Fold) -> np.ndarray:
    return np.ones(len(fold.target)) if fold.weights is None else fold.weights / fold.weights.mean()


def _tabulate(folds: Sequence[Fold], n_classes: int) -> cuts.Tables:
    sizes = np.array([(len(fold.train), len(fold.test)) for fold in folds], dtype=np.int64)
    shape = len(folds), max(len(fold.source) for fold in folds)
    n_rows = sizes.sum(axis=1).max()
    tables = cuts.Tables(
        values=np.zeros((*shape, n_rows), np.float32),
        order=np.zeros((*shape, n_rows), np.uint32),
        rank=np.zeros((*shape, n_rows), np.uint32),
        ones=np.zeros((*shape, n_rows // 64 + 1), np.uint64),
        rare_ranks=np.zeros((*shape, n_rows // 2 if n_classes == 2 else 0), np.int32),
        target=np.zeros((len(folds), n_rows)),
        weights=np.zeros((len(folds), n_rows)),
        is_weighted=any(fold.weights is not None for fold in folds),
        source=np.full(shape, -1, np.int64),
        sizes=sizes,
        logs=np.log2(np.maximum(np.arange(n_rows + 2), 1)),
    )
    for index, fold in enumerate(folds):
        rows, columns = fold.train.shape
        values = tables.values[index, :columns]
        with np.errstate(over="ignore"):  # such a table goes to the estimator, which says what is wrong
            values[:, : rows + len(fold.test)] = np.vstack([fold.train, fold.test]).T
        # Equal values go in a shuffled order. In the table's own, they may seem to part the classes,
        # and the kernel would scan them in vain.
        shuffled = np.random.default_rng(0).permutation(rows)
        train = values[:, shuffled]
        order = shuffled[train.argsort(axis=1, kind="stable")]
        tables.order[index, :columns, :rows] = order
        np.put_along_axis(tables.rank[index, :columns], order, np.arange(rows), axis=1)
        tables.target[index, :rows] = fold.target
        tables.weights[index, :rows] = _unit_weights(fold)
        tables.source[index, :columns] = np.where(train.max(axis=1) > train.min(axis=1), fold.source, -1)
        if n_classes == 2:
            labels, counts = fold.target[order], np.bincount(fold.target, minlength=2)
            ones = np.packbits(labels, axis=1, bitorder="little")
            tables.ones[index, :columns].view(np.uint8)[:, : ones.shape[1]] = ones
            rare_ranks = np.nonzero(labels == counts.argmin())[1]
            tables.rare_ranks[index, :columns, : counts.min()] = rare_ranks.reshape(columns, counts.min())
    return tables
