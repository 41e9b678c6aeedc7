"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), grown on many columns at once.

A node draws some columns and a random cut in each, and keeps the cut that lowers the squared error most.
For classes that is the Gini criterion. The table is rows by columns, so one pass over a node's rows
tries the cuts of a whole block of `LANES` columns.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numba import from_dtype, types

from tuner.models import jit
from tuner.models.arrays import Bool1D, Double1D, Double2D, Index1D, Index2D, Int1D, Single2D, Word1D
from tuner.models.lanes import LANES, at_least, at_most, load, spread, store, table, where_positive

int64: Any = types.int64  # or Numba would compile a function anew for a literal
uint64: Any = types.uint64  # as an index, Numba need not test it for sign

# Knuth's linear congruential generator, of which only the top bits are used.
MULTIPLIER, INCREMENT, TOP_BITS = (
    np.uint64(6364136223846793005),
    np.uint64(1442695040888963407),
    np.uint64(33),
)
ONE = np.uint64(1)
LEAST_LOSS = 1e-14  # per unit of weight; a node with less is pure

# A leaf's `left` is 0. The right child follows the left, and takes the rows above the threshold.
NODE = np.dtype([("column", "u4"), ("left", "u4"), ("threshold", "f4")])
Nodes = Annotated[np.ndarray, from_dtype(NODE)[::1]]
# A node that is yet to be visited. Its rows are rows[start:end], and its value must stay within the bounds.
WAITING = np.dtype(
    [("node", "i8"), ("start", "i8"), ("end", "i8"), ("depth", "i8"), ("floor", "f8"), ("ceiling", "f8")]
)
Stack = Annotated[np.ndarray, from_dtype(WAITING)[::1]]
# The lines of `Room.by_column`. The sums are over the rows above the cut; one of errors follows per output.
LOWEST, HIGHEST, CUT, COUNT, WEIGHT, ERROR = range(6)


class Problem(NamedTuple):
    """The training rows, and how to grow a tree under scikit-learn's names."""

    values: Single2D  # [row, column], from `padded`
    targets: Double2D  # [output, row]
    weights: Double1D  # [row]
    directions: Int1D  # [column]: 1, -1 or 0, for the first output
    max_features: int
    max_depth: int
    min_samples_leaf: int
    min_samples_split: int


class Room(NamedTuple):
    """Room for growing one tree."""

    rows: Index1D  # each node's side by side
    amounts: Single2D  # [1 + output, place in the node]: weights, then weighted errors
    drawn: Int1D  # the columns, those that the node drew first
    is_drawn: Bool1D  # [block]
    by_column: Single2D  # [line, column]
    waiting: Stack
    random: Word1D  # the generator's state


def padded(X: np.ndarray) -> np.ndarray:
    values = table(len(X), X.shape[1])
    values[:, : X.shape[1]] = X
    return values


def allocate(problem: Problem) -> Room:
    (n_outputs, n_rows), n_columns = problem.targets.shape, len(problem.directions)
    return Room(
        rows=np.empty(n_rows, np.uint32),
        amounts=np.empty((1 + n_outputs, n_rows), np.float32),
        drawn=np.empty(n_columns, np.int64),
        is_drawn=np.zeros(problem.values.shape[1] // LANES, bool),
        by_column=table(ERROR + n_outputs, n_columns),
        waiting=np.empty(n_rows + 2, WAITING),
        random=np.empty(1, np.uint64),
    )


@jit.inlined
def _uniform(random: np.ndarray) -> float:
    random[0] = random[0] * MULTIPLIER + INCREMENT
    return np.int64(random[0] >> TOP_BITS) * 2.0**-31


@jit.inlined
def _summarise(
    rows: np.ndarray, targets: np.ndarray, weights: np.ndarray, amounts: np.ndarray, means: np.ndarray
) -> tuple[float, float]:
    """Fill a node's `means` and `amounts`. Return its weight and its squared error."""
    weight = loss = 0.0
    for output in range(len(targets)):
        weight = total = 0.0
        for i in range(len(rows)):
            weight += weights[rows[i]]
            total += weights[rows[i]] * targets[output, rows[i]]
        means[output] = mean = total / weight
        for i in range(len(rows)):
            error = targets[output, rows[i]] - mean
            amounts[0, i], amounts[1 + output, i] = weights[rows[i]], weights[rows[i]] * error
            loss += weights[rows[i]] * error * error
    return weight, loss


@jit.inlined
def _measure_ranges(values: np.ndarray, rows: np.ndarray, first: int, by_column: np.ndarray) -> None:
    lowest = highest = load(values, rows[0], first)
    for i in range(1, len(rows)):
        row = load(values, rows[uint64(i)], first)
        lowest, highest = at_most(lowest, row), at_least(highest, row)
    store(by_column, LOWEST, first, lowest)
    store(by_column, HIGHEST, first, highest)


@jit.inlined
def _sum_above_cuts(
    values: np.ndarray, rows: np.ndarray, first: int, amounts: np.ndarray, by_column: np.ndarray
) -> None:
    cuts = load(by_column, CUT, first)
    for output in range(len(amounts) - 1):
        count = weight = error = spread(0.0)
        for i in range(len(rows)):
            excess = load(values, rows[i], first) - cuts
            count += where_positive(spread(1.0), excess)
            weight += where_positive(spread(amounts[0, i]), excess)
            error += where_positive(spread(amounts[1 + output, i]), excess)
        store(by_column, COUNT, first, count)
        store(by_column, WEIGHT, first, weight)
        store(by_column, ERROR + output, first, error)


@jit.inlined
def _try_cuts(values: np.ndarray, rows: np.ndarray, room: Room, start: int, stop: int) -> bool:
    """Draw the columns `room.drawn[start:stop]` and a cut in each, and sum up. False if all are constant."""
    drawn, by_column, any_varies = room.drawn, room.by_column, False
    for i in range(start, stop):
        other = i + np.int64(_uniform(room.random) * (len(drawn) - i))
        drawn[i], drawn[other] = drawn[other], drawn[i]
        column = uint64(drawn[i])
        block = column // uint64(LANES)
        if not room.is_drawn[block]:
            room.is_drawn[block] = True
            _measure_ranges(values, rows, np.int64(block) * LANES, by_column)
        lowest, highest = by_column[LOWEST, column], by_column[HIGHEST, column]
        cut = np.float32(lowest + _uniform(room.random) * (highest - lowest))
        by_column[CUT, column] = cut if cut < highest else lowest
        any_varies |= lowest < highest
    for number in range(len(room.is_drawn)):
        if room.is_drawn[number]:
            room.is_drawn[number] = False
            _sum_above_cuts(values, rows, number * LANES, room.amounts, by_column)
    return any_varies


@jit.inlined
def _best_cut(
    problem: Problem, room: Room, rows: np.ndarray, weight: float, mean: float, floor: float, ceiling: float
) -> tuple[int, float]:
    """The best drawn column, or -1, and the value halfway between its two sides' means."""
    n_columns, by_column = len(room.drawn), room.by_column
    start = stop = int64(0)
    while stop < n_columns:
        start, stop = stop, min(stop + problem.max_features, n_columns)
        if _try_cuts(problem.values, rows, room, start, stop):
            break
    best, best_gain, middle = -1, -1.0, mean
    for i in range(start, stop):
        column = uint64(room.drawn[i])
        count, above = by_column[COUNT, column], by_column[WEIGHT, column]
        below = weight - above
        if min(count, len(rows) - count) < problem.min_samples_leaf or not (above > 0 and below > 0):
            continue
        gain = 0.0
        for line in range(ERROR, len(by_column)):
            gain += by_column[line, column] * by_column[line, column]
        gain /= above * below
        if gain > best_gain:
            error = by_column[ERROR, column]
            left, right = mean - error / below, mean + error / above
            is_within = floor <= min(left, right) and max(left, right) <= ceiling
            if is_within and problem.directions[column] * error >= 0:
                best, best_gain, middle = room.drawn[i], gain, (left + right) / 2
    return best, middle


@jit.Kernel
def grow(problem: Problem, room: Room, seeds: Word1D, roots: Int1D, nodes: Nodes, means: Double2D) -> int:
    """Grow a tree for each seed into `roots`, `nodes` and `means`. Return the number of nodes."""
    waiting, count = room.waiting, 0
    for tree in range(len(seeds)):
        room.random[0], roots[tree] = seeds[tree], count
        for i in range(len(room.rows)):
            room.rows[i] = i
        for i in range(len(room.drawn)):
            room.drawn[i] = i
        root = waiting[0]
        root.node, root.start, root.end, root.depth = count, 0, len(room.rows), 0
        root.floor, root.ceiling = -np.inf, np.inf
        count, top = count + 1, 0
        while top >= 0:
            this = waiting[top]
            rows, node, mean = room.rows[this.start : this.end], nodes[this.node], means[this.node]
            weight, loss = _summarise(rows, problem.targets, problem.weights, room.amounts, mean)
            node.column = node.left = node.threshold = 0
            column, middle = -1, 0.0
            is_large = len(rows) >= max(problem.min_samples_split, 2 * problem.min_samples_leaf)
            if is_large and this.depth < problem.max_depth and loss > LEAST_LOSS * weight:
                column, middle = _best_cut(problem, room, rows, weight, mean[0], this.floor, this.ceiling)
            mean[0] = min(max(mean[0], this.floor), this.ceiling)
            if column < 0:
                top -= 1
                continue

            node.column, node.left, node.threshold = column, count, room.by_column[CUT, column]
            n_left = uint64(0)
            for i in range(len(rows)):
                row = rows[i]
                rows[i], rows[n_left] = rows[n_left], row
                n_left += uint64(problem.values[row, node.column] <= node.threshold)
            this.depth += 1
            waiting[top + 1] = this
            right, left = this, waiting[top + 1]
            left.node, right.node = count, count + 1
            left.end = right.start = left.start + np.int64(n_left)
            if problem.directions[column] > 0:
                left.ceiling = right.floor = middle
            elif problem.directions[column] < 0:
                left.floor = right.ceiling = middle
            count, top = count + 2, top + 1
    return count


@jit.Kernel
def add_leaves(
    columns: Single2D,
    roots: Int1D,
    nodes: Nodes,
    means: Single2D,
    rows: Index2D,
    waiting: Stack,
    out: Double2D,
) -> None:
    """Add each tree's answer to `out`. The rows are dealt down a tree together, so a node is read once.

    `rows` has two lines, each for a block of rows: a node deals from one to the other. `waiting` is as long.
    """
    for first in range(0, len(out), rows.shape[1]):
        for root in roots:
            this, top = waiting[0], 0
            this.node, this.start, this.end, this.depth = root, 0, min(rows.shape[1], len(out) - first), 0
            for i in range(this.end):
                rows[0, i] = first + i
            while top >= 0:
                this = waiting[top]
                node, start, end = nodes[this.node], uint64(this.start), uint64(this.end)
                own, dealt = rows[this.depth % 2], rows[1 - this.depth % 2]
                if not node.left:
                    for output in range(means.shape[1]):
                        mean = means[this.node, output]
                        for i in range(start, end):
                            out[own[i], output] += mean
                    top -= 1
                    continue
                # Each row is written at both ends, and one end moves on. That takes no branch.
                values, threshold, low, high = columns[node.column], node.threshold, start, end
                for i in range(start, end):
                    row = own[i]
                    dealt[low] = dealt[high - ONE] = row
                    is_above = uint64(values[row] > threshold)
                    low, high = low + ONE - is_above, high - is_above
                this.node, this.depth = node.left + (low == start), this.depth + 1
                if start < low < end:
                    waiting[top + 1] = this
                    top, right = top + 1, waiting[top + 1]
                    right.node, right.start, this.end = node.left + 1, low, low
