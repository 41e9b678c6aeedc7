"""CART on columns sorted in advance: one tree per fold, grown only as far as its held-out rows need.

A loss here is an impurity times the weight of its rows, so a split's gain is a plain difference.
The hot loops index with unsigned integers, which spares Numba's test for negative indices.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import uint64

from tuner.kernels.jit import kernel

SQUARED_ERROR, GINI, ENTROPY = range(3)
EPSILON = np.finfo(np.float64).eps
LEAST_GAP = np.float32(1e-7)  # scikit-learn never cuts between values closer than this
NO_GAIN = -1.0
NODE = np.dtype(
    [
        ("start", "i8"),  # its training rows lie at start:end of every sorted column
        ("end", "i8"),
        ("held_start", "i8"),  # likewise in the list of held-out rows
        ("held_end", "i8"),
        ("depth", "i8"),
        ("left", "i8"),  # 0 for a leaf; the right child follows the left
        ("weight", "f8"),
        ("loss", "f8"),
    ]
)

inner = kernel(fast=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)  # only kernels call these


class Tables(NamedTuple):
    """Every fold's rows, padded to one shape."""

    values: np.ndarray  # float32 [fold, column, row]: the training rows, then the held-out rows
    order: np.ndarray  # uint32 [fold, column, position]: the training rows by rising value
    target: np.ndarray  # float64 [fold, row]: numbers or class codes
    source: np.ndarray  # int64 [fold, column]: the feature behind a column; -1 if it cannot be cut
    sizes: np.ndarray  # int64 [fold, 2]: training rows, held-out rows
    logs: np.ndarray  # float64: 0, then log2 of 1, 2, ... up to one past the most training rows


class Rules(NamedTuple):
    """When to split, under scikit-learn's names."""

    criterion: int
    max_depth: int
    min_samples_leaf: int
    min_samples_split: int
    min_impurity_decrease: float
    ccp_alpha: float


@inner
def _summarise(
    node: Any,
    rows: np.ndarray,
    target: np.ndarray,
    class_weight: np.ndarray,
    criterion: int,
    value: np.ndarray,
) -> None:
    """Set the node's weight and loss, and `value` to its mean or its share of each class."""
    weight = loss = 0.0
    if criterion == SQUARED_ERROR:
        total = 0.0
        for i in range(node.start, node.end):
            total += target[rows[i]]
        weight = node.end - node.start
        value[0] = mean = total / weight
        for i in range(node.start, node.end):
            loss += (target[rows[i]] - mean) * (target[rows[i]] - mean)
    else:
        for label in range(len(value)):
            value[label] = 0.0
        for i in range(node.start, node.end):
            value[uint64(target[rows[i]])] += 1.0
        for label in range(len(value)):
            weight += value[label] * class_weight[label]
        for label in range(len(value)):
            value[label] = share = value[label] * class_weight[label] / weight
            if share > 0.0:
                loss += weight * share * (1.0 - share if criterion == GINI else -np.log2(share))
    node.weight, node.loss = weight, loss


@inner
def _best_by_sums(
    node: Any, order: np.ndarray, values: np.ndarray, columns: np.ndarray, leaf: int, terms: np.ndarray
) -> tuple[float, int, int]:
    """The gain, sorted column and first right-hand position of the cut with the least squared error.

    `terms` holds, for each row, its weighted distance from the node's mean and its weight.
    """
    best, best_slot, best_cut = NO_GAIN, 0, 0
    total = node.weight
    start, first, last = uint64(node.start), uint64(node.start + leaf - 1), uint64(node.end - leaf)
    for slot in range(uint64(len(order))):
        distance = weight = 0.0
        for i in range(start, first):
            distance += terms[order[slot, i], 0]
            weight += terms[order[slot, i], 1]
        for i in range(first, last):
            row = order[slot, i]
            distance += terms[row, 0]
            weight += terms[row, 1]
            balance = weight * (total - weight)
            if distance * distance > best * balance:
                column, cut = columns[slot], i + uint64(1)
                if values[column, order[slot, cut]] > values[column, row] + LEAST_GAP:
                    best, best_slot, best_cut = distance * distance / balance, np.int64(slot), np.int64(cut)
    return best * total, best_slot, best_cut


@inner
def _best_by_counts(
    node: Any,
    order: np.ndarray,
    values: np.ndarray,
    columns: np.ndarray,
    leaf: int,
    labels: np.ndarray,
    class_weight: np.ndarray,
    purity: np.ndarray,
    logs: np.ndarray,
    criterion: int,
    counts: np.ndarray,
) -> tuple[float, int, int]:
    """The same for any number of classes. `purity[label, n]` is the term for n rows of a class."""
    for label in range(len(class_weight)):
        counts[0, label] = 0
    for i in range(node.start, node.end):
        counts[0, labels[order[0, i]]] += 1
    least, best_slot, best_cut = node.loss - NO_GAIN, 0, 0
    total, one = node.weight, uint64(1)
    start, first, last = uint64(node.start), uint64(node.start + leaf - 1), uint64(node.end - leaf)
    for slot in range(uint64(len(order))):
        left_purity = right_purity = left = 0.0
        for label in range(len(class_weight)):
            counts[1, label] = 0
            right_purity += purity[label, counts[0, label]]
        for i in range(start, last):
            row = order[slot, i]
            moved = labels[row]
            on_left = counts[1, moved]
            on_right = counts[0, moved] - on_left
            counts[1, moved] = on_left + one
            left_purity += purity[moved, on_left + one] - purity[moved, on_left]
            right_purity += purity[moved, on_right - one] - purity[moved, on_right]
            left += class_weight[moved]
            right = total - left
            if i < first:
                continue
            if criterion == GINI:
                loss = total - (left_purity * right + right_purity * left) / (left * right)
            else:
                loss = _under_xlogx(left, logs) + _under_xlogx(right, logs) - left_purity - right_purity
                if loss < least:
                    loss = left * np.log2(left) + right * np.log2(right) - left_purity - right_purity
            if loss < least:
                column = columns[slot]
                if values[column, order[slot, i + one]] > values[column, row] + LEAST_GAP:
                    least, best_slot, best_cut = loss, np.int64(slot), np.int64(i + one)
    return node.loss - least, best_slot, best_cut


@inner
def _under_xlogx(x: float, logs: np.ndarray) -> float:
    """A close lower bound on x log2(x) that takes no logarithm: its tangent at the next integer."""
    above = np.int64(x) + 1
    return x * logs[uint64(above)] + (x - above) / np.log(2.0)


@inner
def _partition(
    node: Any, cut: int, goes_right: np.ndarray, order: np.ndarray, child_order: np.ndarray
) -> None:
    """Deal every sorted column's rows to the two children, which keeps them sorted."""
    for slot in range(uint64(len(order))):
        left, right = uint64(node.start), uint64(cut)
        for i in range(uint64(node.start), uint64(node.end)):
            row = order[slot, i]
            side = uint64(goes_right[row])
            child_order[slot, right if side else left] = row
            right += side
            left += uint64(1) - side


@inner
def _route(node: Any, held: np.ndarray, values: np.ndarray, threshold: float) -> int:
    """Move the node's held-out rows that go left to the front, and return where the others start."""
    middle = node.held_start
    for i in range(node.held_start, node.held_end):
        row = held[i]
        held[i] = held[middle]
        held[middle] = row
        middle += values[row] <= threshold
    return middle


@inner
def _may_split(node: Any, rules: Rules, price: float) -> bool:
    """Whether a split is allowed and could change a prediction. `price` is pruning's charge for a leaf."""
    return (
        (node.depth < rules.max_depth)
        & (node.end - node.start >= max(rules.min_samples_split, 2 * rules.min_samples_leaf))
        & (node.loss > max(EPSILON * node.weight, price))
        & ((node.held_end > node.held_start) | (price > 0.0))  # pruning weighs every branch
    )


@inner
def _prune(nodes: np.ndarray, count: int, price: float) -> None:
    """Minimal cost-complexity pruning, leaves first. A node's loss becomes that of its best subtree."""
    for index in range(count - 1, -1, -1):
        node = nodes[index]
        if node.left:
            split_loss = nodes[node.left].loss + nodes[node.left + 1].loss + price
            if split_loss < node.loss:
                node.loss = split_loss
            else:
                node.left = 0


@kernel(fast=False)
def predict_folds(
    tables: Tables, mask: np.ndarray, class_weights: np.ndarray, rules: Rules, out: np.ndarray
) -> None:
    """Fill `out` with each held-out row's leaf: its mean, or its share of each class.

    `class_weights` is folds by classes, and must keep each fold's total weight at its number of rows.
    """
    n_folds, n_columns, most_rows = tables.order.shape
    n_outputs, criterion = out.shape[1], rules.criterion
    by_sums = criterion == SQUARED_ERROR or (criterion == GINI and n_outputs == 2)
    columns = np.empty(n_columns, np.uint64)
    orders = np.empty((2, n_columns, most_rows), np.uint32)  # nodes at even depths, and at odd ones
    nodes = np.empty(2 * most_rows, NODE)
    node_values = np.empty((2 * most_rows, n_outputs))
    terms = np.empty((most_rows, 2))
    purity = np.empty((n_outputs, most_rows + 1))
    counts = np.empty((2, n_outputs), np.uint64)
    labels = np.empty(most_rows, np.uint32)
    goes_right = np.empty(most_rows, np.uint8)
    held = np.empty(tables.values.shape[2], np.uint32)
    done = 0
    for fold in range(n_folds):
        values, target, class_weight = tables.values[fold], tables.target[fold], class_weights[fold]
        n_train, n_held = tables.sizes[fold, 0], tables.sizes[fold, 1]
        price = rules.ccp_alpha * n_train
        kept = 0
        for column in range(n_columns):
            if tables.source[fold, column] >= 0 and mask[tables.source[fold, column]]:
                for i in range(uint64(n_train)):
                    orders[0, kept, i] = tables.order[fold, column, i]
                columns[kept] = column
                kept += 1
        if not by_sums:
            for row in range(n_train):
                labels[row] = target[row]
            for label in range(n_outputs):
                weight, log_weight = class_weight[label], np.log2(class_weight[label])
                for n in range(n_train + 1):
                    factor = n * weight if criterion == GINI else tables.logs[n] + log_weight
                    purity[label, n] = n * weight * factor
        for i in range(n_held):
            held[i] = n_train + i
        root = nodes[0]
        root.start, root.end, root.held_start, root.held_end = 0, n_train, 0, n_held
        root.depth = root.left = 0
        _summarise(root, tables.order[fold, 0], target, class_weight, criterion, node_values[0])
        count, index = 1, -1
        while index + 1 < count:
            index += 1
            node = nodes[index]
            if kept == 0 or not _may_split(node, rules, price):
                continue
            order, leaf = orders[node.depth % 2, :kept], rules.min_samples_leaf
            if by_sums:
                mean = node_values[index, n_outputs - 1]
                for i in range(node.start, node.end):
                    row = order[0, i]
                    weight = class_weight[int(target[row])] if criterion == GINI else 1.0
                    terms[row, 0], terms[row, 1] = weight * (target[row] - mean), weight
                gain, slot, cut = _best_by_sums(node, order, values, columns, leaf, terms)
                gain *= n_outputs  # Gini's loss is the squared error of both classes' indicators
            else:
                gain, slot, cut = _best_by_counts(
                    node,
                    order,
                    values,
                    columns,
                    leaf,
                    labels,
                    class_weight,
                    purity,
                    tables.logs,
                    criterion,
                    counts,
                )
            if cut == 0 or max(gain, 0.0) / n_train + EPSILON < rules.min_impurity_decrease:
                continue
            rows, cut_values = order[slot], values[columns[slot]]
            middle = _route(
                node, held, cut_values, cut_values[rows[cut - 1]] / 2.0 + cut_values[rows[cut]] / 2.0
            )
            nodes[count] = nodes[count + 1] = node
            left, right = nodes[count], nodes[count + 1]
            left.end = right.start = cut
            left.held_end = right.held_start = middle
            left.depth = right.depth = node.depth + 1
            _summarise(left, rows, target, class_weight, criterion, node_values[count])
            _summarise(right, rows, target, class_weight, criterion, node_values[count + 1])
            node.left = count
            count += 2
            if _may_split(left, rules, price) or _may_split(right, rules, price):
                for i in range(node.start, node.end):
                    goes_right[rows[i]] = i >= cut
                _partition(node, cut, goes_right, order, orders[left.depth % 2])
        if price > 0.0:
            _prune(nodes, count, price)
        for index in range(count - 1, -1, -1):  # a pruned node comes after, and overwrites, its old branches
            node = nodes[index]
            if not node.left:
                for i in range(node.held_start, node.held_end):
                    for output in range(n_outputs):
                        out[done + held[i] - n_train, output] = node_values[index, output]
        done += n_held
