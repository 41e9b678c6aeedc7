"""Fitting a kernel machine that is a sum over landmarks, by L-BFGS.

The landmarks are a sample of the rows, so their own kernel matrix tells how the whole objective curves.
Measured against that, a few dozen passes over the rows reach its minimum (Rudi, Carratino and Rosasco, 2017).
"""

import numpy as np
from scipy.linalg import solve_triangular
lazy from scipy.optimize import minimize

from tuner.models.svm.rbf import rbf_matrix

MOST_PASSES = 60
TOLERANCE = 1e-4  # of a pass's gain, relative to the objective
JITTER = 1e-5  # on the landmarks' kernel, some of which may be copies
IN_CORNER = 0.3  # about this share of the rows ends where the hinge bends


def solve(
    X: np.ndarray, landmarks: np.ndarray, gamma: float, costs: np.ndarray, ends: np.ndarray, width: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each machine's coefficients, as a column, and its intercept.

    Parameters
    ----------
    costs : for each row, C times its weight.
    ends : machines by 2 by rows: the lowest and the highest answer that cost a row nothing.
    width : how far to either side the hinge's corners are rounded.
    """
    gram, kernel = rbf_matrix(landmarks, landmarks, gamma), rbf_matrix(X, landmarks, gamma, np.float32)
    gram[np.diag_indices_from(gram)] += JITTER
    means = kernel.mean(axis=0, dtype=np.float64)
    kernel -= means.astype(np.float32)
    bending = IN_CORNER * costs.sum() / (2 * width)
    centred = (gram - gram.mean(axis=0)).astype(np.float32)
    curvature = gram + bending / len(gram) * (centred.T @ centred)
    curvature[np.diag_indices_from(gram)] *= 1 + JITTER
    root = np.linalg.cholesky(curvature).T

    def unscaled(point: np.ndarray) -> tuple[np.ndarray, float]:
        return solve_triangular(root, point[:-1], check_finite=False), point[-1] / np.sqrt(bending)

    def objective(point: np.ndarray, lowest: np.ndarray, highest: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients, level = unscaled(point)
        losses, slopes = _hinge(kernel @ coefficients.astype(np.float32) + level, lowest, highest, width)
        pull = gram @ coefficients
        gradient = (costs * slopes).astype(np.float32) @ kernel + pull
        scaled = solve_triangular(root, gradient, trans="T", check_finite=False)
        return costs @ losses + coefficients @ pull / 2, np.append(scaled, costs @ slopes / np.sqrt(bending))

    options = {"maxfun": MOST_PASSES, "ftol": TOLERANCE, "gtol": 0.0}
    start = np.zeros(len(gram) + 1)
    found = [minimize(objective, start, tuple(both), "L-BFGS-B", jac=True, options=options) for both in ends]
    coefficients, levels = (
        np.array(part) for part in zip(*(unscaled(each.x) for each in found), strict=True)
    )
    return coefficients.T, levels - coefficients @ means


def _hinge(
    answers: np.ndarray, lowest: np.ndarray, highest: np.ndarray, width: float
) -> tuple[np.ndarray, np.ndarray]:
    """The distance outside a range, with a parabola in place of each corner; and its slope."""
    outside = np.array([lowest - answers, answers - highest])
    into_corner = (outside + width).clip(0, 2 * width)
    losses = into_corner**2 / (4 * width) + (outside - width).clip(min=0)
    return losses.sum(axis=0), (into_corner[1] - into_corner[0]) / (2 * width)
