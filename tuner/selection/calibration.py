"""Turning a model's class scores into probabilities: Platt's scaling, for any number of classes.

Arrays here are classes by rows, because NumPy sums over a few long rows faster than over many short ones.
"""

import numpy as np

from tuner.results import Calibration

SMALLEST_FLOOR = 1e-15
# In log odds per deviation of the scores. So small a slope is flat, and still keeps the rows' order.
FLATTEST_SLOPE = 1e-3
MOST_STEPS = 50
TOLERANCE = 1e-10  # of the mean log loss


def calibrate(scores: np.ndarray, truth: np.ndarray, weights: np.ndarray | None = None) -> Calibration:
    """Fit the calibration with the lowest log loss among those that keep the rows' order.

    Parameters
    ----------
    scores : ndarray of shape (rows, classes)
        Out-of-fold class scores.
    truth : ndarray of shape (rows,)
        Class codes. A class may be absent.
    weights : ndarray of shape (rows,), optional
        Row weights.

    Returns
    -------
    Calibration
    """
    by_class = np.ascontiguousarray(scores.T)
    floors = np.maximum(np.where(by_class > 0, by_class, 1.0).min(axis=1) / 2, SMALLEST_FLOOR)
    targets = smoothed_targets(truth, len(by_class), weights)
    slope, intercepts = fit_scaling(np.log(by_class + floors[:, None]), targets)
    return Calibration(slope=slope, intercepts=intercepts.tolist(), floors=floors.tolist())


def logits(calibration: Calibration, scores: np.ndarray) -> np.ndarray:
    """Calibrated log probabilities, rows by classes, up to a constant in each row."""
    return calibration.slope * np.log(scores + calibration.floors) + calibration.intercepts


def probabilities(calibration: Calibration, scores: np.ndarray) -> np.ndarray:
    """Calibrated probabilities, rows by classes."""
    return np.exp(log_softmax(np.ascontiguousarray(logits(calibration, scores).T))).T


def rescaled(calibration: Calibration, slope: float, intercepts: np.ndarray) -> Calibration:
    """The calibration whose logits are `slope` times this one's, plus `intercepts`."""
    return Calibration(
        slope=slope * calibration.slope,
        intercepts=(slope * np.array(calibration.intercepts) + intercepts).tolist(),
        floors=calibration.floors,
    )


def log_softmax(values: np.ndarray) -> np.ndarray:
    """Log probabilities from logits, both classes by rows."""
    values = values - values.max(axis=0)
    return values - np.log(np.exp(values).sum(axis=0))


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


def fit_scaling(margins: np.ndarray, targets: np.ndarray) -> tuple[float, np.ndarray]:
    """The positive slope and the intercepts with which softmax(slope * margins + intercepts) fits best."""
    weights, shares = targets.sum(axis=0), targets.sum(axis=1)
    centres = margins @ weights
    standard = margins - centres[:, None]
    standard -= standard.mean(axis=0)
    deviation = float(np.sqrt(2 * (standard**2).sum(axis=0) @ weights))
    if deviation < 1e-9:  # constant scores
        return FLATTEST_SLOPE, np.log(shares) - FLATTEST_SLOPE * centres
    standard /= deviation

    slope, intercepts = FLATTEST_SLOPE, np.log(shares)
    log_chances = log_softmax(slope * standard + intercepts[:, None])
    loss = -np.vdot(targets, log_chances)
    for _ in range(MOST_STEPS):
        step, gain = _newton_step(standard, targets, weights, np.exp(log_chances))
        if slope == FLATTEST_SLOPE and step[0] <= 0:
            break
        while gain > TOLERANCE:
            tried = max(slope + step[0], FLATTEST_SLOPE), intercepts + step[1:]
            log_chances = log_softmax(tried[0] * standard + tried[1][:, None])
            if (tried_loss := -np.vdot(targets, log_chances)) < loss:
                (slope, intercepts), loss = tried, tried_loss
                break
            step, gain = step / 2, gain / 2
        else:
            break
    return float(slope / deviation), intercepts - slope / deviation * centres


def _newton_step(
    margins: np.ndarray, targets: np.ndarray, weights: np.ndarray, chances: np.ndarray
) -> tuple[np.ndarray, float]:
    """The step for the slope and then the intercepts, and about how much loss it would save."""
    expected = chances * weights
    centred = margins - (chances * margins).sum(axis=0)
    moments, totals = expected * centred, expected.sum(axis=1)
    size = len(margins) + 1
    gradient, hessian = np.empty(size), np.empty((size, size))
    gradient[0] = -np.vdot(targets, centred)
    gradient[1:] = totals - targets.sum(axis=1)
    hessian[0, 0] = np.vdot(moments, centred)
    hessian[0, 1:] = hessian[1:, 0] = moments.sum(axis=1)
    hessian[1:, 1:] = np.diag(totals) - expected @ chances.T
    # Moving every intercept alike changes nothing, so without the ridge the matrix is singular.
    step = -np.linalg.solve(hessian + 1e-10 * np.eye(size), gradient)
    return step, float(-gradient @ step)
