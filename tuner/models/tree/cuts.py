"""The best cut of one node of a tree. `cart` grows the tree.

A node marks its rows in a bitset per column, in that column's sorted order, so a row's place in the node
is a count of bits. With two classes, the places of the rarer class bound every column's gain, and as a
rule only the best column has to be scanned.

A loss is an impurity times the weight of its rows, so a cut's gain is a plain difference. A slot numbers
the columns that the mask keeps. Hot loops index with unsigned integers, which Numba need not test for sign.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import extending, types

from tuner.models import jit
from tuner.models.arrays import (
    Double1D,
    Double2D,
    Index1D,
    Index3D,
    Int2D,
    Short2D,
    Short3D,
    Single3D,
    Word2D,
    Word3D,
)

SQUARED_ERROR, GINI, ENTROPY = range(3)
ROUNDING = 1e-13  # gains per unit of weight that differ by less are tied
LEAST_GAP = np.float32(1e-7)  # scikit-learn never cuts between values closer than this
NO_GAIN = -1.0
ONE, WORD = np.uint64(1), np.uint64(64)

# Their own annotations describe them as Python sees them, not as a kernel does.
int64: Any = types.int64
uint64: Any = types.uint64
intrinsic: Any = extending.intrinsic


class Tables(NamedTuple):
    """Every fold's rows, padded to one shape."""

    values: Single3D  # [fold, column, row]: the training rows, then the held-out rows
    order: Index3D  # [fold, column, rank]: the training rows by rising value
    rank: Index3D  # [fold, column, row]: the inverse of `order`
    ones: Word3D  # [fold, column, word]: a bit for each rank whose target is 1
    rare_ranks: Short3D  # [fold, column, k]: with two classes, the ranks of the rarer (0 if even)
    target: Double2D  # [fold, row]: numbers or class codes
    weights: Double2D  # [fold, row], 1 on average
    is_weighted: bool  # if not, the weights are all 1 and classes can be counted
    source: Int2D  # [fold, column]: the feature behind a column; -1 if it cannot be cut
    sizes: Int2D  # [fold, 2]: training rows, held-out rows
    logs: Double1D  # 0, then log2 of 1, 2, ... up to one past the most training rows


class Rules(NamedTuple):
    """When to split, under scikit-learn's names."""

    criterion: int
    max_depth: int
    min_samples_leaf: int
    min_samples_split: int
    min_impurity_decrease: float
    ccp_alpha: float


class Classes(NamedTuple):
    """One fold's classes, and room to work on them."""

    weight: Double1D  # [class]
    purity: Double2D  # [class, n]: what n rows of a class add to a side's purity
    logs: Double1D
    sides: Word2D  # [2, class]: rows left and right of a cut
    left: Double1D  # [class]: the row weights left of a cut
    rare_rows: Index1D  # a node's rows of the rarer of two classes
    before: Word2D  # [word, 2]: a node's rows, and its rare rows, in the words before
    places: Short2D  # [slot, k]: the place of the k-th rare row among a node's sorted rows
    extremes: Short2D  # [2, k]: the least and the greatest of `places` in any slot
    ceilings: Double1D  # [k]: no cut beside the k-th rare row gains more


@intrinsic
def _count_bits(_: Any, word: Any) -> Any:
    return uint64(uint64), lambda context, builder, _, args: builder.ctpop(args[0])


@jit.inlined
def _list_rows(bits: np.ndarray, order: np.ndarray, rows: np.ndarray) -> None:
    """Write the rows that `bits` marks, in the column's order."""
    found = uint64(0)
    for index in range(uint64(len(bits))):
        word = bits[index]
        while word:
            rows[found] = order[index * WORD + _count_bits(~word & (word - ONE))]
            found += ONE
            word &= word - ONE


@jit.inlined
def _scan_numbers(
    node: Any,
    rows: np.ndarray,
    values: np.ndarray,
    target: np.ndarray,
    weights: np.ndarray,
    mean: float,
    leaf: int,
    best: float,
) -> tuple[float, int]:
    """The gain and left size of the best cut of these sorted rows; a size of 0 if none beats `best`."""
    size, cut, distance, weight = len(rows), 0, 0.0, 0.0
    for left in range(1, size - leaf + 1):
        row = rows[uint64(left - 1)]
        distance += weights[row] * (target[row] - mean)
        weight += weights[row]
        spread, balance = distance * distance * node.weight, weight * (node.weight - weight)
        if (
            spread > best * balance
            and balance > 0
            and left >= leaf
            and values[rows[left]] > values[row] + LEAST_GAP
        ):
            best, cut = spread / balance, left
    return best, cut


@jit.inlined
def _gain(node: Any, left: float, left_purity: float, right_purity: float, criterion: int) -> float:
    """Of a cut with the weight `left` on one side. A side's purity sums w * w, or w * log2(w), by class."""
    right = node.weight - left
    if criterion == GINI:
        return node.loss - node.weight + (left_purity * right + right_purity * left) / (left * right)
    return node.loss + left_purity + right_purity - left * np.log2(left) - right * np.log2(right)


@jit.inlined
def _under_xlogx(x: float, logs: np.ndarray) -> float:
    """A close lower bound on x log2(x) that takes no logarithm: its tangent at the next integer."""
    above = int64(x) + 1
    return x * logs[uint64(above)] + (x - above) * np.log2(np.e)


@jit.inlined
def _scan_classes(
    node: Any,
    rows: np.ndarray,
    values: np.ndarray,
    target: np.ndarray,
    counts: np.ndarray,
    classes: Classes,
    rules: Rules,
    best: float,
) -> tuple[float, int]:
    """As `_scan_numbers`, for any number of classes."""
    purity, sides, leaf, cut = classes.purity, classes.sides, rules.min_samples_leaf, 0
    weight = left_purity = right_purity = 0.0
    for label in range(len(counts)):
        sides[0, label], sides[1, label] = 0, counts[label]
        right_purity += purity[label, sides[1, label]]
    for left in range(1, len(rows) - leaf + 1):
        row = rows[uint64(left - 1)]
        moved = uint64(int64(target[row]))
        on_left, on_right = sides[0, moved], sides[1, moved]
        sides[0, moved], sides[1, moved] = on_left + ONE, on_right - ONE
        left_purity += purity[moved, on_left + ONE] - purity[moved, on_left]
        right_purity += purity[moved, on_right - ONE] - purity[moved, on_right]
        weight += classes.weight[moved]
        if left < leaf or values[rows[uint64(left)]] <= values[row] + LEAST_GAP:
            continue
        if rules.criterion == ENTROPY:
            mixing = _under_xlogx(weight, classes.logs) + _under_xlogx(node.weight - weight, classes.logs)
            if node.loss + left_purity + right_purity - mixing <= best:
                continue
        gain = _gain(node, weight, left_purity, right_purity, rules.criterion)
        if gain > best:
            best, cut = gain, left
    return best, cut


@jit.inlined
def _scan_weighted_classes(
    node: Any,
    rows: np.ndarray,
    values: np.ndarray,
    target: np.ndarray,
    weights: np.ndarray,
    totals: np.ndarray,
    classes: Classes,
    rules: Rules,
    best: float,
) -> tuple[float, int]:
    """As `_scan_classes`, where rows cannot be counted because each has a weight of its own."""
    on_left, leaf, cut, weight = classes.left, rules.min_samples_leaf, 0, 0.0
    for label in range(len(totals)):
        on_left[label] = 0.0
    for left in range(1, len(rows) - leaf + 1):
        row, following = rows[uint64(left - 1)], rows[uint64(left)]
        moved = uint64(int64(target[row]))
        on_left[moved] += weights[row]
        weight += weights[row] * classes.weight[moved]
        if left < leaf or values[following] <= values[row] + LEAST_GAP or weight >= node.weight:
            continue
        # Within a run of one class, the gain is convex: the best cut is at one of the run's ends.
        if leaf < left < len(rows) - leaf and target[following] == target[row]:
            before, after = rows[uint64(left - 2)], rows[uint64(left + 1)]
            if values[row] > values[before] + LEAST_GAP and values[after] > values[following] + LEAST_GAP:
                continue
        left_purity = right_purity = 0.0
        for label in range(len(totals)):
            left_purity += _purity(on_left[label] * classes.weight[label], rules.criterion)
            right_purity += _purity((totals[label] - on_left[label]) * classes.weight[label], rules.criterion)
        gain = _gain(node, weight, left_purity, right_purity, rules.criterion)
        if gain > best:
            best, cut = gain, left
    return best, cut


@jit.inlined
def _purity(weight: float, criterion: int) -> float:
    return weight * (weight if criterion == GINI or weight <= 0 else np.log2(weight))


@jit.inlined
def _place_rare_rows(
    bits: np.ndarray,
    rank: np.ndarray,
    ones: np.ndarray,
    rare: int,
    rare_rows: np.ndarray,
    before: np.ndarray,
    places: np.ndarray,
) -> None:
    """For one column, find where in the node's order its first, second, ... rare row stands."""
    flip = uint64(rare - 1)  # every bit, if the zeros are rare
    n_all = n_rare = uint64(0)
    for index in range(uint64(len(bits))):
        before[index, 0], before[index, 1] = n_all, n_rare
        n_all += _count_bits(bits[index])
        n_rare += _count_bits(bits[index] & (ones[index] ^ flip))
    for i in range(uint64(len(rare_rows))):
        index, bit = rank[rare_rows[i]] // WORD, rank[rare_rows[i]] % WORD
        below = bits[index] & ((ONE << bit) - ONE)
        k = before[index, 1] + _count_bits(below & (ones[index] ^ flip))
        places[k] = before[index, 0] + _count_bits(below)


@jit.inlined
def _ceiling(
    node: Any, rare: int, n_rare: int, taken: int, side: int, classes: Classes, rules: Rules
) -> float:
    """The most gained by a side rich in rare rows, with `taken` of them among `side` rows or more.

    Common rows added to such a side only lose, so the best end at a rare row or at the least leaf size.
    """
    size, purity, common = node.end - node.start, classes.purity, 1 - rare
    side = max(side, rules.min_samples_leaf)
    if side > size - rules.min_samples_leaf or taken * size <= side * n_rare:
        return 0.0
    weight = taken * classes.weight[rare] + (side - taken) * classes.weight[common]
    inside = purity[rare, taken] + purity[common, side - taken]
    outside = purity[rare, n_rare - taken] + purity[common, size - n_rare - side + taken]
    return _gain(node, weight, inside, outside, rules.criterion)


@jit.inlined
def _screen(
    node: Any,
    rare: int,
    rows: np.ndarray,
    bits: np.ndarray,
    columns: np.ndarray,
    tables: Tables,
    fold: int,
    classes: Classes,
    rules: Rules,
) -> tuple[float, int]:
    """Fill `places` and `ceilings`. Return the highest ceiling, and a slot that reaches it barring ties.

    Every cut has one side that is rich in rare rows, so no cut passes them all.
    """
    places, first, last, n_rare = classes.places, classes.extremes[0], classes.extremes[1], int64(0)
    for i in range(len(rows)):
        classes.rare_rows[uint64(n_rare)] = rows[i]
        n_rare += tables.target[fold, rows[i]] == rare
    for k in range(uint64(n_rare)):
        first[k], last[k] = len(rows), 0
    for slot in range(uint64(len(columns))):
        column = columns[slot]
        if node.depth == 0:
            for k in range(uint64(n_rare)):
                places[slot, k] = tables.rare_ranks[fold, column, k]
        else:
            rank, ones = tables.rank[fold, column], tables.ones[fold, column]
            _place_rare_rows(
                bits[slot], rank, ones, rare, classes.rare_rows[:n_rare], classes.before, places[slot]
            )
    for slot in range(uint64(len(columns))):
        for k in range(uint64(n_rare)):
            first[k], last[k] = min(first[k], places[slot, k]), max(last[k], places[slot, k])
    highest, top, top_place = NO_GAIN, 0, 0
    for k in range(n_rare):
        on_left = _ceiling(node, rare, n_rare, k + 1, first[k] + 1, classes, rules)
        on_right = _ceiling(node, rare, n_rare, n_rare - k, len(rows) - last[k], classes, rules)
        classes.ceilings[k] = max(on_left, on_right)
        if classes.ceilings[k] > highest:
            highest, top, top_place = classes.ceilings[k], k, first[k] if on_left > on_right else last[k]
    winner = 0
    while places[winner, top] != top_place:
        winner += 1
    return highest, winner


@jit.inlined
def _may_beat(
    node: Any, rare: int, n_rare: int, slot: int, classes: Classes, rules: Rules, best: float
) -> bool:
    """Whether this slot's own ceilings leave room for a gain above `best`."""
    for k in range(n_rare):
        if classes.ceilings[k] > best:
            place = classes.places[slot, k]
            for taken, side in ((k + 1, place + 1), (n_rare - k, node.end - node.start - place)):
                if _ceiling(node, rare, n_rare, taken, side, classes, rules) > best:
                    return True
    return False


@jit.inlined
def best_cut(
    node: Any,
    value: np.ndarray,
    rows: np.ndarray,
    bits: np.ndarray,
    columns: np.ndarray,
    tables: Tables,
    fold: int,
    classes: Classes,
    rules: Rules,
) -> tuple[float, int, int]:
    """The gain, column and left size (0 for no cut) of the node's best cut. Sorts `rows` by that column."""
    target, weights = tables.target[fold], tables.weights[fold]
    screened = len(value) == 2 and not tables.is_weighted
    highest, first_slot, rare = np.inf, int64(0), int64(value[-1] < value[0])
    if screened:
        highest, first_slot = _screen(node, rare, rows, bits, columns, tables, fold, classes, rules)
    best, best_slot, best_size, listed = NO_GAIN, 0, 0, -1
    for turn in range(len(columns)):
        slot, bar = (first_slot + turn) % len(columns), best + ROUNDING * node.weight
        if highest <= bar:
            break
        if screened and not _may_beat(node, rare, int64(value[rare]), slot, classes, rules, bar):
            continue
        listed, values = slot, tables.values[fold, columns[slot]]
        _list_rows(bits[slot], tables.order[fold, columns[slot]], rows)
        if rules.criterion == SQUARED_ERROR:
            best, cut = _scan_numbers(
                node, rows, values, target, weights, value[0], rules.min_samples_leaf, best
            )
        elif tables.is_weighted:
            best, cut = _scan_weighted_classes(
                node, rows, values, target, weights, value, classes, rules, best
            )
        else:
            best, cut = _scan_classes(node, rows, values, target, value, classes, rules, best)
        if cut:
            best_slot, best_size = slot, cut
    if listed != best_slot:
        _list_rows(bits[best_slot], tables.order[fold, columns[best_slot]], rows)
    return best, columns[best_slot], best_size
