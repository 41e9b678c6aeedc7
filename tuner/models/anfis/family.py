"""ANFIS as a family."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from tuner.errors import InputError
from tuner.models.anfis import FITTED_TYPES, ANFISClassifier, ANFISRegressor, MembershipCurves
from tuner.models.family import Family, Setup
from tuner.models.fitted import unwrapped
from tuner.models.folds import Training
from tuner.models.ranks import KNOTS
from tuner.results import Params

MOST_RULES = 20


@dataclass(frozen=True)
class AnfisFamily(Family):
    def build(self, params: Params, training: Training, setup: Setup) -> Any:
        """A count of sets per feature becomes a count per column: a category or a flag adds columns."""
        if isinstance(sets := params.get("sets"), list):
            features, feature_of_column = np.unique(training.source, return_inverse=True)
            if len(sets) != len(features):
                raise InputError(f"sets lists {len(sets)} counts for {len(features)} features.")
            params = {**params, "sets": [sets[feature] for feature in feature_of_column]}
        return super().build(params, training, setup)

    def rules(self, pipeline: Pipeline, target: str, classes: Sequence[Any] | None = None) -> list[str]:
        preparer, estimator = pipeline[0], unwrapped(pipeline[-1]).estimator
        outputs = [target]
        names = [  # a flag's name is a clause of its own
            f"({name})" if preparer.is_indicator(at) else name
            for at, name in enumerate(preparer.get_feature_names_out())
        ]
        if isinstance(estimator, ANFISClassifier):
            labels = (
                pipeline[-1].classes_ if classes is None else [classes[code] for code in estimator.classes_]
            )
            outputs = [f"log odds that {target} is {label}" for label in labels[-len(estimator.systems_) :]]
        if preparer.scaling in KNOTS:
            scaled = "rank" if preparer.scaling == "rank" else "normal score"
            numbers = len(preparer.numbers_)  # flags and categories follow them, and are not scaled
            names[:numbers] = [f"{scaled} of {name}" for name in names[:numbers]]
            systems = _systems(pipeline, 0.0, 1.0)
        else:
            systems = _systems(pipeline, *preparer.affine())
        return [
            f"{rule}  ({rule.share:.1%} of rows)"
            for system, output in zip(systems, outputs, strict=True)
            for rule in system.rules(max(1, MOST_RULES // len(systems)), names, output)
        ]

    def memberships(self, pipeline: Pipeline, points: int) -> dict[str, MembershipCurves]:
        """With more than two classes, those of the last one's system."""
        preparer = pipeline[0]
        curves = unwrapped(pipeline[-1]).estimator.membership_curves(points)
        # Flags and categories have no curve.
        names = preparer.get_feature_names_out()[: len(preparer.numbers_)]
        return {
            name: replace(curves[at], name=name, x=np.array([preparer.original(at, x) for x in curves[at].x]))
            for at, name in enumerate(names)
        }

    def extra_files(self, pipeline: Pipeline, target: str) -> dict[str, str]:
        is_classifier = isinstance(unwrapped(pipeline[-1]).estimator, ANFISClassifier)
        with TemporaryDirectory() as folder:
            path, names = Path(folder, "model.fis"), list(pipeline[0].get_feature_names_out())
            try:
                system, *others = _systems(pipeline, *pipeline[0].affine())
                if others:
                    raise InputError("each of the classes has a system of its own.")
                system.to_fis(path, names, f"log odds of {target}" if is_classifier else target)
            except InputError as reason:
                raise InputError(f"No model.fis: {reason}") from None
            return {path.name: path.read_text(encoding="utf-8")}


def _systems(pipeline: Pipeline, offset: Any, scale: Any) -> list[ANFISRegressor]:
    """The fitted systems, with this scaling of their inputs and that of the target taken into them."""
    estimator, _, target_offset, target_scale = unwrapped(pipeline[-1])
    systems = estimator.systems_ if isinstance(estimator, ANFISClassifier) else [estimator]
    return [system.rescaled(offset, scale, target_offset, target_scale) for system in systems]


ANFIS = AnfisFamily(
    "anfis",
    "tuner.models.anfis:ANFISClassifier",
    "tuner.models.anfis:ANFISRegressor",
    scaling="minmax",
    weights_name="row_weights",
    grid=("shape", "sets"),
    is_readable=True,
    trusted_types=tuple(f"{kind.__module__}.{kind.__name__}" for kind in (*FITTED_TYPES, ANFISClassifier)),
    fits_worth_processes=500,
)
