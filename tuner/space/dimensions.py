"""One parameter's values, laid along the interval from 0 to 1."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

# `each` means a value for each input, except that `WIDTHS` takes one for each of `DEPTH` layers.
WIDTHS, DEPTH = "neurons", "layers"
GRID_POINTS = 5
MOST_GRID_INTEGERS = 20  # a grid takes every integer of a range this short
STEP_TOLERANCE = 1e-9  # of a step: 0.3 / 0.1 is just under 3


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

    def position(self, value: Any) -> int | None:
        """Where `value` is among the choices. 1 stands for 1.0, unless both are there."""
        equal = [index for index, choice in enumerate(self.values) if choice == value]
        same_type = [index for index in equal if type(self.values[index]) is type(value)]
        return next(iter(same_type + equal), None)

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
    step: float | None = None  # only `low` plus whole steps

    @property
    def spacing(self) -> float:
        """The distance between neighbouring values; 0 in a continuous range."""
        if self.step is not None:
            return self.step
        return 1 if self.integer else 0

    @cached_property
    def count(self) -> float:
        if self.low == self.high:
            return 1
        if not self.spacing:
            return math.inf
        return math.floor((self.high - self.low) / self.spacing + STEP_TOLERANCE) + 1

    def nth(self, index: int) -> float:
        """The value that is `index` steps above `low`."""
        number = self.low + index * self.spacing
        return int(number) if self.integer else self._tidy(number)

    def value(self, unit: float) -> float:
        low, high = self._ends
        number = low + unit * (high - low)
        if self.log:
            number = math.exp(number)
        if not self.spacing:
            return self._tidy(number)
        steps = round((number - self.low) / self.spacing)
        return self.nth(min(max(steps, 0), int(self.count) - 1))

    def unit(self, value: float) -> float:
        low, high = self._ends
        return ((math.log(value) if self.log else value) - low) / (high - low)

    def holds(self, value: float) -> bool:
        if not self.low <= value <= self.high:
            return False
        if not self.spacing:
            return True
        steps = (value - self.low) / self.spacing
        return abs(steps - round(steps)) <= STEP_TOLERANCE

    def start_unit(self) -> float:
        return 0.5 if self.start is None else self.unit(self.start)

    def grid(self) -> list[float]:
        if self.count <= (self.points or MOST_GRID_INTEGERS) or (self.step and not self.points):
            return [self.unit(self.nth(index)) for index in range(int(self.count))]
        points = self.points or GRID_POINTS
        first, last = self.unit(self.low), self.unit(self.last)
        units = (first + (last - first) * index / (points - 1) for index in range(points))
        return list({self.value(unit): unit for unit in units}.values())

    @property
    def last(self) -> float:
        """The highest value, which is below `high` where the steps do not reach it."""
        return self.nth(int(self.count) - 1) if self.spacing else self.high

    @cached_property
    def _ends(self) -> tuple[float, float]:
        margin = self.spacing / 2  # so that the outer values get a full share
        low, high = self.low - margin, self.last + margin
        return (math.log(low), math.log(high)) if self.log else (low, high)

    @cached_property
    def _decimals(self) -> int:
        largest = max(abs(self.low), abs(self.high)) or 1
        return 14 - math.floor(math.log10(largest))

    def _tidy(self, number: float) -> float:
        """Without rounding errors: 1 and 0, not 1.0000000000000002 and 1e-16."""
        if not self.log:
            number = round(number, self._decimals) + 0.0  # adding 0.0 turns -0.0 into 0.0
        return float(min(max(float(f"{number:.13g}"), self.low), self.high))


Dimension = Choice | Range
