"""Fitted trees and ANFIS models as rules, in the columns' own names and units."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from tuner.errors import InputError
from tuner.models.labels import LabelledClassifier
from tuner.models.preparation import Preparer

MOST_FUZZY_RULES = 20
Bounds = dict[int, tuple[float, float]]  # by column: above the first, at most the second


def rules_of(pipeline: Pipeline, target: str) -> list[str]:
    """Those that cover the most rows come first. Empty for a model that has no rules."""
    estimator, offset, scale = _unwrapped(pipeline[-1])
    if hasattr(estimator, "tree_"):
        return _tree_rules(estimator, pipeline, target)
    if not hasattr(estimator, "rescaled"):
        return []
    names = list(pipeline[0].get_feature_names_out())
    try:
        model = anfis_in_original_units(pipeline)
    except InputError:
        model, names = estimator.rescaled(0.0, 1.0, offset, scale), [f"rank of {name}" for name in names]
    return [f"{rule}  ({rule.share:.1%} of rows)" for rule in model.rules(MOST_FUZZY_RULES, names, target)]


def anfis_in_original_units(pipeline: Pipeline) -> Any:
    estimator, offset, scale = _unwrapped(pipeline[-1])
    return estimator.rescaled(*pipeline[0].affine(), offset, scale)


def _unwrapped(estimator: Any) -> tuple[Any, float, float]:
    """The model inside any labelling or scaling of the target, with that scaling's offset and scale."""
    if isinstance(estimator, LabelledClassifier):
        return estimator.estimator_, 0.0, 1.0
    if not hasattr(estimator, "regressor_"):
        return estimator, 0.0, 1.0
    zero, one = estimator.transformer_.inverse_transform([[0.0], [1.0]]).ravel()
    return estimator.regressor_, float(zero), float(one - zero)


def _tree_rules(estimator: Any, pipeline: Pipeline, target: str) -> list[str]:
    preparer, (_, offset, scale) = pipeline[0], _unwrapped(pipeline[-1])
    tree, names = estimator.tree_, preparer.get_feature_names_out()
    rules = []
    for node, bounds in sorted(_leaves(estimator), key=lambda leaf: -tree.n_node_samples[leaf[0]]):
        value = tree.value[node, 0]
        outcome = (
            pipeline[-1].classes_[value.argmax()] if len(value) > 1 else f"{value[0] * scale + offset:.6g}"
        )
        conditions = [_condition(preparer, column, names[column], *ends) for column, ends in bounds.items()]
        premise = f"if {' and '.join(conditions)} then" if conditions else "always"
        share = tree.n_node_samples[node] / tree.n_node_samples[0]
        rules.append(f"{premise} {target} = {outcome}  ({share:.1%} of rows)")
    return rules


def _leaves(estimator: Any) -> Iterator[tuple[int, Bounds]]:
    """A branch whose leaves all give one class counts as a leaf."""
    tree = estimator.tree_
    left, right = tree.children_left, tree.children_right
    settled, label = left < 0, tree.value[:, 0].argmax(axis=1)
    for node in np.flatnonzero(~settled)[::-1] if hasattr(estimator, "classes_") else ():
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


def _condition(preparer: Preparer, column: int, name: str, above: float, at_most: float) -> str:
    if column >= len(preparer.numbers_):  # a flag or a category, whose name is a statement
        feature = preparer.columns_[preparer.source_[column]]
        return name if math.isfinite(above) else f"{feature} is not {name.removeprefix(f'{feature} is ')}"
    low, high = (f"{preparer.original(column, end):.6g}" for end in (above, at_most))
    if math.isinf(above) or math.isinf(at_most):
        return f"{name} <= {high}" if math.isinf(above) else f"{name} > {low}"
    return f"{low} < {name} <= {high}"
