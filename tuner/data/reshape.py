"""From a table as read to the panel that a study asks for. Every row that goes is accounted for."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from tuner.data.filters import passes_filter, periods_of, within
from tuner.data.layout import (
    has_names_per_period,
    refuse_conflicts,
    rename_columns,
    require_column,
    spread_indicators,
    stack_periods,
)
from tuner.data.options import TableOptions
from tuner.data.periods import joined_periods
from tuner.errors import InputError, counted, listing, suggest
from tuner.tables.reading import read_table
from tuner.tables.schema import TableSchema
from tuner.tables.spellings import written_frequencies
from tuner.tables.table import Table


def relayout(table: Table, options: TableOptions, *, entity: str | None, time: str | None) -> Table:
    """The layout and rename steps alone, for a file to predict. A panel passes through."""
    table = rename_columns(table, options.rename)
    table = _stack(_join_period(table, options, time), options, time)
    if options.indicator_column in table.frame:
        # Filters on the series, such as its unit, choose between rows that would otherwise clash.
        keys = [key for key in (entity, time) if key in table.frame]
        for name in options.filter:
            if name in table.frame and keys and table.frame.groupby(keys)[name].nunique().max() > 1:
                table = _filter(table, name, options, entity, time)
        table = _spread(table, options, entity, time)
    return table


def reshape(
    table: Table,
    options: TableOptions,
    *,
    entity: str | None,
    time: str | None,
    columns: Sequence[str] | None = None,
) -> Table:
    """Apply every reshaping setting. `columns` count for `max_missing` and `complete_rows`."""
    table = rename_columns(table, options.rename)
    for name in options.time_from.columns if options.time_from else ():
        require_column(table, name, "time_from")
    table = _stack(_join_period(table, options, time), options, time)
    filters = list(options.filter)
    if options.indicator is not None and not _is_spread(table, options):
        for name in [name for name in filters if name in table.frame]:
            table = _filter(table, name, options, entity, time)
            filters.remove(name)
        table = _spread(table, options, entity, time)
    _check_renames(table, options, None if columns is None else [entity, time, *filters, *columns])
    for name in filters:
        table = _filter(table, name, options, entity, time)
    if options.periods_as_columns or options.indicator is not None:
        table = _one_kind_of_period(table, options, time)
    if options.exclude_periods:
        table = _exclude_periods(table, options, entity, time)
    if entity is not None and time is not None:
        table = _drop_duplicates(table, options, entity, time)

    if columns is None:
        columns = [name for name in table.frame if name not in (entity, time)]
    if options.max_missing is not None:
        table = _drop_sparse_entities(table, options.max_missing, entity, columns)
    if options.complete_rows:
        table = _keep(table, ~_missing_cells(table, columns).any(axis=1), "with a missing value")
    return table


def _check_renames(table: Table, options: TableOptions, used: Sequence[str | None] | None) -> None:
    """A new name must have come about, unless the layout took it or the study does not use it."""
    for new in dict.fromkeys(options.rename.values()):
        is_needed = new not in (options.indicator_column, options.value) and (used is None or new in used)
        if is_needed and new not in table.frame:
            olds = [old for old in options.rename if options.rename[old] == new]
            hint = suggest(olds[0], table.frame.columns)
            raise InputError(f"rename: there is no column {' or '.join(map(repr, olds))} for {new!r}. {hint}")


def _is_spread(table: Table, options: TableOptions) -> bool:
    """Whether the table is a panel already, as when one study serves a portal's file and a tidy one."""
    return options.indicator_column not in table.frame and options.value not in table.frame


def _join_period(table: Table, options: TableOptions, time: str | None) -> Table:
    """Make the column of periods from its parts. Rows to predict may lack them."""
    parts = options.time_from
    if parts is None or time is None or not all(name in table.frame for name in parts.columns):
        return table
    return replace(table, frame=table.frame.assign(**{time: joined_periods(table.frame, parts)}))


def _stack(table: Table, options: TableOptions, time: str | None) -> Table:
    """Bring the periods down from the header, if that is where they are."""
    if time in table.frame or not (options.periods_as_columns or (time and has_names_per_period(table))):
        return table
    if time is None:
        raise InputError("periods_as_columns needs time, the name for the new column of periods.")
    if table.problems:
        table = _read_again_within_filter(table, options)
    return _rename_again(stack_periods(table, time, options.value, options.frequency), options)


def _read_again_within_filter(table: Table, options: TableOptions) -> Table:
    """The IMF's rows of status flags spoil the columns of numbers until the filter has removed them."""
    for name in options.filter:
        if name in table.frame:
            table = _filter(table, name, options, None, None)
    schema = table.schema
    spoilt = [
        name for name in table.problems if table.frame[name].dtype == "str" and name not in schema.columns
    ]
    if not spoilt or (schema.separator == ";" and schema.decimal is None):
        return table
    again = read_table(table.frame[spoilt], options, schema=TableSchema(decimal=schema.decimal))
    mended = [name for name in again.frame if name not in again.problems]
    return Table(
        table.frame.assign(**again.frame[mended]),
        table.notes,
        {name: problem for name, problem in table.problems.items() if name not in mended},
        schema.model_copy(update={"columns": schema.columns | again.schema.columns}),
    )


def _rename_again(table: Table, options: TableOptions) -> Table:
    """The keys were renamed before the layout changed, so only the indicators are left."""
    done = set(options.rename.values()).intersection(table.frame.columns)
    return rename_columns(table, {old: new for old, new in options.rename.items() if old not in done})


def _spread(table: Table, options: TableOptions, entity: str | None, time: str | None) -> Table:
    settings = {setting: name for setting, name in (("entity", entity), ("time", time)) if name is not None}
    if not settings or options.indicator_column is None:
        raise InputError("indicator needs entity or time, to say which rows belong together.")
    for setting, name in settings.items():
        require_column(table, name, setting)
    keys, codes = list(settings.values()), {*options.rename}
    return _rename_again(
        spread_indicators(table, options.indicator_column, options.value, keys, codes), options
    )


def _keep(table: Table, kept: np.ndarray | pd.Series, reason: str) -> Table:
    if kept.all():
        return table
    if not kept.any():
        raise InputError(f"No rows are left after dropping those {reason}.")
    note = f"Dropped {counted(int((~kept).sum()), 'row')} {reason}."
    return replace(table, frame=table.frame[kept].reset_index(drop=True), notes=[*table.notes, note])


def _one_kind_of_period(table: Table, options: TableOptions, time: str | None) -> Table:
    """Where years, quarters and months share a column, `frequency` chooses among them."""
    if options.frequency is None or time not in table.frame or table.frame[time].dtype != "str":
        return table
    column = table.frame[time]
    kinds = written_frequencies(column.dropna().unique(), options.frequency)
    others = [text for text in column.dropna().unique() if kinds.get(text) != options.frequency]
    if len(others) == column.nunique():
        return table
    return _keep(table, ~column.isin(others), f"whose period is not a {options.frequency}")


def _filter(table: Table, name: str, options: TableOptions, entity: str | None, time: str | None) -> Table:
    kept, notes = passes_filter(table, name, options, entity, time)
    return _keep(replace(table, notes=table.notes + notes), kept, f"outside the filter on {name!r}")


def _exclude_periods(table: Table, options: TableOptions, entity: str | None, time: str | None) -> Table:
    if time is None:
        raise InputError("exclude_periods needs time, the column of periods.")
    periods, dated = periods_of(table, options, entity, time)
    kept = ~dated
    kept[dated] = ~within(periods, options.exclude_periods)
    return _keep(table, kept, f"in the excluded periods ({listing(options.exclude_periods)})")


def _drop_duplicates(table: Table, options: TableOptions, entity: str, time: str) -> Table:
    entities = require_column(table, entity, "entity")
    periods, dated = periods_of(table, options, entity, time)
    keys = pd.DataFrame({entity: entities[dated], time: periods.ordinals}).dropna()
    shared = keys[keys.duplicated(keep=False)]
    if shared.empty:
        return table
    rows = table.frame.loc[shared.index].assign(**{time: shared[time].map(periods.label)})
    copies = rows.duplicated()
    refuse_conflicts(rows[~copies], [entity, time], "Correct the file, or set filter or a finer frequency.")
    return _keep(table, ~table.frame.index.isin(rows.index[copies]), "repeating an earlier row exactly")


def _missing_cells(table: Table, columns: Sequence[str]) -> pd.DataFrame:
    for name in columns:
        if name not in table.frame:
            require_column(table, name, "columns")
    return table.frame[list(columns)].isna()


def _drop_sparse_entities(table: Table, most: float, entity: str | None, columns: Sequence[str]) -> Table:
    if entity is None:
        raise InputError("max_missing needs entity, the column that says whose rows they are.")
    entities = require_column(table, entity, "entity")
    shares = _missing_cells(table, columns).mean(axis=1).groupby(entities, sort=False).mean()
    sparse = shares[shares > most + 1e-12]
    named = listing((f"{name} ({share:.0%})" for name, share in sparse.items()), 6)
    return _keep(table, ~entities.isin(sparse.index), f"of entities over {most:.0%} missing: {named}")
