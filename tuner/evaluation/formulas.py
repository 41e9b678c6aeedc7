"""Metrics of labels, probabilities and numbers. Each gives one score for each case of its `Totals`.

They run once a trial, so they skip scikit-learn's checks. An undefined score is NaN.
"""

import numpy as np

from tuner.evaluation.predictions import Predictions, Totals

SMALLEST_PROBABILITY = float(np.finfo(float).eps)  # as scikit-learn clips
ROUNDING = 1e-12  # a covariance below this share of its terms is a constant's rounding error


def share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """`part` over `whole`, and 0 where the whole is 0."""
    return part / np.where(whole > 0, whole, 1)


def _counts(held_out: Predictions, totals: Totals) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cases by classes: the rows that were predicted rightly, that are in a class, and that are put in it."""
    n = held_out.n_classes
    confusion = totals.by_cell(held_out.truth * n + held_out.prediction, n * n).reshape(-1, n, n)
    return confusion.diagonal(axis1=1, axis2=2), confusion.sum(axis=2), confusion.sum(axis=1)


def _over_classes(held_out: Predictions, shares: np.ndarray, occurs: np.ndarray) -> np.ndarray:
    """The positive class's share of two, or else the mean over the classes that occur."""
    if held_out.n_classes == 2:
        return shares[:, held_out.positive]
    return shares.sum(axis=1) / (occurs > 0).sum(axis=1)


def accuracy(held_out: Predictions, totals: Totals) -> np.ndarray:
    return totals.mean(held_out.truth == held_out.prediction)


def balanced_accuracy(held_out: Predictions, totals: Totals) -> np.ndarray:
    right, actual, _ = _counts(held_out, totals)
    return share(right, actual).sum(axis=1) / (actual > 0).sum(axis=1)


def precision(held_out: Predictions, totals: Totals) -> np.ndarray:
    right, actual, predicted = _counts(held_out, totals)
    return _over_classes(held_out, share(right, predicted), actual + predicted)


def recall(held_out: Predictions, totals: Totals) -> np.ndarray:
    right, actual, predicted = _counts(held_out, totals)
    return _over_classes(held_out, share(right, actual), actual + predicted)


def f1(held_out: Predictions, totals: Totals) -> np.ndarray:
    right, actual, predicted = _counts(held_out, totals)
    return _over_classes(held_out, share(2 * right, actual + predicted), actual + predicted)


def mcc(held_out: Predictions, totals: Totals) -> np.ndarray:
    """Matthews' correlation of the true and the predicted class; 0 where either is constant."""
    right, actual, predicted = _counts(held_out, totals)
    rows = actual.sum(axis=1)

    def covariance(agreeing: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return agreeing.sum(axis=1) / rows - (first * second).sum(axis=1) / rows**2

    spread = covariance(actual, actual, actual) * covariance(predicted, predicted, predicted)
    varies = ((actual > 0).sum(axis=1) > 1) & ((predicted > 0).sum(axis=1) > 1)
    return np.where(varies, covariance(right, actual, predicted) / np.sqrt(spread), 0.0)


def cost(held_out: Predictions, totals: Totals, miss: float, false_alarm: float) -> np.ndarray:
    """The mean cost of a row."""
    price = np.where(held_out.truth == held_out.positive, miss, false_alarm)
    return totals.mean(price * (held_out.truth != held_out.prediction))


def _true_class_scores(held_out: Predictions) -> np.ndarray:
    return held_out.class_scores[np.arange(len(held_out)), held_out.truth]


def log_loss(held_out: Predictions, totals: Totals) -> np.ndarray:
    return totals.mean(-np.log(np.maximum(_true_class_scores(held_out), SMALLEST_PROBABILITY)))


def brier(held_out: Predictions, totals: Totals) -> np.ndarray:
    """The squared error of the positive class's probability; with more classes, summed over them."""
    right = _true_class_scores(held_out)
    if held_out.n_classes == 2:
        return totals.mean(np.square(1 - right))
    scores = held_out.class_scores
    return totals.mean(np.einsum("ij,ij->i", scores, scores) - 2 * right + 1)


def rmse(held_out: Predictions, totals: Totals) -> np.ndarray:
    return np.sqrt(totals.mean(np.square(held_out.truth - held_out.prediction)))


def mae(held_out: Predictions, totals: Totals) -> np.ndarray:
    return totals.mean(np.abs(held_out.truth - held_out.prediction))


def _covariance(first: np.ndarray, second: np.ndarray, held_out: Predictions, totals: Totals) -> np.ndarray:
    """Around the means of each stretch of periods, or else of all rows."""
    first, second = first - first.mean(), second - second.mean()  # so that large levels cost no digits
    stretch = np.zeros(len(first), dtype=np.int64) if held_out.stretch is None else held_out.stretch
    rows, firsts, seconds, products = (
        totals.by_cell(stretch, int(stretch.max()) + 1, values)
        for values in (None, first, second, first * second)
    )
    within = (products - share(firsts * seconds, rows)).sum(axis=1)
    return np.where(np.abs(within) > ROUNDING * np.abs(products).sum(axis=1), within, 0.0) / rows.sum(axis=1)


def r2(held_out: Predictions, totals: Totals) -> np.ndarray:
    variance = _covariance(held_out.truth, held_out.truth, held_out, totals)
    return np.where(variance > 0, 1 - rmse(held_out, totals) ** 2 / variance, np.nan)


def pearson_r(held_out: Predictions, totals: Totals) -> np.ndarray:
    """0 where the truth or the prediction is constant."""
    truth, guess = held_out.truth, held_out.prediction
    spread = _covariance(truth, truth, held_out, totals) * _covariance(guess, guess, held_out, totals)
    correlation = _covariance(truth, guess, held_out, totals) / np.sqrt(spread)
    return np.where(spread > 0, correlation, 0.0).clip(-1, 1)
