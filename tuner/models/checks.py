"""Checking a parameter's value."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tuner.errors import InputError


def whole_number(name: str, value: Any, most: int, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
    return int(value)


def row_weights(sample_weight: ArrayLike | None, n_rows: int) -> np.ndarray:
    """A weight for each row: 1 where none are given."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = np.array(sample_weight, np.float64)
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight must hold one weight for each of the {n_rows:,} rows.")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.max() > 0):
        raise InputError("sample_weight must hold finite weights, none negative and not all zero.")
    return weights
