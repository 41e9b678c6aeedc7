"""What a candidate pays for its features and for straying from the starting points, in log error."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tuner.search.guidance.anchors import Anchor
from tuner.space import Range, Space
from tuner.space.points import axes_by_name, point_of
from tuner.trial import Candidate

# These are divided by the square root of the rows, as the noise in a score is.
PARAMETER_PENALTY = 10.0  # for the squared distance from a starting value, as a share of its range
MASK_PENALTY = 6.0  # for sharing no feature with an anchor


class ParameterPenalty:
    """The distance to the nearest starting point, in the ranges that have a stated start."""

    def __init__(self, space: Space, starts: Sequence[Mapping[str, Any]], rows: float) -> None:
        self._scale = PARAMETER_PENALTY / math.sqrt(rows)
        axes = axes_by_name(space)
        self._ranges = {
            name: dimension
            for name, dimension in space.dimensions.items()
            if isinstance(dimension, Range)
            and axes[name]
            and (dimension.start is not None or any(name in start for start in starts))
        }
        points = [point_of(space, start) for start in starts]
        self._starts = [{name: point[axes[name]].tolist() for name in self._ranges} for point in points]

    def __call__(self, candidate: Candidate) -> float:
        units = {}
        for name, dimension in self._ranges.items():
            if name in candidate.params:
                values = candidate.params[name] if dimension.each else [candidate.params[name]]
                units[name] = [dimension.unit(value) for value in values]
        return self._scale * min(_distance(units, start) for start in self._starts)


def _distance(units: Mapping[str, list[float]], start: Mapping[str, list[float]]) -> float:
    """Squared. A parameter with a value for each layer or input counts by their mean."""
    return sum(
        sum((unit - origin) ** 2 for unit, origin in zip(values, start[name], strict=False)) / len(values)
        for name, values in units.items()
    )


class MaskPenalty:
    """The nearest anchor's price, and the distance from it."""

    def __init__(self, anchors: Sequence[Anchor], rows: float) -> None:
        self._scale = MASK_PENALTY / math.sqrt(rows)
        self._anchors = np.array([anchor.features for anchor in anchors])
        self._sizes = self._anchors.sum(axis=1)
        self._prices = np.array([anchor.price for anchor in anchors])

    def __call__(self, mask: np.ndarray, firmness: float) -> float:
        """`firmness`, from 0 to 1, is the share of the distance that is charged."""
        shared = self._anchors[:, mask].sum(axis=1)
        distances = 1 - shared / (self._sizes + np.count_nonzero(mask) - shared)  # Jaccard's
        nearest = distances.argmin()
        return float(self._prices[nearest] + firmness * self._scale * distances[nearest])
