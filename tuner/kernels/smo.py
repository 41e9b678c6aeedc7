"""Support vector machines by sequential minimal optimisation, in float32 loops that LLVM vectorises.

One dual serves classes and numbers. With K the kernel matrix, it minimises

    coef' K coef / 2 - target' coef + epsilon |coef|,    lower <= coef <= upper,    sum(coef) = 0.

Classes have targets of 1 and -1, no epsilon, and one bound at zero. Each step moves weight between two
coefficients, chosen by the second-order rule of Fan, Chen and Lin (2005), as in libsvm.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32, int32

from tuner.kernels.jit import kernel

LANES = 16  # rows are padded to whole vectors, so that no loop ends in scalar code
BLOCK = 8  # columns are padded to whole blocks, each summed in one pass over a kernel row
LINEAR = 0.0  # the gamma that stands for the linear kernel
CACHE_BYTES = 128 * 2**20  # of kernel rows, for each of a call's two duals
FLATTEST = float32(1e-12)  # libsvm's floor on curvature
RESOLUTION = 5e-7  # relative to the residuals, the smallest gap that float32 can close
STEPS_BEFORE_SHRINKING = 300

# These allocate nothing, and counting references to their arrays would cost as much as their arithmetic.
_helper = kernel(_nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)
_inlined = kernel(_nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True)


class Dual(NamedTuple):
    """Room for one problem. Every array but `cache` has an entry per training row."""

    points: np.ndarray  # columns by rows
    origin: np.ndarray  # where each row was gathered from
    coef: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    residual: np.ndarray  # target - K coef
    rise: np.ndarray  # residual + rise is the gain from raising a coefficient; -inf at its upper bound
    fall: np.ndarray  # residual + fall is the loss from lowering it; inf at its lower bound
    diagonal: np.ndarray
    rank: np.ndarray  # integers whose order is that of the floats being compared
    cache: np.ndarray  # kernel rows, end to end, computed when first needed
    slot: np.ndarray  # where in the cache each row is, or -1
    tenant: np.ndarray  # which row each slot holds, or -1
    clock: np.ndarray  # one number: the slot to fill next


class Shape(NamedTuple):
    """What the loops need to know of a problem."""

    rows: int
    columns: int
    gamma: float
    epsilon: float


def allocate(n_rows: int, n_columns: int) -> Dual:
    """Room for problems up to this size."""
    width = -(-n_rows // LANES) * LANES
    slots = min(width, max(2, CACHE_BYTES // (4 * width)))
    # The gap after each array keeps LLVM's overlap checks, and so the rounding, independent of addresses.
    stride = width + 5 * LANES
    height = -(-n_columns // BLOCK) * BLOCK + 8
    memory = np.empty(LANES + height * stride + slots * width, float32)
    memory = memory[-memory.ctypes.data % 64 // 4 :][: len(memory) - LANES]
    table = memory[: height * stride].reshape(height, stride)
    rank, origin, slot, tenant = table[4:8].view(int32)
    coef, lower, upper = np.empty((3, stride))
    residual, rise, fall, diagonal = table[:4]
    cache, clock = memory[table.size :], np.empty(1, np.int64)
    return Dual(
        table[8:],
        origin,
        coef,
        lower,
        upper,
        residual,
        rise,
        fall,
        diagonal,
        rank,
        cache,
        slot,
        tenant,
        clock,
    )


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
def _fill_row(row: np.ndarray, points: np.ndarray, shape: Shape, others: np.ndarray, other: int) -> None:
    """The kernel between each of `points` and one of `others`."""
    for t in range(len(row)):
        row[t] = 0
    for block in range(_padded(shape.columns, BLOCK) // BLOCK):
        p, o = points[block * BLOCK :], others[block * BLOCK :]
        x = (
            o[0, other],
            o[1, other],
            o[2, other],
            o[3, other],
            o[4, other],
            o[5, other],
            o[6, other],
            o[7, other],
        )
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


@_inlined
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
        _fill_row(dual.cache[slot * width : (slot + 1) * width], dual.points, shape, dual.points, i)
    return dual.slot[i] * width


@_helper
def _gather(dual: Dual, shape: Shape, source: np.ndarray, columns: np.ndarray) -> None:
    """Copy the rows `dual.origin` of some columns into `dual.points`, and pad them with zeros."""
    for k in range(_padded(shape.columns, BLOCK)):
        filled = shape.rows if k < shape.columns else 0
        column, points = source[columns[k] if filled else 0], dual.points[k]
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


@_helper
def _begin(dual: Dual, shape: Shape) -> None:
    """Given points, coefficients, bounds and residuals, derive the rest. Padding can move neither way."""
    width = _padded(shape.rows, LANES)
    dual.clock[0] = 0
    for t in range(shape.rows, width):
        dual.coef[t] = dual.lower[t] = dual.upper[t] = dual.residual[t] = 0
    for t in range(width):
        _set_coef(dual, t, dual.coef[t], shape.epsilon)
        dual.slot[t] = dual.tenant[t] = -1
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
    return found


@_helper
def _descend(dual: Dual, shape: Shape, tol: float, most_steps: int) -> tuple[int, bool]:
    """Take steps until no pair's gap reaches `tol`. Returns their number, and whether that happened."""
    width = _padded(shape.rows, LANES)
    residual, rise, fall, diagonal, rank = dual.residual, dual.rise, dual.fall, dual.diagonal, dual.rank
    row_i = row_j = diagonal[:]
    step = 0.0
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
            return steps, True
        j = _last_index(rank, width, best)
        row_j = dual.cache[_cached_row(dual, shape, j, i) :]

        # The objective has a kink at zero, so a coefficient stops there as it does at a bound.
        coef_i, coef_j = dual.coef[i], dual.coef[j]
        stop_i = 0.0 if coef_i < 0 else dual.upper[i]
        stop_j = 0.0 if coef_j > 0 else dual.lower[j]
        curvature = max(diagonal_i + diagonal[j] - float32(2) * row_i[j], FLATTEST)
        step = min((highest - (residual[j] + fall[j])) / curvature, stop_i - coef_i, coef_j - stop_j)
        _set_coef(dual, i, stop_i if step == stop_i - coef_i else coef_i + step, shape.epsilon)
        _set_coef(dual, j, stop_j if step == coef_j - stop_j else coef_j - step, shape.epsilon)
    return most_steps, False


@_helper
def _extremes(dual: Dual, shape: Shape) -> tuple[float, float]:
    """The highest gain from raising a coefficient and the lowest loss from lowering one."""
    highest, lowest = -np.inf, np.inf
    for t in range(shape.rows):
        highest = max(highest, dual.residual[t] + dual.rise[t])
        lowest = min(lowest, dual.residual[t] + dual.fall[t])
    return highest, lowest


@_helper
def _descend_shrunk(
    dual: Dual, part: Dual, shape: Shape, in_order: np.ndarray, tol: float, most_steps: int
) -> int:
    """Descend on only the rows that could move now, if they are few. Returns the number of steps."""
    highest, lowest = _extremes(dual, shape)
    rows = np.int64(0)
    for t in range(shape.rows):
        if dual.residual[t] + dual.rise[t] >= lowest or dual.residual[t] + dual.fall[t] <= highest:
            part.origin[rows], part.residual[rows] = t, dual.residual[t]
            part.coef[rows], part.lower[rows], part.upper[rows] = dual.coef[t], dual.lower[t], dual.upper[t]
            rows += 1
    if rows < 2 or 2 * rows > shape.rows:
        return 0
    shrunk = Shape(rows, shape.columns, shape.gamma, shape.epsilon)
    _gather(part, shrunk, dual.points, in_order)
    _begin(part, shrunk)
    steps, _ = _descend(part, shrunk, max(tol, (highest - lowest) / 10), min(most_steps, 50 * rows))
    for s in range(rows):
        t = np.int64(part.origin[s])
        change = float32(part.coef[s] - dual.coef[t])
        if change != 0:
            _set_coef(dual, t, part.coef[s], shape.epsilon)
            row = dual.cache[_cached_row(dual, shape, t, t) :]
            for u in range(_padded(shape.rows, LANES)):
                dual.residual[u] -= change * row[u]
    return steps


@_helper
def _intercept(dual: Dual, shape: Shape) -> float:
    total, free = 0.0, 0
    for t in range(shape.rows):
        if dual.rise[t] == dual.fall[t] and dual.coef[t] != 0:
            total += dual.residual[t] + dual.rise[t]
            free += 1
    highest, lowest = _extremes(dual, shape)
    return total / free if free else (highest + lowest) / 2


@_helper
def _solve(dual: Dual, part: Dual, shape: Shape, in_order: np.ndarray, tol: float, most_steps: int) -> None:
    """Alternate between the whole problem, which alone can end the descent, and its moving part."""
    _begin(dual, shape)
    while most_steps > 0:
        steps, converged = _descend(dual, shape, tol, min(most_steps, STEPS_BEFORE_SHRINKING))
        if converged:
            return
        most_steps -= steps
        most_steps -= _descend_shrunk(dual, part, shape, in_order, tol, most_steps)


@kernel(_nrt=False)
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
    dual: Dual,
    part: Dual,
    in_order: np.ndarray,
    votes: np.ndarray,
    margins: np.ndarray,
) -> None:
    """Fit a machine per fold and pair of classes, adding to each held-out row's `votes` and `margins`.

    `values` is folds by columns by rows: training rows sorted by class, then held-out rows. `costs` is C
    for each fold and class. Regression has `targets`, and two classes of which the second is empty;
    its predictions are the first's margins. `in_order` counts from 0 to the number of columns.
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
                    dual.coef[t] = 0
                    dual.residual[t] = targets[fold, t] if regression else 1 if t < n_a else -1
                    dual.upper[t] = costs[fold, a] if t < n_a else 0
                    dual.lower[t] = 0 if t < n_a and not regression else -costs[fold, b]
                _gather(dual, shape, values[fold], columns[fold])
                _solve(dual, part, shape, in_order, tol, most_steps)
                intercept = _intercept(dual, shape)

                n_support = np.int64(0)
                for t in range(shape.rows):
                    if dual.coef[t] != 0:
                        part.origin[n_support], part.coef[n_support] = t, dual.coef[t]
                        n_support += 1
                support = Shape(n_support, shape.columns, shape.gamma, epsilon)
                _gather(part, support, dual.points, in_order)
                first, n_test = test_starts[fold], test_starts[fold + 1] - test_starts[fold]
                for t in range(n_test):
                    dual.origin[t] = starts[-1] + t
                _gather(dual, Shape(n_test, shape.columns, shape.gamma, epsilon), values[fold], columns[fold])
                row = part.residual[: _padded(n_support, LANES)]
                for t in range(n_test):
                    _fill_row(row, part.points, support, dual.points, t)
                    decision = intercept
                    for s in range(n_support):
                        decision += part.coef[s] * row[s]
                    votes[first + t, a if decision > 0 else b] += 1
                    margins[first + t, a] += decision
                    margins[first + t, b] -= decision
