"""A space as a unit cube: one axis per free value, then one per feature of the mask."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from tuner.errors import InputError
from tuner.space.dimensions import DEPTH, WIDTHS, Dimension, Range
from tuner.space.mask import Mask
from tuner.space.parsing import all_values
from tuner.trial import Candidate

MOST_GRID_POINTS = 200_000


class Space:
    """Optimizers move in the cube and never see a parameter. Fixed values take no axis."""

    def __init__(
        self, dimensions: Mapping[str, Dimension], n_features: int = 0, mask: Mask | None = None
    ) -> None:
        self.dimensions = dict(dimensions)
        self.n_features = n_features
        self.mask = mask
        self.axes: list[Dimension] = []
        self._first_axis: dict[str, int] = {}
        for name, dimension in self.dimensions.items():
            if dimension.count > 1:
                self._first_axis[name] = len(self.axes)
                self.axes += [dimension] * self._copies(name)
        self.n_mask_axes = n_features if mask else 0
        self.n_axes = len(self.axes) + self.n_mask_axes

    def decode(self, point: np.ndarray) -> Candidate:
        mask = self.mask.decode(point[len(self.axes) :]) if self.mask else None
        return Candidate(self._read(point, mask)[0], mask)

    def start(self, kept: np.ndarray | None = None) -> np.ndarray:
        """The point of the starting values. `kept` gives the mask's axes; by default all are on."""
        kept = np.full(self.n_mask_axes, 0.75) if kept is None else kept
        return np.concatenate([[axis.start_unit() for axis in self.axes], kept])

    def stated_start(self) -> list[np.ndarray]:
        """The start, if any range states one."""
        stated = any(isinstance(axis, Range) and axis.start is not None for axis in self.axes)
        return [self.start()] if stated else []

    @cached_property
    def size(self) -> float:
        """How many candidates there are; infinite with a continuous range or past any budget."""
        return self._count([axis.count for axis in self.axes], every_value=True)

    def check_grid(self, place: str = "space") -> None:
        size = self._count([len(axis.grid()) for axis in self.axes], every_value=False)
        if size > MOST_GRID_POINTS:
            raise InputError(
                f"{place}: the grid has more than the limit of {MOST_GRID_POINTS:,} points. "
                'Use fewer values, a lower max_features, or optimizer = "tpe".'
            )

    def grid(self) -> Iterator[np.ndarray]:
        """A point for each distinct candidate of the grid."""
        self.check_grid()
        for branch in self._branches(every_value=False):
            for mask in self._masks():
                if mask is not None:
                    branch[len(self.axes) :] = mask
                free = self._free_axes(branch, mask)
                for units in product(*(self.axes[axis].grid() for axis in free)):
                    branch[free] = units
                    yield branch.copy()

    def _copies(self, name: str) -> int:
        if not self.dimensions[name].each:
            return 1
        return max(all_values(self.dimensions[DEPTH])) if name == WIDTHS else self.n_features

    def _read(self, point: np.ndarray, mask: np.ndarray | None) -> tuple[dict[str, Any], list[int]]:
        """The active parameters, and the axes they were read from."""
        units = point[: len(self.axes)].tolist()
        params: dict[str, Any] = {}
        used: list[int] = []
        for name, dimension in self.dimensions.items():
            if any(parent not in params or params[parent] not in on for parent, on in dimension.when.items()):
                continue
            slots = self._slots(name, params, mask)
            if name in self._first_axis:
                axes = [self._first_axis[name] + slot for slot in slots]
                values = [dimension.value(units[axis]) for axis in axes]
                used += axes
            else:
                values = [dimension.value(0.0)] * len(slots)
            params[name] = values if dimension.each else values[0]
        return params, used

    def _slots(self, name: str, params: Mapping[str, Any], mask: np.ndarray | None) -> list[int]:
        if not self.dimensions[name].each:
            return [0]
        if name == WIDTHS:
            return list(range(params[DEPTH]))
        return list(range(self.n_features)) if mask is None else np.flatnonzero(mask).tolist()

    @cached_property
    def _steering_axes(self) -> list[int]:
        """The axes that decide which others are active."""
        names = {parent for dimension in self.dimensions.values() for parent in dimension.when}
        if WIDTHS in self.dimensions and self.dimensions[WIDTHS].each:
            names.add(DEPTH)
        return [axis for name, axis in self._first_axis.items() if name in names]

    def _free_axes(self, branch: np.ndarray, mask: np.ndarray | None) -> list[int]:
        return [axis for axis in self._read(branch, mask)[1] if axis not in self._steering_axes]

    def _branches(self, every_value: bool) -> Iterator[np.ndarray]:
        """A point for each distinct setting of the steering axes."""
        steering = [self.axes[axis] for axis in self._steering_axes]
        if every_value:
            steering = [replace(d, points=int(d.count)) if isinstance(d, Range) else d for d in steering]
        seen = set()
        for units in product(*(dimension.grid() for dimension in steering)):
            point = np.zeros(self.n_axes)
            point[self._steering_axes] = units
            setting = tuple((a, point[a]) for a in self._read(point, None)[1] if a in self._steering_axes)
            if setting not in seen:
                seen.add(setting)
                yield point

    def _masks(self) -> Iterator[np.ndarray | None]:
        if self.mask is None:
            yield None
        else:
            yield from self.mask.every(self.n_features)

    def _count(self, levels: list[float], every_value: bool) -> float:
        sizes = self.mask.sizes if self.mask else [self.n_features]
        total = 0.0
        for branch, size in ((b, s) for b in self._branches(every_value) for s in sizes):
            free = self._free_axes(branch, np.arange(self.n_features) < size)
            masks = min(self.mask.count(self.n_features, size), MOST_GRID_POINTS + 1) if self.mask else 1
            total += masks * math.prod(float(levels[axis]) for axis in free)
            if total > MOST_GRID_POINTS:
                return math.inf
        return total
