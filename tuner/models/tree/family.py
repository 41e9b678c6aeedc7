"""scikit-learn's decision trees as a family."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sklearn.pipeline import Pipeline

from tuner.models.family import Family
from tuner.models.tree.rules import tree_rules


@dataclass(frozen=True)
class TreeFamily(Family):
    def rules(self, pipeline: Pipeline, target: str, classes: Sequence[Any] | None = None) -> list[str]:
        return tree_rules(pipeline, target, classes)


TREE = TreeFamily(
    "tree",
    "sklearn.tree:DecisionTreeClassifier",
    "sklearn.tree:DecisionTreeRegressor",
    evaluator="tuner.models.tree.evaluator:TreeFolds",
    scaling="none",
    imputation="flag",
    directions_param="monotonic_cst",
    optimizer="pso",
    trials=500,
    has_kernels=True,
    trusted_types=("sklearn.tree._tree.Tree",),
    blend_prior=0.1,  # a lone tree is too noisy to help a mean of better models
    is_readable=True,
)
