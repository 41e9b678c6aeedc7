"""Telling skill from luck in a model that mostly ranks periods.

A column such as growth gives all rows of a period one score. A thousand held-out rows of a dozen
periods are then a dozen observations, and a calibration that counts them as a thousand trusts a fluke.
"""

import numpy as np
from scipy.special import stdtrit

from tuner.evaluation.predictions import Predictions
from tuner.evaluation.resampling import LEVEL

FEWEST_ROWS_IN_A_PERIOD = 10  # on average
STANDARD_ERRORS = 3.0  # within periods, where an entity's rows are not independent


def is_luck_of_periods(held_out: Predictions) -> bool:
    """Whether the scores differ mostly between periods, and show clear skill neither there nor within."""
    if held_out.period is None or held_out.n_classes != 2:
        return False
    _, period, sizes = np.unique(held_out.period, return_inverse=True, return_counts=True)
    if len(sizes) < 3 or sizes.mean() < FEWEST_ROWS_IN_A_PERIOD:
        return False
    scores, truth = held_out.class_scores[:, 1], held_out.truth
    mean_scores, rates = (np.bincount(period, values) / sizes for values in (scores, truth))
    own_scores, own_truth = scores - mean_scores[period], truth - rates[period]
    if own_scores.var() > scores.var() / 2:
        return False
    products = own_scores * own_truth
    if products.sum() > STANDARD_ERRORS * np.linalg.norm(products):
        return False
    if not np.ptp(mean_scores) or not np.ptp(rates):
        return True
    freedom = len(sizes) - 2
    t = stdtrit(freedom, (1 + LEVEL) / 2)
    return bool(np.corrcoef(mean_scores, rates)[0, 1] < t / np.sqrt(freedom + t**2))
