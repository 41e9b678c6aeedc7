"""What a model remembers of its training table, so that new rows are read the same way."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import pandas as pd
from pydantic import BaseModel, ConfigDict

from tuner.data.assembly import Assembled
from tuner.data.columns import ColumnJudge
from tuner.data.levels import Levels, kind_of
from tuner.data.panel import change_name, lag_name
from tuner.data.settings import DataSettings
from tuner.tables.options import ReadOptions
from tuner.tables.ranges import range_of
from tuner.tables.schema import Range, TableSchema

# How one file was saved. The next may be saved the same way, or not.
FILE_SETTINGS = {"sheet", "header", "separator"}
# These hold for one file only, or are in the TableSchema, where a later file's own evidence comes first.
NOT_KEPT = {"path", "builtin", "footer", "decimal", "encoding"}
MOST_ROWS_JUDGED = 50_000


class RowSchema(BaseModel):
    """Everything that is needed to read new rows as the training rows were read."""

    model_config = ConfigDict(frozen=True)

    settings: DataSettings
    features: list[str]
    categorical: list[str] = []
    lags: dict[str, list[int]] = {}  # by column
    changes: dict[str, list[int]] = {}
    saved_as: ReadOptions = ReadOptions()  # the FILE_SETTINGS that the study stated, which are tried first
    table: TableSchema | None = None  # a format 1 export has none, nor any of the fields below
    ranges: dict[str, Range] = {}  # by feature
    gaps: dict[str, float] | None = None  # by feature, the share of the training rows that lack it
    labels: list[str] = []  # the columns of ids and names

    @property
    def derived(self) -> dict[str, str]:
        """For each feature that is a lag or a change, the column that it is made from."""
        lags = {lag_name(name, step): name for name, steps in self.lags.items() for step in steps}
        return lags | {
            change_name(name, step): name for name, steps in self.changes.items() for step in steps
        }

    @property
    def columns(self) -> list[str]:
        """The columns that the features are, or are made from."""
        derived = self.derived
        return list(dict.fromkeys(derived.get(name, name) for name in self.features))

    def only(self, features: Sequence[str]) -> Self:
        """The schema of a model that uses just these features, in this order."""
        used = set(features)
        narrowed = {
            "features": list(features),
            "categorical": [name for name in self.categorical if name in used],
            "lags": _steps_used(self.lags, lag_name, used),
            "changes": _steps_used(self.changes, change_name, used),
            "ranges": {name: values for name, values in self.ranges.items() if name in used},
            "gaps": self.gaps and {name: share for name, share in self.gaps.items() if name in used},
        }
        return self.model_copy(update=narrowed)

    @classmethod
    def from_format_1(cls, config: Mapping[str, Any]) -> Self:
        """The schema in the config.json of a format 1 export."""
        parts = {key: config[key] for key in ("features", "categorical", "lags", "saved_as")}
        return cls(settings=DataSettings(**config["data"]), **parts)


def _steps_used(
    steps: dict[str, list[int]], name_of: Callable[[str, int], str], features: set[str]
) -> dict[str, list[int]]:
    used = {column: [step for step in steps[column] if name_of(column, step) in features] for column in steps}
    return {column: kept for column, kept in used.items() if kept}


def describe_rows(assembled: Assembled) -> RowSchema:
    """The schema of a model that uses every feature of an assembled table."""
    settings, features = assembled.settings, assembled.dataset.features
    stated = settings.model_dump(exclude_defaults=True)
    kept = {key: value for key, value in stated.items() if key not in FILE_SETTINGS | NOT_KEPT}
    numbers = features.select_dtypes("number").columns
    ranges = {name: range_of(features[name].to_numpy()) for name in numbers}
    schema = RowSchema(
        settings=DataSettings.model_validate(kept | {"frequency": assembled.dataset.frequency}),
        features=list(features),
        categorical=[name for name in features if name not in numbers],
        lags=assembled.lags,
        changes=assembled.changes,
        saved_as=ReadOptions(**{key: stated[key] for key in FILE_SETTINGS if key in stated}),
        table=assembled.table.schema,
        ranges={name: values for name, values in ranges.items() if values},
        gaps={name: share for name, share in features.isna().mean().items() if share},
    )
    frame = assembled.table.frame.rename(columns=settings.rename)
    frame = frame.loc[:, ~frame.columns.duplicated()]
    used = {*schema.columns, *(settings.index.columns if settings.index else ())}
    labels = find_labels(frame, [name for name in frame if name not in used], settings)
    return schema.model_copy(update={"labels": list(dict.fromkeys([*labels, *assembled.name_columns]))})


def find_labels(frame: pd.DataFrame, candidates: Sequence[str], settings: DataSettings) -> list[str]:
    """The candidates that are ids or names: they tell the rows apart, or the entities."""
    frame, entity = frame[:MOST_ROWS_JUDGED], settings.entity_column
    roles = (settings.target, settings.weight, entity, settings.time_column, settings.indicator)
    entities = Levels.of(frame[entity]).codes if entity in frame else None
    judge = ColumnJudge(target=None, hindsight=[], last=None, entities=entities, periods=None)
    others = [name for name in candidates if name not in roles and kind_of(frame[name]) in ("text", "whole")]
    return [name for name in others if judge.is_label(Levels.of(frame[name]))]
