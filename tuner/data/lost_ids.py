"""Blocks of rows for a panel that has lost its ids, where the ratios tell entities apart only roughly.

Such entities cannot be recovered one by one. But a block of many keeps nearly all of them whole.
"""

from itertools import pairwise

import numpy as np
lazy from scipy.spatial.distance import cdist
lazy from sklearn.cluster import KMeans
lazy from sklearn.neighbors import NearestNeighbors

from tuner.data.dependence import Evidence
from tuner.data.near_copies import JUMP, NEIGHBOURS, Neighbours, points_of

BLOCKS = 25
MOST_ROWS = 100_000  # in a longer table only runs are sought, among its first rows
FIRST_ROWS = 10_000
FEWEST_MEASURES = 2
LONGEST_STRETCH = 100  # of rows in order, in which one block ends
FAR_ROWS = 12  # rows this far apart are mostly of different entities
PROBED_ROWS = 1000
FEWEST_PROBED = 70
PROBED_PAIRS = 1_500_000
SIZES = (1, 2, 3, 5, 8, 12, 18, 27, 40, 60, 90)  # of entities, as ranges of neighbours


def find_blocks(evidence: Evidence) -> np.ndarray | None:
    """Each row's block, if small sets of alike rows share their target far more than the rows around do."""
    if len(evidence.features) < NEIGHBOURS:
        return None
    judged = slice(None if len(evidence.features) <= MOST_ROWS else FIRST_ROWS)
    first = Evidence(evidence.features[judged], evidence.targets[judged])
    if (points := points_of(first.features, FEWEST_MEASURES)) is None:
        return None
    points = _without_noise(points)
    probed = Neighbours.of_some(points, min(PROBED_ROWS, 10 * PROBED_PAIRS // len(points)), SIZES[-1])
    # A panel that is sorted by period has an entity's rows one cross-section apart.
    for stride in dict.fromkeys([1, int(np.bincount(abs(probed.places[:, 0] - probed.rows)).argmax())]):
        if _come_in_runs(points, first.outcomes, probed, stride):
            return _runs(evidence, stride)
    if len(points) == len(evidence.features) and (size := _size_of_clumps(probed.distances)):
        is_shared = any(_is_shared_in_clumps(outcome, probed, size) for outcome in first.outcomes)
        return _regions(points, size) if is_shared else None
    return None


def _without_noise(points: np.ndarray) -> np.ndarray:
    """Leave out the columns in which rows differ as much as any, though they are nearest in all others."""
    rows = np.random.default_rng(0).permutation(len(points))[: min(PROBED_ROWS, PROBED_PAIRS // len(points))]
    if len(rows) < FEWEST_PROBED:
        return points
    distances = cdist(points[rows], points, "sqeuclidean")
    distances[np.arange(len(rows)), rows] = np.inf
    kept = []
    for column in points.T:
        closest = (distances - (column[rows, None] - column) ** 2).argmin(axis=1)
        kept.append(_unlikeness(column, rows, closest[:, None]).mean() < 0.8)
    return points[:, kept] if sum(kept) > FEWEST_MEASURES else points


def _unlikeness(values: np.ndarray, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each row, how it differs from its `others`: 0 if not at all, and about 1 for unrelated rows."""
    return np.asarray(((values[others] - values[rows, None]) ** 2).mean(axis=1) / (2 * values.var() or 1))


def _exceeds(gains: np.ndarray, least: float) -> bool:
    return bool(gains.mean() > max(least, 4 * gains.std() / np.sqrt(len(gains))))


def _come_in_runs(points: np.ndarray, outcomes: list[np.ndarray], probed: Neighbours, stride: int) -> bool:
    """Whether the next row tells more of the target than later rows do, or rows of similar features."""
    order = np.argsort(np.arange(len(points)) % stride, kind="stable")
    rows, following, later = order[:-FAR_ROWS], order[1 : 1 - FAR_ROWS, None], order[FAR_ROWS:, None]

    def gains(values: np.ndarray) -> np.ndarray:
        return _unlikeness(values, rows, later) - _unlikeness(values, rows, following)

    def is_shared(outcome: np.ndarray) -> bool:
        among_similar = _unlikeness(outcome, probed.rows, probed.places[:, FAR_ROWS // 2 : 2 * FAR_ROWS])
        beyond_features = among_similar.mean() - _unlikeness(outcome, rows, following).mean()
        return _exceeds(gains(outcome), 0.3) and bool(beyond_features > 0.4)

    unsorted = [column for column in points.T if np.diff(column).min() < 0 < np.diff(column).max()]
    return any(map(is_shared, outcomes)) and any(_exceeds(gains(column), 0.2) for column in unsorted)


def _runs(evidence: Evidence, stride: int) -> np.ndarray:
    """Blocks of consecutive rows, each of which ends at the largest step in a stretch."""
    order = np.argsort(np.arange(len(evidence.features)) % stride, kind="stable")
    steps = sum(np.diff(outcome[order]) ** 2 / outcome.var() for outcome in evidence.outcomes)
    if (points := points_of(evidence.features, FEWEST_MEASURES)) is not None:
        steps += (np.diff(points[order], axis=0) ** 2).mean(axis=1)
    stretches = np.array_split(np.arange(len(order) - 1), max(BLOCKS, len(order) // LONGEST_STRETCH))
    ends = [stretch[np.argmax(np.take(steps, stretch))] for stretch in stretches]
    return np.searchsorted(ends, order.argsort())


def _size_of_clumps(distances: np.ndarray) -> int:
    """How many neighbours come before the rows thin out; 0 if they never do.

    In an even cloud, the step from the k-th neighbour's log distance to the next falls as 1/k.
    """
    steps = np.diff(np.log(distances)).clip(max=1) * np.arange(1, distances.shape[1])
    ranges = [(low, high) for low, high in pairwise(SIZES) if low <= steps.shape[1]]
    thinning = np.column_stack([steps[:, low - 1 : high - 1].mean(axis=1) for low, high in ranges])
    peak = int(thinning[:, :-1].mean(axis=0).argmax())
    after = thinning[:, peak + 1 :].mean(axis=1)
    return ranges[peak][1] - 1 if _exceeds(thinning[:, peak] - after, 0.1 * after.mean()) else 0


def _is_shared_in_clumps(outcome: np.ndarray, probed: Neighbours, size: int) -> bool:
    """Whether a clump's rows agree more than those just outside, and rows of any outcome are in clumps."""
    is_high = outcome[probed.rows] > outcome.mean()
    if is_high.all() or not is_high.any():
        return False
    spacings = [np.median(probed.distances[side, 0]) for side in (is_high, ~is_high)]
    inside = _unlikeness(outcome, probed.rows, probed.places[:, : max(size // 3, 1)])
    outside = _unlikeness(outcome, probed.rows, probed.places[:, size : 3 * size])
    return max(spacings) < JUMP * min(spacings) and _exceeds(outside - inside, 0.2)


def _regions(points: np.ndarray, size: int) -> np.ndarray:
    """Regions of the features' space, whose borders run between the clumps. The target has no say."""
    distances, places = NearestNeighbors(n_neighbors=size).fit(points).kneighbors()
    distances = distances.clip(1e-6)
    closeness = np.exp(-2 * (distances / distances[:, :1]) ** 2 + 2)
    for _ in range(3):  # draws each clump together
        pulls = np.einsum("rn,rnc->rc", closeness, points[places])
        points = (points + pulls) / (1 + closeness.sum(axis=1, keepdims=True))
    return np.asarray(KMeans(min(BLOCKS, len(points) // (size + 1)), random_state=0).fit_predict(points))
