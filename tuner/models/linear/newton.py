"""Penalised linear models by Newton's method, for any smooth convex loss, with signs that may be bounded."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve
from scipy.special import expit
lazy from scipy.optimize import lsq_linear

MOST_STEPS = 100
MOST_HALVINGS = 30
ROUNDING = 1e-12
TOLERANCE = 1e-7  # of a step's promised gain, relative to the objective

# From each row's margin to its loss, the loss's slope, and its curvature.
Loss = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]


class Line(NamedTuple):
    slopes: np.ndarray
    intercept: float


def logistic_loss(is_positive: np.ndarray) -> Loss:
    side = np.where(is_positive, 1.0, -1.0)

    def loss(margins: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        wrongness = -side * margins
        doubt = expit(wrongness)
        return np.logaddexp(0, wrongness), -side * doubt, doubt * (1 - doubt)

    return loss


def squared_loss(target: np.ndarray) -> Loss:
    return lambda margins: ((margins - target) ** 2 / 2, margins - target, np.ones(len(target)))


def minimise(
    X: np.ndarray,
    loss: Loss,
    weights: np.ndarray,
    penalty: float,
    signs: np.ndarray | None = None,
    start: float = 0.0,
) -> Line:
    """Minimise the rows' weighted loss plus `penalty` / 2 times the squared slopes.

    Parameters
    ----------
    signs : for each column, 1 if its slope may not be negative, -1 if not positive, or 0.
    start : the first intercept.
    """
    centre = X.mean(axis=0)
    design = np.ones((len(X), X.shape[1] + 1))  # the last column is the intercept's
    np.subtract(X, centre, out=design[:, :-1])
    penalties = np.append(np.full(X.shape[1], float(penalty)), 0.0)
    signs = np.zeros(len(penalties)) if signs is None else np.append(signs, 0)

    def assess(point: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        losses, slopes, curvatures = loss(design @ point)
        return weights @ losses + penalties @ point**2 / 2, weights * slopes, weights * curvatures

    point = np.append(np.zeros(X.shape[1]), start)
    value, slopes, curvatures = assess(point)
    for _ in range(MOST_STEPS):
        gradient = slopes @ design + penalties * point
        hessian = _hessian(design, curvatures, penalties, floor=1e-9 * weights.sum())
        step = _step(hessian, gradient, point, signs)
        promised = -gradient @ step
        for share in 0.5 ** np.arange(MOST_HALVINGS):
            tried = assess(point + share * step)
            if tried[0] <= value - 0.1 * share * promised:
                point, (value, slopes, curvatures) = point + share * step, tried
                break
        else:
            break
        if promised <= TOLERANCE * value:
            break
    point[point * signs < 0] = 0.0  # by rounding
    return Line(point[:-1], float(point[-1] - centre @ point[:-1]))


def _hessian(design: np.ndarray, curvatures: np.ndarray, penalties: np.ndarray, floor: float) -> np.ndarray:
    scaled = design * np.sqrt(curvatures)[:, None]
    hessian = scaled.T @ scaled + np.diag(penalties)
    hessian[-1, -1] += floor
    # Enough to cover rounding, which would otherwise make collinear columns indefinite.
    diagonal = hessian.diagonal() * (1 + ROUNDING)
    np.fill_diagonal(hessian, np.where(diagonal > 0, diagonal, 1.0))
    return hessian


def _step(hessian: np.ndarray, gradient: np.ndarray, point: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """To the minimum of the quadratic model, among the points whose signs are allowed."""
    if not signs.any():
        return -cho_solve((np.linalg.cholesky(hessian).T, False), gradient, check_finite=False)
    size = np.sqrt(hessian.diagonal())
    root = np.linalg.cholesky(hessian / np.outer(size, size))
    bounds = np.where(signs > 0, -point * size, -np.inf), np.where(signs < 0, -point * size, np.inf)
    return lsq_linear(root.T, -np.linalg.solve(root, gradient / size), bounds, method="bvls").x / size
