"""The RBF kernel by matrix products, which on many rows is several times quicker than libsvm's."""

from collections.abc import Iterator

import numpy as np

CELLS_AT_ONCE = 2**17  # few enough to stay in cache
LEAST_EXPONENT = -60.0  # any smaller would breed slow denormals
FARTHEST = 1e100  # so that squares stay finite


def rbf_blocks(
    X: np.ndarray, centres: np.ndarray, gamma: float, dtype: type = np.float64
) -> Iterator[tuple[slice, np.ndarray]]:
    """The kernel between rows and centres, a few rows at a time."""
    middle, root = np.median(centres, axis=0), np.sqrt(gamma)
    centres = (centres - middle) * root
    # -|x - c|^2 is the product of (x, |x|^2, 1) and (2c, -1, -|c|^2).
    right = np.vstack([2 * centres.T, -np.ones(len(centres)), -(centres**2).sum(axis=1)])
    at_once = max(64, CELLS_AT_ONCE // len(centres))
    for first in range(0, len(X), at_once):
        block = slice(first, first + at_once)
        rows = ((X[block] - middle) * root).clip(-FARTHEST, FARTHEST)
        exponents = np.column_stack([rows, (rows**2).sum(axis=1), np.ones(len(rows))]) @ right
        kernel: np.ndarray = exponents.clip(LEAST_EXPONENT, 0, out=exponents).astype(dtype, copy=False)
        yield block, np.exp(kernel, out=kernel)


def rbf_matrix(X: np.ndarray, centres: np.ndarray, gamma: float, dtype: type = np.float64) -> np.ndarray:
    matrix: np.ndarray = np.empty((len(X), len(centres)), dtype)
    for block, kernel in rbf_blocks(X, centres, gamma, dtype):
        matrix[block] = kernel
    return matrix


def rbf_times(
    X: np.ndarray, centres: np.ndarray, gamma: float, coefficients: np.ndarray, dtype: type = np.float64
) -> np.ndarray:
    """The kernel matrix times `coefficients`, without holding it."""
    product = np.empty((len(X), coefficients.shape[1]))
    for block, kernel in rbf_blocks(X, centres, gamma, dtype):
        product[block] = kernel @ coefficients
    return product
