"""A table to predict, read and reshaped as the model's own table was."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from pandas.api.types import is_numeric_dtype
from pydantic import ValidationError

from tuner.data.entities import unify_entities
from tuner.data.filters import filter_new_rows
from tuner.data.panel import Panel
from tuner.data.reshape import relayout
from tuner.data.row_schema import RowSchema, find_labels
from tuner.data.settings import DataSettings
from tuner.data.target import merge_classes
from tuner.errors import InputError, counted, listing, suggest
from tuner.tables.ranges import describe, is_far_outside, range_of
from tuner.tables.reading import Table, TableSource, is_frame, read_table
from tuner.tables.schema import ColumnSchema, TableSchema

LEAST_CHANCE = 0.002  # below it, a blank column is no longer put down to the gaps that training also had
USUAL_GAPS = 0.1  # for an export that does not record them


class NewRows(NamedTuple):
    """The frames share an index: each row's position in the table, after any change of layout."""

    features: pd.DataFrame
    keys: pd.DataFrame  # entity, ids and names, period and target period, where they apply
    notes: list[str]
    frame: pd.DataFrame  # every column, such as the outcomes


class RowReader:
    """Reads the rows that a model is to predict.

    Parameters
    ----------
    schema : RowSchema
        What the model remembers of its training table.
    overrides : mapping, optional
        `[data]` settings for the new table, each in place of the stored one.
    """

    def __init__(self, schema: RowSchema, overrides: Mapping[str, Any] | None = None) -> None:
        self.schema, self.overrides = schema, dict(overrides or {})
        try:
            self.settings = DataSettings(**schema.settings.model_dump(exclude_defaults=True) | self.overrides)
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"{'.'.join(map(str, ['data', *first['loc'][:1]]))}: {first['msg']}.") from None

    def read(self, source: TableSource, keep_rows: bool = False) -> NewRows:
        """The table's features. With `keep_rows`, no row is left out for being outside the filter."""
        if not isinstance(source, Path | str) and not is_frame(source):
            raise InputError(f"The model needs a DataFrame with named columns, not {type(source).__name__}.")
        table = self._table(source)
        frame, notes = table.frame, list(table.notes)
        if not is_frame(source) and not (filled := frame.notna().any(axis=1)).all() and filled.any():
            frame = frame[filled]
        if not keep_rows:
            frame, filter_notes = filter_new_rows(Table(frame, problems=table.problems), self.settings)
            notes += filter_notes
        notes += self._check_blank_columns(frame)
        frame = self._with_leading_zeros(frame)
        keys, derived = self._keys(frame), pd.DataFrame(index=frame.index)
        if self.settings.time_column in frame and (self.schema.derived or self.settings.horizon):
            derived, target_periods = self._from_other_periods(frame)
            if self.settings.horizon:
                keys["target_period"] = target_periods
        columns = {name: (derived if name in derived else frame)[name] for name in self.schema.features}
        features = pd.DataFrame(columns, index=frame.index, copy=False)
        return NewRows(features, keys, notes + self._far_outside(features), frame)

    def features_of(self, source: TableSource) -> pd.DataFrame:
        """The features of every row, as a step of a pipeline needs them."""
        return self.read(source, keep_rows=True).features

    def _table(self, source: TableSource) -> Table:
        stated = self.schema.saved_as.model_dump(exclude_defaults=True, exclude=set(self.overrides))
        if stated:
            with suppress(InputError):  # then it was saved another way
                return self._table_with(source, self.settings.model_copy(update=stated))
        return self._table_with(source, self.settings)

    def _table_with(self, source: TableSource, settings: DataSettings) -> Table:
        schema, entity, time = self.schema, settings.entity_column, settings.time_column
        columns = schema.columns
        worded = {schema.derived.get(name, name) for name in schema.categorical}
        table = read_table(
            source,
            settings,
            expect=settings.with_old_names([time, settings.indicator, *settings.filter, *columns]),
            as_text=settings.with_old_names([entity, *worded, *schema.labels]),
            schema=self._table_schema(),
        )
        if any(name in table.frame for name in settings.with_old_names([settings.indicator_column])):
            # An entity's indicators must meet in one row, however it is spelled.
            spelled = [name for name in settings.with_old_names([entity]) if name in table.frame]
            unified = {name: unify_entities(table.frame[name]) for name in spelled}
            table = replace(table, frame=table.frame.assign(**unified))
        table = relayout(table, settings, entity=entity, time=time)
        frame = table.frame
        dating = settings.time_from.columns if settings.time_from and time not in frame else [time]
        needed = [*columns, *(filter(None, (entity, *dating)) if schema.derived else ())]
        if absent := [name for name in needed if name not in frame]:
            others = frame.columns.difference(columns)
            raise InputError(f"The table lacks {listing(map(repr, absent))}. {suggest(absent[0], others)}")
        for name in columns:
            if name in table.problems:
                raise InputError(table.problems[name])
            if name not in worded and not is_numeric_dtype(frame[name]) and frame[name].notna().any():
                raise InputError(f"Column {name!r} must hold numbers, not {frame[name].dropna().iloc[0]!r}.")
        return table

    def _table_schema(self) -> TableSchema | None:
        """The stored schema, for each name and layout in which its columns may come."""
        if (stored := self.schema.table) is None:
            return None
        settings, ranges = self.settings, self.schema.ranges
        spread = {name: ColumnSchema(kind="number", range=ranges[name]) for name in ranges}
        columns = spread | {settings.rename.get(name, name): each for name, each in stored.columns.items()}
        time = settings.time_column or ""
        if time in columns and columns[time].kind != "date":
            del columns[time]  # periods may be spelled another way, as 2019 and FY2019
        columns |= {old: columns[new] for old, new in settings.rename.items() if new in columns}
        return stored.model_copy(update={"columns": columns})

    def _with_leading_zeros(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A spreadsheet turns the category 01 into 1."""
        stored, padded = self._table_schema(), {}
        for name in self.schema.columns:
            if stored and name in stored.columns and (digits := stored.columns[name].digits):
                column = frame[name].astype("str")
                padded[name] = column.mask(column.str.isdecimal(), column.str.zfill(digits))
        return frame.assign(**padded)

    def _keys(self, frame: pd.DataFrame) -> pd.DataFrame:
        labels = list(self.schema.labels)
        if self.schema.table:
            known = {self.settings.rename.get(name, name) for name in self.schema.table.columns}
            known.update(self.schema.columns)
            labels += find_labels(frame, [name for name in frame if name not in known], self.settings)
        names = dict.fromkeys([self.settings.entity_column, *labels, self.settings.time_column])
        return frame[[name for name in names if name in frame]]

    def _from_other_periods(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
        """The lags and changes, and the period that each row's prediction is for."""
        schema, settings, entity = self.schema, self.settings, self.settings.entity_column
        keys = [name for name in (entity, settings.time_column) if name in frame]
        placed = frame[list(dict.fromkeys([*keys, *schema.derived.values()]))].dropna(subset=keys)
        if entity and entity in placed:
            placed[entity] = unify_entities(placed[entity])
        if settings.merge_classes and settings.target in placed:
            placed[settings.target] = merge_classes(placed[settings.target], settings, must_exist=False)
        panel = Panel(placed, settings)
        derived = panel.derived(schema.lags, schema.changes).reindex(frame.index)
        if absent := [name for name in derived if derived[name].isna().all()]:
            farthest = max(max(steps) for steps in (*schema.lags.values(), *schema.changes.values()))
            whose = f" for each {entity}" if entity else ""
            raise InputError(
                f"No row has the earlier period that {listing(map(repr, absent), 3)} needs. Include the "
                f"{counted(farthest, panel.periods.frequency)} before the rows to predict{whose}."
            )
        later = pd.Series(panel.periods.ordinals + settings.horizon, placed.index)
        return derived, later.map({at: panel.periods.label(at) for at in later.unique()})

    def _check_blank_columns(self, frame: pd.DataFrame) -> list[str]:
        """A column without values is refused, unless the rows are so few that ordinary gaps explain it."""
        blank = [name for name in self.schema.columns if frame[name].isna().all()]
        gaps = dict.fromkeys(blank, USUAL_GAPS) if self.schema.gaps is None else self.schema.gaps
        if refused := [name for name in blank if gaps.get(name, 0) ** len(frame) < LEAST_CHANCE]:
            raise InputError(f"The model needs {listing(map(repr, refused))}, but no row has a value there.")
        return [f"No row has a value in {listing(map(repr, blank))}."] if blank else []

    def _far_outside(self, features: pd.DataFrame) -> list[str]:
        notes: dict[str, str] = {}
        derived = self.schema.derived
        for name, known in self.schema.ranges.items():
            numbers = features[name].to_numpy(float)
            if is_far_outside(numbers, known) and (found := range_of(numbers)):
                notes.setdefault(
                    derived.get(name, name),
                    f"{name!r} is far outside its training range: {describe(found)} here, and "
                    f"{describe(known)} in training. Check its unit and its decimal mark.",
                )
        return list(notes.values())
