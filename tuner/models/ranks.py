"""Scaling by rank, as knots to interpolate between: a row of values above a row of what they become."""

from functools import lru_cache

import numpy as np
from scipy.special import ndtr, ndtri

MOST_KNOTS = 1000
TAIL_SPANS = 10  # a value this many training ranges beyond the extremes is one deviation beyond them


def uniform_knots(ordered: np.ndarray) -> np.ndarray:
    """A sorted column's mid-ranks, from 0 to 1."""
    if len(ordered) > MOST_KNOTS:
        ordered = ordered[np.linspace(0, len(ordered) - 1, MOST_KNOTS).round().astype(int)]
    first, twice_middle = _ties(ordered)
    return np.array([ordered[first], twice_middle / (2 * len(ordered))])


def gaussian_knots(ordered: np.ndarray) -> np.ndarray:
    """A sorted column's normal scores. They keep the tails apart, also beyond the training range."""
    first, twice_middle = _ties(ordered)
    if len(first) > MOST_KNOTS:
        kept = np.unique(np.searchsorted(first, _dense_in_the_tails(len(ordered)), side="right") - 1)
        first, twice_middle = first[kept], twice_middle[kept]
    knots = np.empty((2, len(first) + 2))
    knots[0, 1:-1], knots[1, 1:-1] = ordered[first], ndtri(twice_middle / (2 * len(ordered)))
    if len(first) == 1:
        return knots[:, 1:-1]
    reach = TAIL_SPANS * (ordered[-1] - ordered[0])
    knots[:, 0] = ordered[0] - reach, knots[1, 1] - 1
    knots[:, -1] = ordered[-1] + reach, knots[1, -2] + 1
    return knots


def _ties(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each run of equal values starts, and that plus where it ends."""
    is_edge = np.ones(len(ordered) + 1, dtype=bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_edge[1:-1])
    edges = is_edge.nonzero()[0]
    return edges[:-1], edges[:-1] + edges[1:]


@lru_cache(maxsize=64)
def _dense_in_the_tails(n_rows: int) -> np.ndarray:
    """Positions in a sorted column whose normal scores are evenly spaced."""
    extreme = ndtri(0.5 / n_rows)
    return (ndtr(np.linspace(extreme, -extreme, MOST_KNOTS)) * n_rows).astype(np.int64)


KNOTS = {"rank": uniform_knots, "gaussian": gaussian_knots}
