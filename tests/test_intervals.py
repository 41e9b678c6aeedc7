"""Intervals and paired tests, on simulated predictions whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tuner.data.dataset import Dataset
from tuner.evaluation.comparison import clearly_better, paired_test
from tuner.evaluation.metrics import METRICS
from tuner.evaluation.predictions import Predictions
from tuner.evaluation.resampling import Grouping, Resampling
from tuner.evaluation.summary import assess

MAE = METRICS["mae"]


def hits(right, truth):
    guess = np.where(right, truth, 1 - truth)
    return Predictions(truth, guess, np.zeros_like(truth), np.eye(2)[guess])


def errors(sizes):
    return Predictions(np.zeros(len(sizes)), sizes, np.zeros(len(sizes), dtype=int))


def grouped(groups, overlap, repeats=1):
    return Resampling([Grouping([groups] * repeats, groups.max() + 1)], overlap)


def interval(name, held_out, resampling):
    estimate = assess(METRICS[name], [held_out], resampling).estimate
    return estimate.value, estimate.low, estimate.high


def mae_test(first, second, resampling, comparisons=1):
    replicates = [resampling.replicates(MAE, [errors(sizes)]) for sizes in (first, second)]
    return paired_test(*replicates, resampling, comparisons)


def panel(banks, periods, horizon):
    about = pd.DataFrame({"target": 0.0, "period": np.arange(periods).repeat(banks)})
    about["entity"] = np.tile(np.arange(banks), periods)
    return Dataset(about[[]], about, "y", frequency="year", horizon=horizon)


def test_independent_rows_get_wilsons_interval():
    held_out = hits(np.arange(200) < 160, np.arange(200) % 2)
    expected = (0.8, 0.7391, 0.8495)
    assert interval("accuracy", held_out, grouped(np.arange(200), 0)) == pytest.approx(expected, abs=1e-3)


def test_copies_of_an_entitys_row_do_not_narrow_the_interval():
    right, truth = np.arange(50) < 40, np.arange(50) % 2
    once = interval("accuracy", hits(right, truth), grouped(np.arange(50), 1.0))
    repeated = hits(right.repeat(10), truth.repeat(10))
    assert interval("accuracy", repeated, grouped(np.arange(50).repeat(10), 1.0)) == pytest.approx(once)


def test_a_perfect_score_on_few_rows_is_not_certain():
    perfect = hits(np.ones(40, bool), (np.arange(40) < 5).astype(int))
    assert interval("balanced_accuracy", perfect, grouped(np.arange(40), 1.0))[1] < 0.8


def test_without_shared_rows_the_test_is_students_paired_one():
    first, second = np.random.default_rng(0).exponential(size=(2, 60))
    test = mae_test(first + 0.4, second, grouped(np.arange(60), 0), comparisons=3)
    expected = stats.ttest_rel(first + 0.4, second)
    assert (test.p_value, test.corrected_p_value) == pytest.approx((expected.pvalue, 3 * expected.pvalue))
    assert (test.difference.low, test.difference.high) == pytest.approx(
        expected.confidence_interval(1 - 0.05 / 3)
    )
    assert mae_test(first + 0.4, second, grouped(np.arange(60), 1.25)).p_value > test.p_value


def test_equal_predictions_do_not_differ():
    sizes = np.random.default_rng(0).exponential(size=60)
    assert mae_test(sizes, sizes, grouped(np.arange(60), 1.25)).p_value == 1


def test_repeats_give_a_mean_and_a_deviation_but_no_new_rows():
    sizes = np.random.default_rng(0).exponential(size=60)
    once = assess(MAE, [errors(sizes)], grouped(np.arange(60), 1.25))
    same = assess(MAE, [errors(sizes)] * 3, grouped(np.arange(60), 1.25, 3))
    assert same.estimate.low == pytest.approx(once.estimate.low)
    varied = assess(MAE, [errors(sizes + shift) for shift in (0, 1, 2)], grouped(np.arange(60), 1.25, 3))
    assert (varied.estimate.value, varied.deviation) == pytest.approx((sizes.mean() + 1, 1))
    assert varied.estimate.high - varied.estimate.low > once.estimate.high - once.estimate.low


def test_two_repeats_that_disagree_keep_an_interval_of_a_sensible_width():
    sizes, resampling = np.random.default_rng(0).exponential(0.01, size=60), grouped(np.arange(60), 1.25, 2)
    replicates = resampling.replicates(MAE, [errors(sizes), errors(sizes + 0.1)])
    assert 0.1 < resampling.standard_error(replicates).margin(1 - 0.05 / 15) < 0.4


def test_clearly_better_follows_the_metrics_direction():
    sizes = np.random.default_rng(0).exponential(size=(2, 60))
    small, large, resampling = [errors(sizes[0])], [errors(sizes[1] + 2)], grouped(np.arange(60), 1.25)
    assert clearly_better(MAE, small, large, resampling)
    assert not clearly_better(MAE, large, small, resampling)


def test_a_series_of_forecasts_gets_the_corrected_diebold_mariano_test():
    periods, horizon = 20, 3
    gaps = 0.3 + np.convolve(np.random.default_rng(1).normal(size=periods + 2), np.ones(3), "valid")
    resampling = Resampling.of(panel(1, periods, horizon), [np.arange(periods)], 0, by_period=True)
    centred = gaps - gaps.mean()
    covariances = np.correlate(centred, centred, "full")[periods - horizon : periods + horizon - 1] / periods
    correction = (periods + 1 - 2 * horizon + horizon * (horizon - 1) / periods) / periods
    paired = resampling.replicates(MAE, [errors(20 + gaps)])
    assert resampling.standard_error(paired).size ** 2 == pytest.approx(
        covariances.sum() / periods / correction
    )


def test_shocks_that_banks_share_and_that_last_are_not_taken_for_skill():
    random, banks, periods = np.random.default_rng(0), 30, 20
    rows, dataset = [np.arange(banks * periods)], panel(banks, periods, horizon=4)
    by_period, by_bank = (Resampling.of(dataset, rows, 0.5, flag) for flag in (True, False))
    alarms = []
    for _ in range(150):
        shocks = np.convolve(random.normal(size=periods + 3), np.ones(4), "valid").repeat(banks)
        first, second = 30 + shocks + random.normal(size=len(shocks)), np.full(len(shocks), 30.0)
        alarms.append([mae_test(first, second, resampling).is_clear for resampling in (by_period, by_bank)])
    with_periods, without = np.mean(alarms, axis=0)
    assert with_periods < 0.12 < 0.5 < without
