"""Scaling by rank, as knots to interpolate between: a row of values above a row of what they become."""

from functools import lru_cache

import numpy as np
from scipy.special import ndtr, ndtri

MOST_UNIFORM_KNOTS = 1000
MOST_GAUSSIAN_KNOTS = 256
TAIL_SPANS = 10  # a value this many training ranges beyond the extremes is one deviation beyond them


def uniform_knots(ordered: np.ndarray) -> np.ndarray:
    """A sorted column's mid-ranks, from 0 to 1."""
    if len(ordered) > MOST_UNIFORM_KNOTS:
        ordered = ordered[_evenly_spaced(len(ordered))]
    edges = _edges(ordered)
    return np.array([ordered[edges[:-1]], (edges[:-1] + edges[1:]) / (2 * len(ordered))])


def gaussian_knots(ordered: np.ndarray) -> np.ndarray:
    """A sorted column's normal scores. They keep the tails apart, also beyond the training range."""
    values = ordered[_dense_in_the_tails(len(ordered))]
    values = values[_edges(values)[:-1]]
    if len(values) == 1:
        return np.array([values, [0.0]])
    twice_middle = ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")
    knots, reach = np.empty((2, len(values) + 2)), TAIL_SPANS * (values[-1] - values[0])
    knots[0, 1:-1], knots[1, 1:-1] = values, ndtri(twice_middle / (2 * len(ordered)))
    knots[:, 0] = values[0] - reach, knots[1, 1] - 1
    knots[:, -1] = values[-1] + reach, knots[1, -2] + 1
    return knots


def _edges(ordered: np.ndarray) -> np.ndarray:
    """Where each run of equal values starts, and where the last one ends."""
    is_edge = np.ones(len(ordered) + 1, dtype=bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_edge[1:-1])
    return is_edge.nonzero()[0]


@lru_cache(maxsize=256)
def _evenly_spaced(n_rows: int) -> np.ndarray:
    return np.linspace(0, n_rows - 1, MOST_UNIFORM_KNOTS).round().astype(int)


@lru_cache(maxsize=256)
def _dense_in_the_tails(n_rows: int) -> np.ndarray:
    """Positions in a sorted column: all of a short one, or some with evenly spaced normal scores."""
    if n_rows <= MOST_GAUSSIAN_KNOTS:
        return np.arange(n_rows)
    extreme = ndtri(0.5 / n_rows)
    return np.unique((ndtr(np.linspace(extreme, -extreme, MOST_GAUSSIAN_KNOTS)) * n_rows).astype(int))


KNOTS = {"rank": uniform_knots, "gaussian": gaussian_knots}
