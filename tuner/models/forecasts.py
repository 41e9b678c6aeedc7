"""Baselines that forecast from the target's own past, and use no feature."""

import warnings
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
lazy from statsmodels.tsa.arima.model import ARIMA

from tuner.data.dataset import Dataset, Target
from tuner.data.forward import Split
from tuner.models.folds import Outputs

FEWEST_FOR_ARIMA = 5  # observations; a shorter history gets its last value
ARIMA_ORDERS = list(product((0, 1), (0, 1), (0, 1)))


def last_value(dataset: Dataset, target: Target, split: Split) -> Outputs:
    """No change. Where the last value is unknown, the training rows' mean or commonest class."""
    train, test = split
    assert target.last is not None
    known = target.values[train]
    usual = np.bincount(known).argmax() if dataset.n_classes else known.mean()
    prediction = np.where(np.isnan(target.last[test]), usual, target.last[test]).astype(known.dtype)
    return Outputs(prediction, np.eye(dataset.n_classes)[prediction] if dataset.n_classes else None)


def arima(dataset: Dataset, target: Target, split: Split) -> Outputs:
    """One ARIMA per entity, fitted on what is known in its first test period, then fed each new value."""
    assert dataset.periods is not None and target.last is not None
    test, horizon = split[1], dataset.horizon
    periods = dataset.periods.ordinals
    entities = np.zeros(len(dataset), dtype=np.int64) if dataset.entities is None else dataset.entities
    prediction = last_value(dataset, target, split).prediction
    for entity in np.unique(entities[test]):
        rows = np.flatnonzero(entities == entity)
        step = periods - periods[rows].min()
        series = np.full(step[rows].max() + horizon + 1, np.nan)
        series[step[rows] + horizon] = target.values[rows]
        series[step[rows]] = target.last[rows]
        tested = np.flatnonzero(entities[test] == entity)
        model = _fit_arima(series[: step[test[tested]].min() + 1])
        for position in tested if model else ():
            forecast = model.apply(series[: step[test[position]] + 1]).forecast(horizon)[-1]
            prediction[position] = forecast if np.isfinite(forecast) else prediction[position]
    return Outputs(prediction)


def _fit_arima(history: np.ndarray) -> Any:
    """The order with the lowest AIC among those the history is long enough for; None if there is none."""
    known = np.count_nonzero(~np.isnan(history))
    fits = []
    for order in ARIMA_ORDERS:
        if known >= FEWEST_FOR_ARIMA + 2 * (order[0] + order[2]):
            with suppress(ValueError, np.linalg.LinAlgError), warnings.catch_warnings(action="ignore"):
                model = ARIMA(history, order=order)
                model.loglikelihood_burn = 1  # every order is judged on the same observations
                fits.append(model.fit(cov_type="none"))
    return min((fit for fit in fits if np.isfinite(fit.aic)), key=lambda fit: fit.aic, default=None)


FORECASTS = {"last-value": last_value, "arima": arima}
FOR_NUMBERS_ONLY = ("arima",)
