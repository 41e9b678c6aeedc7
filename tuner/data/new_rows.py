"""A table to predict, read and reshaped as the model's own table was."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from pandas.api.types import is_numeric_dtype

from tuner.data.assembly import read_for
from tuner.data.columns import require_readable, unify_case
from tuner.data.panel import Panel, lag_name
from tuner.data.reshape import relayout
from tuner.data.settings import DataSettings
from tuner.errors import InputError, listing, suggest
from tuner.tables.reading import Table

# How one file was saved. The next may be saved the same way, or not.
FILE_SETTINGS = ("sheet", "header", "separator", "decimal")


class NewRows(NamedTuple):
    features: pd.DataFrame
    keys: pd.DataFrame  # entity, period and target period, where they apply
    notes: list[str]


@dataclass(frozen=True)
class RowReader:
    settings: DataSettings
    features: list[str]
    categorical: list[str]
    lags: Mapping[str, list[int]]
    saved_as: Mapping[str, Any]  # the FILE_SETTINGS that the study had to state

    def read(self, source: Path | pd.DataFrame) -> NewRows:
        if not isinstance(source, Path | pd.DataFrame):
            raise InputError(f"The model needs a DataFrame with named columns, not {type(source).__name__}.")
        if self.saved_as:
            stated = self.settings.model_dump(include=set(FILE_SETTINGS), exclude_none=True)
            with suppress(InputError):  # then it was saved another way
                return self._rows(
                    self._table(source, self.settings.model_copy(update={**self.saved_as, **stated}))
                )
        return self._rows(self._table(source, self.settings))

    def features_of(self, source: pd.DataFrame) -> pd.DataFrame:
        return self.read(source).features

    def _table(self, source: Path | pd.DataFrame, settings: DataSettings) -> Table:
        made = {lag_name(column, lag): column for column, lags in self.lags.items() for lag in lags}
        columns = list(dict.fromkeys(made.get(name, name) for name in self.features))
        worded = [made.get(name, name) for name in self.categorical]
        table = read_for(settings, source, columns, text=worded, keep_empty_rows=True)
        table = relayout(table, settings, entity=settings.entity, time=settings.time)
        frame = table.frame
        needed = [*columns, *(filter(None, (settings.entity, settings.time)) if self.lags else ())]
        if absent := [name for name in needed if name not in frame]:
            others = frame.columns.difference(columns)
            raise InputError(f"The table lacks {listing(map(repr, absent))}. {suggest(absent[0], others)}")
        require_readable(table, columns)
        for name in (name for name in columns if name not in worded):
            if not is_numeric_dtype(frame[name]) and frame[name].notna().any():
                raise InputError(f"Column {name!r} must hold numbers, not {frame[name].dropna().iloc[0]!r}.")
        return table

    def _rows(self, table: Table) -> NewRows:
        settings, frame = self.settings, table.frame
        keys = frame[[name for name in (settings.entity, settings.time) if name in frame]].copy()
        if settings.time in frame and (self.lags or settings.horizon):
            placed = frame.dropna(subset=list(keys))
            if settings.entity and settings.entity in placed:
                placed = placed.assign(**{settings.entity: unify_case(placed[settings.entity])})
            panel = Panel(placed, settings)
            lagged = panel.lagged(self.lags)
            frame = frame.drop(columns=list(lagged), errors="ignore").join(lagged)
            if settings.horizon:
                later = pd.Series(panel.periods.ordinals + settings.horizon, placed.index)
                keys["target_period"] = later.map({at: panel.periods.label(at) for at in later.unique()})
        return NewRows(frame[self.features], keys, table.notes)
