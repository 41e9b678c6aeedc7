"""Extra trees with scikit-learn's interface and parameter names, on the compiled kernel."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from tuner.errors import InputError
from tuner.models.checks import row_weights, whole_number
from tuner.models.forest import kernel
from tuner.models.weights import times_class_weights

UNLIMITED = 2**31
NODES_AT_ONCE = 4_000_000
ROWS_AT_ONCE = 16_384  # when predicting
LARGEST_VALUE = 1e38  # so that a column's range is finite in float32


class _ExtraTrees(BaseEstimator):
    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_features: float | str | None = 1.0,
        max_depth: int | None = None,
        min_samples_leaf: int = 1,
        min_samples_split: int = 2,
        monotonic_cst: Sequence[int] | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.min_samples_split = min_samples_split
        self.monotonic_cst = monotonic_cst
        self.random_state = random_state

    def _grow(self, X: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        problem = self._problem(X, targets, weights)
        n_trees = whole_number("n_estimators", self.n_estimators, 100_000)
        seeds = np.random.default_rng(self.random_state).integers(2**64, size=n_trees, dtype=np.uint64)
        per_tree = 2 * (len(problem.weights) // problem.min_samples_leaf) + 1
        at_once = min(n_trees, max(1, NODES_AT_ONCE // per_tree))
        room, roots = kernel.allocate(problem), np.empty(n_trees, np.int64)
        nodes, means = np.empty(at_once * per_tree, kernel.NODE), np.empty((at_once * per_tree, len(targets)))
        grown_nodes, grown_means, done = [], [], 0
        for first in range(0, n_trees, at_once):
            batch = slice(first, first + at_once)
            count = kernel.grow(problem, room, seeds[batch], roots[batch], nodes, means)
            roots[batch] += done
            nodes["left"][:count][nodes["left"][:count] > 0] += done
            grown_nodes.append(nodes[:count].copy())
            grown_means.append(means[:count].astype(np.float32))
            done += count
        self.roots_, self.nodes_, self.means_ = roots, np.concatenate(grown_nodes), np.vstack(grown_means)
        self.n_features_in_ = X.shape[1]

    def _problem(self, X: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> kernel.Problem:
        directions = np.zeros(X.shape[1]) if self.monotonic_cst is None else np.asarray(self.monotonic_cst)
        if directions.shape != X.shape[1:] or (directions.any() and len(targets) > 1):
            raise InputError("monotonic_cst needs one direction per column, and at most two classes.")
        counted = weights > 0
        depth = UNLIMITED if self.max_depth is None else self.max_depth
        return kernel.Problem(
            kernel.padded(_in_float32(X if counted.all() else X[counted])),
            np.ascontiguousarray(targets[:, counted], np.float64),
            weights[counted] / weights.mean(),
            directions.astype(np.int64),
            self._columns_to_draw(X.shape[1]),
            whole_number("max_depth", depth, UNLIMITED),
            whole_number("min_samples_leaf", self.min_samples_leaf, UNLIMITED),
            whole_number("min_samples_split", self.min_samples_split, UNLIMITED, least=2),
        )

    def _columns_to_draw(self, n_columns: int) -> int:
        wanted = self.max_features
        if isinstance(wanted, Integral):
            return whole_number("max_features", wanted, UNLIMITED)
        if isinstance(wanted, Real) and 0 < float(wanted) <= 1:
            return max(1, int(float(wanted) * n_columns))
        named: dict[Any, float] = {
            "sqrt": math.sqrt(n_columns),
            "log2": math.log2(n_columns),
            None: n_columns,
        }
        if wanted not in named:
            raise InputError(f'max_features must be a share, a count, "sqrt" or "log2", not {wanted!r}.')
        return max(1, int(named[wanted]))

    def _mean_of_leaves(self, X: np.ndarray) -> np.ndarray:
        values = _in_float32(X)
        if values.shape[1] != self.n_features_in_:
            raise InputError(f"The forest needs {self.n_features_in_} columns, not {values.shape[1]}.")
        out = np.zeros((len(values), self.means_.shape[1]))
        room = np.empty((2, ROWS_AT_ONCE), np.uint32), np.empty(ROWS_AT_ONCE, kernel.WAITING)
        kernel.add_leaves(np.ascontiguousarray(values.T), self.roots_, self.nodes_, self.means_, *room, out)
        return out / len(self.roots_)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """The kernel checks no bounds, so a stored forest is checked as it is loaded."""
        super().__setstate__(state)
        if "nodes_" not in state:
            return
        self.roots_, self.means_ = (
            np.array(self.roots_, np.int64),
            np.array(self.means_, np.float32, order="C"),
        )
        self.nodes_ = nodes = np.array(self.nodes_, kernel.NODE)
        splits = np.flatnonzero(nodes["left"])
        if not (
            len(self.means_) == len(nodes)
            and ((self.roots_ >= 0) & (self.roots_ < len(nodes))).all()
            and ((splits < nodes["left"][splits]) & (nodes["left"][splits] < len(nodes) - 1)).all()
            and (nodes["column"] < self.n_features_in_).all()
        ):
            raise InputError("This forest is damaged: its nodes do not make trees.")


class ExtraTreesRegressor(RegressorMixin, _ExtraTrees):
    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        self.target_mean_, self.target_scale_ = float(np.mean(y)), float(np.std(y)) or 1.0
        weights = row_weights(sample_weight, len(y))
        self._grow(X, (y[None] - self.target_mean_) / self.target_scale_, weights)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self._mean_of_leaves(X)[:, 0] * self.target_scale_ + self.target_mean_


class ExtraTreesClassifier(ClassifierMixin, _ExtraTrees):
    """A classifier of class codes."""

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_features: float | str | None = "sqrt",
        max_depth: int | None = None,
        min_samples_leaf: int = 1,
        min_samples_split: int = 2,
        monotonic_cst: Sequence[int] | None = None,
        class_weight: str | Mapping[int, float] | None = None,
        random_state: int | None = 0,
    ) -> None:
        super().__init__(
            n_estimators,
            max_features=max_features,
            max_depth=max_depth,
            min_samples_leaf=min_samples_leaf,
            min_samples_split=min_samples_split,
            monotonic_cst=monotonic_cst,
            random_state=random_state,
        )
        self.class_weight = class_weight

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        self.classes_ = np.unique(y)
        weights = row_weights(sample_weight, len(y))
        weights = times_class_weights(weights, y, self.class_weight)
        told_apart = self.classes_[1:] if len(self.classes_) == 2 else self.classes_
        self._grow(X, y == told_apart[:, None], weights)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        shares = self._mean_of_leaves(X)
        if len(self.classes_) == 2:
            return np.hstack([1 - shares, shares])
        return shares / shares.sum(axis=1, keepdims=True)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def _in_float32(X: np.ndarray) -> np.ndarray:
    if np.isnan(X).any():
        raise InputError('extra-trees takes no gaps. Use imputation = "flag" or "median".')
    return np.clip(X, -LARGEST_VALUE, LARGEST_VALUE).astype(np.float32)
