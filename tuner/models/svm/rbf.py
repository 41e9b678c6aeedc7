"""The RBF kernel by matrix products, which on many rows is several times quicker than libsvm's."""

import numpy as np

CELLS_AT_ONCE = 2**17  # few enough to stay in cache
LEAST_EXPONENT = -60.0  # any smaller would breed slow denormals
FARTHEST = 1e100  # so that squares stay finite


def rbf_times(X: np.ndarray, centres: np.ndarray, gamma: float, coefficients: np.ndarray) -> np.ndarray:
    """The kernel between rows and centres, times `coefficients`, in their precision and bounded memory."""
    middle, root = np.median(centres, axis=0), np.sqrt(gamma)
    centres = (centres - middle) * root
    # -|x - c|^2 is the product of (x, |x|^2, 1) and (2c, -1, -|c|^2).
    right = np.vstack([2 * centres.T, -np.ones(len(centres)), -(centres**2).sum(axis=1)])
    out = np.empty((len(X), coefficients.shape[1]), coefficients.dtype)
    at_once = max(64, CELLS_AT_ONCE // len(centres))
    for first in range(0, len(X), at_once):
        rows = ((X[first : first + at_once] - middle) * root).clip(-FARTHEST, FARTHEST)
        exponents = np.column_stack([rows, (rows**2).sum(axis=1), np.ones(len(rows))]) @ right
        kernel = exponents.clip(LEAST_EXPONENT, 0, out=exponents).astype(out.dtype, copy=False)
        out[first : first + at_once] = np.exp(kernel, out=kernel) @ coefficients
    return out
