"""A blend's weights: those that fit the held-out rows best without straying far from equal."""

from collections.abc import Callable

import numpy as np
lazy from scipy.optimize import minimize

from tuner.selection.scaling import log_softmax

MOST_MEMBERS = 6
SMALLEST_WEIGHT = 0.03
EVENNESS = 3.0  # in nats of summed log loss, for each nat of divergence from the prior weights
LARGE_ERROR = 2.0  # times the best contender's root mean squared error
WEIGHT_DECIMALS = 4

# From the blended values to their summed negative log likelihood, and its gradient.
Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]


def log_loss_of(targets: np.ndarray) -> Loss:
    """For logits, given each row's weight in each class. Both are classes by rows."""
    weights = targets.sum(axis=0)

    def loss(blended: np.ndarray) -> tuple[float, np.ndarray]:
        log_chances = log_softmax(blended.reshape(targets.shape))
        return -float(np.vdot(targets, log_chances)), (np.exp(log_chances) * weights - targets).ravel()

    return loss


def huber_loss_of(truth: np.ndarray, weights: np.ndarray, values: np.ndarray) -> Loss:
    """For numbers with errors of unknown spread, so that it is in nats as the log loss is.

    Errors are squared, but an unusually large one grows only linearly. Otherwise one or two extreme
    rows would hand the blend to whichever model happened to reach them. `values` has each contender's
    numbers, and the best of them says what is usual.
    """
    rows = weights.sum()
    exact = 1e-20 * float(weights @ truth**2) + 1e-300
    bend = LARGE_ERROR * np.sqrt(((np.square(values - truth) @ weights).min() + exact) / rows)

    def loss(blended: np.ndarray) -> tuple[float, np.ndarray]:
        errors = blended - truth
        capped = errors.clip(-bend, bend)
        total = float(weights @ (capped * (2 * errors - capped))) + exact
        return rows / 2 * np.log(total), rows * weights * capped / total

    return loss


def blend_weights(values: np.ndarray, loss: Loss, prior: np.ndarray) -> np.ndarray:
    """Weights that sum to 1, of which only a few are above 0.

    Parameters
    ----------
    values : ndarray of shape (contenders, values)
        Each contender's held-out logits or numbers.
    loss : callable
    prior : ndarray of shape (contenders,)
        The weights to keep to where the rows say little.

    Returns
    -------
    ndarray of shape (contenders,)
    """
    kept = np.arange(len(values))
    weights = _fit(values, loss, prior / prior.sum())
    while len(kept) > MOST_MEMBERS or weights.min() < SMALLEST_WEIGHT:
        staying = np.sort(
            np.argsort(-weights, kind="stable")[: max(len(kept) * 3 // 4, min(len(kept) - 1, MOST_MEMBERS))]
        )
        kept = kept[staying]
        weights = _fit(values[kept], loss, prior[kept] / prior[kept].sum())
    every = np.zeros(len(values))
    every[kept] = weights.round(WEIGHT_DECIMALS)
    return every / every.sum()


def _fit(values: np.ndarray, loss: Loss, prior: np.ndarray) -> np.ndarray:
    log_prior = np.log(prior)

    def penalised(free: np.ndarray) -> tuple[float, np.ndarray]:
        log_weights = log_softmax(free)
        weights, divergence = np.exp(log_weights), log_weights - log_prior
        value, gradient = loss(weights @ values)
        slopes = values @ gradient + EVENNESS * divergence
        return value + EVENNESS * weights @ divergence, weights * (slopes - weights @ slopes)

    found = minimize(penalised, log_prior, jac=True, method="L-BFGS-B", options={"maxiter": 100})
    return np.exp(log_softmax(found.x))
