"""A fitted model with all that it needs to answer for a new table."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from tuner.data.facts import DatasetFacts
from tuner.data.new_rows import NewRows, RowReader
from tuner.data.row_schema import RowSchema
from tuner.errors import listing
from tuner.models.folds import Outputs
from tuner.models.pipeline import join_outputs
from tuner.results import Estimate, Params, Recipe, Scores, Stored
from tuner.selection.fitted import FittedRecipe
from tuner.serving.profile import Spread

MOST_CELLS_AT_ONCE = 2_000_000  # rows times features, which bounds the memory that preparing them takes
MOST_THREADS = 8


class ExportConfig(Stored):
    """An export's config.json: what the model is, for people and their scripts."""

    study: str
    version: str
    search: str
    model: str
    task: str
    target: str
    classes: list[Any] | None  # in the order of their codes
    params: Params
    features: list[str]
    metric: str
    estimate: Estimate | None
    metrics: Scores = {}
    recipe: Recipe
    trained_on: str
    libraries: dict[str, str]  # that fitted it


class ModelFacts(Stored):
    """All of a model but its estimators. A format 1 export has no validation and no profile."""

    config: ExportConfig
    rows: RowSchema
    dataset: DatasetFacts
    validation: dict[str, Any] = {}  # the study's `[validation]` table
    target_units: tuple[float, float] = (0.0, 1.0)  # errors are of (value - offset) / scale
    profile: dict[str, Spread] = {}


@dataclass(frozen=True)
class ExportedModel:
    facts: ModelFacts
    fitted: FittedRecipe
    seen: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))  # see seen.py

    @property
    def config(self) -> ExportConfig:
        return self.facts.config

    def reader(self, overrides: Mapping[str, Any] | None = None) -> RowReader:
        return RowReader(self.facts.rows, overrides)

    def read(
        self, source: Any, overrides: Mapping[str, Any] | None = None, keep_rows: bool = False
    ) -> NewRows:
        """A path or a frame, with a note on each category that the model does not know."""
        rows = self.reader(overrides).read(source, keep_rows)
        unknown: dict[str, list[str]] = {}
        for member in self.fitted.members:
            unknown |= member[0].unknown_categories(rows.features)
        notes = [
            f"The model has no category {listing(map(repr, v))} of {name!r}." for name, v in unknown.items()
        ]
        return rows._replace(notes=[*rows.notes, *notes])

    def outputs(self, features: pd.DataFrame) -> Outputs:
        size = max(1, MOST_CELLS_AT_ONCE // features.shape[1])
        if len(features) <= size:
            return self.fitted.outputs(features)
        chunks = (features.iloc[start : start + size] for start in range(0, len(features), size))
        with threadpool_limits(1), ThreadPoolExecutor(min(cpu_count(), MOST_THREADS)) as threads:
            return join_outputs(list(threads.map(self.fitted.outputs, chunks)))

    def answers(self, features: pd.DataFrame) -> pd.DataFrame:
        """The prediction, then each class's probability or the ends of its interval."""
        prediction, scores = self.outputs(features)
        classes, interval = self.config.classes, self.config.recipe.interval
        if classes is not None and scores is not None:
            columns = {"prediction": np.array(classes)[prediction]}
            columns |= {f"score_{classes[code]}": scores[:, code] for code in np.argsort(classes)}
        elif interval is not None:
            columns = {
                "prediction": prediction,
                "low": prediction + interval[0],
                "high": prediction + interval[1],
            }
        else:
            columns = {"prediction": prediction}
        return pd.DataFrame(columns, index=features.index)
