"""From a space as users write it to checked dimensions."""

import json
import math
from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from numbers import Integral, Real
from typing import Any

import numpy as np

from tuner.errors import InputError, suggest
from tuner.space.dimensions import DEPTH, WIDTHS, Choice, Dimension, Range

RANGE_KEYS = ("low", "high", "log", "integer", "step", "start", "points", "when", "each")
CHOICE_KEYS = ("choices", "when", "each")
LARGEST_BOUND = 1e100
LARGEST_INTEGER = 2**50
MOST_POINTS = 10_000
MOST_STEPS = 1_000_000


def parse_dimensions(table: Mapping[str, Any], place: str = "space") -> dict[str, Dimension]:
    """Check a space, and order it so that a parameter follows the ones it depends on."""
    if not isinstance(table, Mapping):
        raise InputError(f"{place}: a space maps names to values, lists or ranges; got {table!r}.")
    dimensions = {name: _parse(entry, f"{place}.{name}") for name, entry in table.items()}
    for name, dimension in dimensions.items():
        _check_condition(dimension, dimensions, f"{place}.{name}.when")
    parents = {name: list(dimension.when) for name, dimension in dimensions.items()}
    for name, dimension in dimensions.items():
        if name == WIDTHS and dimension.each:
            _check_layers(dimensions.get(DEPTH), place)
            parents[name].append(DEPTH)
    try:
        return {name: dimensions[name] for name in TopologicalSorter(parents).static_order()}
    except CycleError as cycle:
        raise InputError(f"{place}: the conditions form a circle: {' -> '.join(cycle.args[1])}.") from None


def journalled_dimensions(table: Mapping[str, Any], place: str) -> dict[str, Dimension]:
    """Dimensions whose values come back from the journal as they went in."""
    dimensions = parse_dimensions(table, place)
    for name, dimension in dimensions.items():
        for value in dimension.values if isinstance(dimension, Choice) else ():
            try:
                json.dumps(value, allow_nan=False)
            except TypeError, ValueError:
                raise InputError(
                    f"{place}.{name}: {value!r} is not a number, text or a list of them."
                ) from None
    return dimensions


def as_fixed(params: Mapping[str, Any]) -> dict[str, Any]:
    """The space whose only candidate is `params`. A bare list would read as choices."""
    return {name: [value] if isinstance(value, list | dict) else value for name, value in params.items()}


def _parse(entry: Any, place: str) -> Dimension:
    if not isinstance(entry, Mapping):
        return Choice(_choices(entry, place))
    valid = CHOICE_KEYS if "choices" in entry else RANGE_KEYS
    for key in entry:
        if key not in valid:
            raise InputError(f"{place}: unknown key {key!r}. {suggest(key, (*valid, 'choices'))}")
    for key in ("log", "integer", "each"):
        if not isinstance(entry.get(key, False), bool):
            raise InputError(f"{place}.{key}: must be true or false; got {entry[key]!r}.")
    if not isinstance(entry.get("when", {}), Mapping):
        raise InputError(f'{place}.when: must be a table such as {{ kernel = ["rbf"] }}.')
    when = {name: list(_choices(values, f"{place}.when")) for name, values in entry.get("when", {}).items()}
    if "choices" in entry:
        return Choice(_choices(entry["choices"], place), when=when, each=entry.get("each", False))
    _check_range(entry, place)
    if "step" not in entry:
        return Range(**{**entry, "when": when})
    _check_step(entry, place)
    whole = isinstance(entry["low"], Integral) and isinstance(entry["step"], Integral)
    stepped = Range(**{"integer": whole, **entry, "when": when})
    if stepped.start is not None and not stepped.holds(stepped.start):
        raise InputError(f"{place}.start: {stepped.start} is not {stepped.low} plus whole steps.")
    return stepped


def _choices(entry: Any, place: str) -> tuple[Any, ...]:
    if hasattr(entry, "rvs"):
        raise InputError(f"{place}: write a range, such as {{'low': 0.1, 'high': 10, 'log': True}}.")
    listed = entry if isinstance(entry, list | tuple | range | np.ndarray) else [entry]
    distinct: list[Any] = []
    for value in listed:
        value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
        if isinstance(value, float) and not math.isfinite(value):
            raise InputError(f"{place}: {value} is not a usable number.")
        if not any(type(value) is type(other) and value == other for other in distinct):
            distinct.append(value)
    if not distinct:
        raise InputError(f"{place}: the list of choices is empty.")
    return tuple(distinct)


def _check_range(entry: Mapping[str, Any], place: str) -> None:
    if "low" not in entry or "high" not in entry:
        raise InputError(f"{place}: a range needs both low and high.")
    largest = LARGEST_INTEGER if entry.get("integer") else LARGEST_BOUND
    for key in ("low", "high", "start"):
        number = entry.get(key, entry["low"])
        if isinstance(number, bool) or not isinstance(number, Real) or not abs(float(number)) <= largest:
            raise InputError(f"{place}.{key}: must be a number within ±{largest:.0e}; got {number!r}.")
        if entry.get("integer") and float(number) % 1:
            raise InputError(f"{place}.{key}: an integer range needs whole numbers; got {number!r}.")
    low, high = entry["low"], entry["high"]
    if low > high:
        raise InputError(f"{place}: the range is empty, since low ({low}) is above high ({high}).")
    if entry.get("log") and low <= 0:
        raise InputError(f"{place}: a log range needs low above 0; got {low}.")
    if not low <= entry.get("start", low) <= high:
        raise InputError(f"{place}.start: {entry['start']} is outside the range {low} to {high}.")
    points = entry.get("points", 2)
    if not isinstance(points, int) or not 2 <= points <= MOST_POINTS:
        raise InputError(f"{place}.points: must be a whole number from 2 to {MOST_POINTS:,}; got {points!r}.")


def _check_step(entry: Mapping[str, Any], place: str) -> None:
    step = entry["step"]
    if isinstance(step, bool) or not isinstance(step, Real) or not 0 < float(step) <= LARGEST_BOUND:
        raise InputError(f"{place}.step: must be a number above 0; got {step!r}.")
    if entry.get("log"):
        raise InputError(f"{place}: a range takes step or log, not both.")
    if entry.get("integer") and float(step) % 1:
        raise InputError(f"{place}.step: an integer range needs whole numbers; got {step!r}.")
    if (entry["high"] - entry["low"]) / step > MOST_STEPS:
        raise InputError(f"{place}.step: {step} gives more than {MOST_STEPS:,} values. Leave it out.")


def _check_condition(dimension: Dimension, dimensions: Mapping[str, Dimension], place: str) -> None:
    for name, wanted in dimension.when.items():
        if name not in dimensions:
            raise InputError(f"{place}: the space has no {name!r}. {suggest(name, dimensions)}")
        parent = dimensions[name]
        if parent.each or parent.count > MOST_POINTS:
            raise InputError(f"{place}: {name!r} must be a choice or a short integer range.")
        values = all_values(parent)
        # A fixed parent may switch a parameter off, as kernel = "linear" does gamma.
        for value in wanted if len(values) > 1 else ():
            if value not in values:
                raise InputError(f"{place}: {name} is never {value!r}. {suggest(value, values)}")


def _check_layers(layers: Dimension | None, place: str) -> None:
    usable = layers is not None and layers.count <= MOST_POINTS and not layers.each and not layers.when
    if layers is None or not usable or not all(type(n) is int and 0 < n <= 1000 for n in all_values(layers)):
        raise InputError(f"{place}.neurons: each = true needs `layers`, in whole numbers from 1 to 1,000.")


def all_values(dimension: Dimension) -> list[Any]:
    """Every value of a choice, or of a range of integers or steps."""
    if isinstance(dimension, Choice):
        return list(dimension.values)
    return [dimension.nth(index) for index in range(int(dimension.count))]
