"""Loading estimators that an earlier scikit-learn saved, which it does not support itself."""

import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.tree._tree import NODE_DTYPE, TREE_LEAF, Tree

from tuner.models.family import parameters_of

SCHEMA = "schema.json"  # in a skops file: the objects, with their arrays in other members
NUMERIC_SPLIT, NO_SPLIT, NO_CATEGORIES = 0, -1, -1


class SavedTree:
    """The state of a tree from before scikit-learn 1.10, which gave trees splits on categories."""

    max_depth: int
    node_count: int
    nodes: np.ndarray
    values: np.ndarray

    def rebuilt(self, n_features: int) -> Tree:
        nodes = np.zeros(len(self.nodes), NODE_DTYPE)
        for field in self.nodes.dtype.names or ():
            nodes[field] = self.nodes[field]
        nodes["split_kind"] = np.where(nodes["left_child"] == TREE_LEAF, NO_SPLIT, NUMERIC_SPLIT)
        _, outputs, classes = self.values.shape
        categories = np.full(n_features, NO_CATEGORIES, np.intp)
        tree = Tree(n_features, np.full(outputs, classes, np.intp), outputs, categories)
        tree.__setstate__(vars(self) | {"nodes": nodes})
        return tree


def with_saved_trees(file: Path) -> bytes:
    """A skops file's content, with each tree of the older kind to be loaded as a `SavedTree`."""
    copy = io.BytesIO()
    with ZipFile(file) as saved, ZipFile(copy, "w") as changed:
        for name in saved.namelist():
            content = saved.read(name)
            if name == SCHEMA:
                content = json.dumps(json.loads(content, object_hook=_as_saved_tree)).encode()
            changed.writestr(name, content)
    return copy.getvalue()


def _as_saved_tree(node: dict[str, Any]) -> dict[str, Any]:
    if node.get("__loader__") != "TreeNode" or len(node["__reduce__"]["args"]["content"]) != 3:
        return node
    return node | {"__loader__": "ObjectNode", "__module__": __name__, "__class__": SavedTree.__name__}


def bring_up_to_date(model: Any) -> None:
    """Give each estimator in a loaded model the parameters that are new, and rebuild its tree."""
    for estimator in _estimators_in(model):
        kind: type = type(estimator)
        for name, parameter in parameters_of(kind).items():
            if not hasattr(estimator, name) and parameter.default is not parameter.empty:
                setattr(estimator, name, parameter.default)
        if isinstance(tree := getattr(estimator, "tree_", None), SavedTree):
            estimator.tree_ = tree.rebuilt(estimator.n_features_in_)
            estimator.is_categorical_ = None


def _estimators_in(thing: Any) -> Iterator[BaseEstimator]:
    parts: Any = ()
    if isinstance(thing, BaseEstimator):
        yield thing
        parts = vars(thing).values()
    elif isinstance(thing, dict):
        parts = thing.values()
    elif isinstance(thing, list | tuple):
        parts = thing
    elif isinstance(thing, np.ndarray) and thing.dtype == object:
        parts = thing.flat
    for part in parts:
        yield from _estimators_in(part)
