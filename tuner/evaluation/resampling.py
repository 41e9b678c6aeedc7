"""How far a score on held-out rows would move on other rows. docs/metrics.md has the method."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from tuner.evaluation.metrics import Metric
from tuner.evaluation.predictions import Predictions
lazy from tuner.data.dataset import Dataset

LEVEL = 0.95
MOST_GROUPS = 200
MOST_USER_GROUPS = 30  # a user's function is called once for each
MOST_PERIOD_GROUPS = 20
FEWEST_PERIODS = 3
# Two repeats give their variance one degree of freedom, which would make an interval many times wider
# than that of one run, although their mean can only be steadier.
FEWEST_SEED_FREEDOMS = 4
NO_DIFFERENCE = 1e-12


class StandardError(NamedTuple):
    size: float  # infinite where the rows are too few to tell
    freedom: float  # degrees of, for Student's t

    def margin(self, level: float = LEVEL) -> float:
        """Half the width of an interval."""
        return float(stdtrit(self.freedom, (1 + level) / 2)) * self.size

    def p_value(self, difference: float) -> float:
        """Two-sided, against no difference."""
        if not abs(difference) > NO_DIFFERENCE:
            return 1.0
        return float(2 * stdtr(self.freedom, -abs(difference) / self.size)) if self.size else 0.0


@dataclass(frozen=True)
class Replicates:
    """A score, and what it becomes with other seeds or fewer rows. Subtract two to pair them."""

    repeats: np.ndarray  # the score of each repeat
    left_out: list[np.ndarray]  # for each grouping, the repeats' mean score without each group

    @property
    def value(self) -> float:
        return float(self.repeats.mean())

    def __sub__(self, other: Replicates) -> Replicates:
        pairs = zip(self.left_out, other.left_out, strict=True)
        return Replicates(self.repeats - other.repeats, [mine - theirs for mine, theirs in pairs])


@dataclass(frozen=True)
class Grouping:
    """Held-out rows in groups. A row is in the same group in every repeat."""

    groups: list[np.ndarray]  # for each repeat, the group of each row
    count: int
    lags: int = 0  # how many of the following groups a group's errors reach into

    def at_most(self, count: int) -> Grouping:
        if self.count <= count:
            return self
        return replace(self, groups=[groups % count for groups in self.groups], count=count)


@dataclass(frozen=True)
class Resampling:
    """How the held-out rows depend on each other."""

    groupings: list[Grouping]  # by entity, and then by period where periods are held out
    overlap: float  # held-out rows over the rows of one training set

    @classmethod
    def of(cls, dataset: Dataset, rows: Sequence[np.ndarray], overlap: float, by_period: bool) -> Resampling:
        """`rows` holds each repeat's held-out rows, as positions in the dataset."""
        ends, every_row = np.cumsum([len(each) for each in rows])[:-1], np.concatenate(rows)
        together = every_row if dataset.groups is None else dataset.groups[every_row]  # entities, or copies
        units, count = _numbered(together if np.ptp(together) else every_row)
        dealt = np.random.default_rng(0).permutation(count)[units]
        groupings = [Grouping(np.split(dealt, ends), count).at_most(MOST_GROUPS)]
        if by_period and dataset.periods is not None:
            periods, count = _numbered(dataset.periods.ordinals[every_row])
            if count >= FEWEST_PERIODS:
                blocks = min(count, MOST_PERIOD_GROUPS)  # of neighbouring periods
                reach = max(dataset.gap, 1) - 1
                lags = min(math.ceil(reach * blocks / count), blocks // 3)
                groupings.append(Grouping(np.split(periods * blocks // count, ends), blocks, lags))
        return cls(groupings, overlap)

    def replicates(self, metric: Metric, repeats: Sequence[Predictions]) -> Replicates:
        left_out = []
        for grouping in self.groupings:
            if metric.kind == "user":
                grouping = grouping.at_most(MOST_USER_GROUPS)
            pairs = zip(repeats, grouping.groups, strict=True)
            scores = [metric.without_each(held_out, groups, grouping.count) for held_out, groups in pairs]
            left_out.append(np.mean(scores, axis=0))
        return Replicates(np.array([metric(held_out) for held_out in repeats]), left_out)

    def standard_error(self, replicates: Replicates) -> StandardError:
        """The jackknife's, widened as Nadeau and Bengio do for folds that share training rows."""
        if np.isfinite(replicates.left_out[0]).sum() < 2:
            return StandardError(math.inf, 1.0)
        parts: list[tuple[float, int]] = []  # variances that add up, each with its degrees of freedom
        for grouping, scores in zip(self.groupings, replicates.left_out, strict=True):
            if len(scores := scores[np.isfinite(scores)]) >= 2:
                variance = _jackknife_variance(scores, grouping.lags) * (1 + self.overlap)
                counted = sum(part for part, _ in parts)  # periods add only what they vary beyond entities
                parts.append((max(variance - counted, 0.0), len(scores) - 1))
        if (count := len(replicates.repeats)) > 1:
            parts.append(
                (float(replicates.repeats.var(ddof=1)) / count, max(count - 1, FEWEST_SEED_FREEDOMS))
            )
        total = sum(part for part, _ in parts)
        if not total > 0:
            return StandardError(0.0, 1.0)
        satterthwaite = 1 / sum((part / total) ** 2 / freedom for part, freedom in parts)
        return StandardError(math.sqrt(total), satterthwaite)


def _numbered(values: np.ndarray) -> tuple[np.ndarray, int]:
    """Whole numbers renumbered from 0 without gaps, and how many differ."""
    values = values - values.min()
    number = np.cumsum(np.bincount(values) > 0)
    return number[values] - 1, int(number[-1])


def _jackknife_variance(scores: np.ndarray, lags: int) -> float:
    """With lags, that of Diebold and Mariano's test, as Harvey, Leybourne and Newbold correct it."""
    count, centred = len(scores), scores - scores.mean()
    independent = (count - 1) / count * float(centred @ centred)
    if not 0 < lags < count - 1:
        return independent
    products = centred @ centred + 2 * sum(centred[lag:] @ centred[:-lag] for lag in range(1, lags + 1))
    serial = (count - 1) ** 2 / ((count - lags) * (count - lags - 1)) * float(products)
    return max(serial, independent)
