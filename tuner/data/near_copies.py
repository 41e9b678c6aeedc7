"""Rows that nearly repeat each other, as those of one bank do in a panel that has lost its ids."""

from typing import NamedTuple

import numpy as np
import pandas as pd
lazy from scipy.spatial.distance import cdist
lazy from scipy.special import ndtri

from tuner.data.dependence import Evidence, ranks

PROBED_ROWS = 400
NEIGHBOURS = 50
JUMP = 2.0  # the next neighbour is this many times further than a near copy
FEWEST_MEASURES = 3
MOST_MEASURES = 30
MOST_ROWS = 20_000  # every pair is compared


class Neighbours(NamedTuple):
    rows: np.ndarray
    places: np.ndarray  # for each of them, the nearest other rows in order
    distances: np.ndarray

    @classmethod
    def of_some(cls, points: np.ndarray, most_rows: int, most_neighbours: int) -> Neighbours:
        rows = np.random.default_rng(0).permutation(len(points))[:most_rows]
        return cls(rows, *nearest(points, rows, min(most_neighbours, len(points) // 4)))


def points_of(features: pd.DataFrame, fewest: int = FEWEST_MEASURES) -> np.ndarray | None:
    """The rows as points, by the normal scores of their measures. None if those are too few."""
    measures = measures_of(features)
    if len(measures) < fewest:
        return None
    return np.asarray(ndtri(np.column_stack([ranks(features[name]) for name in measures])))


def find_near_copies(evidence: Evidence) -> tuple[np.ndarray, np.ndarray] | None:
    """Pairs of rows that are far nearer to each other than to the rest, if they also share the target."""
    features = evidence.features
    if not NEIGHBOURS <= len(features) <= MOST_ROWS or (points := points_of(features)) is None:
        return None
    probes, neighbours, distances = Neighbours.of_some(points, PROBED_ROWS, NEIGHBOURS)
    near = _before_last_jump(distances)
    clustered = np.flatnonzero(near)
    if len(clustered) < 0.15 * len(probes):
        return None
    inside, outside = neighbours[clustered, 0], neighbours[clustered, near[clustered]]
    if not any(_is_shared(outcome, probes[clustered], inside, outside) for outcome in evidence.outcomes):
        return None

    # Where clusters lie close there is no jump, so the usual width of one counts too.
    width = np.quantile(distances[clustered, near[clustered] - 1], 0.6)
    neighbours, distances = nearest(points, np.arange(len(points)), distances.shape[1])
    before_jump = np.arange(distances.shape[1]) < _before_last_jump(distances)[:, None]
    row, place = np.nonzero(before_jump | (distances <= width))
    return row, neighbours[row, place]


def measures_of(features: pd.DataFrame) -> list[str]:
    """The first numeric columns that have many values."""
    names = features.select_dtypes("number").columns[: 2 * MOST_MEASURES]
    return [name for name in names if features[name].iloc[:1000].nunique() > 20][:MOST_MEASURES]


def _is_shared(outcome: np.ndarray, rows: np.ndarray, inside: np.ndarray, outside: np.ndarray) -> bool:
    """A smooth effect also makes the nearer row more alike, but by little of the variance."""
    gain = (outcome[rows] - outcome[outside]) ** 2 - (outcome[rows] - outcome[inside]) ** 2
    return bool(gain.mean() > max(4 * gain.std() / np.sqrt(len(gain)), 0.5 * outcome.var()))


def nearest(points: np.ndarray, rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows' neighbours, nearest first, and their distances."""
    neighbours, distances = [], []
    for chunk in np.array_split(rows, 1 + len(rows) * len(points) // 2_000_000):
        between = cdist(points[chunk], points)
        between[np.arange(len(chunk)), chunk] = np.inf
        closest = np.argpartition(between, count, axis=1)[:, :count]
        found = np.take_along_axis(between, closest, axis=1)
        neighbours.append(np.take_along_axis(closest, found.argsort(axis=1), axis=1))
        distances.append(np.sort(found, axis=1))
    return np.concatenate(neighbours), np.concatenate(distances).clip(1e-6)


def _before_last_jump(distances: np.ndarray) -> np.ndarray:
    """For each row, how many neighbours come before the last jump in distance; 0 if there is none."""
    jumps = distances[:, 1:] > JUMP * distances[:, :-1]
    return np.asarray(np.where(jumps, np.arange(1, distances.shape[1]), 0).max(axis=1))
