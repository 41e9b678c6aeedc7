"""One parameter's values, laid along the interval from 0 to 1."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

GRID_POINTS = 5
MOST_GRID_INTEGERS = 20  # a grid takes every integer of a range this short


@dataclass(frozen=True, kw_only=True)
class _Conditional:
    when: Mapping[str, list[Any]] = field(default_factory=dict)  # active while each has one of these values
    each: bool = False  # one value per layer or per input


@dataclass(frozen=True)
class Choice(_Conditional):
    """One of several values; a fixed value is a choice of one. A search starts from the first."""

    values: tuple[Any, ...]

    @property
    def count(self) -> float:
        return len(self.values)

    @property
    def start(self) -> Any:
        return self.values[0]

    def value(self, unit: float) -> Any:
        return self.values[min(int(unit * len(self.values)), len(self.values) - 1)]

    def start_unit(self) -> float:
        return 0.5 / len(self.values)

    def grid(self) -> list[float]:
        return [(index + 0.5) / len(self.values) for index in range(len(self.values))]


@dataclass(frozen=True)
class Range(_Conditional):
    """Numbers from `low` to `high`, both included."""

    low: float
    high: float
    log: bool = False
    integer: bool = False
    start: float | None = None  # default: the middle
    points: int | None = None  # how many values a grid takes

    @property
    def count(self) -> float:
        if self.low == self.high:
            return 1
        return self.high - self.low + 1 if self.integer else math.inf

    def value(self, unit: float) -> float:
        low, high = self._ends()
        number = low + unit * (high - low)
        number = math.exp(number) if self.log else number
        if self.integer:
            return int(min(max(round(number), self.low), self.high))
        return float(min(max(float(f"{number:.13g}"), self.low), self.high))  # 1, not 1.0000000000000002

    def unit(self, value: float) -> float:
        low, high = self._ends()
        return ((math.log(value) if self.log else value) - low) / (high - low)

    def start_unit(self) -> float:
        return 0.5 if self.start is None else self.unit(self.start)

    def grid(self) -> list[float]:
        if self.count <= (self.points or MOST_GRID_INTEGERS):
            return [self.unit(self.low + step) for step in range(int(self.count))]
        points = self.points or GRID_POINTS
        first, last = self.unit(self.low), self.unit(self.high)
        units = (first + (last - first) * step / (points - 1) for step in range(points))
        return list({self.value(unit): unit for unit in units}.values())

    def _ends(self) -> tuple[float, float]:
        margin = 0.5 if self.integer else 0.0  # so that the outer integers get a full share
        low, high = self.low - margin, self.high + margin
        return (math.log(low), math.log(high)) if self.log else (low, high)


Dimension = Choice | Range
