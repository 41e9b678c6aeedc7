"""The rows of the kernel matrix: computed when first needed, and cached."""

import math
from typing import Any

import numpy as np
from numba import uint64

from tuner.models import jit
from tuner.models.lanes import (
    LANES,
    at_least,
    greatest,
    in_double,
    load,
    rounded,
    spread,
    store,
    two_to,
)
from tuner.models.svm.dual import (
    DIAGONAL,
    GOES_DOWN,
    LINEAR,
    MERIT,
    NEXT_SLOT,
    ORIGIN,
    SLOT,
    STATE,
    SUM,
    TENANT,
    UNCACHED,
    Dual,
    Shape,
    padded,
    row_of_merit,
)

LEAST_EXPONENT = -72.0  # of two; any smaller result would breed slow denormals
LOG2_E = math.log2(math.e)


@jit.inner
def gather(dual: Dual, shape: Shape, values: np.ndarray, scales: np.ndarray) -> None:
    """Make the points from the columns of `values` whose scale is not 0, and empty the cache."""
    singles, integers, points = dual.singles, dual.integers, dual.points
    integers[STATE, NEXT_SLOT] = 0
    for row in range(padded(shape.all_rows)):
        integers[SLOT, row] = integers[TENANT, row] = -1
        singles[UNCACHED, row] = 0.0 if row < shape.rows else -np.inf
    for first in range(0, shape.all_rows, LANES):
        line, origin, squares = first // LANES * shape.columns, integers[ORIGIN, first], spread(0.0)
        is_one_run = integers[ORIGIN, first + LANES - 1] == origin + LANES - 1
        for column in range(len(scales)):
            if scales[column] == 0:
                continue
            if is_one_run:
                store(points, line, 0, load(values, column, origin))
            else:
                for lane in range(LANES):
                    points[line, lane] = values[column, uint64(integers[ORIGIN, first + lane])]
            scaled = load(points, line, 0) * scales[column]
            store(points, line, 0, scaled)
            squares += scaled * scaled
            line += 1
        if line % 2:  # columns are taken in pairs
            store(points, line, 0, spread(0.0))
        store(singles, DIAGONAL, first, squares if shape.gamma == LINEAR else spread(1.0))


@jit.inlined
def _power_of_two(exponent: Any) -> Any:
    """To the last bit or so, by a polynomial fitted between -1/2 and 1/2."""
    exponent = at_least(exponent, LEAST_EXPONENT)
    whole = rounded(exponent)
    x = exponent - whole
    series = ((x * 0.000153707048 + 0.00133998483) * x + 0.00961837325) * x + 0.0555032904
    return (((series * x + 0.240226485) * x + 0.693147206) * x + 1.0) * two_to(whole)


@jit.inlined
def _kernel(points: np.ndarray, shape: Shape, first: int, row: int) -> Any:
    """Between one tile of points and one row. Two sums take turns, so that neither waits for itself."""
    tile, own_tile, lane = first // LANES * shape.columns, row // LANES * shape.columns, uint64(row % LANES)
    even = odd = spread(0.0)
    if shape.gamma == LINEAR:
        for column in range(0, shape.columns, 2):
            own = uint64(own_tile + column)
            even += load(points, tile + column, 0) * points[own, lane]
            odd += load(points, tile + column + 1, 0) * points[own + uint64(1), lane]
        return even + odd
    for column in range(0, shape.columns, 2):
        own = uint64(own_tile + column)
        gap = spread(points[own, lane]) - load(points, tile + column, 0)
        even += gap * gap
        gap = spread(points[own + uint64(1), lane]) - load(points, tile + column + 1, 0)
        odd += gap * gap
    return _power_of_two((even + odd) * (-shape.gamma * LOG2_E))


@jit.inlined
def _claim_slot(dual: Dual, row: int, in_use: int) -> None:
    """A full cache drops its oldest row, but never `in_use`."""
    integers = dual.integers
    slot = integers[STATE, NEXT_SLOT] % len(dual.cache)
    if integers[TENANT, slot] == in_use:
        slot = (slot + 1) % len(dual.cache)
    dropped = integers[TENANT, slot]
    if dropped >= 0:
        integers[SLOT, dropped], dual.singles[UNCACHED, dropped] = -1, 0.0
    integers[SLOT, row], dual.singles[UNCACHED, row] = slot, -np.inf
    integers[TENANT, slot], integers[STATE, NEXT_SLOT] = row, slot + 1


@jit.inlined
def _likely_next(singles: np.ndarray, n_rows: int, least_merit: float) -> int:
    """The uncached row of the highest merit, or -1 if that is not above `least_merit`."""
    best = spread(-np.inf)
    for first in range(0, n_rows, LANES):
        merit = load(singles, MERIT, first) + load(singles, UNCACHED, first)
        store(singles, MERIT, first, merit)
        best = at_least(merit, best)
    highest = greatest(best)
    return row_of_merit(singles, n_rows, highest) if highest > least_merit else -1


@jit.inner
def _compute(dual: Dual, shape: Shape, row: int, in_use: int, least_merit: float) -> None:
    """Reading the points costs as much as the arithmetic, so a second row is computed in the same pass."""
    _claim_slot(dual, row, in_use)
    companion = _likely_next(dual.singles, shape.rows, least_merit)
    if companion >= 0:
        _claim_slot(dual, companion, in_use)
    # Passes go up and down in turn, so that each starts with what the processor's cache still holds.
    dual.integers[STATE, GOES_DOWN] ^= 1
    last = padded(shape.all_rows) - LANES
    for passed in range(0, shape.all_rows, LANES):
        first = last - passed if dual.integers[STATE, GOES_DOWN] else passed
        for turn in range(1 if companion < 0 else 2):
            wanted = companion if turn else row
            store(dual.cache, dual.integers[SLOT, wanted], first, _kernel(dual.points, shape, first, wanted))


@jit.inlined
def slot_of(dual: Dual, shape: Shape, row: int, in_use: int, least_merit: float) -> int:
    """The line of the cache that holds this row's kernel values. It may spoil the merits.

    The kernel row of `in_use` stays where it is. Rows above `least_merit` are likely to be wanted soon.
    """
    if dual.integers[SLOT, row] < 0:
        _compute(dual, shape, row, in_use, least_merit)
    return dual.integers[SLOT, row]


@jit.inner
def add_to_sum(dual: Dual, shape: Shape, row: int, factor: float, start: int, stop: int) -> None:
    """Add a multiple of a kernel row to the line SUM, over the tiles that hold the rows `start:stop`."""
    slot = slot_of(dual, shape, row, row, np.inf)
    for first in range(start & -LANES, stop, LANES):
        term = in_double(load(dual.cache, slot, first)) * factor
        store(dual.doubles, SUM, first, load(dual.doubles, SUM, first) + term)
