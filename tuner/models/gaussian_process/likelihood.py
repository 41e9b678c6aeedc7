"""A Matérn kernel with a scale for each column, and the scales that make the targets most likely."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack
lazy from scipy.optimize import minimize

SMOOTHNESSES = (0.5, 1.5)
SAME_PLACE = 1e-5  # a distance that is only rounding


class Prior(NamedTuple):
    """What is believed of a logarithm before any row is seen."""

    mean: float
    deviation: float
    bounds: tuple[float, float]


# For targets of variance 1, and columns whose variances add up to 1.
SIGNAL = Prior(0.0, 2.0, (-5, 6))
NOISE = Prior(-1.5, 3.0, (-8, 1))
COMMON_SCALE = Prior(-0.7, 1.0, (-6, 5))


class Kernel(NamedTuple):
    """Rows covary by `signal` times the Matérn function of their distance, after scaling the columns."""

    signal: float
    noise: float  # the variance that a row of weight 1 has alone
    scales: np.ndarray

    @classmethod
    def of(cls, logs: np.ndarray) -> Kernel:
        """From the logarithms of the signal, the noise, a common scale, and each column's own."""
        return cls(float(np.exp(logs[0])), float(np.exp(logs[1])), np.exp(logs[2] + logs[3:]))


def matern(distances: np.ndarray, smoothness: float) -> np.ndarray:
    if smoothness == 0.5:
        return np.exp(-distances)
    stretched = np.sqrt(3) * distances
    return (1 + stretched) * np.exp(-stretched)


def _steepness(distances: np.ndarray, likeness: np.ndarray, smoothness: float) -> np.ndarray:
    """How fast `likeness`, the Matérn function, falls with half the squared distance."""
    if smoothness == 0.5:
        return np.divide(likeness, distances, out=np.zeros_like(likeness), where=distances > SAME_PLACE)
    return 3 * likeness / (1 + np.sqrt(3) * distances)


def surprise(
    kernel: Kernel, X: np.ndarray, targets: np.ndarray, weights: np.ndarray, smoothness: float
) -> tuple[float, np.ndarray]:
    """The negative log marginal likelihood, less a constant, and its gradient in `Kernel.of`'s terms.

    `targets` is rows by outputs. scikit-learn's gradient holds a kernel matrix for every column; this
    one needs a single product of matrices.
    """
    scaled = X * kernel.scales
    lengths = np.square(scaled).sum(axis=1)
    distances = np.sqrt(np.maximum(lengths[:, None] + lengths - 2 * scaled @ scaled.T, 0))
    np.fill_diagonal(distances, 0)
    likeness, noise = matern(distances, smoothness), kernel.noise / weights
    root = cholesky(kernel.signal * likeness + np.diag(noise), lower=True, check_finite=False)
    duals, n_outputs = cho_solve((root, True), targets, check_finite=False), targets.shape[1]
    value = np.vdot(targets, duals) / 2 + n_outputs * np.log(root.diagonal()).sum()

    lower_half = lapack.dpotri(root, lower=True)[0]
    inverse = lower_half + lower_half.T - np.diag(lower_half.diagonal())
    slopes = (n_outputs * inverse - duals @ duals.T) / 2  # of the value, in each covariance
    pulls = 2 * kernel.signal * slopes * _steepness(distances, likeness, smoothness)
    of_scales = ((pulls @ scaled) * scaled).sum(axis=0) - pulls.sum(axis=1) @ np.square(scaled)
    of_signal, of_noise = kernel.signal * np.vdot(slopes, likeness), slopes.diagonal() @ noise
    return float(value), np.array([of_signal, of_noise, of_scales.sum(), *of_scales])


def likeliest_kernel(
    X: np.ndarray, targets: np.ndarray, weights: np.ndarray, smoothness: float, spread: float, steps: int
) -> Kernel:
    """Climb towards the most probable kernel. `spread` is the prior deviation of a column's log scale."""
    priors = [SIGNAL, NOISE, COMMON_SCALE, *[Prior(0.0, spread, COMMON_SCALE.bounds)] * X.shape[1]]
    means = np.array([prior.mean for prior in priors])
    firmness = np.array([prior.deviation**-2 for prior in priors])
    unit = len(X) / 10  # L-BFGS's first step is the gradient, which would otherwise grow with the rows

    def objective(logs: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = surprise(Kernel.of(logs), X, targets, weights, smoothness)
        strayed = logs - means
        return (value + firmness @ strayed**2 / 2) / unit, (gradient + firmness * strayed) / unit

    bounds, limits = [prior.bounds for prior in priors], {"maxiter": steps, "maxfun": steps}
    return Kernel.of(minimize(objective, means, jac=True, method="L-BFGS-B", bounds=bounds, options=limits).x)
