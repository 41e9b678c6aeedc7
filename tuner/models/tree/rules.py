"""A fitted tree as rules, in the columns' own names and units."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from tuner.models.fitted import unwrapped
from tuner.models.preparation import Preparer

Bounds = dict[int, tuple[float, float]]  # by column: above the first, at most the second


def tree_rules(pipeline: Pipeline, target: str, classes: Sequence[Any] | None) -> list[str]:
    """Those that cover the most rows come first."""
    preparer = pipeline[0]
    estimator, _, offset, scale = unwrapped(pipeline[-1])
    tree, names = estimator.tree_, preparer.get_feature_names_out()
    rules = []
    for node, bounds in sorted(_leaves(estimator), key=lambda leaf: -tree.n_node_samples[leaf[0]]):
        value = tree.value[node, 0]
        if not hasattr(estimator, "classes_"):
            outcome = f"{value[0] * scale + offset:.6g}"
        elif classes is None:
            outcome = pipeline[-1].classes_[value.argmax()]
        else:
            outcome = classes[estimator.classes_[value.argmax()]]
        conditions = [
            _condition(preparer, column, names[column], *ends)
            for column, ends in _not_implied(bounds, preparer).items()
        ]
        premise = f"if {' and '.join(conditions)} then" if conditions else "always"
        share = tree.n_node_samples[node] / tree.n_node_samples[0]
        rules.append(f"{premise} {target} = {outcome}  ({share:.1%} of rows)")
    return rules


def _leaves(estimator: Any) -> Iterator[tuple[int, Bounds]]:
    """A branch whose leaves all give one class counts as a leaf."""
    tree = estimator.tree_
    left, right = tree.children_left, tree.children_right
    settled, label = left < 0, tree.value[:, 0].argmax(axis=1)
    if hasattr(estimator, "classes_"):
        for node in np.flatnonzero(~settled)[::-1]:
            pair = [left[node], right[node]]
            settled[node] = settled[pair].all() and (label[pair] == label[node]).all()
    waiting: list[tuple[int, Bounds]] = [(0, {})]
    while waiting:
        node, bounds = waiting.pop()
        if settled[node]:
            yield node, bounds
            continue
        column, threshold = tree.feature[node], tree.threshold[node]
        above, at_most = bounds.get(column, (-math.inf, math.inf))
        waiting.append((right[node], {**bounds, column: (threshold, at_most)}))
        waiting.append((left[node], {**bounds, column: (above, threshold)}))


def _not_implied(bounds: Bounds, preparer: Preparer) -> Bounds:
    """Drop the conditions on a feature that another of its conditions implies.

    "is 'A'" and "is missing" say all there is to say of a feature. A range that leaves out the median,
    which stands in for a gap, implies "is not missing".
    """
    kept = dict(bounds)
    for column, (above, at_most) in bounds.items():
        others = [other for other in kept if other != column]
        others = [other for other in others if preparer.source_[other] == preparer.source_[column]]
        if preparer.is_indicator(column):
            implies_others = math.isfinite(above)
        elif column < len(preparer.numbers_):
            low, high = (
                preparer.original(column, end) if math.isfinite(end) else end for end in (above, at_most)
            )
            implies_others = not low < preparer.medians_[column] <= high
        else:
            implies_others = False
        if implies_others and column in kept:
            for other in others:
                del kept[other]
    return kept


def _condition(preparer: Preparer, column: int, name: str, above: float, at_most: float) -> str:
    if preparer.is_indicator(column):  # its name is a statement
        feature = preparer.columns_[preparer.source_[column]]
        return name if math.isfinite(above) else f"{feature} is not {name.removeprefix(f'{feature} is ')}"
    low, high = (f"{preparer.original(column, end):.6g}" for end in (above, at_most))
    if math.isinf(above) or math.isinf(at_most):
        return f"{name} <= {high}" if math.isinf(above) else f"{name} > {low}"
    return f"{low} < {name} <= {high}"
