"""The curves of the report, and the warning that a watchlist gives."""

from dataclasses import replace

import numpy as np
import pytest

from tuner.evaluation.curves import RATES, caught_curve, precision_curve, reliability, roc_curve
from tuner.evaluation.metrics import METRICS, make_metric
from tuner.evaluation.predictions import Predictions
from tuner.report.backtest import periods_of_warning


def risks(truth, chances, **about):
    fold = about.pop("fold", np.zeros(len(truth), dtype=int))
    return Predictions(truth, truth, fold, np.column_stack([1 - chances, chances]), **about)


def calibrated(rows, shift=0.0):
    random = np.random.default_rng(0)
    chances = 1 / (1 + np.exp(-(shift + 1.5 * random.normal(size=rows))))
    return (random.random(rows) < chances).astype(int), chances


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("folds", [1, 4, 600])
def test_the_areas_under_the_drawn_curves_are_the_reported_metrics(folds, weighted):
    truth, chances = calibrated(600)
    period, weights = np.arange(600) % 12, 1.0 + np.arange(600) % 5 if weighted else None
    held_out = risks(truth, chances.round(1), fold=np.arange(600) % folds, weights=weights)
    for each in (held_out, replace(held_out, period=period, year=period // 4)):
        assert np.trapezoid(roc_curve(each, 1), RATES) == pytest.approx(METRICS["auc"](each), abs=2e-3)
        area = np.trapezoid(precision_curve(each, 1), RATES)
        assert area == pytest.approx(METRICS["average_precision"](each), abs=2e-3)
        at_top = make_metric("classification", "recall_at_top", 0.1)(each)
        assert caught_curve(each, np.array([0.1, 1.0])) == pytest.approx([at_top, 1])


def test_true_probabilities_of_a_rare_event_lie_on_the_diagonal_and_inflated_ones_do_not():
    truth, chances = calibrated(100_000, shift=-5)
    bins = reliability(risks(truth, chances), 1)
    assert bins.rows.sum() == 100_000
    assert bins.predicted.max() > 0.15  # the few risky rows have bins of their own
    assert (np.abs(bins.observed - bins.predicted) < 3 * np.sqrt(bins.predicted / bins.rows)).all()
    inflated = reliability(risks(truth, np.sqrt(chances)), 1)
    assert (inflated.observed < 0.6 * inflated.predicted).all()


def test_a_matched_sample_is_judged_at_its_base_rate():
    bins = reliability(risks(np.arange(100) % 2, np.full(100, 0.03), base_rate=0.03), 1)
    assert (bins.predicted.tolist(), bins.observed.tolist()) == (pytest.approx([0.03]), pytest.approx([0.03]))


def test_warning_counts_from_when_a_bank_entered_the_list_for_good():
    listed_in = {"early": [1, 2, 3, 4], "relapsed": [0, 1, 4], "missed": [2, 3], "sound": [0]}
    banks, period = np.repeat([*listed_in, *"abcd"], 5), np.tile(np.arange(5), 8)
    is_listed = np.array([at in listed_in.get(bank, ()) for bank, at in zip(banks, period, strict=True)])
    chances = np.where(is_listed, 0.9, np.where(np.isin(banks, list("abcd")), 0.5, 0.1))
    event = np.where(np.isin(banks, ["early", "relapsed", "missed"]), 5.0, np.nan)
    event[banks == "a"] = 30  # long after the last tested period, so it was no event to catch
    held_out = risks((event - period <= 2).astype(int), chances, period=period)
    warnings = periods_of_warning(held_out, banks, event, top=0.25)
    assert warnings.to_dict() == {"early": 4, "relapsed": 1, "missed": 0}
