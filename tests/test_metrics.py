import pickle
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as reference

from tuner.errors import InputError
from tuner.evaluation.held_out import stretches_of, years_of
from tuner.evaluation.metrics import METRICS, make_metric, metrics_for
from tuner.evaluation.predictions import Predictions

COSTS = SimpleNamespace(miss=20.0, false_alarm=1.0)
weighted_or_not = pytest.mark.parametrize("weighted", [False, True])


def classified(classes=2, seed=0, weighted=False, rows=240, levels=30):
    """Scores with ties, that say something about the truth."""
    random = np.random.default_rng(seed)
    truth = random.integers(classes, size=rows)
    scores = random.integers(1, levels, size=(rows, classes)) + levels // 4 * np.eye(classes)[truth]
    scores = scores / scores.sum(axis=1, keepdims=True)
    weights = random.lognormal(size=rows) if weighted else None
    return Predictions(truth, scores.argmax(axis=1), np.zeros(rows, dtype=int), scores, 1, weights)


def numbers(weighted=False):
    random = np.random.default_rng(0)
    truth, noise = random.normal(size=(2, 240))
    weights = random.lognormal(size=240) if weighted else None
    return Predictions(truth + 1e6, truth + 1e6 + noise, np.zeros(240, dtype=int), weights=weights)


def quarterly(held_out):
    period = 8000 + np.arange(len(held_out)) % 8
    return replace(held_out, period=period, year=period // 4, fold=period % 3, stretch=period % 8 // 3)


@weighted_or_not
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("seed", range(2))
def test_class_metrics_equal_scikit_learns(classes, seed, weighted):
    held_out = classified(classes, seed, weighted)
    labels = held_out.truth, held_out.prediction
    scores = held_out.truth, held_out.scores[:, 1] if classes == 2 else held_out.scores
    weights = {"sample_weight": held_out.weights}
    average = {"average": "binary" if classes == 2 else "macro", **weights}
    expected = {
        "accuracy": reference.accuracy_score(*labels, **weights),
        "balanced_accuracy": reference.balanced_accuracy_score(*labels, **weights),
        "precision": reference.precision_score(*labels, **average),
        "recall": reference.recall_score(*labels, **average),
        "f1": reference.f1_score(*labels, **average),
        "mcc": reference.matthews_corrcoef(*labels, **weights),
        "auc": reference.roc_auc_score(*scores, multi_class="ovr", **weights),
        "average_precision": reference.average_precision_score(*scores, **weights),
        "log_loss": reference.log_loss(*scores, **weights),
        "brier": reference.brier_score_loss(*scores, **weights),
    }
    assert {name: METRICS[name](held_out) for name in expected} == pytest.approx(expected, abs=1e-12)


@weighted_or_not
def test_number_metrics_equal_scikit_learns(weighted):
    held_out = numbers(weighted)
    pair, weights = (held_out.truth, held_out.prediction), {"sample_weight": held_out.weights}
    covariance = np.cov(*pair, aweights=held_out.weights)
    expected = {
        "rmse": reference.root_mean_squared_error(*pair, **weights),
        "mae": reference.mean_absolute_error(*pair, **weights),
        "r2": reference.r2_score(*pair, **weights),
        "pearson_r": covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1]),
    }
    assert {name: METRICS[name](held_out) for name in expected} == pytest.approx(expected, abs=1e-10)


@weighted_or_not
def test_constants_have_no_correlation_and_no_r2(weighted):
    held_out, constant = numbers(weighted), np.full(240, 0.1)
    assert METRICS["pearson_r"](replace(held_out, prediction=constant)) == 0
    assert np.isnan(METRICS["r2"](replace(held_out, truth=constant)))
    assert METRICS["mcc"](replace(classified(weighted=weighted), prediction=np.ones(240, int))) == 0


def test_auc_compares_rows_within_their_fold_unless_no_fold_has_two_classes():
    truth, second = np.array([0, 1, 0, 1]), np.array([0.1, 0.2, 0.7, 0.8])
    scores = np.column_stack([1 - second, second])
    assert METRICS["auc"](Predictions(truth, truth, np.array([0, 0, 1, 1]), scores)) == 1.0
    assert METRICS["auc"](Predictions(truth, truth, np.arange(4), scores)) == 0.75


@weighted_or_not
def test_average_precision_is_taken_within_years_and_weighted_by_their_positives(weighted):
    held_out = quarterly(classified(weighted=weighted))
    years = [held_out.take(held_out.year == year) for year in (2000, 2001)]
    each = [
        reference.average_precision_score(y.truth, y.scores[:, 1], sample_weight=y.weights) for y in years
    ]
    positives = [y.truth @ y.weights if weighted else y.truth.sum() for y in years]
    assert METRICS["average_precision"](held_out) == pytest.approx(np.average(each, weights=positives))


def test_a_single_series_is_not_ranked_one_row_at_a_time():
    pooled = classified()
    series = replace(pooled, period=np.arange(240), year=np.arange(240))
    for metric in (METRICS["average_precision"], make_metric("classification", "recall_at_top")):
        assert metric(series) == metric(pooled) < 0.9


@pytest.mark.parametrize("top", [0.01, 0.1, 0.25, 1.0])
def test_recall_at_top_counts_the_head_of_each_periods_list(top):
    held_out = quarterly(classified(levels=10**9))
    place = pd.Series(-held_out.scores[:, 1]).groupby(held_out.period).rank()
    expected = held_out.truth[place <= np.ceil(round(top * 30, 9))].sum() / held_out.truth.sum()
    assert make_metric("classification", "recall_at_top", top)(held_out) == pytest.approx(expected)


def test_tied_rows_share_the_places_and_a_weight_counts_as_copies():
    metric, held_out = make_metric("classification", "recall_at_top", 0.1), classified()
    assert metric(replace(held_out, scores=np.full((240, 2), 0.5))) == pytest.approx(0.1)
    copies = np.arange(240) % 3 + 1
    repeated = held_out.take(np.arange(240).repeat(copies))
    assert metric(replace(held_out, weights=copies.astype(float))) == pytest.approx(metric(repeated))


def test_cost_is_the_mean_price_of_the_mistakes_at_the_base_rate():
    metric, held_out = make_metric("classification", "cost", costs=COSTS), classified()
    (quiet, alarms), (misses, hits) = reference.confusion_matrix(held_out.truth, held_out.prediction)
    assert metric(held_out) == pytest.approx((20 * misses + alarms) / 240)
    expected = 0.03 * 20 * misses / (misses + hits) + 0.97 * alarms / (alarms + quiet)
    assert metric(replace(held_out, base_rate=0.03)) == pytest.approx(expected)
    assert pickle.loads(pickle.dumps(metric))(held_out) == metric(held_out)


@weighted_or_not
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_the_one_pass_jackknife_equals_scoring_without_each_group(classes, weighted):
    held_out = quarterly(classified(classes, 0, weighted) if classes else numbers(weighted))
    groups = np.random.default_rng(1).integers(7, size=240)
    for name, metric in metrics_for("classification" if classes else "regression", 0.1, COSTS).items():
        slow = [metric(held_out.take(groups != group)) for group in range(7)]
        assert metric.without_each(held_out, groups, 7) == pytest.approx(slow, abs=1e-9), name


@weighted_or_not
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_the_one_pass_fold_scores_equal_scoring_each_fold(classes, weighted):
    held_out = quarterly(classified(classes, 0, weighted) if classes else numbers(weighted))
    for name, metric in metrics_for("classification" if classes else "regression", 0.1, COSTS).items():
        slow = [metric(held_out.take(held_out.fold == fold)) for fold in range(3)]
        assert metric.by_fold(held_out) == pytest.approx(slow, abs=1e-9), name


@pytest.mark.parametrize("name", ["auc", "average_precision", "recall_at_top"])
def test_merging_levels_on_a_long_table_keeps_the_jackknifes_spread(name):
    held_out, metric = classified(rows=40_000, levels=10**9), make_metric("classification", name, 0.3)
    groups = np.arange(40_000) % 10
    slow = [metric(held_out.take(groups != group)) for group in range(10)]
    assert metric.without_each(held_out, groups, 10).std() == pytest.approx(np.std(slow), rel=0.05)


def test_catching_up_with_a_drifting_target_is_no_skill():
    period, noise = np.arange(100), np.random.default_rng(0).normal(size=100)
    fold = period // 20
    pooled = Predictions(10.0 * fold + noise, 10.0 * fold, fold)
    within = replace(pooled, stretch=stretches_of(fold, period))
    centred = noise - pd.Series(noise).groupby(fold).transform("mean")
    assert METRICS["r2"](pooled) > 0.99
    assert METRICS["r2"](within) == pytest.approx(1 - (noise @ noise) / (centred @ centred))
    assert METRICS["pearson_r"](within) == 0


def test_only_folds_that_follow_each_other_make_stretches():
    period = np.arange(100)
    assert stretches_of(period % 5, period) is None  # shuffled folds
    assert stretches_of(period, period) is None  # one row at a time
    by_period_and_entity = 2 * (period // 50) + period % 2
    assert stretches_of(by_period_and_entity, period).tolist() == (period // 50).tolist()


def test_days_and_weeks_fall_in_their_calendar_year():
    days = np.array([pd.Timestamp(day).toordinal() for day in ("2019-12-31", "2020-01-01", "2020-01-06")])
    assert years_of(days, "day").tolist() == [2019, 2020, 2020]
    assert years_of((days - 1) // 7, "week").tolist() == [2019, 2019, 2020]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("classification", "logloss"), "Did you mean 'log_loss'"),
        (("regression", "auc"), "no metric for regression"),
        (("classification", "cost"), "needs validation.costs"),
        (("classification", "recall_at_top", None, None, "abc"), "two classes"),
        (("regression", "rmse", None, COSTS), "two classes"),
        (("regression", "no_such_module:score"), "cannot import"),
        (("regression", lambda truth, guess: 1.0), "which way is better"),
        (("regression", lambda truth, guess: truth - guess), "return one number"),
    ],
)
def test_an_unfit_metric_is_refused_with_its_cause(arguments, message):
    with pytest.raises(InputError, match=message):
        make_metric(*arguments)


@weighted_or_not
@pytest.mark.parametrize(
    ("function", "twin"),
    [
        ("sklearn.metrics:f1_score", "f1"),
        ("sklearn.metrics:roc_auc_score", "auc"),
        ("sklearn.metrics:brier_score_loss", "brier"),
        (reference.get_scorer("roc_auc"), "auc"),
        (reference.make_scorer(reference.recall_score, pos_label="failed"), "recall"),
    ],
)
def test_a_users_function_sees_the_labels_as_written_and_gets_its_direction(function, twin, weighted):
    metric, twin = make_metric("classification", function, classes=["sound", "failed"]), METRICS[twin]
    held_out = classified(weighted=weighted, levels=10**9)
    assert metric(held_out) == pytest.approx(twin(held_out))
    assert (metric.sign, metric.needs_labels) == (twin.sign, twin.needs_labels)


def test_users_functions_of_numbers_and_of_many_classes():
    error = make_metric("regression", "sklearn.metrics:mean_absolute_error")
    scorer = make_metric("regression", reference.get_scorer("neg_mean_absolute_error"))
    assert (error.sign, scorer.sign) == (-1, 1)
    assert error(numbers()) == -scorer(numbers()) == pytest.approx(METRICS["mae"](numbers()))
    loss = make_metric("classification", reference.get_scorer("neg_log_loss"), classes=["b", "c", "a"])
    assert loss(classified(3)) == pytest.approx(-METRICS["log_loss"](classified(3)))


def test_a_function_that_cannot_take_weights_never_scores_weighted_rows():
    metric = make_metric("regression", lambda truth, guess: np.abs(truth - guess).mean())
    with pytest.raises(InputError, match="sample_weight"):
        metric(numbers(weighted=True))


def test_a_changed_function_is_another_metric():
    def identity(beta):
        return make_metric("classification", reference.make_scorer(reference.fbeta_score, beta=beta)).identity

    assert identity(2) == identity(2) != identity(3)
