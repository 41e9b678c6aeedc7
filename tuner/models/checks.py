"""Checking what an estimator is given."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.class_weight import compute_class_weight

from tuner.errors import InputError


def whole_number(name: str, value: Any, most: int, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
    return int(value)


def row_weights(given: ArrayLike | None, n_rows: int) -> np.ndarray:
    """A weight for each row: 1 where none are given."""
    if given is None:
        return np.ones(n_rows)
    weights = np.array(given, np.float64)
    if weights.shape != (n_rows,):
        raise InputError(f"Row weights must hold one number for each of the {n_rows:,} rows.")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.max() > 0):
        raise InputError("Row weights must be finite, none negative and not all zero.")
    return weights


def weights_of_labels(labels: np.ndarray, given: ArrayLike | None, class_weight: Any) -> np.ndarray:
    """Row weights times class weights, where those are stated as scikit-learn takes them."""
    classes, codes = np.unique(labels, return_inverse=True)
    weights = row_weights(given, len(labels))
    try:
        by_class = compute_class_weight(class_weight, classes=classes, y=labels, sample_weight=weights)
    except (TypeError, ValueError) as error:
        raise InputError(f"class_weight cannot be used: {error}") from error
    if not (np.isfinite(by_class).all() and by_class.min() >= 0 and by_class.max() > 0):
        raise InputError("class_weight must hold finite weights, none negative and not all zero.")
    return weights * by_class[codes]
