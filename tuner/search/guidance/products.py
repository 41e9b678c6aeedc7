"""Finds features that tell nothing alone and something together, by trying their products.

Neither greedy selection nor a swarm can climb toward such a group, since a part of it scores no better
than noise. A feature's square counts as a product, which finds effects that are U-shaped.
"""

import math
from collections.abc import Iterator
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from tuner.search.guidance.design import Design
from tuner.search.guidance.linear_fit import DECIMALS, LinearFit, clear_gain

MOST_PRODUCTS = 4
# By the number of factors, the most columns that are tried. Each limit is some milliseconds of work,
# but pairs may take a second in a very wide table, where nothing else would find them.
MOST_COLUMNS = {2: 6000, 3: 100, 4: 30}
MOST_ROWS = 1000  # for picking the few products that are then tested on all rows
TESTED = 8  # of each number of factors
BLOCK = 500  # products' first halves whose scores are in memory at once


class Product(NamedTuple):
    features: list[int]
    column: np.ndarray  # centred, with a deviation of 1


def clear_products(design: Design, fit: LinearFit, columns: np.ndarray, most_factors: int) -> list[Product]:
    """The products that clearly improve `fit`, which they are added to.

    Parameters
    ----------
    design : Design
    fit : LinearFit
        With the features that clearly help alone.
    columns : ndarray
        Positions in the design. Where there are too many to try, the first ones are taken.
    most_factors : int
    """
    found: list[Product] = []
    while len(found) < MOST_PRODUCTS:
        tested = [
            margin_and_product
            for factors, limit in MOST_COLUMNS.items()
            if factors <= max(most_factors, 2)
            for margin_and_product in _tested(design, fit, columns[:limit], factors)
        ]
        margin, product = max(tested, key=lambda each: each[0], default=(0.0, None))
        if product is None or margin <= 0:
            break
        found.append(product)
        fit.add(product.column[:, None])
    return found


def _tested(
    design: Design, fit: LinearFit, columns: np.ndarray, factors: int
) -> Iterator[tuple[float, Product]]:
    """The most promising products, each with the margin by which its gain is beyond chance."""
    groups = columns[_promising(design.bounded[:, columns], fit.residuals, factors)]
    values = design.bounded[:, groups].prod(axis=2)
    values -= np.average(values, axis=0, weights=design.weights)
    values /= np.maximum(np.sqrt(np.average(values**2, axis=0, weights=design.weights)), 1e-9)
    # A few rows with large errors can make a gain. Measured against those rows' own spread, it is small.
    spreads = np.square(fit.residuals) @ np.square(values)
    steady_gains = (np.square(fit.residuals @ values) / np.maximum(spreads, 1e-9)).sum(axis=0)
    tried = math.comb(len(columns) + factors - 1, factors) * len(MOST_COLUMNS)
    margins = np.minimum(fit.gains(values), steady_gains) - clear_gain(design, tried)
    for group, column, margin in zip(groups, values.T, margins.round(DECIMALS), strict=True):
        yield margin, Product(list(dict.fromkeys(design.source[group].tolist())), column)


def _promising(columns: np.ndarray, residuals: np.ndarray, factors: int) -> np.ndarray:
    """The groups of columns whose products follow the residuals best: groups by factors.

    Each product is split in two halves, so that one matrix product scores all of them.
    """
    rows, residuals = _sampled(residuals)
    columns, residuals = columns[rows].astype(np.float32), residuals.astype(np.float32)
    residuals -= residuals.mean(axis=1, keepdims=True)
    firsts, first_values = _all_products(columns, factors // 2)
    seconds, second_values = _all_products(columns, factors - factors // 2)
    scores: dict[tuple[int, ...], float] = {}
    for start in range(0, len(firsts), BLOCK):
        # A group whose second half starts at a lower column was scored in an earlier block.
        skipped = int(seconds[:, 0].searchsorted(firsts[start, 0]))
        block, others = first_values[start : start + BLOCK], second_values[skipped:]
        strengths = sum(np.square((block * residual) @ others.T) for residual in residuals)
        best_partners, highest = np.argmax(strengths, axis=1), np.max(strengths, axis=1)
        for first in np.argsort(-highest, kind="stable")[: TESTED * factors]:
            group = (*firsts[start + first], *seconds[skipped + best_partners[first]])
            scores[tuple(sorted(group))] = highest[first]
    return np.array(sorted(sorted(scores, key=scores.__getitem__)[-TESTED:]))


def _sampled(residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Some rows, drawn by the size of their residuals, and residuals whose sums stand for all rows'."""
    sizes = np.abs(residuals).sum(axis=0)
    if len(sizes) <= MOST_ROWS or not sizes.any():
        return np.arange(len(sizes)), residuals
    marks = (np.arange(MOST_ROWS) + 0.5) / MOST_ROWS * sizes.sum()
    rows, draws = np.unique(np.cumsum(sizes).searchsorted(marks), return_counts=True)
    return rows, residuals[:, rows] * draws / sizes[rows]


def _all_products(columns: np.ndarray, factors: int) -> tuple[np.ndarray, np.ndarray]:
    """Every group of so many columns, and their products: groups by rows."""
    groups = np.array(list(combinations_with_replacement(range(columns.shape[1]), factors)))
    by_column = np.ascontiguousarray(columns.T)
    products = by_column[groups[:, 0]]
    for factor in range(1, factors):
        products *= by_column[groups[:, factor]]
    return groups, products
