"""Which class to predict from calibrated probabilities.

Where theory gives a metric's best cut-off it is used: the one that happens to score best on a few
hundred rows is mostly noise.
"""

from dataclasses import replace

import numpy as np

from tuner.evaluation.metrics import Metric
from tuner.evaluation.predictions import Predictions

# Scores that any cut-off leaves alone, and recall, which flagging every row would satisfy.
AT_THE_BASE_RATE = ("balanced_accuracy", "auc", "log_loss", "brier", "recall")
# These are about the head of the list. Precision alone would be satisfied by flagging one row.
AT_THE_BEST_F1 = ("f1", "precision", "average_precision", "recall_at_top")
TRIED_CUTOFFS = 50


def class_weights_for(metric: Metric, held_out: Predictions, weights: np.ndarray) -> np.ndarray:
    """What to multiply each class's probability by before the largest is predicted.

    Parameters
    ----------
    metric : Metric
    held_out : Predictions
        With calibrated scores.
    weights : ndarray
        Of the held-out rows.

    Returns
    -------
    ndarray of shape (classes,)
    """
    chances = held_out.class_scores
    shares = weights @ chances / weights.sum()
    if metric.name == "accuracy":
        return np.ones(len(shares))
    if metric.name in AT_THE_BASE_RATE or not (metric.needs_labels or metric.name in AT_THE_BEST_F1):
        return 1 / shares
    if len(shares) > 2:
        return _best_tried(metric, held_out, [shares**-power for power in (0.5, 0.0, 1.0)])
    positive = held_out.positive
    if metric.name in (*AT_THE_BEST_F1, "mcc"):
        return at_cutoff(_best_expected(metric, chances[:, positive], weights), positive)
    risks = chances[:, positive]
    levels = (np.arange(TRIED_CUTOFFS) + 0.5) / TRIED_CUTOFFS
    tried = np.unique(
        [
            np.quantile(risks, levels),
            np.quantile(risks, levels, weights=weights * risks, method="inverted_cdf"),
        ]
    )
    return _best_tried(metric, held_out, [at_cutoff(cutoff, positive) for cutoff in (0.5, *tried)])


def at_cutoff(cutoff: float, positive: int) -> np.ndarray:
    """The weights of two classes that predict the positive one above this probability."""
    weights = np.full(2, cutoff)
    weights[positive] = 1 - cutoff
    return weights


def _best_expected(metric: Metric, risks: np.ndarray, weights: np.ndarray) -> float:
    """The cut-off with the best F1 or MCC, if events happen at the rates that `risks` give."""
    order = np.argsort(-risks, kind="stable")
    risks, weights = risks[order], weights[order] / weights.sum()
    flagged, hits = np.cumsum(weights), np.cumsum(weights * risks)
    events = hits[-1]
    if metric.name != "mcc":
        return float(np.max(hits / (flagged + events)))  # half of the best F1 (Lipton and others, 2014)
    spread = np.sqrt(np.maximum(flagged * (1 - flagged), 1e-12))
    best = int(np.argmax((hits - flagged * events) / spread))
    below = risks[risks < risks[best]]
    return float((risks[best] + below[0]) / 2 if len(below) else events)


def _best_tried(metric: Metric, held_out: Predictions, tried: list[np.ndarray]) -> np.ndarray:
    """The class weights that score best on the held-out rows; the first of them in a tie."""
    labels = (np.argmax(held_out.class_scores * weights, axis=1) for weights in tried)
    scores = [metric.sign * metric(replace(held_out, prediction=prediction)) for prediction in labels]
    return tried[int(np.argmax(np.nan_to_num(scores, nan=-np.inf)))]
