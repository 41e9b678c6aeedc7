"""A candidate's error as a smooth, positive number, whatever the study's metric."""

import math

import numpy as np

from tuner.data.dataset import Dataset
from tuner.evaluation.held_out import HeldOut
from tuner.evaluation.metrics import Metric
from tuner.evaluation.predictions import Predictions
from tuner.models.folds import Outputs

EVEN_CLASSES = ("balanced_accuracy", "auc", "recall")  # these count a rare class like a common one
SMALLEST_PROBABILITY = 1e-15
NEARLY_PERFECT = 0.01


def relative_log_loss(metric: Metric, held_out: Predictions) -> float:
    """The log loss of calibrated probabilities, as a share of that of constant ones: from 0 to about 1.

    The cut-off is chosen afterwards for the metric, so the best probabilities serve every metric, and
    unlike a count of labels their loss does not move in steps. Classes weigh as they do in the metric.
    """
    held_out = held_out.at_base_rate()
    truth, chances = held_out.truth, held_out.class_scores
    weights = np.ones(len(truth)) if held_out.weights is None else held_out.weights
    totals = np.bincount(truth, weights, held_out.n_classes)
    if np.count_nonzero(totals) < 2:
        return 1.0
    class_weights = _class_weights(metric, totals, held_out.positive)
    # To weigh a class up is to make it commoner, and its probability must rise with that.
    own = chances[np.arange(len(truth)), truth] * class_weights[truth]
    own = np.maximum(own / np.maximum(chances @ class_weights, own + 1e-300), SMALLEST_PROBABILITY)
    totals = (totals * class_weights)[totals > 0]
    return float((weights * class_weights[truth]) @ np.log(own) / (totals @ np.log(totals / totals.sum())))


def _class_weights(metric: Metric, totals: np.ndarray, positive: int) -> np.ndarray:
    if metric.name in EVEN_CLASSES:
        return np.divide(1, totals, out=np.zeros(len(totals)), where=totals > 0)
    if metric.name == "cost" and metric.costs:
        return np.where(np.arange(2) == positive, metric.costs.miss, metric.costs.false_alarm)
    return np.ones(len(totals))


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

    def __call__(self, score: float) -> float:
        error = 1 - (self._metric.sign * score - self._by_chance) / self._gap
        # Some metrics can beat perfect predictions. The error then keeps falling, and stays positive.
        return error if error > NEARLY_PERFECT else NEARLY_PERFECT**2 / (2 * NEARLY_PERFECT - error)

    def _merit(self, held_out: Predictions) -> float:
        """Higher is better. A function may be undefined on predictions that no model of the user's made."""
        try:
            merit = self._metric.sign * self._metric(held_out)
        except ValueError, ArithmeticError:
            return -math.inf
        return -math.inf if math.isnan(merit) else merit
