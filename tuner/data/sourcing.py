"""From a file to the table that a study asks for, with its roles settled."""

from dataclasses import replace
from typing import NamedTuple

from tuner.data.columns import require_columns, require_readable
from tuner.data.entities import unify_entities
from tuner.data.levels import Levels
from tuner.data.reshape import relayout, reshape
from tuner.data.roles import Roles, find_roles
from tuner.data.settings import DataSettings
from tuner.data.split_period import with_period_of_two_columns
from tuner.errors import InputError, counted
from tuner.tables.reading import TableSource, read_table
from tuner.tables.table import Table


class Sourced(NamedTuple):
    as_read: Table
    unified: Table  # with one spelling for each entity
    table: Table  # reshaped and filtered
    roles: Roles
    settings: DataSettings  # with the roles written in


def read_for(settings: DataSettings, source: TableSource, also: list[str]) -> Table:
    """Read a table in which the columns of `settings` and `also` are expected, under any of their names."""
    expected = [settings.entity_column, settings.time_column, settings.indicator, *settings.filter, *also]
    return read_table(
        source,
        settings,
        expect=settings.with_old_names(expected),
        as_text=settings.with_old_names([settings.entity_column]),
    )


def source_table(stated: DataSettings, source: TableSource) -> Sourced:
    """Read, settle the roles, and reshape. Columns that the study names are checked to be there."""
    lagged = list(stated.lags) if isinstance(stated.lags, dict) else []
    named = [*stated.target_columns, *(stated.features or ()), *lagged, *filter(None, [stated.weight])]
    as_read = read_for(stated, source, [*named, *stated.drop])
    if stated.entity is None or stated.time is None:
        table = _shaped_without_roles(as_read, stated)
        _require_named_columns(table, stated, lagged)
        if dated := with_period_of_two_columns(table.frame, stated):
            stated, roles = dated
        else:
            roles = find_roles(table.frame, stated)
        if roles.entity and table.frame[roles.entity].dtype != "str":  # an id is kept as it is written
            as_read = read_for(
                stated.model_copy(update={"entity": roles.entity}), source, [*named, *stated.drop]
            )
    else:
        roles = Roles(stated.entity_column, stated.time_column)
    settings = roles.written_into(stated)
    _require_roles(settings, roles)

    unified = _with_unified_entities(as_read, settings.with_old_names([roles.entity]))
    judged = list(dict.fromkeys(named)) if settings.features else None
    table = reshape(
        unified, settings, entity=settings.entity_column, time=settings.time_column, columns=judged
    )
    _require_named_columns(table, settings, lagged)
    require_readable(table, named)
    return Sourced(as_read, unified, table, roles, settings)


def _shaped_without_roles(table: Table, settings: DataSettings) -> Table:
    """The table after the steps that need no roles. Filters on periods wait until the period is known."""
    entity, time = settings.entity_column, settings.time_column
    filters = settings.filter
    if filters:
        frame = relayout(table, settings, entity=entity, time=time).frame
        dated = {name for name in filters if name in frame and Levels.of(frame[name]).is_calendar}
        filters = {name: condition for name, condition in filters.items() if name not in dated}
    early = {"filter": filters, "exclude_periods": (), "max_missing": None, "complete_rows": False}
    return reshape(table, settings.model_copy(update=early), entity=entity, time=time)


def _with_unified_entities(table: Table, names: list[str]) -> Table:
    frame, notes = table.frame, table.notes
    for name in (name for name in names if name in frame):
        column = frame[name]
        if (unified := unify_entities(column)) is not column:
            merged = column.nunique() - unified.nunique()
            frame = frame.assign(**{name: unified})
            notes = [
                *notes,
                f"Merged {counted(merged, 'id')} in {name!r} differing in zeros, case or spacing.",
            ]
    return replace(table, frame=frame, notes=notes)


def _require_named_columns(table: Table, settings: DataSettings, lagged: list[str]) -> None:
    for place, names in (
        ("index.columns" if settings.index else "target", settings.target_columns),
        ("entity", [settings.entity] if settings.entity else []),
        ("time", [settings.time] if settings.time else []),
        ("weight", [settings.weight] if settings.weight else []),
        ("features", settings.features or ()),
        ("lags", lagged),
        ("drop", settings.drop),
        ("categorical", [settings.rename.get(name, name) for name in settings.categorical]),
    ):
        require_columns(table, names, f"data.{place}")


def _require_roles(settings: DataSettings, roles: Roles) -> None:
    if (settings.needs_time and not settings.time) or (settings.known_after and not roles.time):
        raise InputError(
            "data: horizon, lags, changes, within and known_after need `time`, the column of periods."
        )
    if settings.within and not settings.entity:
        raise InputError("data.within needs `entity`, the column that says whose event it is.")
    if settings.index and settings.index.scaling == "entity" and not roles.entity:
        raise InputError('data: index.scaling = "entity" needs `entity`.')
