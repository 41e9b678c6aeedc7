"""Row weights: their scale, their product with class weights, and resampling for models that take none."""

from collections.abc import Mapping
from typing import Any

import numpy as np

MOST_MEAN_REPEATS = 10  # of a class's rows, when they are resampled


def normalised(weights: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Scaled so that rows of the rarest class, or all rows of a regression, weigh 1 on average.

    A penalty then means the same whatever the weights' unit, and a sample that keeps every rare event
    is penalised as the whole table would be.
    """
    if target.dtype.kind == "f":
        return weights / weights.mean()
    totals = np.bincount(target, weights)
    rarest = np.where(totals > 0, totals, np.inf).argmin()
    return weights / weights[target == rarest].mean()


def balanced(target: np.ndarray, weights: np.ndarray | None, n_classes: int = 0) -> np.ndarray:
    """For each class, the factor that gives all classes the same weight and the rows a mean weight of 1."""
    totals = np.bincount(target, weights, minlength=n_classes)
    return len(target) / (np.count_nonzero(totals) * np.where(totals > 0, totals, 1))


def times_class_weights(weights: np.ndarray, target: np.ndarray, class_weight: Any) -> np.ndarray:
    """Most of scikit-learn's estimators balance classes by their counts, which ignores row weights."""
    if class_weight is None:
        return weights
    if isinstance(class_weight, Mapping):
        factors = np.array([class_weight.get(code, 1.0) for code in range(target.max() + 1)])
    elif class_weight in ("balanced", "balanced_subsample"):
        factors = balanced(target, weights)
    else:
        raise ValueError(f'class_weight must be "balanced" or a weight by class, not {class_weight!r}')
    return weights * factors[target]


def resampled(weights: np.ndarray, target: np.ndarray, seed: int) -> np.ndarray:
    """Row positions, each as often as its weight says, give or take one."""
    groups = np.zeros(len(target), np.int64) if target.dtype.kind == "f" else target
    random = np.random.default_rng(seed)
    drawn = []
    for group in np.unique(groups):
        rows = random.permutation(np.flatnonzero(groups == group))
        ends = np.cumsum(weights[rows])
        count = int(np.clip(round(ends[-1]), 1, MOST_MEAN_REPEATS * len(rows)))
        evenly_spaced = (np.arange(count) + random.random()) * ends[-1] / count
        drawn.append(rows[np.searchsorted(ends, evenly_spaced).clip(max=len(rows) - 1)])
    return np.sort(np.concatenate(drawn))
