"""A candidate's error as a smooth, positive number, whatever the study's metric."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import expit

from tuner.data.dataset import Dataset
from tuner.evaluation.held_out import HeldOut
from tuner.evaluation.metrics import Metric, Predictions
from tuner.models.folds import Outputs
from tuner.selection.calibration import calibrate, probabilities

EVEN_CLASSES = ("balanced_accuracy", "auc", "recall")  # these count a rare class like a common one
MOST_STEPS = 20
TOLERANCE = 1e-6  # of the log loss. The last step's gain is estimated, which leaves far less than this
NEARLY_PERFECT = 0.01


def calibrated_log_loss(metric: Metric, held_out: Predictions) -> float:
    """The log loss after Platt's scaling, as a share of that of constant scores: from 0 to 1.

    A classifier is calibrated and given its cut-off after the search. So neither the scale of its scores
    nor its own labels matter, and the best probabilities serve every metric. Classes weigh as they do in
    the metric. Many classes are each scaled against the rest.
    """
    if metric.name == "cost":  # the cut-off will be where the costs meet at the true base rate
        held_out = held_out.at_base_rate()
    truth, scores = held_out.truth, held_out.class_scores
    n_classes = scores.shape[1]
    weights = np.ones(len(truth)) if held_out.weights is None else held_out.weights
    totals, counts = np.bincount(truth, weights, n_classes), np.bincount(truth, weights > 0, n_classes)
    class_weights = _class_weights(metric, totals, held_out.positive)
    weights = weights * class_weights[truth]
    # As Platt proposed, each class counts about one row as the other's, so that no fit is perfect.
    one_row = min(totals[counts > 0] * class_weights[counts > 0] / counts[counts > 0])
    loss = by_chance = 0.0
    for code in [1] if n_classes == 2 else range(n_classes):
        own, rest = scores[:, code], scores[:, 0] if n_classes == 2 else 1 - scores[:, code]
        is_own = truth == code
        own_total = totals[code] * class_weights[code]
        rest_total = weights.sum() - own_total
        if 0 < counts[code] < counts.sum():
            targets = np.where(
                is_own, 1 - one_row / (own_total + 2 * one_row), one_row / (rest_total + 2 * one_row)
            )
            best, constant = _platt_losses(_floored_log(own) - _floored_log(rest), targets, weights)
            loss, by_chance = loss + best, by_chance + constant
    return loss / by_chance if by_chance else 1.0


def _class_weights(metric: Metric, totals: np.ndarray, positive: int) -> np.ndarray:
    if metric.name in EVEN_CLASSES:
        return 1 / np.where(totals > 0, totals, 1.0)
    if metric.name == "cost" and metric.costs:
        return np.where(np.arange(2) == positive, metric.costs.miss, metric.costs.false_alarm)
    return np.ones(len(totals))


def _floored_log(scores: np.ndarray) -> np.ndarray:
    """A score of 0, as trees give, counts as somewhat less than the smallest other one."""
    lowest = scores.min()
    if lowest > 0:
        return np.log(scores)
    return np.log(np.maximum(scores, scores.min(where=scores > 0, initial=1.0) / 2))


def _platt_losses(margins: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The lowest mean log loss of expit(slope * margins + intercept), and that of a constant.

    `selection.calibration` makes the calibration that is kept. This gives only the loss, several times
    faster, since it runs in every trial. The slope is never negative: scores in reverse are no skill.
    """
    weights = weights / weights.sum()
    margins = margins - weights @ margins
    share, moment = float(weights @ targets), float(weights @ (targets * margins))
    by_chance = -share * math.log(share) - (1 - share) * math.log1p(-share)
    powers = np.array([weights, weights * margins, weights * margins**2])
    spread = float(powers[2].sum())
    if moment <= 0 or spread < 1e-18:
        return by_chance, by_chance

    slope, intercept, loss = 0.0, math.log(share / (1 - share)), by_chance
    logits = np.full(len(margins), intercept)
    for _ in range(MOST_STEPS):
        chances = expit(logits)
        expected, expected_moment = (powers[:2] @ chances).tolist()
        flat, mixed, steep = (powers @ (chances * (1 - chances))).tolist()
        determinant = flat * steep - mixed**2
        if determinant <= 0:
            break
        to_intercept, to_slope = share - expected, moment - expected_moment
        shift = (steep * to_intercept - mixed * to_slope) / determinant
        tilt = (flat * to_slope - mixed * to_intercept) / determinant
        gain = (shift * to_intercept + tilt * to_slope) / 2
        while gain > TOLERANCE:  # Newton's step, halved until it helps
            logits = (slope + tilt) * margins + (intercept + shift)
            tried = weights @ np.logaddexp(0, logits) - (slope + tilt) * moment - (intercept + shift) * share
            if tried < loss:
                slope, intercept, loss = slope + tilt, intercept + shift, float(tried)
                break
            shift, tilt, gain = shift / 2, tilt / 2, gain / 2
        else:
            return loss - gain, by_chance
    return loss, by_chance


class UserError:
    """A user's metric, of any range or sign, as an error: 1 at chance and near 0 for perfect predictions."""

    def __init__(self, metric: Metric, dataset: Dataset, rows: np.ndarray) -> None:
        self._metric = metric
        held_out, truth = HeldOut(dataset, [(rows, rows)]), dataset.target(rows).values[rows]
        if n_classes := dataset.n_classes:
            shares = np.bincount(truth, None if dataset.weights is None else dataset.weights[rows], n_classes)
            constant = np.tile(shares / shares.sum(), (len(rows), 1))
            guesses = [Outputs(np.full(len(rows), code), constant) for code in range(n_classes)]
            perfect = Outputs(truth, (1 - 1e-6) * np.eye(n_classes)[truth] + 1e-6 * constant)
        else:
            # Not quite constant, since a correlation needs some spread.
            shuffled = np.random.default_rng(0).permutation(truth)
            guesses = [Outputs(0.999 * truth.mean() + 0.001 * shuffled)]
            perfect = Outputs(truth)
        merits = [self._merit(held_out.beside(guess)) for guess in guesses]
        self._by_chance = max(filter(math.isfinite, merits), default=0.0)
        gap = self._merit(held_out.beside(perfect)) - self._by_chance
        self._gap = gap if 0 < gap < math.inf else abs(self._by_chance) or 1.0

    def __call__(self, score: float, held_out: Predictions) -> float:
        merit = self._metric.sign * score if held_out.scores is None else self._merit_as_used(held_out)
        if not math.isfinite(merit):
            return 0.0 if merit > 0 else math.inf
        error = 1 - (merit - self._by_chance) / self._gap
        # Some metrics can beat perfect predictions. The error then keeps falling, and stays positive.
        return error if error > NEARLY_PERFECT else NEARLY_PERFECT**2 / (2 * NEARLY_PERFECT - error)

    def _merit_as_used(self, held_out: Predictions) -> float:
        """Calibrated, and at the better of two cut-offs: the likeliest class, or the base rate."""
        scores = held_out.class_scores
        chances = probabilities(calibrate(scores, held_out.truth, held_out.weights), scores)
        cutoffs = [1.0]
        if self._metric.needs_labels:
            cutoffs.append(np.average(chances, axis=0, weights=held_out.weights))
        labels = ((chances / cutoff).argmax(axis=1) for cutoff in cutoffs)
        return max(self._merit(replace(held_out, prediction=each, scores=chances)) for each in labels)

    def _merit(self, held_out: Predictions) -> float:
        """Higher is better. A function may be undefined on predictions that no model of the user's made."""
        try:
            merit = self._metric.sign * self._metric(held_out)
        except (ValueError, ArithmeticError):
            return -math.inf
        return -math.inf if math.isnan(merit) else merit
