"""Intervals for a score on outer folds, and for the difference of two. docs/validation.md has the method."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from tuner.data.dataset import Dataset
from tuner.evaluation.metrics import Metric, Predictions
from tuner.store.layout import Record

LEVEL = 0.95
MOST_GROUPS = 200
FEWEST_GROUPS = 20
JACKKNIFE_ROWS = 1_000_000  # rows scored in all, which bounds the groups of a large table
FEWEST_PERIODS = 3


class Interval(NamedTuple):
    value: float
    low: float
    high: float

    def record(self) -> Record:
        return {key: number if math.isfinite(number) else None for key, number in self._asdict().items()}


@dataclass(frozen=True)
class Resampling:
    """How the held-out rows depend on each other."""

    groupings: list[np.ndarray]  # a group per row: by entity, and by period where periods are held out
    overlap: float  # held-out rows over the rows of one training set

    @classmethod
    def of(cls, dataset: Dataset, rows: np.ndarray, overlap: float, by_period: bool) -> "Resampling":
        most = min(MOST_GROUPS, max(FEWEST_GROUPS, JACKKNIFE_ROWS // len(rows)))
        entities = dataset.entities[rows] if dataset.entities is not None else rows
        units = np.unique(entities if np.ptp(entities) else rows, return_inverse=True)[1]
        groupings = [np.random.default_rng(0).permutation(units.max() + 1)[units] % most]
        if by_period and dataset.periods is not None:
            periods = np.unique(dataset.periods.ordinals[rows], return_inverse=True)[1]
            if (count := periods.max() + 1) >= FEWEST_PERIODS:
                groupings.append(periods * min(count, FEWEST_GROUPS) // count)  # neighbours stay together
        return cls(groupings, overlap)

    def replicates(self, metric: Metric, held_out: Predictions) -> list[np.ndarray]:
        """For each grouping, the score with each group left out."""
        if len(held_out.truth) < 2:
            return [np.array([])]
        return [
            np.array([metric(held_out.take(grouping != group)) for group in range(grouping.max() + 1)])
            for grouping in self.groupings
        ]

    def margin(self, replicates: list[np.ndarray], level: float = LEVEL) -> float:
        """Half an interval: the jackknife's, widened as Nadeau and Bengio do for shared training rows."""
        finite = [scores[np.isfinite(scores)] for scores in replicates]
        if len(finite[0]) < 2:
            return math.inf
        # Periods add only what they vary beyond entities; Satterthwaite gives the sum's degrees of freedom.
        variance = spread = 0.0
        for scores in (scores for scores in finite if len(scores) >= 2):
            added = max((len(scores) - 1) * float(scores.var()) - variance, 0.0)
            variance, spread = variance + added, spread + added**2 / (len(scores) - 1)
        freedom = variance**2 / spread if spread else 1.0
        return float(stdtrit(freedom, (1 + level) / 2)) * math.sqrt(variance * (1 + self.overlap))


def estimate(metric: Metric, held_out: Predictions, resampling: Resampling) -> Interval:
    """The score, with an interval that is skewed to stay within the metric's range."""
    value = metric(held_out)
    margin = resampling.margin(resampling.replicates(metric, held_out))
    if not math.isfinite(value + margin):
        return Interval(value, -math.inf, math.inf)
    return Interval(value, *_SHAPES[metric.kind](value, margin, held_out, resampling))


def _share(value: float, margin: float, held_out: Predictions, resampling: Resampling) -> tuple[float, float]:
    """Wilson's interval, at the sample size that `margin` implies."""
    if margin > 1e-9 and 0 < value < 1:
        weight = margin**2 / (value * (1 - value))
    elif 0 < value < 1:
        return value, value  # a constant prediction scores the same on any rows
    else:  # no error seen is not no error: count the groups of the rarest class
        groups = resampling.groupings[0]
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


_SHAPES: dict[str, Callable[..., tuple[float, float]]] = {
    "share": _share,
    "error": _error,
    "r2": _r2,
    "correlation": _correlation,
}
