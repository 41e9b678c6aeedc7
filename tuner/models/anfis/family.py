"""ANFIS as a family."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from tuner.errors import InputError
from tuner.models.anfis.estimator import FITTED_TYPES
from tuner.models.family import Family, Params, Setup
from tuner.models.fitted import unwrapped
from tuner.models.folds import Training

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
        names = list(pipeline[0].get_feature_names_out())
        try:
            model = in_original_units(pipeline)
        except InputError:
            estimator, _, offset, scale = unwrapped(pipeline[-1])
            model, names = estimator.rescaled(0.0, 1.0, offset, scale), [f"rank of {name}" for name in names]
        return [f"{rule}  ({rule.share:.1%} of rows)" for rule in model.rules(MOST_RULES, names, target)]

    def extra_files(self, pipeline: Pipeline, target: str) -> dict[str, str]:
        with TemporaryDirectory() as folder:
            path = Path(folder, "model.fis")
            try:
                in_original_units(pipeline).to_fis(path, list(pipeline[0].get_feature_names_out()), target)
            except InputError as reason:
                raise InputError(f"No model.fis: {reason}") from None
            return {path.name: path.read_text(encoding="utf-8")}


def in_original_units(pipeline: Pipeline) -> Any:
    """The fitted ANFIS, with the scaling of its inputs and target taken into its sets and rules."""
    estimator, _, offset, scale = unwrapped(pipeline[-1])
    return estimator.rescaled(*pipeline[0].affine(), offset, scale)


ANFIS = AnfisFamily(
    "anfis",
    None,
    "tuner.models.anfis:ANFISRegressor",
    scaling="minmax",
    grid=("shape", "sets"),
    trusted_types=tuple(f"{kind.__module__}.{kind.__name__}" for kind in FITTED_TYPES),
    fits_worth_processes=500,
)
