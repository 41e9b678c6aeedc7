"""A head start on a long problem, by solving it part by part.

A step reads every row, and most rows never move. So steps are taken on a small part: the free
coefficients, and those most eager to move. The rest hear of it afterwards, and only the rows that did
move need their kernel values against them all, which are cheaper in batches.
"""

import numpy as np
from numba import uint64

from tuner.models import jit
from tuner.models.svm.dual import (
    CHOSEN,
    CLOCK,
    COEF,
    FALL,
    LOWER,
    MERIT,
    ORIGIN,
    RESIDUAL,
    RISE,
    SLOT,
    TENANT,
    UPPER,
    Dual,
    Shape,
    int64,
    is_free,
    padded,
    set_coef,
)
from tuner.models.svm.newton import Newton
from tuner.models.svm.rows import gather, move
from tuner.models.svm.smo import Stop, is_close, solve

FEWEST_ROWS = 2000  # a shorter problem gains nothing
GROUPS = 96  # of rows; each sends its best to rise and its best to fall
MOST_FREE = 600  # with more, a part is little cheaper than the whole
MOST_ROWS_IN_PART = MOST_FREE + 2 * GROUPS
GAP_LEFT = 0.3  # a part is solved until this share of the whole's gap is left


@jit.inner
def _choose(singles: np.ndarray, doubles: np.ndarray, n_rows: int) -> tuple[int, float, float]:
    """Give the next part's rows a merit of 1. Return the count of free rows, highest rise and lowest fall."""
    n_free, highest, lowest = 0, -np.inf, np.inf
    for group in range(GROUPS):
        riser = faller = group
        best_rise, best_fall = -np.inf, np.inf
        for row in range(group, n_rows, GROUPS):
            rise = np.float64(singles[RESIDUAL, row] + singles[RISE, row])
            fall = np.float64(singles[RESIDUAL, row] + singles[FALL, row])
            singles[MERIT, row] = 0
            if rise == fall and is_free(doubles, row):
                singles[MERIT, row] = 1
                n_free, highest, lowest = n_free + 1, max(highest, rise), min(lowest, fall)
                continue
            if rise > best_rise:
                riser, best_rise = row, rise
            if fall < best_fall:
                faller, best_fall = row, fall
        singles[MERIT, riser] = singles[MERIT, faller] = 1
        highest, lowest = max(highest, best_rise), min(lowest, best_fall)
    return n_free, highest, lowest


@jit.inner
def _copy_chosen(whole: Dual, part: Dual, shape: Shape) -> int:
    """List the chosen rows as the whole's CHOSEN, copy them to the part, and count them."""
    count = int64(0)
    for row in range(shape.rows):
        if whole.singles[MERIT, row]:
            whole.integers[CHOSEN, count], part.integers[ORIGIN, count] = row, whole.integers[ORIGIN, row]
            part.singles[RESIDUAL, count] = whole.singles[RESIDUAL, row]
            part.doubles[LOWER, count] = whole.doubles[LOWER, row]
            part.doubles[UPPER, count] = whole.doubles[UPPER, row]
            set_coef(part.singles, part.doubles, count, whole.doubles[COEF, row], shape.epsilon)
            count += 1
    for row in range(count, padded(count)):
        part.integers[ORIGIN, row] = part.integers[ORIGIN, row - 1] + 1
        part.singles[RISE, row], part.singles[FALL, row] = -np.inf, np.inf
    return count


@jit.inner
def _lend_kernel_rows(whole: Dual, part: Dual, size: int) -> None:
    """The free rows are in every part, and copying their kernel values is quicker than computing them."""
    chosen, slot = whole.integers[CHOSEN], 0
    for row in range(size):
        whole_slot = whole.integers[SLOT, chosen[row]]
        if whole_slot >= 0 and is_free(part.doubles, row) and slot < len(part.cache):
            source, copy = whole.cache[whole_slot], part.cache[slot]
            for other in range(uint64(size)):
                copy[other] = source[uint64(chosen[other])]
            part.integers[SLOT, row], part.integers[TENANT, slot] = slot, row
            slot += 1
    part.integers[CLOCK, 0] = slot


@jit.inner
def solve_in_parts(
    whole: Dual, part: Dual, newton: Newton, shape: Shape, values: np.ndarray, scales: np.ndarray, stop: Stop
) -> None:
    """Go on until the whole is solved, or too many of its coefficients are free."""
    steps_left = stop.most_steps
    while steps_left > 0:
        n_free, highest, lowest = _choose(whole.singles, whole.doubles, shape.rows)
        if n_free > MOST_FREE or is_close(highest - lowest, highest, stop.tol):
            break
        size = _copy_chosen(whole, part, shape)
        part_shape = Shape(size, size, shape.columns, shape.gamma, shape.epsilon)
        part_stop = Stop(max(stop.tol, GAP_LEFT * (highest - lowest)), steps_left, stop.may_shortcut)
        gather(part, part_shape, values, scales)
        _lend_kernel_rows(whole, part, size)
        steps_left -= solve(part, newton, part_shape, part_stop)
        move(whole, shape, whole.integers[CHOSEN, :size], part.doubles[COEF])
