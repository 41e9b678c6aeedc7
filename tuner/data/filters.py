"""Which rows a study's `filter` keeps: of its own table, and of a table to predict."""

from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd

from tuner.data.layout import require_column
from tuner.data.options import Condition, TableOptions, Value
from tuner.data.periods import Periods, parse_periods
from tuner.data.settings import DataSettings
from tuner.errors import InputError, counted, listing, suggest
from tuner.tables.outline import fold
from tuner.tables.table import Table


def passes_filter(
    table: Table, name: str, options: TableOptions, entity: str | None, time: str | None
) -> tuple[np.ndarray, list[str]]:
    """Which rows meet the condition on one column, and a note on its values that no row has."""
    column, condition = require_column(table, name, "filter"), options.filter[name]
    if name != time:
        kept = _matches(column, condition).to_numpy()
        return kept, _absent_values(column, condition, anything_kept=kept.any())
    periods, dated = periods_of(table, options, entity, name)
    kept = dated.copy()
    kept[dated] = within(periods, condition)
    return kept, []


def filter_new_rows(table: Table, settings: DataSettings) -> tuple[pd.DataFrame, list[str]]:
    """The rows of the kind that the model learnt from. Later periods stay, since they are what it is for."""
    entity, time, notes = settings.entity_column, settings.time_column, []
    for name, condition in settings.filter.items():
        if name == settings.target:  # outcomes choose no rows before they are known
            continue
        if name not in table.frame:
            is_spread = settings.indicator is not None  # then the filter chose among the series
            notes += [] if is_spread else [f"The table has no {name!r}, so the filter on it is not applied."]
            continue
        if name == time:
            periods, dated = periods_of(table, settings, entity, name)
            kept = ~dated
            kept[dated] = within(periods, condition) | (periods.ordinals > _last_period(periods, condition))
        else:
            kept = _matches(require_column(table, name, "filter"), condition).to_numpy()
        if not kept.any():
            raise InputError(
                f"No row is within the study's filter on {name!r}. To predict them anyway, set filter = {{}}."
            )
        if not kept.all():
            notes.append(f"Dropped {counted(int((~kept).sum()), 'row')} outside the filter on {name!r}.")
            table = replace(table, frame=table.frame[kept])
    return table.frame, notes


def periods_of(
    table: Table, options: TableOptions, entity: str | None, time: str
) -> tuple[Periods, np.ndarray]:
    """The periods of the rows that have one, and which rows those are."""
    column = require_column(table, time, "time")
    dated = column.notna().to_numpy()
    entities = table.frame[entity][dated] if entity in table.frame else None
    periods = parse_periods(
        column[dated], day_first=options.day_first, frequency=options.frequency, entities=entities
    )
    return periods, dated


def _last_period(periods: Periods, condition: Condition) -> float:
    if isinstance(condition, dict):
        return periods.span(condition["high"])[1] if "high" in condition else np.inf
    return max(periods.span(value)[1] for value in _listed(condition))


def _absent_values(column: pd.Series, condition: Condition, anything_kept: bool) -> list[str]:
    """A misspelt value would otherwise lose its rows unseen."""
    if column.dtype != "str" or isinstance(condition, dict):
        return []
    present = {fold(text): text for text in column.dropna().unique()}
    absent = [str(value) for value in _listed(condition) if fold(str(value)) not in present]
    if not absent:
        return []
    message = f"filter: no row has {listing(map(repr, absent))} in {column.name!r}."
    if not anything_kept:
        raise InputError(f"{message} {suggest(absent[0], present.values())}")
    return [message]


def _listed(values: Value | tuple[Value, ...]) -> tuple[Value, ...]:
    return values if isinstance(values, tuple) else (values,)


def within(periods: Periods, condition: Condition) -> np.ndarray:
    ordinals = periods.ordinals
    if isinstance(condition, dict):
        low = periods.span(condition["low"])[0] if "low" in condition else -np.inf
        high = periods.span(condition["high"])[1] if "high" in condition else np.inf
        return (low <= ordinals) & (ordinals <= high)
    spans = map(periods.span, _listed(condition))
    return np.any([(first <= ordinals) & (ordinals <= last) for first, last in spans], axis=0)


def _matches(column: pd.Series, condition: Condition) -> pd.Series:
    if isinstance(condition, dict):
        if column.dtype == "str" and not all(isinstance(bound, str) for bound in condition.values()):
            column = _as_numbers(column)
        kept = column.notna()
        if "low" in condition:
            kept &= column >= _like(column, condition["low"])
        if "high" in condition:
            kept &= column <= _like(column, condition["high"])
        return kept
    wanted = [_like(column, value) for value in _listed(condition)]
    if column.dtype != "str":
        return column.isin(wanted)
    folded = {fold(str(value)) for value in wanted}
    return column.isin([text for text in column.dropna().unique() if fold(text) in folded])


def _as_numbers(column: pd.Series) -> pd.Series:
    try:
        return pd.to_numeric(column)
    except ValueError:
        raise InputError(f"filter: {column.name!r} holds text, so low and high cannot be numbers.") from None


def _like(column: pd.Series, value: Value) -> object:
    """A filter's value in the column's own type."""
    try:
        if column.dtype.kind == "M":
            return pd.Timestamp(str(value))
        return (
            str(value) if column.dtype == "str" else float(str(value) if isinstance(value, date) else value)
        )
    except ValueError:
        kind = "dates" if column.dtype.kind == "M" else "numbers"
        raise InputError(f"filter: {column.name!r} holds {kind}, and {value!r} is not one.") from None
