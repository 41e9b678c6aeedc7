"""The guided recipe's starting points and loss, on simulated tables and without a study around them."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, fbeta_score, log_loss

from tuner.data.dataset import Dataset
from tuner.data.settings import Costs
from tuner.evaluation.metrics import METRICS, Predictions, make_metric
from tuner.search.guidance import guidance_for
from tuner.search.guidance.error import relative_log_loss
from tuner.selection.calibration import calibrate, probabilities
from tuner.space import Mask, Space, parse_dimensions
from tuner.trial import Candidate

RANGE = {"C": {"low": 0.01, "high": 100, "log": True, "start": 1}}


def dataset_of(features, target, weights=None):
    frame = pd.DataFrame(features).rename(columns=str)
    about = pd.DataFrame({"target": target.astype(float if target.dtype.kind == "f" else int)})
    classes = None if target.dtype.kind == "f" else list(range(int(target.max()) + 1))
    return Dataset(frame, about if weights is None else about.assign(weight=weights), "y", classes)


def guided(dataset, most=None, metric=None, starts=(), rows=None, recipe="guided", **mask):
    space = Space(parse_dimensions(RANGE), len(dataset.names), Mask(1, most, **mask) if most else None)
    metric = metric or METRICS["accuracy" if dataset.classes else "rmse"]
    rows = np.arange(len(dataset)) if rows is None else rows
    return space, guidance_for(recipe, space, metric, dataset, rows, starts)


def lists(dataset, most, **options):
    """The features of each starting point."""
    space, guidance = guided(dataset, most, **options)
    return [set(np.flatnonzero(space.decode(point).mask).tolist()) for point in guidance.starts(0)]


def scored(truth, margins, weights=None):
    """Calibrated, as a search's objective hands them over."""
    scores = softmax(
        margins if margins.ndim == 2 else np.column_stack([0 * truth, margins.clip(-1e3, 1e3)]), axis=1
    )
    scores = probabilities(calibrate(scores, truth, weights), scores)
    return Predictions(truth, scores.argmax(axis=1), np.zeros(len(truth), int), scores, weights=weights)


def two_classes(rows=400, share=0.3, seed=0):
    """Classes, and margins that are good, and fair, at telling them apart."""
    random = np.random.default_rng(seed)
    truth = (random.random(rows) < share).astype(int)
    noise = random.normal(size=rows)
    return truth, 3 * truth + noise, truth + noise


@pytest.mark.parametrize("kind", ["number", "two classes", "four classes"])
def test_the_first_list_skips_copies_of_a_feature_that_it_has(kind):
    random = np.random.default_rng(0)
    table = random.normal(size=(300, 30))
    table[:, 1:10] = table[:, :1] + 0.05 * table[:, 1:10]
    signal = 1.5 * table[:, 0] + table[:, 20] + table[:, 25] + 0.5 * random.normal(size=300)
    target = {"number": signal, "two classes": signal > 0, "four classes": np.digitize(signal, [-2, 0, 2])}
    first = lists(dataset_of(table, target[kind]), 3)[0]
    assert {20, 25} < first and min(first) < 10


def test_categories_and_gaps_are_evidence_but_many_levels_are_not():
    random = np.random.default_rng(1)
    frame = pd.DataFrame(random.normal(size=(300, 8)))
    frame[8] = pd.Categorical(random.choice(list("abc"), 300))
    frame[9] = pd.Categorical(random.integers(30, size=300).astype(str))
    frame[10], frame[11] = 1.0, np.nan
    missing = random.random(300) < 0.3
    frame.loc[missing, 3] = np.nan
    signal = 2.0 * missing + 2.0 * (frame[8] == "b") + 0.35 * frame[5] + random.normal(size=300)
    assert lists(dataset_of(frame, signal.to_numpy()), 3)[0] == {3, 5, 8}


@pytest.mark.parametrize(("factors", "columns"), [(2, 1500), (3, 60), (4, 15)])
def test_features_that_work_only_together_are_a_starting_point(factors, columns):
    table = np.random.default_rng(2).normal(size=(300, columns))
    group = list(range(columns - 2 * factors, columns, 2))
    dataset = dataset_of(table, table[:, group].prod(axis=1) > 0)
    assert set(group) in lists(dataset, 5)
    assert set(group) in lists(dataset, columns)


def test_a_u_shaped_effect_and_a_pair_are_found_in_a_long_table_with_rare_events():
    random = np.random.default_rng(3)
    table = random.normal(size=(40_000, 20))
    risk = expit(-7 + table[:, 4] ** 2 + 1.5 * table[:, 7] * table[:, 9])
    assert {4, 7, 9} in lists(dataset_of(table, random.random(len(risk)) < risk), 3)


def test_only_the_training_rows_count_and_they_count_by_weight():
    table = np.random.default_rng(4).normal(size=(400, 6))
    early = np.arange(400) < 100
    target = np.where(early, table[:, 2], table[:, 4]) > 0
    assert lists(dataset_of(table, target), 1)[0] == {4}
    assert lists(dataset_of(table, target, np.where(early, 50.0, 1.0)), 1)[0] == {2}
    assert lists(dataset_of(table, target, early.astype(float)), 1)[0] == {2}
    rows, changed = np.flatnonzero(early), np.where(early[:, None], table, 1e6)
    expected = lists(dataset_of(table, target), 3, rows=rows)
    assert lists(dataset_of(changed, np.where(early, target, ~target)), 3, rows=rows) == expected


def test_the_others_are_chosen_for_what_they_add_to_kept_features():
    random = np.random.default_rng(5)
    table = random.normal(size=(300, 10))
    table[:, 1] = table[:, 0] + 0.2 * table[:, 1]
    found = lists(dataset_of(table, 3 * table[:, 0] + table[:, 5]), 3, keep=(1, 9))
    assert found[0] == {1, 5, 9}
    assert all({1, 9} <= features for features in found)


@pytest.mark.parametrize("target", [np.zeros(6), np.array([0, 0, 0, 0, 0, 1]), np.array([0, 0, 2, 2, 3, 3])])
def test_tables_that_tell_nothing_still_give_starting_points(target):
    assert all(1 <= len(features) <= 2 for features in lists(dataset_of(np.ones((6, 3)), target), 2))


def test_a_fronts_first_starting_points_cover_its_sizes():
    table = np.random.default_rng(6).normal(size=(100, 70))
    sizes = Mask(1, 70, front=True).sizes
    found = lists(dataset_of(table, table[:, 0]), 70, front=True)
    assert sorted(map(len, found[: len(sizes)])) == list(sizes)


@pytest.mark.parametrize("recipe", ["guided", "plain"])
@pytest.mark.parametrize("most", [None, 2])
def test_stated_starts_come_first(recipe, most):
    table = np.random.default_rng(7).normal(size=(50, 4))
    stated = [{"C": 0.1}, {"C": 10}]
    space, guidance = guided(dataset_of(table, table[:, 0]), most, starts=stated, recipe=recipe)
    assert [space.decode(point).params for point in guidance.starts(0)[:2]] == stated


def test_a_short_list_tries_each_stated_start_on_features_that_work_only_together():
    table = np.random.default_rng(2).normal(size=(200, 20))
    stated = [{"C": 0.1}, {"C": 10}]
    space, guidance = guided(dataset_of(table, table[:, 3] * table[:, 8] > 0), 4, starts=stated)
    candidates = map(space.decode, guidance.starts(0))
    on_the_pair = [each.params for each in candidates if np.flatnonzero(each.mask).tolist() == [3, 8]]
    assert on_the_pair[:2] == stated


def test_the_penalty_is_measured_from_the_nearest_start_and_falls_with_the_rows():
    def penalties(rows):
        table = np.random.default_rng(8).normal(size=(rows, 2))
        guidance = guided(dataset_of(table, table[:, 0]), starts=[{"C": 0.01}, {"C": 100}])[1]
        held_out = Predictions(table[:, 0], table[:, 1], np.zeros(rows, int))
        return [guidance.loss(Candidate({"C": C}), 1.0, held_out) for C in (0.01, 1, 100, 10)]

    assert penalties(100) == [0, 0, 0, pytest.approx(10 * 0.25**2 / 10)]
    assert penalties(400)[-1] == pytest.approx(penalties(100)[-1] / 2)


def test_the_shorter_list_wins_unless_the_longer_is_clearly_better():
    random = np.random.default_rng(9)
    table = random.normal(size=(200, 40))
    space, guidance = guided(dataset_of(table, table[:, 0] + table[:, 1] + random.normal(size=200)), 5)
    by_size = {int(each.mask.sum()): each for each in map(space.decode, guidance.starts(0)[:5])}
    held_out = Predictions(table[:, 0], table[:, 1], np.zeros(200, int))
    short = guidance.loss(by_size[2], 1.0, held_out)
    assert guidance.loss(by_size[5], 0.95, held_out) < short < guidance.loss(by_size[5], 0.995, held_out)
    stranger = replace(by_size[2], mask=np.isin(np.arange(40), [38, 39]))
    assert guidance.loss(stranger, 0.7, held_out) < short < guidance.loss(stranger, 0.95, held_out)


@pytest.mark.parametrize("share", [0.5, 0.01])
@pytest.mark.parametrize("name", ["average_precision", "balanced_accuracy", "cost"])
def test_the_error_is_scikit_learns_log_loss_after_platt_scaling(name, share):
    truth, _, margins = two_classes(20_000, share)
    weights = np.random.default_rng(1).uniform(0.5, 2, len(truth))
    by_class = {"balanced_accuracy": 1 / np.bincount(truth, weights), "cost": np.array([1, 20])}
    counted = weights * by_class.get(name, np.ones(2))[truth]
    platt = LogisticRegression(alpha=1e-9, tol=1e-8).fit(margins[:, None], truth, counted / counted.mean())
    constant = np.full(len(truth), np.average(truth, weights=counted))
    expected = log_loss(truth, platt.predict_proba(margins[:, None]), sample_weight=counted)
    expected /= log_loss(truth, constant, sample_weight=counted)
    metric = make_metric("classification", name, costs=Costs(miss=20, false_alarm=1))
    assert relative_log_loss(metric, scored(truth, margins, weights)) == pytest.approx(expected, abs=5e-3)


def test_reversed_constant_and_perfect_scores_have_sensible_errors():
    truth, good, _ = two_classes()
    metric = METRICS["f1"]
    assert relative_log_loss(metric, scored(truth, -good)) == pytest.approx(1, abs=0.01)
    assert relative_log_loss(metric, scored(truth, 0 * good)) == pytest.approx(1, abs=0.01)
    assert 0 < relative_log_loss(metric, scored(truth, np.where(truth, np.inf, -np.inf))) < 0.1


def test_a_base_rate_does_not_move_the_error_of_a_balanced_metric():
    truth, _, fair = two_classes(share=0.5)
    matched = scored(truth, fair)
    rarer = matched.scores * [0.97 / (1 - truth.mean()), 0.03 / truth.mean()]
    corrected = replace(matched, scores=rarer / rarer.sum(axis=1, keepdims=True), base_rate=0.03)
    errors = [relative_log_loss(METRICS["balanced_accuracy"], each) for each in (matched, corrected)]
    assert errors[0] == pytest.approx(errors[1])


def test_many_classes_are_judged_even_when_one_is_absent():
    random = np.random.default_rng(10)
    truth, noise = random.choice([0, 1, 3], 300), random.normal(size=(300, 4))
    errors = []
    for strength in (3, 1, 0):
        held_out = scored(truth, strength * np.eye(4)[truth] + noise)
        errors.append(relative_log_loss(METRICS["balanced_accuracy"], held_out))
    assert 0 < errors[0] < errors[1] < errors[2] == pytest.approx(1, abs=0.02)


def f2(y_true, y_pred):
    return fbeta_score(y_true, y_pred, beta=2)


def profit(y_true, y_score):
    return -1e6 - 1e4 * brier_score_loss(y_true, y_score)


@pytest.mark.parametrize(
    "name", [*(name for name, each in METRICS.items() if each.task == "classification"), "cost", f2, profit]
)
def test_class_scores_are_judged_whatever_their_scale_and_cut_off(name):
    truth, good, fair = two_classes()
    metric = make_metric("classification", name, costs=Costs(miss=5, false_alarm=1))
    guidance = guided(dataset_of(good[:, None], truth), metric=metric)[1]

    def loss(margins):
        held_out = scored(truth, margins)
        return guidance.loss(Candidate({"C": 1}), metric(held_out), held_out)

    assert loss(good) < loss(fair) - 0.3
    assert loss(0.1 * good - 3) == pytest.approx(loss(good), abs=0.02)
    assert loss(good) == round(loss(good), 7)


@pytest.mark.parametrize(("factor", "offset"), [(1e6, 0), (-1e-3, 0), (1, -500), (-2, 1e4)])
def test_a_users_metric_gives_the_same_loss_in_any_units(factor, offset):
    truth, noise = np.random.default_rng(11).normal(size=(2, 100))

    def losses(function):
        metric = make_metric("regression", function)
        guidance = guided(dataset_of(noise[:, None], truth), metric=metric)[1]
        tried = [Predictions(truth, truth + size * noise, np.zeros(100, int)) for size in (0, 0.1, 0.5, 9)]
        return [guidance.loss(Candidate({"C": 1}), metric(each), each) for each in tried]

    expected = losses(lambda y_true, y_pred: np.abs(y_true - y_pred).mean())
    assert expected == sorted(set(expected))
    found = losses(lambda y_true, y_pred: factor * np.abs(y_true - y_pred).mean() + offset)
    assert found == pytest.approx(expected, abs=1e-5)


def test_guidance_travels_to_a_worker_without_the_table():
    table = np.random.default_rng(12).normal(size=(1000, 20))
    guidance = guided(dataset_of(table, table[:, 0] > 0), 3)[1]
    sent = pickle.dumps(guidance)
    assert len(sent) < table.nbytes / 20
    np.testing.assert_array_equal(pickle.loads(sent).starts(1), guidance.starts(1))


def test_a_list_that_luck_picked_from_a_wide_table_must_be_far_better_to_win():
    random = np.random.default_rng(13)
    table = random.normal(size=(200, 1000))
    space, guidance = guided(dataset_of(table, table[:, 0] + table[:, 1] + random.normal(size=200)), 10)
    by_size = {int(each.mask.sum()): each for each in map(space.decode, guidance.starts(0)[:10])}
    held_out = Predictions(table[:, 0], table[:, 1], np.zeros(200, int))
    assert guidance.loss(by_size[2], 1.0, held_out) < guidance.loss(by_size[10], 0.8, held_out)
