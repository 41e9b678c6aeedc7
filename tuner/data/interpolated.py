"""Rows that were made up between two others of their class, as SMOTE leaves them in a saved file.

They chain the class together, so no folds can keep them from the rows that they were made from.
"""

import numpy as np
import pandas as pd

from tuner.data.near_copies import FEWEST_MEASURES, MOST_ROWS, NEIGHBOURS, measures_of, nearest

PROBED_ROWS = 60
LEAST_SHARE = 0.2  # of the class
STRAIGHT = -1 + 1e-6  # the cosine of the angle between two neighbours, allowing for rounded numbers


def find_interpolated(features: pd.DataFrame, classes: np.ndarray) -> np.ndarray:
    """Which rows lie on the line between two others, in classes where that is common and no accident."""
    found = np.zeros(len(features), bool)
    if len(features) > MOST_ROWS:
        return found
    measures = features[measures_of(features)].dropna(axis=1)
    # Coarse numbers lie on a grid, which is full of straight lines.
    values = measures.loc[:, measures.nunique() > len(measures) / 4].to_numpy(float)
    if values.shape[1] < FEWEST_MEASURES:
        return found
    values = values / values.std(axis=0)
    members = [np.flatnonzero(classes == code) for code in np.flatnonzero(np.bincount(classes) >= NEIGHBOURS)]
    shares = [_lie_between(values[rows], len(rows) // PROBED_ROWS + 1).mean() for rows in members]
    if min(shares, default=1) > LEAST_SHARE / 10:  # then the features themselves lie along lines
        return found
    for rows, share in zip(members, shares, strict=True):
        # Oversampling stops where the classes are even.
        if share >= LEAST_SHARE and len(rows) <= 1.1 * (len(classes) - len(rows)):
            found[rows] = _lie_between(values[rows], 1)
    return found


def _lie_between(points: np.ndarray, stride: int) -> np.ndarray:
    """For every so-manyth point, whether two of its neighbours lie in opposite directions."""
    rows = np.arange(0, len(points), stride)
    count, between = min(2 * NEIGHBOURS, len(points) - 1), []
    for row, neighbours, distances in zip(rows, *nearest(points, rows, count), strict=True):
        directions = (points[neighbours] - points[row]) / distances[:, None]
        directions = directions[np.count_nonzero(directions, axis=1) >= FEWEST_MEASURES]
        between.append((directions @ directions.T).min(initial=0) < STRAIGHT)
    return np.array(between)
