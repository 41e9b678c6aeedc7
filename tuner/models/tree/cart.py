"""CART on columns sorted in advance: one tree per fold, grown only as far as its held-out rows need.

A node's rows are bitsets (see `cuts`). The larger child inherits its parent's, less the smaller child's
rows, so a split costs only as much as its smaller side.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numba import from_dtype

from tuner.models import jit
from tuner.models.arrays import Bool1D, Double2D, Index1D, Int1D, Word1D, Word3D
from tuner.models.tree.cuts import (
    GINI,
    ONE,
    SQUARED_ERROR,
    WORD,
    Classes,
    Rules,
    Tables,
    best_cut,
    uint64,
)

EPSILON = np.finfo(np.float64).eps
NODE = np.dtype(
    [
        ("start", "i8"),  # its training rows are rows[start:end]
        ("end", "i8"),
        ("held_start", "i8"),  # its held-out rows are held[held_start:held_end]
        ("held_end", "i8"),
        ("depth", "i8"),
        ("left", "i8"),  # 0 for a leaf; the right child follows the left
        ("weight", "f8"),
        ("loss", "f8"),
    ]
)


class Tree(NamedTuple):
    """Room for one tree."""

    nodes: Annotated[np.ndarray, from_dtype(NODE)[::1]]
    values: Double2D  # [node, output]: the mean, or the count of each class
    columns: Word1D  # [slot]
    rows: Index1D  # training rows, each node's side by side
    held: Index1D  # held-out rows, likewise
    waiting: Int1D  # [level]: a stack of nodes; smaller children go on top, which keeps it low
    bits: Word3D  # [level, slot, word]: their rows


def predict_folds(tables: Tables, mask: np.ndarray, class_weights: np.ndarray, rules: Rules) -> np.ndarray:
    """For each held-out row, its leaf's mean or share of each class.

    `class_weights` is folds by classes (one, for numbers), and must leave each row a mean weight of 1.
    """
    _, n_columns, n_words = tables.ones.shape
    n_rows, n_rare, n_outputs = tables.order.shape[2], tables.rare_ranks.shape[2], class_weights.shape[1]
    n_levels = n_rows.bit_length() + 1
    tree = Tree(
        nodes=np.empty(2 * n_rows, NODE),
        values=np.empty((2 * n_rows, n_outputs)),
        columns=np.empty(n_columns, np.uint64),
        rows=np.empty(n_rows, np.uint32),
        held=np.empty(n_rows, np.uint32),
        waiting=np.empty(n_levels, np.int64),
        bits=np.empty((n_levels, n_columns, n_words), np.uint64),
    )
    classes = Classes(
        weight=np.empty(n_outputs),
        purity=np.empty((n_outputs, n_rows + 1)),
        logs=tables.logs,
        sides=np.empty((2, n_outputs), np.uint64),
        left=np.empty(n_outputs),
        rare_rows=np.empty(n_rare + 1, np.uint32),
        before=np.empty((n_words, 2), np.uint64),
        places=np.empty((n_columns, n_rare), np.int32),
        extremes=np.empty((2, n_rare), np.int32),
        ceilings=np.empty(n_rare),
    )
    out = np.empty((tables.sizes[:, 1].sum(), n_outputs))
    grow_folds(tables, mask, class_weights, rules, tree, classes, out)
    return out


@jit.Kernel
def grow_folds(
    tables: Tables,
    mask: Bool1D,
    class_weights: Double2D,
    rules: Rules,
    tree: Tree,
    classes: Classes,
    out: Double2D,
) -> None:
    nodes, criterion, done = tree.nodes, rules.criterion, 0
    for fold in range(len(tables.sizes)):
        n_train, n_held, target = tables.sizes[fold, 0], tables.sizes[fold, 1], tables.target[fold]
        price, weights = rules.ccp_alpha * n_train, tables.weights[fold]
        columns = tree.columns[: _plant(tree, n_train, n_held, tables.source[fold], mask)]
        _weigh_classes(classes, class_weights[fold], n_train, criterion)
        _summarise(nodes[0], tree.rows, target, weights, criterion, classes.weight, tree.values[0])
        count, level = 1, 0 if len(columns) else -1
        while level >= 0:
            index, bits = tree.waiting[level], tree.bits[level]
            node, value = nodes[index], tree.values[index]
            rows, level = tree.rows[node.start : node.end], level - 1
            if not _may_split(node, rules, price):
                continue
            gain, column, cut = best_cut(node, value, rows, bits, columns, tables, fold, classes, rules)
            if cut == 0 or max(gain, 0.0) / n_train + EPSILON < rules.min_impurity_decrease:
                continue
            node.left, count = count, count + 2
            small, large = _split(node, rows, cut, tables.values[fold, column], nodes, tree.held)
            for child in (small, large):
                _summarise(
                    nodes[child], tree.rows, target, weights, criterion, classes.weight, tree.values[child]
                )
            if _may_split(nodes[small], rules, price) or _may_split(nodes[large], rules, price):
                level += 2
                tree.waiting[level - 1], tree.waiting[level] = large, small
                moved = tree.rows[nodes[small].start : nodes[small].end]
                _move_rows(moved, tables.rank[fold], columns, bits, tree.bits[level])
        if price > 0.0:
            _prune(nodes[:count], price)
        _answer(tree, count, n_train, criterion, classes.weight, out[done : done + n_held])
        done += n_held


@jit.inlined
def _plant(tree: Tree, n_train: int, n_held: int, source: np.ndarray, mask: np.ndarray) -> int:
    """Put every row in the root, list the columns that the mask keeps, and return their number."""
    root, kept = tree.nodes[0], 0
    root.start = root.held_start = root.depth = root.left = tree.waiting[0] = 0
    root.end, root.held_end = n_train, n_held
    for row in range(len(tree.rows)):
        tree.rows[row], tree.held[row] = row, n_train + row
    for column in range(len(source)):
        if source[column] >= 0 and mask[source[column]]:
            for index in range(tree.bits.shape[2]):
                marked = max(n_train - 64 * index, 0)
                tree.bits[0, kept, index] = (1 << marked) - 1 if marked < 64 else -1
            tree.columns[kept] = column
            kept += 1
    return kept


@jit.inlined
def _weigh_classes(classes: Classes, class_weight: np.ndarray, n_train: int, criterion: int) -> None:
    for label in range(len(class_weight)):
        classes.weight[label] = weight = class_weight[label]
        log_weight = np.log2(weight)
        for n in range(n_train + 1):
            factor = n * weight if criterion == GINI else classes.logs[n] + log_weight
            classes.purity[label, n] = n * weight * factor


@jit.inlined
def _summarise(
    node: Any,
    rows: np.ndarray,
    target: np.ndarray,
    weights: np.ndarray,
    criterion: int,
    class_weight: np.ndarray,
    value: np.ndarray,
) -> None:
    """Set the node's weight and loss, and `value` to its mean or its weighted count of each class."""
    weight = loss = 0.0
    for output in range(len(value)):
        value[output] = 0.0
    if criterion == SQUARED_ERROR:
        total = 0.0
        for i in range(node.start, node.end):
            weight += weights[rows[i]]
            total += weights[rows[i]] * target[rows[i]]
        value[0] = mean = total / weight
        for i in range(node.start, node.end):
            loss += weights[rows[i]] * (target[rows[i]] - mean) * (target[rows[i]] - mean)
    else:
        for i in range(node.start, node.end):
            value[uint64(target[rows[i]])] += weights[rows[i]]
        for label in range(len(value)):
            weight += value[label] * class_weight[label]
        for label in range(len(value)):
            share = value[label] * class_weight[label] / weight
            if share > 0.0:
                loss += weight * share * (1.0 - share if criterion == GINI else -np.log2(share))
    node.weight, node.loss = weight, loss


@jit.inlined
def _may_split(node: Any, rules: Rules, price: float) -> bool:
    """Whether a split is allowed and could change a prediction. `price` is pruning's charge for a leaf."""
    return (
        (node.depth < rules.max_depth)
        & (node.end - node.start >= max(rules.min_samples_split, 2 * rules.min_samples_leaf))
        & (node.loss > max(EPSILON * node.weight, price))
        & ((node.held_end > node.held_start) | (price > 0.0))  # pruning weighs every branch
    )


@jit.inlined
def _split(
    node: Any, rows: np.ndarray, cut: int, values: np.ndarray, nodes: np.ndarray, held: np.ndarray
) -> tuple[int, int]:
    """Deal the node's sorted rows and its held-out rows to two children. Return them, the smaller first."""
    threshold, middle = values[rows[cut - 1]] / 2.0 + values[rows[cut]] / 2.0, node.held_start
    for i in range(node.held_start, node.held_end):
        row = held[i]
        held[i], held[middle] = held[middle], row
        middle += values[row] <= threshold
    nodes[node.left] = nodes[node.left + 1] = node
    left, right = nodes[node.left], nodes[node.left + 1]
    left.end = right.start = node.start + cut
    left.held_end = right.held_start = middle
    left.depth = right.depth = node.depth + 1
    left.left = right.left = 0
    return (node.left, node.left + 1) if 2 * cut < len(rows) else (node.left + 1, node.left)


@jit.inlined
def _move_rows(
    rows: np.ndarray, rank: np.ndarray, columns: np.ndarray, bits: np.ndarray, new_bits: np.ndarray
) -> None:
    """Take `rows` out of `bits`, and make them the whole of `new_bits`."""
    n_words, old_words, new_words = len(columns) * bits.shape[1], bits.flat, new_bits.flat
    for index in range(n_words):
        new_words[index] = 0
    for i in range(uint64(len(rows))):
        row = rows[i]
        for slot in range(uint64(len(columns))):
            position = rank[columns[slot], row]
            new_bits[slot, position // WORD] |= ONE << (position % WORD)
    for index in range(n_words):
        old_words[index] ^= new_words[index]


@jit.inlined
def _prune(nodes: np.ndarray, price: float) -> None:
    """Minimal cost-complexity pruning, leaves first. A node's loss becomes that of its best subtree."""
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        if node.left:
            split_loss = nodes[node.left].loss + nodes[node.left + 1].loss + price
            if split_loss < node.loss:
                node.loss = split_loss
            else:
                node.left = 0


@jit.inlined
def _answer(
    tree: Tree, count: int, n_train: int, criterion: int, class_weight: np.ndarray, out: np.ndarray
) -> None:
    for index in range(count - 1, -1, -1):  # so that a pruned node overwrites the branches it has lost
        node = tree.nodes[index]
        if node.left:
            continue
        for output in range(len(class_weight)):
            value = tree.values[index, output]
            if criterion != SQUARED_ERROR:
                value = value * class_weight[output] / node.weight
            for i in range(node.held_start, node.held_end):
                out[tree.held[i] - n_train, output] = value
