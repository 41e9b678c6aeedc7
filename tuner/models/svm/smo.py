"""Solving the dual by sequential minimal optimisation.

Each step moves weight between two coefficients, chosen by the second-order rule of Fan, Chen and Lin
(2005), as in libsvm. Where such steps crawl, Newton's method takes over for a moment.
"""

from typing import NamedTuple

import numpy as np

from tuner.models import jit
from tuner.models.lanes import LANES, at_least, greatest, last_equal, load, spread, store
from tuner.models.svm.dual import (
    COEF,
    DIAGONAL,
    FALL,
    FLATTEST,
    MERIT,
    RESIDUAL,
    RISE,
    Dual,
    Shape,
    int64,
    is_free,
    padded,
    set_coef,
    stops,
)
from tuner.models.svm.newton import MOST_FREE, VALUE, Newton, pose, walk
from tuner.models.svm.rows import move, slot_of

RESOLUTION = 5e-7  # relative to the residuals, the smallest gap that float32 can close
CONVERGED = -1
ROUND = 50  # steps between chances to use Newton's method
STEP_COST = 40  # of a step for each row, where Newton's method costs 1 for each cube of its size


class Stop(NamedTuple):
    """When to stop, and whether the way there may differ from libsvm's."""

    tol: float
    most_steps: int
    may_shortcut: bool


@jit.inlined
def is_close(gap: float, highest: float, tol: float) -> bool:
    """Whether the widest gap, below the highest gain from rising, is as small as it need be or can be."""
    return not (gap >= tol and gap >= RESOLUTION * abs(highest))


@jit.inlined
def _rate_rises(dual: Dual, shape: Shape, step: float, slot_i: int, slot_j: int) -> float:
    """Carry the last step into the residuals, and make each row's merit its gain from rising."""
    singles, best = dual.singles, spread(-np.inf)
    for first in range(0, shape.rows, LANES):
        residual = load(singles, RESIDUAL, first)
        if step:
            residual = residual - (load(dual.cache, slot_i, first) - load(dual.cache, slot_j, first)) * step
            store(singles, RESIDUAL, first, residual)
        merit = residual + load(singles, RISE, first)
        store(singles, MERIT, first, merit)
        best = at_least(merit, best)
    return greatest(best)


@jit.inlined
def _rate_falls(dual: Dual, shape: Shape, i: int, slot_i: int, highest: float) -> tuple[float, float]:
    """Make each row's merit the gain from its falling as `i` rises. Return the best, and the widest gap."""
    singles, diagonal_i = dual.singles, dual.singles[DIAGONAL, i]
    best = widest = spread(0.0)
    for first in range(0, shape.rows, LANES):
        gap = at_least(spread(highest) - (load(singles, RESIDUAL, first) + load(singles, FALL, first)), 0.0)
        curvature = load(singles, DIAGONAL, first) + diagonal_i - load(dual.cache, slot_i, first) * 2.0
        merit = gap * gap / at_least(curvature, FLATTEST)
        store(singles, MERIT, first, merit)
        best, widest = at_least(merit, best), at_least(gap, widest)
    return greatest(best), greatest(widest)


@jit.inlined
def _row_of_merit(singles: np.ndarray, n_rows: int, merit: float) -> int:
    """The last row that has this merit, which is how libsvm breaks ties."""
    for first in range(padded(n_rows) - LANES, -1, -LANES):
        lane = last_equal(load(singles, MERIT, first), merit)
        if lane >= 0:
            return first + lane
    return 0


@jit.inlined
def _trade(rising: float, falling: float, step: float, ceiling: float, floor: float) -> tuple[float, float]:
    """Two coefficients after a step that ends early if either meets its stop.

    This rounds as libsvm does. With balanced classes and a low C every coefficient ends on a bound, and
    one that rounding leaves just short of it sets the intercept.
    """
    total = rising + falling
    if total > ceiling + floor:
        if rising + step > ceiling:
            return ceiling, total - ceiling
    elif falling - step < floor:
        return total - floor, floor
    return rising + step, falling - step


@jit.inner
def _descend(dual: Dual, shape: Shape, tol: float, most_steps: int) -> int:
    """Take steps, and count those that went their full length. CONVERGED once no pair's gap reaches `tol`."""
    singles, doubles = dual.singles, dual.doubles
    step = np.float64(0.0)
    slot_i = slot_j = unstopped = int64(0)
    for steps in range(most_steps + 1):
        highest = _rate_rises(dual, shape, step, slot_i, slot_j)
        if steps == most_steps:
            break
        i = _row_of_merit(singles, shape.rows, highest)
        slot_i = slot_of(dual, shape, i, i)
        best, widest = _rate_falls(dual, shape, i, slot_i, highest)
        if is_close(widest, highest, tol):
            return CONVERGED
        j = _row_of_merit(singles, shape.rows, best)
        slot_j = slot_of(dual, shape, j, i)

        lowest = singles[RESIDUAL, j] + singles[FALL, j]
        curvature = singles[DIAGONAL, i] + singles[DIAGONAL, j] - 2.0 * dual.cache[slot_i, j]
        wanted = (highest - lowest) / max(curvature, FLATTEST)
        ceiling, floor = stops(doubles, i)[1], stops(doubles, j)[0]
        coef_i, coef_j = _trade(doubles[COEF, i], doubles[COEF, j], wanted, ceiling, floor)
        step = coef_i - doubles[COEF, i]
        set_coef(singles, doubles, i, coef_i, shape.epsilon)
        set_coef(singles, doubles, j, coef_j, shape.epsilon)
        unstopped += step > 0.999 * wanted
    return unstopped


@jit.inner
def solve(dual: Dual, newton: Newton, shape: Shape, stop: Stop) -> int:
    """Take rounds of steps, turning to Newton's method whenever crawling has cost as much as it would.

    Return the number of steps, in whole rounds.
    """
    tol, most_steps, may_shortcut = stop
    work = 0
    for done in range(0, most_steps, ROUND):
        unstopped = _descend(dual, shape, tol, min(ROUND, most_steps - done))
        if unstopped == CONVERGED:
            return done + ROUND
        size = int64(0)
        for row in range(shape.rows):
            newton.free[size] = row
            size += is_free(dual.doubles, row)
        # Both costs are rough fits to timings; the added terms stand for the overhead of short loops.
        work += unstopped * STEP_COST * (shape.rows + 200)
        if may_shortcut and 2 < size <= MOST_FREE and work > size * size * (size + 50):
            work = 0
            pose(newton, dual, shape, size)
            if walk(newton.lines, newton.system, size):
                move(dual, shape, newton.free[:size], newton.lines[VALUE])
    return most_steps


@jit.inner
def intercept(singles: np.ndarray, doubles: np.ndarray, n_rows: int) -> float:
    total, n_free, highest, lowest = 0.0, 0, -np.inf, np.inf
    for row in range(n_rows):
        residual = np.float64(singles[RESIDUAL, row])
        highest = max(highest, residual + singles[RISE, row])
        lowest = min(lowest, residual + singles[FALL, row])
        if is_free(doubles, row):
            total += residual + singles[RISE, row]
            n_free += 1
    return total / n_free if n_free else (highest + lowest) / 2
