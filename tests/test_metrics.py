import numpy as np
import pytest
from sklearn import metrics as reference

from tuner.evaluation.metrics import METRICS, Predictions


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("seed", range(3))
def test_class_metrics_equal_scikit_learns(classes, seed):
    random = np.random.default_rng(seed)
    truth, scores = random.integers(classes, size=90), random.integers(1, 5, size=(90, classes))
    scores = scores / scores.sum(axis=1, keepdims=True)
    guess = scores.argmax(axis=1)
    average = {"average": "binary" if classes == 2 else "macro"}
    expected = {
        "accuracy": reference.accuracy_score(truth, guess),
        "balanced_accuracy": reference.balanced_accuracy_score(truth, guess),
        "precision": reference.precision_score(truth, guess, **average),
        "recall": reference.recall_score(truth, guess, **average),
        "f1": reference.f1_score(truth, guess, **average),
        "auc": reference.roc_auc_score(truth, scores[:, 1] if classes == 2 else scores, multi_class="ovr"),
    }
    held_out = Predictions(truth, guess, np.zeros(90, dtype=int), scores)
    assert {name: METRICS[name](held_out) for name in expected} == pytest.approx(expected, abs=1e-12)


def test_number_metrics_equal_scikit_learns():
    truth, noise = np.random.default_rng(0).normal(size=(2, 50))
    guess = truth + noise
    expected = {
        "rmse": reference.root_mean_squared_error(truth, guess),
        "mae": reference.mean_absolute_error(truth, guess),
        "r2": reference.r2_score(truth, guess),
        "pearson_r": np.corrcoef(truth, guess)[0, 1],
    }
    held_out = Predictions(truth, guess, np.zeros(50, dtype=int))
    assert {name: METRICS[name](held_out) for name in expected} == pytest.approx(expected, abs=1e-12)


def test_auc_compares_rows_within_their_fold_unless_no_fold_has_two_classes():
    truth, second = np.array([0, 1, 0, 1]), np.array([0.1, 0.2, 0.7, 0.8])
    scores = np.column_stack([1 - second, second])
    assert METRICS["auc"](Predictions(truth, truth, np.array([0, 0, 1, 1]), scores)) == 1.0
    assert METRICS["auc"](Predictions(truth, truth, np.arange(4), scores)) == 0.75
