"""The truth of some splits' test rows, to set any model's outputs beside."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from tuner.data.dataset import Dataset
from tuner.data.forward import Split
from tuner.evaluation.predictions import Predictions
from tuner.models.folds import Outputs
from tuner.tables.spellings import MONTHS_IN

FEWEST_IN_A_STRETCH = 5  # rows, on average


class HeldOut:
    """The test rows of some splits, end to end.

    Attributes
    ----------
    rows, fold : ndarray
        Each row's position in the dataset, and its split, from 0.
    targets : list of Target
        The target as each split's training rows define it.
    """

    def __init__(self, dataset: Dataset, splits: Sequence[Split]) -> None:
        self.targets = [dataset.target(train) for train, _ in splits]
        self.rows = np.concatenate([test for _, test in splits])
        self.fold = np.repeat(np.arange(len(splits)), [len(test) for _, test in splits])
        self._units = None
        if dataset.scale_target:
            self._units = np.array([(target.offset, target.scale) for target in self.targets])[self.fold].T
        truths = [target.values[test] for target, (_, test) in zip(self.targets, splits, strict=True)]
        truth = self._for_scoring(np.concatenate(truths))
        self._perfect = described(Predictions(truth, truth, self.fold), dataset, self.rows)

    def beside(self, outputs: Outputs) -> Predictions:
        """`outputs` are for the test rows of every split, end to end."""
        return replace(self._perfect, prediction=self._for_scoring(outputs.prediction), scores=outputs.scores)

    def _for_scoring(self, values: np.ndarray) -> np.ndarray:
        return values if self._units is None else (values - self._units[0]) / self._units[1]


def described(predictions: Predictions, dataset: Dataset, rows: np.ndarray) -> Predictions:
    """Predictions for these rows of a dataset, with what it knows of them: weights, periods and classes."""
    period = year = stretch = None
    if dataset.periods is not None:
        period = dataset.periods.ordinals[rows]
        year = years_of(period, dataset.periods.frequency)
        if dataset.task == "regression" and not dataset.horizon:  # a forecast may take credit for the level
            stretch = stretches_of(predictions.fold, period)
    return replace(
        predictions,
        positive=dataset.positive,
        weights=None if dataset.weights is None else dataset.weights[rows],
        period=period,
        year=year,
        stretch=stretch,
        base_rate=dataset.base_rate,
    )


def stretches_of(fold: np.ndarray, period: np.ndarray) -> np.ndarray | None:
    """Each row's run of periods, where the folds test such runs one after another.

    Each refit catches up with a drifting target, so pooled rows would credit even a constant with skill.
    """
    spans = pd.Series(period).groupby(fold).agg(["min", "max"]).sort_values("min")
    starts = spans["min"][~(spans["min"] <= spans["max"].cummax().shift())].to_numpy()
    if len(starts) < 2 or len(period) < FEWEST_IN_A_STRETCH * len(starts):
        return None
    return np.searchsorted(starts, period, side="right") - 1


def years_of(periods: np.ndarray, frequency: str) -> np.ndarray | None:
    """The calendar year in which each period starts. None for numbered steps."""
    if frequency in MONTHS_IN:
        return periods * MONTHS_IN[frequency] // 12
    if frequency not in ("week", "day"):
        return None
    days = periods * 7 + 1 if frequency == "week" else periods  # as `date.toordinal` counts them
    dates = np.datetime64("0000-12-31") + days
    return dates.astype("datetime64[Y]").astype(np.int64) + 1970
