"""The best one feature as a family."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sklearn.pipeline import Pipeline

from tuner.models.family import Family
from tuner.models.fitted import unwrapped
from tuner.results import Task


@dataclass(frozen=True)
class SingleFamily(Family):
    def parameter_names(self, task: Task) -> list[str]:
        return []

    def chosen_feature(self, pipeline: Pipeline) -> str:
        preparer, estimator = pipeline[0], unwrapped(pipeline[-1]).estimator
        return preparer.columns_[preparer.source_[estimator.column_]]

    def rules(self, pipeline: Pipeline, target: str, classes: Sequence[Any] | None = None) -> list[str]:
        preparer, estimator = pipeline[0], unwrapped(pipeline[-1]).estimator
        name = preparer.get_feature_names_out()[estimator.column_]
        subject = target
        if hasattr(estimator, "classes_"):
            labels = pipeline[-1].classes_ if classes is None else classes
            if len(labels) > 2:
                return [f"{target} is told by {name} alone"]
            subject = f"the chance that {target} = {labels[1]}"
        if preparer.is_indicator(estimator.column_):
            return [f"{subject} is {'higher' if estimator.direction_ > 0 else 'lower'} where {name}"]
        return [f"{subject} rises as {name} {'rises' if estimator.direction_ > 0 else 'falls'}"]


SINGLE = SingleFamily(
    "single",
    "tuner.models.single.estimator:SingleClassifier",
    "tuner.models.single.estimator:SingleRegressor",
    scaling="gaussian",
    imputation="flag",
    directions_param="directions",
    trials=1,
    trusted_types=(
        "tuner.models.single.estimator.SingleClassifier",
        "tuner.models.single.estimator.SingleRegressor",
    ),
    is_readable=True,
)
