"""Screening a very wide table: keeping the columns that go with the target, each taken alone."""

import numpy as np
lazy from scipy.stats import rankdata

BLOCK = 500  # columns that are ranked at once


def strongest(numbers: np.ndarray, targets: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """Positions, in order, of the columns whose ranks or gaps correlate most with one of `targets`."""
    targets = _unit(rankdata(targets, axis=0), weights)
    strengths = []
    for start in range(0, numbers.shape[1], BLOCK):
        block = numbers[:, start : start + BLOCK]
        gaps = np.isnan(block)
        ranks = rankdata(np.where(gaps, np.inf, block), axis=0)
        ranks = np.where(gaps, (np.count_nonzero(~gaps, axis=0) + 1) / 2, ranks)
        strength = np.abs(targets.T @ _unit(ranks, weights)).max(axis=0)
        if gaps.any():
            strength = np.maximum(
                strength, np.abs(targets.T @ _unit(gaps.astype(float), weights)).max(axis=0)
            )
        strengths.append(strength)
    return np.sort(np.argsort(-np.concatenate(strengths), kind="stable")[:count])


def _unit(columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Centred and scaled so that their products are weighted correlations. A constant column is 0."""
    centred = (columns - weights @ columns / weights.sum()) * np.sqrt(weights)[:, None]
    varies = np.ptp(columns, axis=0) > 0
    return centred * (varies / np.where(varies, np.linalg.norm(centred, axis=0), 1.0))
