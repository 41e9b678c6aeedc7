"""From stated parameter values to a point of the cube: the reverse of `Space.decode`."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from tuner.errors import InputError, suggest
from tuner.space.cube import Space
from tuner.space.dimensions import Choice, Dimension


def axes_by_name(space: Space) -> dict[str, list[int]]:
    """Each parameter's axes: none if it is fixed, several if it has a value for each layer or input."""
    return {
        name: [position for position, axis in enumerate(space.axes) if axis is dimension]
        for name, dimension in space.dimensions.items()
    }


def point_of(space: Space, params: Mapping[str, Any]) -> np.ndarray:
    """The point nearest to stated parameter values.

    Parameters
    ----------
    space : Space
    params : mapping
        Values by name. One with `each` takes a list, or one value for all.

    Returns
    -------
    numpy.ndarray
        A number outside its range is moved to the range's end. Whatever is not stated, or cannot be
        had in this space, is at its start.
    """
    point = space.start()
    for name, axes in axes_by_name(space).items():
        if name not in params:
            continue
        dimension = space.dimensions[name]
        values = params[name] if _is_one_for_each(dimension, params[name]) else [params[name]] * len(axes)
        for axis, value in zip(axes, values, strict=False):
            point[axis] = _nearest_unit(dimension, value)
    return point


def check_start(space: Space, params: Any, place: str = "starts") -> None:
    """Refuse a user's starting point that the space does not hold exactly."""
    if not isinstance(params, Mapping):
        raise InputError(f"{place}: a start maps parameters to values; got {params!r}.")
    for name, stated in params.items():
        if name not in space.dimensions:
            raise InputError(f"{place}: the space has no {name!r}. {suggest(name, space.dimensions)}")
        dimension = space.dimensions[name]
        for value in stated if _is_one_for_each(dimension, stated) else [stated]:
            _check_value(dimension, value, f"{place}.{name}")


def _check_value(dimension: Dimension, value: Any, place: str) -> None:
    if isinstance(dimension, Choice):
        if dimension.position(value) is None:
            raise InputError(f"{place}: {value!r} is not a choice. {suggest(value, dimension.values)}")
    elif not (isinstance(value, Real) and dimension.holds(float(value))):
        steps = f" in steps of {dimension.spacing}" if dimension.spacing else ""
        raise InputError(
            f"{place}: {value!r} is not in the range {dimension.low} to {dimension.high}{steps}."
        )


def _is_one_for_each(dimension: Dimension, stated: Any) -> bool:
    return dimension.each and isinstance(stated, list | tuple)


def _nearest_unit(dimension: Dimension, value: Any) -> float:
    if isinstance(dimension, Choice):
        return dimension.grid()[dimension.position(value) or 0]
    if not isinstance(value, Real):
        return dimension.start_unit()
    return dimension.unit(min(max(float(value), dimension.low), dimension.last))
