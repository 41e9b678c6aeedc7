"""Newton's method on the free coefficients: those that lie between their bounds.

Pairwise steps soon find which these are, but crawl to their values when C is high. This moves them all
at once.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import uint64

from tuner.models import jit, lanes
from tuner.models.arrays import Double2D, Int1D
from tuner.models.lanes import LANES, in_double, load, spread, store
from tuner.models.svm.dual import (
    COEF,
    DIAGONAL,
    FLATTEST,
    RESIDUAL,
    RISE,
    Dual,
    Shape,
    padded,
    stops,
)
from tuner.models.svm.rows import slot_of

MOST_FREE = 766  # coefficients that it may move at once
RIDGE = 2e-7  # covers the rounding of kernel values, which can make their matrix indefinite

# The lines of `Newton.lines`. These have an entry for each free coefficient:
VALUE, FLOOR, CEILING, DIRECTION = range(4)
MOVING = 4  # 1, or 0 once it has met a stop
# And these, for each equation:
INVERSE_PIVOT, MULTIPLE = 5, 6


class Newton(NamedTuple):
    """Room for moving the free coefficients together."""

    free: Int1D  # their rows
    lines: Double2D
    system: Double2D  # equations on the left, beside the inverse that their elimination builds


def allocate(n_rows: int) -> Newton:
    side = 2 * lanes.padded(min(n_rows, MOST_FREE) + 2)
    # Lines whose length is a large power of two would compete for the same places in the processor's cache.
    system = lanes.table(side, side + LANES, np.float64)
    return Newton(np.empty(n_rows, np.int64), lanes.table(MULTIPLE + 1, side, np.float64), system)


@jit.inner
def pose(newton: Newton, dual: Dual, shape: Shape, size: int) -> None:
    """Side by side: the free rows' kernel (its upper half), ones for the zero sum, gradient, identity."""
    free, lines, system = newton
    half, largest = padded(size + 2), 0.0
    for r in range(size + 2):
        for first in range(0, 2 * half, LANES):
            store(system, r, first, in_double(spread(0.0)))
    for r in range(size):
        largest = max(largest, np.float64(dual.singles[DIAGONAL, free[r]]))
    for r in range(size):
        row = free[r]
        slot = slot_of(dual, shape, row, row)
        for c in range(uint64(r), uint64(size)):
            system[r, c] = dual.cache[slot, uint64(free[c])]
        system[r, r] += RIDGE * math.sqrt(size) * largest + FLATTEST
        system[r, size] = system[r, half + r] = 1.0
        system[r, size + 1] = dual.singles[RESIDUAL, row] + dual.singles[RISE, row]
        lines[VALUE, r], lines[MOVING, r] = dual.doubles[COEF, row], 1.0
        lines[FLOOR, r], lines[CEILING, r] = stops(dual.doubles, row)


@jit.inner
def _eliminate(
    lines: np.ndarray, system: np.ndarray, half: int, r: int, column: int, start: int, stop: int
) -> None:
    """Subtract from part of equation `r` what clearing `column` takes of each earlier one."""
    # The inverse is triangular, so its column c is zero in the equations before c.
    earliest = max(column - half, 0)
    for e in range(uint64(earliest), uint64(r)):
        lines[MULTIPLE, e] = system[e, column] * lines[INVERSE_PIVOT, e]
    for first in range(start & -LANES, stop, LANES):
        part = load(system, r, first)
        for e in range(max(first - half, earliest), r):
            part = part - load(system, e, first) * lines[MULTIPLE, uint64(e)]
        store(system, r, first, part)


@jit.inner
def walk(lines: np.ndarray, system: np.ndarray, size: int) -> bool:
    """Head for the optimum of the posed system, turning at each stop. False if it has none."""
    half = padded(size + 2)
    for r in range(size + 2):
        _eliminate(lines, system, half, r, r, r, half + min(r, size))
        if r < size and not system[r, r] > 0:
            return False
        lines[INVERSE_PIVOT, r] = 1 / system[r, r]
    for first in range(0, size, LANES):
        store(lines, DIRECTION, first, load(system, size + 1, half + first) * -1.0)

    # Fixing a coefficient is one more constraint, and so one more equation to eliminate.
    for r in range(size + 1, 2 * size):
        share, blocked, stop = 1.0, -1, 0.0
        for c in range(size):
            direction = lines[DIRECTION, c]
            ahead = lines[CEILING, c] if direction > 0 else lines[FLOOR, c]
            room = abs(ahead - lines[VALUE, c])
            if room < share * abs(direction):
                share, blocked, stop = room / abs(direction), c, ahead
        for first in range(0, size, LANES):
            store(lines, VALUE, first, load(lines, VALUE, first) + load(lines, DIRECTION, first) * share)
            store(system, r, half + first, in_double(spread(0.0)))
        if blocked < 0:
            break
        lines[VALUE, blocked], lines[MOVING, blocked] = stop, 0.0
        _eliminate(lines, system, half, r, half + blocked, half, half + size)
        lines[INVERSE_PIVOT, r] = 1 / system[r, half + blocked]
        push = lines[DIRECTION, blocked] * lines[INVERSE_PIVOT, r]
        for first in range(0, size, LANES):
            turned = load(lines, DIRECTION, first) - load(system, r, half + first) * push
            store(lines, DIRECTION, first, turned * load(lines, MOVING, first) * (1 - share))
    return True
