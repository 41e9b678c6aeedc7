"""The rows of the kernel matrix: computed when first needed, and cached."""

import math
from typing import Any

import numpy as np
from numba import uint64

from tuner.models import jit
from tuner.models.lanes import (
    LANES,
    at_least,
    in_double,
    in_single,
    load,
    rounded,
    spread,
    store,
    two_to,
)
from tuner.models.svm.dual import (
    BATCH,
    CLOCK,
    COEF,
    DIAGONAL,
    FACTOR,
    LINEAR,
    MISSING,
    ORIGIN,
    QUEUE,
    RESIDUAL,
    SLOT,
    SUM,
    TENANT,
    Dual,
    Shape,
    int64,
    padded,
    set_coef,
)

LEAST_EXPONENT = -72.0  # of two; any smaller result would breed slow denormals
LOG2_E = math.log2(math.e)


@jit.inner
def gather(dual: Dual, shape: Shape, values: np.ndarray, scales: np.ndarray) -> None:
    """Make the points from the columns of `values` whose scale is not 0, and empty the cache.

    The origins must rise, through the padding too.
    """
    singles, integers, points = dual.singles, dual.integers, dual.points
    integers[CLOCK, 0] = 0
    for row in range(padded(shape.all_rows)):
        integers[SLOT, row] = integers[TENANT, row] = -1
        dual.doubles[FACTOR, row] = 0.0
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
def _free_slot(integers: np.ndarray, n_slots: int, queued: int) -> int:
    """A full cache drops its oldest row, unless that is in the queue."""
    while True:
        slot = integers[CLOCK, 0] % n_slots
        integers[CLOCK, 0], tenant, is_queued = slot + 1, integers[TENANT, slot], False
        if tenant < 0:
            return slot
        for place in range(queued):
            is_queued |= integers[QUEUE, place] == tenant
        if not is_queued:
            integers[SLOT, tenant] = -1
            return slot


@jit.inner
def _cache_queue(dual: Dual, shape: Shape, queued: int) -> None:
    """See that the cache holds the kernel rows of all in the queue."""
    integers, missing = dual.integers, 0
    for place in range(queued):
        row = integers[QUEUE, place]
        if integers[SLOT, row] < 0:
            slot = _free_slot(integers, len(dual.cache), queued)
            integers[SLOT, row], integers[TENANT, slot], integers[MISSING, missing] = slot, row, row
            missing += 1
    for first in range(0, shape.all_rows if missing else 0, LANES):
        for place in range(missing):
            row = integers[MISSING, place]
            store(dual.cache, integers[SLOT, row], first, _kernel(dual.points, shape, first, row))


@jit.inlined
def slot_of(dual: Dual, shape: Shape, row: int, in_use: int) -> int:
    """The line of the cache that holds this row's kernel values. Those of `in_use` stay where they are."""
    if dual.integers[SLOT, row] < 0:
        dual.integers[QUEUE, 0], dual.integers[QUEUE, 1] = row, in_use
        _cache_queue(dual, shape, int64(2))
    return dual.integers[SLOT, row]


@jit.inner
def add_to_sum(dual: Dual, shape: Shape, start: int, stop: int) -> None:
    """Add each kernel row times its FACTOR to the tiles of SUM that hold `start:stop`. Clear the factors."""
    doubles, integers, queued = dual.doubles, dual.integers, int64(0)
    # A first turn only computes the missing rows, so that they fill whole batches.
    for is_adding in (False, True):
        for row in range(shape.rows):
            if doubles[FACTOR, row] != 0 and (is_adding or integers[SLOT, row] < 0):
                integers[QUEUE, queued] = row
                queued += 1
            if queued < BATCH and row < shape.rows - 1:
                continue
            _cache_queue(dual, shape, queued)
            for first in range(start & -LANES, stop if is_adding else 0, LANES):
                total = load(doubles, SUM, first)
                for place in range(queued):
                    term = uint64(integers[QUEUE, place])
                    total += in_double(load(dual.cache, integers[SLOT, term], first)) * doubles[FACTOR, term]
                store(doubles, SUM, first, total)
            queued = int64(0)
    for row in range(shape.rows):
        doubles[FACTOR, row] = 0.0


@jit.inner
def move(dual: Dual, shape: Shape, rows: np.ndarray, coefs: np.ndarray) -> None:
    """Give some rows new coefficients, and bring the residuals up to date."""
    singles, doubles = dual.singles, dual.doubles
    for place in range(len(rows)):
        doubles[FACTOR, rows[place]] = doubles[COEF, rows[place]] - coefs[place]
        set_coef(singles, doubles, rows[place], coefs[place], shape.epsilon)
    for first in range(0, shape.rows, LANES):
        store(doubles, SUM, first, in_double(load(singles, RESIDUAL, first)))
    add_to_sum(dual, shape, int64(0), shape.rows)
    for first in range(0, shape.rows, LANES):
        store(singles, RESIDUAL, first, in_single(load(doubles, SUM, first)))
