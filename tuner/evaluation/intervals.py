"""The 95% interval of a score, skewed to stay within its metric's range."""

import math
from collections.abc import Callable

import numpy as np

from tuner.evaluation.metrics import Metric
from tuner.evaluation.predictions import Predictions
from tuner.evaluation.resampling import Replicates, Resampling
from tuner.results import Estimate


def estimate(
    metric: Metric, replicates: Replicates, held_out: Predictions, resampling: Resampling
) -> Estimate | None:
    """None where the score is undefined. `held_out` is the first repeat."""
    if not math.isfinite(value := replicates.value):
        return None
    if not math.isfinite(margin := resampling.standard_error(replicates).margin()):
        return Estimate(value=value)
    low, high = _SHAPES[metric.kind](value, margin, held_out, resampling)
    return Estimate(value=value, low=low, high=high)


def _share(value: float, margin: float, held_out: Predictions, resampling: Resampling) -> tuple[float, float]:
    """Wilson's interval, at the sample size that `margin` implies."""
    if margin > 1e-9 and 0 < value < 1:
        weight = margin**2 / (value * (1 - value))
    elif 0 < value < 1:
        return value, value  # a constant prediction scores the same on any rows
    else:  # no error seen is not no error: count the groups of the rarest class
        groups = resampling.groupings[0].groups[0]
        weight = 1.96**2 / min(len(np.unique(groups[held_out.truth == c])) for c in np.unique(held_out.truth))
    centre = (value + weight / 2) / (1 + weight)
    half = math.sqrt(weight * value * (1 - value) + weight**2 / 4) / (1 + weight)
    return min(max(centre - half, 0.0), value), max(min(centre + half, 1.0), value)


def _error(value: float, margin: float, *_: object) -> tuple[float, float]:
    factor = math.exp(math.asinh(margin / value)) if value > 0 else 1.0  # a log scale that cannot explode
    return value / factor, value * factor


def _r2(value: float, margin: float, *_: object) -> tuple[float, float]:
    low, high = _error(1 - value, margin)
    return 1 - high, 1 - low


def _correlation(value: float, margin: float, *_: object) -> tuple[float, float]:
    if abs(value) >= 1:
        return value, value
    centre, half = math.atanh(value), margin / (1 - value**2)
    return math.tanh(centre - half), math.tanh(centre + half)


def _symmetric(value: float, margin: float, *_: object) -> tuple[float, float]:
    return value - margin, value + margin


_SHAPES: dict[str, Callable[..., tuple[float, float]]] = {
    "share": _share,
    "error": _error,
    "r2": _r2,
    "correlation": _correlation,
    "user": _symmetric,
}
