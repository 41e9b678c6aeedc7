"""Calibration against scikit-learn, and on the rows that break a plain logistic fit."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

from tuner.selection import scaling
from tuner.selection.calibration import calibrate, probabilities, smoothed_targets


def two_columns(risk):
    return np.column_stack([1 - risk, risk])


def calibrated(scores, truth, weights=None):
    return probabilities(calibrate(scores, truth, weights), scores)


@pytest.mark.parametrize("weighted", [False, True])
def test_two_classes_agree_with_a_logistic_regression_on_the_margin(weighted):
    random = np.random.default_rng(0)
    margin = random.normal(size=4000)
    truth = (random.uniform(size=4000) < expit(2 * margin - 2)).astype(int)
    weights = random.uniform(0.2, 5, 4000) if weighted else None
    reference = LogisticRegression(alpha=1e-9).fit(margin[:, None], truth, weights)
    ours = calibrated(two_columns(expit(5 * margin / 2)), truth, weights)
    assert ours == pytest.approx(reference.predict_proba(margin[:, None]), abs=0.01)


def test_many_classes_recover_the_true_probabilities():
    random = np.random.default_rng(1)
    margins = random.normal(size=(6000, 4))
    true = softmax(1.5 * margins + [0, -1, -2, 1], axis=1)
    truth = (random.uniform(size=(6000, 1)) > true.cumsum(axis=1)).sum(axis=1)
    assert np.abs(calibrated(softmax(4 * margins, axis=1), truth) - true).mean() < 0.01


def test_a_weighted_sample_of_the_negatives_expects_the_events_that_happened():
    random = np.random.default_rng(2)
    margin = random.normal(size=100_000)
    truth = (random.uniform(size=len(margin)) < expit(2 * margin - 9)).astype(int)
    sample = (truth == 1) | (random.uniform(size=len(truth)) < 0.04)
    scores = two_columns(expit(margin))
    calibration = calibrate(scores[sample], truth[sample], np.where(truth[sample], 1.0, 25.0))
    assert probabilities(calibration, scores)[:, 1].sum() == pytest.approx(truth.sum(), rel=0.15)


def test_separable_rows_are_not_taken_for_certainty():
    truth = np.repeat([0, 1], [18, 2])
    assert calibrated(two_columns(truth.astype(float)), truth)[[0, -1], 1] == pytest.approx(
        [1 / 20, 3 / 4], abs=1e-4
    )


@pytest.mark.parametrize("seed", range(30))
def test_awkward_rows_give_probabilities_in_the_order_of_the_scores(seed):
    random = np.random.default_rng(seed)
    rows = int(random.choice([2, 5, 40, 300]))
    risk = expit(random.normal(size=rows) * random.choice([0, 1e-3, 1, 30])).round(random.choice([1, 6]))
    truth = [risk > 0.5, risk < 0.5, np.zeros(rows), np.arange(rows) == 0][seed % 4].astype(int)
    chances = calibrated(two_columns(risk), truth, random.choice([0.5, 1, 100], rows))
    assert (chances > 0).all() and chances.sum(axis=1) == pytest.approx(1)
    order = np.argsort(risk)
    assert (np.sign(np.diff(chances[order, 1])) == np.sign(np.diff(risk[order]))).all()


def test_scores_that_point_the_wrong_way_become_the_base_rate():
    risk = np.linspace(0.01, 0.99, 200)
    assert calibrated(two_columns(risk), (risk < 0.3).astype(int))[:, 1] == pytest.approx(59 / 200, abs=0.002)


def test_a_class_that_a_fold_never_saw_keeps_a_chance():
    truth = np.array([0, 1] * 30 + [2])
    scores = np.array([[0.9, 0.1, 0.0], [0.2, 0.8, 0.0]] * 30 + [[0.6, 0.4, 0.0]])
    chances = calibrated(scores, truth)
    assert 0.5 < chances[:, 2].sum() < 3 and (chances[:60].argmax(axis=1) == truth[:60]).all()


@pytest.mark.parametrize("spread", [0.1, 3, 300])
def test_the_short_form_for_two_classes_fits_as_the_general_one_does(spread, monkeypatch):
    random = np.random.default_rng(0)
    truth = random.integers(2, size=200)
    margins = random.standard_t(2, size=(2, 200)) + spread * np.eye(2)[:, truth]
    targets = smoothed_targets(truth, 2, random.lognormal(size=200))

    def fitted():
        slope, intercepts = scaling.fit_scaling(margins, targets)
        return scaling.softmax(slope * margins + intercepts[:, None])

    short = fitted()
    monkeypatch.setattr(scaling, "_TwoClasses", scaling._ManyClasses)
    assert short == pytest.approx(fitted(), abs=1e-5)
