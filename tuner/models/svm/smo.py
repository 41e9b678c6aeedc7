"""Support vector machines by sequential minimal optimisation, in float32 loops that LLVM vectorises.

One dual serves classes and numbers. With K the kernel matrix, it minimises

    coef' K coef / 2 - target' coef + epsilon |coef|,    lower <= coef <= upper,    sum(coef) = 0.

Classes have targets of 1 and -1, no epsilon, and one bound at zero. Each step moves weight between two
coefficients, chosen by the second-order rule of Fan, Chen and Lin (2005), as in libsvm. Such steps
soon find which coefficients lie between their bounds, but crawl to their values when C is high, so now and
then Newton's method moves all of those at once.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import float32, int32

from tuner.models import jit

LANES = 16  # rows are padded to whole vectors, so that no loop ends in scalar code
BLOCK = 8  # columns are padded to whole blocks, each summed in one pass over a kernel row
GAP = 80  # between arrays, so that LLVM's overlap checks, and with them rounding, never depend on addresses
LINEAR = 0.0  # the gamma that stands for the linear kernel
CACHE_BYTES = 256 * 2**20  # of kernel rows, for each call
FLATTEST = float32(1e-12)  # libsvm's floor on curvature
RESOLUTION = 5e-7  # relative to the residuals, the smallest gap that float32 can close
CONVERGED = -1
ROUND = 50  # steps between chances to use Newton's method
STEP_COST = 70  # of a step for each row, where Newton's method costs 1 for each cube of its size
MOST_FREE = 766  # coefficients that Newton's method may move at once
RIDGE = 2e-7  # covers the rounding of kernel values, which can make their matrix indefinite


_helper = jit.inner(fast=True)
_inlined = jit.inner(fast=True, forceinline=True)
# Numba compiles a helper anew for each literal or narrower integer that it is handed.
_int64: Any = np.int64


class Dual(NamedTuple):
    """Room for one problem. From `origin` to `tenant`, arrays have an entry per training row."""

    points: np.ndarray  # columns by rows
    probe: np.ndarray  # the point whose kernel row is wanted
    origin: np.ndarray  # where each row was gathered from
    coef: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    pending: np.ndarray  # float64 changes to the residuals: they are large, and nearly cancel
    residual: np.ndarray  # target - K coef
    rise: np.ndarray  # residual + rise is the gain from raising a coefficient; -inf at its upper bound
    fall: np.ndarray  # residual + fall is the loss from lowering it; inf at its lower bound
    diagonal: np.ndarray
    rank: np.ndarray  # integers whose order is that of the floats being compared
    slot: np.ndarray  # where in the cache each row is, or -1
    tenant: np.ndarray  # which row each slot holds, or -1
    cache: np.ndarray  # kernel rows, end to end, computed when first needed
    clock: np.ndarray  # one number: the slot to fill next


class Newton(NamedTuple):
    """Room for moving the free coefficients together. The first five have an entry for each of them."""

    free: np.ndarray  # its row
    coef: np.ndarray
    stops: np.ndarray  # by two: how far it may fall, and rise
    direction: np.ndarray
    moving: np.ndarray  # 1, or 0 once it has met a stop
    system: np.ndarray  # equations on the left, beside the inverse that their elimination builds
    inverse_pivot: np.ndarray


class Shape(NamedTuple):
    """What the loops need to know of a problem."""

    rows: int
    columns: int
    gamma: float
    epsilon: float


def allocate(n_rows: int, n_columns: int) -> tuple[Dual, Newton]:
    """Room for problems up to this size."""
    width, height = _padded.py_func(n_rows, LANES), _padded.py_func(n_columns, BLOCK)
    slots = min(width, max(2, CACHE_BYTES // (4 * width)))
    singles, doubles = _table(9 + height, width, float32), _table(8, 2 * width, np.float64)
    residual, rise, fall, diagonal = singles[:4]
    rank, origin, slot, tenant, free = singles[4:9].view(int32)
    coef, lower, upper, pending, free_coef, direction, moving, inverse_pivot = doubles
    per_row = origin, coef, lower, upper, pending, residual, rise, fall, diagonal, rank, slot, tenant
    probe, cache = _table(1, height, float32)[0], _table(1, slots * width, float32)[0, :-GAP]
    side = 2 * _padded.py_func(min(n_rows, MOST_FREE) + 2, BLOCK)
    stops, system = np.empty((width, 2)), _table(side, side + BLOCK, np.float64)
    return (
        Dual(singles[9:], probe, *per_row, cache, np.empty(1, np.int64)),
        Newton(free, free_coef, stops, direction, moving, system, inverse_pivot),
    )


def _table(height: int, width: int, dtype: type) -> np.ndarray:
    """Empty rows that start on cache lines and end in a gap."""
    size = height * (width + GAP)
    memory: np.ndarray = np.empty(size + LANES, dtype)
    start = -memory.ctypes.data % 64 // memory.itemsize
    return memory[start : start + size].reshape(height, -1)


@_inlined
def _padded(count: int, multiple: int) -> int:
    return (count + multiple - 1) & -multiple


@_inlined
def _decay(x: float32) -> float32:
    """exp(-x) for x >= 0, to the last bit or so. Unlike the library's, it vectorises."""
    x = x if x < float32(50) else float32(50)  # any smaller result would breed slow denormals
    halvings = int32(x * float32(1 / math.log(2)) + float32(0.5))
    r = float32(halvings) * float32(math.log(2)) - x
    series = float32(1 / 120) + r * (float32(1 / 720) + r * float32(1 / 5040))
    series = float32(1 / 2) + r * (float32(1 / 6) + r * (float32(1 / 24) + r * series))
    return (float32(1) + r * (float32(1) + r * series)) * int32((127 - halvings) << 23).view(float32)


@_helper
def _fill_row(row: np.ndarray, points: np.ndarray, probe: np.ndarray, shape: Shape) -> None:
    """The kernel between each of `points` and `probe`."""
    for t in range(len(row)):
        row[t] = 0
    for block in range(_padded(shape.columns, BLOCK) // BLOCK):
        p, rest = points[block * BLOCK :], probe[block * BLOCK :]
        x = (rest[0], rest[1], rest[2], rest[3], rest[4], rest[5], rest[6], rest[7])  # held in registers
        if shape.gamma == LINEAR:
            for t in range(len(row)):
                total = row[t]
                for k in range(BLOCK):
                    total += p[k, t] * x[k]
                row[t] = total
        else:
            for t in range(len(row)):
                total = row[t]
                for k in range(BLOCK):
                    total += (p[k, t] - x[k]) * (p[k, t] - x[k])
                row[t] = total
    if shape.gamma != LINEAR:
        for t in range(len(row)):
            row[t] = _decay(float32(shape.gamma) * row[t])


@_helper
def _cached_row(dual: Dual, shape: Shape, i: int, in_use: int) -> int:
    """Where kernel row `i` starts in the cache. A full cache drops its oldest row, but never `in_use`."""
    width = _padded(shape.rows, LANES)
    if dual.slot[i] < 0:
        slots = min(width, len(dual.cache) // width)
        slot = dual.clock[0] % slots
        if dual.tenant[slot] == in_use:
            slot = (slot + 1) % slots
        if dual.tenant[slot] >= 0:
            dual.slot[dual.tenant[slot]] = -1
        dual.slot[i], dual.tenant[slot], dual.clock[0] = slot, i, slot + 1
        for k in range(shape.columns):
            dual.probe[k] = dual.points[k, i]
        _fill_row(dual.cache[slot * width : (slot + 1) * width], dual.points, dual.probe, shape)
    return dual.slot[i] * width


@_helper
def _gather(dual: Dual, shape: Shape, source: np.ndarray, columns: np.ndarray) -> None:
    """Copy the rows `dual.origin` of some columns into `dual.points`, and pad them with zeros."""
    for k in range(_padded(shape.columns, BLOCK)):
        filled = shape.rows if k < shape.columns else 0
        column, points = source[columns[k] if filled else 0], dual.points[k]
        dual.probe[k] = 0
        for t in range(filled):
            points[t] = column[np.uint32(dual.origin[t])]
        padding = points[filled : _padded(shape.rows, LANES)]
        for t in range(len(padding)):
            padding[t] = 0


@_inlined
def _set_coef(dual: Dual, t: int, coef: float, epsilon: float) -> None:
    dual.coef[t] = coef
    dual.rise[t] = -np.inf if coef >= dual.upper[t] else epsilon if coef < 0 else -epsilon
    dual.fall[t] = np.inf if coef <= dual.lower[t] else -epsilon if coef > 0 else epsilon


@_inlined
def _stops(dual: Dual, t: int) -> tuple[float, float]:
    """How far a coefficient may fall and rise. The objective has a kink at zero, so that stops it too."""
    return (0.0 if dual.coef[t] > 0 else dual.lower[t]), (0.0 if dual.coef[t] < 0 else dual.upper[t])


@_helper
def _begin(dual: Dual, shape: Shape) -> None:
    """Given points, bounds and targets, start from zero. Padding can move neither way."""
    width = _padded(shape.rows, LANES)
    dual.clock[0] = 0
    for t in range(shape.rows, width):
        dual.lower[t] = dual.upper[t] = dual.residual[t] = 0
    for t in range(width):
        _set_coef(dual, t, 0.0, shape.epsilon)
        dual.slot[t] = dual.tenant[t] = -1
        dual.pending[t] = 0
        dual.diagonal[t] = shape.gamma != LINEAR
    if shape.gamma == LINEAR:
        for k in range(shape.columns):
            for t in range(width):
                dual.diagonal[t] += dual.points[k, t] * dual.points[k, t]


@_inlined
def _ordered(value: float32) -> int32:
    """An integer that sorts as `value` does: a maximum of integers vectorises, one of floats does not."""
    bits = float32(value).view(int32)
    return int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@_inlined
def _last_index(rank: np.ndarray, width: int, wanted: int32) -> int:
    found = int32(0)
    for t in range(width):
        found = max(found, int32(t) if rank[t] == wanted else int32(0))
    return _int64(found)


@jit.inner()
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


@_helper
def _descend(dual: Dual, shape: Shape, tol: float, most_steps: int) -> int:
    """Take steps, and count those that went their full length. CONVERGED once no pair's gap reaches `tol`."""
    width = _padded(shape.rows, LANES)
    residual, rise, fall, diagonal, rank = dual.residual, dual.rise, dual.fall, dual.diagonal, dual.rank
    row_i = row_j = diagonal[:]
    step, unstopped = 0.0, 0
    for steps in range(most_steps + 1):
        best = int32(-(2**31))
        for t in range(width):
            residual[t] -= float32(step) * (row_i[t] - row_j[t])
            rank[t] = _ordered(residual[t] + rise[t])
            best = max(best, rank[t])
        if steps == most_steps:
            break
        i = _last_index(rank, width, best)
        row_i = dual.cache[_cached_row(dual, shape, i, i) :]
        highest, diagonal_i = residual[i] + rise[i], diagonal[i]

        best = widest = int32(0)
        for t in range(width):
            gap = highest - (residual[t] + fall[t])
            gap = gap if gap > 0 else float32(0)
            curvature = diagonal_i + diagonal[t] - float32(2) * row_i[t]
            curvature = curvature if curvature > FLATTEST else FLATTEST
            rank[t] = float32(gap * gap / curvature).view(int32)
            best = max(best, rank[t])
            widest = max(widest, float32(gap).view(int32))
        if int32(widest).view(float32) < max(tol, RESOLUTION * abs(highest)):
            return CONVERGED
        j = _last_index(rank, width, best)
        row_j = dual.cache[_cached_row(dual, shape, j, i) :]

        curvature = max(diagonal_i + diagonal[j] - float32(2) * row_i[j], FLATTEST)
        wanted = (highest - (residual[j] + fall[j])) / curvature
        coef_i, coef_j = _trade(dual.coef[i], dual.coef[j], wanted, _stops(dual, i)[1], _stops(dual, j)[0])
        step = coef_i - dual.coef[i]
        _set_coef(dual, i, coef_i, shape.epsilon)
        _set_coef(dual, j, coef_j, shape.epsilon)
        unstopped += step > 0.999 * wanted
    return unstopped


@_inlined
def _is_free(dual: Dual, t: int) -> bool:
    return (dual.coef[t] != 0) & (dual.lower[t] < dual.coef[t]) & (dual.coef[t] < dual.upper[t])


@_helper
def _eliminate(newton: Newton, r: int, column: int, start: int, stop: int) -> None:
    """Subtract from part of row `r` what clearing `column` takes of each earlier row."""
    system, inverse = newton.system, newton.inverse_pivot
    start &= -BLOCK
    row = system[r, start : _padded(stop, BLOCK)]
    for e in range(0, r - 3, 4):
        rows = system[e, start:], system[e + 1, start:], system[e + 2, start:], system[e + 3, start:]
        a, b = system[e, column] * inverse[e], system[e + 1, column] * inverse[e + 1]
        c, d = system[e + 2, column] * inverse[e + 2], system[e + 3, column] * inverse[e + 3]
        for t in range(len(row)):
            row[t] -= a * rows[0][t] + b * rows[1][t] + c * rows[2][t] + d * rows[3][t]
    for e in range(r & -4, r):
        earlier, factor = system[e, start:], system[e, column] * inverse[e]
        for t in range(len(row)):
            row[t] -= factor * earlier[t]


@_helper
def _pose(newton: Newton, dual: Dual, shape: Shape, size: int) -> None:
    """Side by side: the free rows' kernel (its upper half), ones for the zero sum, gradient, identity."""
    half, ridge = _padded(size + 2, BLOCK), 0.0
    for r in range(size + 2):
        for c in range(2 * half):
            newton.system[r, c] = 0
    for r in range(size):
        ridge = max(ridge, RIDGE * math.sqrt(size) * dual.diagonal[newton.free[r]] + FLATTEST)
    for r in range(size):
        t = _int64(newton.free[r])
        row, equation = dual.cache[_cached_row(dual, shape, t, t) :], newton.system[r]
        for c in range(r, size):
            equation[np.uint32(c)] = row[np.uint32(newton.free[np.uint32(c)])]
        equation[r] += ridge
        equation[size] = equation[half + r] = 1
        equation[size + 1] = dual.residual[t] + dual.rise[t]
        newton.coef[r], newton.moving[r] = dual.coef[t], 1
        newton.stops[r, 0], newton.stops[r, 1] = _stops(dual, t)


@_helper
def _walk(newton: Newton, size: int) -> bool:
    """Head for the optimum of the posed system, turning at each stop. False if it has none."""
    system, coef, direction, half = newton.system, newton.coef, newton.direction, _padded(size + 2, BLOCK)
    for r in range(size + 2):
        _eliminate(newton, r, r, r, half + min(r, size))
        if r < size and not system[r, r] > 0:
            return False
        newton.inverse_pivot[r] = 1 / system[r, r]
    for c in range(size):
        direction[c] = -system[size + 1, half + c]

    # Fixing a coefficient is one more constraint, and so one more row to eliminate.
    for r in range(size + 1, 2 * size):
        share, blocked = 1.0, -1
        for c in range(size):
            room = abs(newton.stops[c, int(direction[c] > 0)] - coef[c])
            if room < share * abs(direction[c]):
                share, blocked = room / abs(direction[c]), c
        for c in range(size):
            coef[c] += share * direction[c]
        if blocked < 0:
            break
        coef[blocked], newton.moving[blocked] = newton.stops[blocked, int(direction[blocked] > 0)], 0
        response = system[r, half : 2 * half]
        for c in range(half):
            response[c] = 0
        _eliminate(newton, r, half + blocked, half, half + size)
        newton.inverse_pivot[r] = 1 / response[blocked]
        push = direction[blocked] / response[blocked]
        for c in range(size):
            direction[c] = newton.moving[c] * (1 - share) * (direction[c] - push * response[c])
    return True


@_helper
def _adopt(newton: Newton, dual: Dual, shape: Shape, size: int) -> None:
    """Take the coefficients that the walk reached, and bring the residuals up to date."""
    width = _padded(shape.rows, LANES)
    for r in range(size):
        t = _int64(newton.free[r])
        change, row = newton.coef[r] - dual.coef[t], dual.cache[_cached_row(dual, shape, t, t) :]
        _set_coef(dual, t, newton.coef[r], shape.epsilon)
        for u in range(width):
            dual.pending[u] -= change * row[u]
    for t in range(width):
        dual.residual[t] += dual.pending[t]
        dual.pending[t] = 0


@jit.inner(fast=True, inline="always")  # as a function of its own, all that it calls would compile once more
def _solve(dual: Dual, newton: Newton, shape: Shape, tol: float, most_steps: int, use_newton: bool) -> None:
    """Take rounds of steps, turning to Newton's method whenever crawling has cost as much as it would."""
    _begin(dual, shape)
    work = 0
    for done in range(0, most_steps, ROUND):
        unstopped = _descend(dual, shape, tol, min(ROUND, most_steps - done))
        if unstopped == CONVERGED:
            break
        size = _int64(0)
        for t in range(shape.rows):
            newton.free[size] = t
            size += _is_free(dual, t)
        # Both costs are rough fits to timings; the added terms stand for the overhead of short loops.
        work += unstopped * STEP_COST * (shape.rows + 200)
        if use_newton and 2 < size <= MOST_FREE and work > size * size * (size + 50):
            work = 0
            _pose(newton, dual, shape, size)
            if _walk(newton, size):
                _adopt(newton, dual, shape, size)


@_helper
def _intercept(dual: Dual, shape: Shape) -> float:
    total, n_free, highest, lowest = 0.0, 0, -np.inf, np.inf
    for t in range(shape.rows):
        highest = max(highest, dual.residual[t] + dual.rise[t])
        lowest = min(lowest, dual.residual[t] + dual.fall[t])
        if _is_free(dual, t):
            total += dual.residual[t] + dual.rise[t]
            n_free += 1
    return total / n_free if n_free else (highest + lowest) / 2


@jit.kernel(fast=True)
def fit_and_vote(
    values: np.ndarray,
    targets: np.ndarray,
    class_starts: np.ndarray,
    test_starts: np.ndarray,
    columns: np.ndarray,
    n_columns: np.ndarray,
    gammas: np.ndarray,
    costs: np.ndarray,
    epsilon: float,
    tol: float,
    most_steps: int,
    use_newton: bool,
    dual: Dual,
    newton: Newton,
    votes: np.ndarray,
    margins: np.ndarray,
) -> None:
    """Fit a machine per fold and pair of classes, adding to each held-out row's `votes` and `margins`.

    `values` is folds by columns by rows: training rows sorted by class, then held-out rows. `costs` is C
    for each fold and row. Regression has `targets`, and two classes of which the second is empty;
    its predictions are the first's margins.
    """
    regression = targets.size > 0
    for fold in range(len(values)):
        starts = class_starts[fold]
        for a in range(len(starts) - 1):
            for b in range(a + 1, len(starts) - 1):
                n_a, n_b = starts[a + 1] - starts[a], starts[b + 1] - starts[b]
                if not (regression or (n_a and n_b)):
                    continue
                shape = Shape(n_a + n_b, n_columns[fold], gammas[fold], epsilon)
                for t in range(shape.rows):
                    dual.origin[t] = starts[a] + t if t < n_a else starts[b] + t - n_a
                    cost = costs[fold, dual.origin[t]]
                    dual.residual[t] = targets[fold, t] if regression else 1 if t < n_a else -1
                    dual.upper[t] = cost if t < n_a else 0
                    dual.lower[t] = 0 if t < n_a and not regression else -cost
                _gather(dual, shape, values[fold], columns[fold])
                _solve(dual, newton, shape, tol, most_steps, use_newton)
                intercept = _intercept(dual, shape)

                n_support = _int64(0)
                for t in range(shape.rows):
                    if dual.coef[t] != 0:
                        dual.origin[n_support], dual.coef[n_support] = dual.origin[t], dual.coef[t]
                        n_support += 1
                support = Shape(n_support, shape.columns, shape.gamma, epsilon)
                _gather(dual, support, values[fold], columns[fold])
                row, first = dual.residual[: _padded(n_support, LANES)], test_starts[fold]
                for t in range(test_starts[fold + 1] - first):
                    for k in range(shape.columns):
                        dual.probe[k] = values[fold, columns[fold, k], starts[-1] + t]
                    _fill_row(row, dual.points, dual.probe, support)
                    decision = intercept
                    for s in range(n_support):
                        decision += dual.coef[s] * row[s]
                    votes[first + t, a if decision > 0 else b] += 1
                    margins[first + t, a] += decision
                    margins[first + t, b] -= decision
