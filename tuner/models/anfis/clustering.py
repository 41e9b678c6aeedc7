"""One rule per k-means cluster, for tables too wide and long for a grid."""

import numpy as np
lazy from scipy.cluster.vq import vq
lazy from sklearn.cluster import kmeans_plusplus

from tuner.models.anfis.shapes import Layout

MOST_ROUNDS = 30
DEVIATIONS_WIDE = 2.5  # a set's width at half height


def cluster_layout(x: np.ndarray, clusters: int, random: np.random.Generator) -> Layout:
    """Sets around the centres of at most `clusters` clusters of `x`, which is inputs by rows."""
    low, high = x.min(axis=1)[:, None, None], x.max(axis=1)[:, None, None]
    mean = x.mean(axis=1, keepdims=True)
    deviation = np.where(high > low, x.std(axis=1)[:, None, None], 1.0)[..., 0]
    points = np.ascontiguousarray(((x - mean) / deviation).T)
    members = _k_means(points, clusters, random)
    centre = _cluster_means(points, members)
    variance = _cluster_means((points - centre[members]) ** 2, members)
    # Averaging with the whole table's variance, 1, keeps a tight or lone cluster from becoming a spike.
    spacing = DEVIATIONS_WIDE * deviation * np.sqrt((variance.T + 1) / 2)
    facing = np.where(centre.T < 0, -1.0, 1.0)
    return Layout((mean + deviation * centre.T)[..., None], spacing[..., None], facing[..., None], low, high)


def _k_means(points: np.ndarray, clusters: int, random: np.random.Generator) -> np.ndarray:
    """Each point's cluster, empty clusters dropped. scikit-learn's KMeans varies with the thread count."""
    centres, _ = kmeans_plusplus(points, min(clusters, len(points)), random_state=random.integers(2**32))
    for _ in range(MOST_ROUNDS):
        members = np.unique(vq(points, centres, check_finite=False)[0], return_inverse=True)[1]
        previous, centres = centres, _cluster_means(points, members)
        if np.array_equal(previous, centres):
            break
    return members


def _cluster_means(values: np.ndarray, members: np.ndarray) -> np.ndarray:
    sums = np.column_stack([np.bincount(members, column) for column in values.T])
    return sums / np.bincount(members)[:, None]
