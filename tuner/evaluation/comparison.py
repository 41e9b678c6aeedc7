"""Paired tests of two ways of making models, on the same held-out rows."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from tuner.evaluation.metrics import Metric
from tuner.evaluation.predictions import Predictions
from tuner.evaluation.resampling import LEVEL, Replicates, Resampling
from tuner.results import Estimate


class PairedTest(NamedTuple):
    difference: Estimate  # the first minus the second. Its interval allows for all the comparisons made
    p_value: float  # two-sided, allowing for shared rows and periods
    corrected_p_value: float  # and for the number of comparisons (Bonferroni)

    @property
    def is_clear(self) -> bool:
        return self.corrected_p_value < 1 - LEVEL


def paired_test(
    first: Replicates, second: Replicates, resampling: Resampling, comparisons: int = 1
) -> PairedTest:
    """Test whether two scores differ, as one of `comparisons` such tests."""
    paired = first - second
    gap, error = paired.value, resampling.standard_error(paired)
    margin = error.margin(1 - (1 - LEVEL) / comparisons)
    difference = Estimate(value=gap)
    if math.isfinite(margin):
        difference = Estimate(value=gap, low=gap - margin, high=gap + margin)
    p_value = error.p_value(gap)
    return PairedTest(difference, p_value, min(p_value * comparisons, 1.0))


def clearly_better(
    metric: Metric,
    first: Sequence[Predictions],
    second: Sequence[Predictions],
    resampling: Resampling,
    comparisons: int = 1,
) -> bool:
    """Whether `first` beats `second` by more than chance explains.

    Parameters
    ----------
    metric : Metric
    first, second : sequence of Predictions
        Those of each repeat.
    resampling : Resampling
        Of the rows that both predicted.
    comparisons : int
        How many such tests are made, which the level is corrected for.
    """
    replicates = resampling.replicates(metric, first), resampling.replicates(metric, second)
    test = paired_test(*replicates, resampling, max(comparisons, 1))
    return test.is_clear and metric.sign * test.difference.value > 0
