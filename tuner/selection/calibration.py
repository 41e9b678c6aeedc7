"""Turning a model's class scores into probabilities: Platt's scaling, for any number of classes.

Arrays here are classes by rows, because NumPy sums over a few long rows faster than over many short ones.
"""

import numpy as np

from tuner.results import Calibration
from tuner.selection.scaling import fit_scaling, softmax

SMALLEST_FLOOR = 1e-15


def calibrate(
    scores: np.ndarray, truth: np.ndarray, weights: np.ndarray | None = None, folds: np.ndarray | None = None
) -> Calibration:
    """Fit the calibration with the lowest log loss among those that keep the rows' order.

    Parameters
    ----------
    scores : ndarray of shape (rows, classes)
        Out-of-fold class scores.
    truth : ndarray of shape (rows,)
        Class codes. A class may be absent.
    weights : ndarray of shape (rows,), optional
        Row weights.
    folds : ndarray of shape (rows,), optional
        Which fit scored each row, from 0.

    Returns
    -------
    Calibration
    """
    by_class = np.ascontiguousarray(scores.T)
    floors = np.maximum(np.where(by_class > 0, by_class, 1.0).min(axis=1) / 2, SMALLEST_FLOOR)
    targets = smoothed_targets(truth, len(by_class), weights)
    slope, intercepts = fit_scaling(np.log(by_class + floors[:, None]), targets, folds)
    return Calibration(slope=slope, intercepts=intercepts.tolist(), floors=floors.tolist())


def logits(calibration: Calibration, scores: np.ndarray) -> np.ndarray:
    """Calibrated log probabilities, rows by classes, up to a constant in each row."""
    floors, intercepts = np.array([calibration.floors, calibration.intercepts])[:, :, None]
    return (calibration.slope * np.log(np.add(scores.T, floors, order="C")) + intercepts).T


def probabilities(calibration: Calibration, scores: np.ndarray) -> np.ndarray:
    """Calibrated probabilities, rows by classes."""
    return softmax(logits(calibration, scores).T).T


def rescaled(calibration: Calibration, slope: float, intercepts: np.ndarray) -> Calibration:
    """The calibration whose logits are `slope` times this one's, plus `intercepts`."""
    return Calibration(
        slope=slope * calibration.slope,
        intercepts=(slope * np.array(calibration.intercepts) + intercepts).tolist(),
        floors=calibration.floors,
    )


def smoothed_targets(truth: np.ndarray, n_classes: int, weights: np.ndarray | None) -> np.ndarray:
    """Each row's weight, shared out over the classes. The whole array sums to 1.

    As Platt proposed, each class gives about one row's weight to the others, so that separable rows and
    absent classes get finite odds. That row is of the lightest class: where a few sampled rows stand
    for many, one of them would outweigh every rare event.
    """
    weights = np.ones(len(truth)) if weights is None else weights
    counts = np.bincount(truth, weights > 0, n_classes)
    totals = np.bincount(truth, weights, n_classes)
    mean_weights = np.where(counts > 0, totals / np.maximum(counts, 1), np.inf)
    given_away = (mean_weights.min() / mean_weights / (counts + 2))[truth]
    is_own = truth == np.arange(n_classes)[:, None]
    return np.where(is_own, 1 - given_away, given_away / (n_classes - 1)) * (weights / totals.sum())
