"""Published layouts as a panel: periods come down from the header, and indicators go up into it."""

from collections import Counter
from itertools import islice

import numpy as np
import pandas as pd

from tuner.data.periods import FREQUENCIES, written_frequency
from tuner.errors import InputError, listing, suggest
from tuner.tables.outline import fold
from tuner.tables.table import Table, check_size, counted


def require_column(table: Table, name: str, setting: str) -> pd.Series:
    if name not in table.frame:
        raise InputError(f"{setting}: there is no column {name!r}. {suggest(name, table.frame.columns)}")
    if name in table.problems:
        raise InputError(table.problems[name])
    return table.frame[name]


def rename_columns(table: Table, new_names: dict[str, str]) -> Table:
    """Rename the columns that are there. Those that get one name are merged, unless they disagree."""
    by_folded = {fold(old): new for old, new in new_names.items() if old not in table.frame}
    names = {old: new_names.get(old) or by_folded.get(fold(old), old) for old in table.frame}
    if all(old == new for old, new in names.items()):
        return table
    columns: dict[str, pd.Series] = {}
    for old, new in names.items():
        column = table.frame[old]
        if new in columns and (earlier := columns[new]).notna().any():
            same_kind = earlier.dtype == column.dtype or {earlier.dtype.kind, column.dtype.kind} <= {"i", "f"}
            if (column.notna() & ((earlier.notna() & (column != earlier)) | (not same_kind))).any():
                sources = listing(repr(name) for name in names if names[name] == new)
                raise InputError(f"rename: {sources} would all be named {new!r}, and their values differ.")
            column = earlier.combine_first(column) if same_kind else earlier
        columns[new] = column
    problems = {names[old]: problem for old, problem in table.problems.items()}
    return Table(pd.DataFrame(columns), table.notes, problems)


def stack_periods(table: Table, time: str, value: str, frequency: str | None) -> Table:
    """One row for each row and period column, with the period in `time` and the cell in `value`."""
    frame = table.frame
    filled = frame.columns[frame.notna().any()]
    kinds = {name: kind for name in filled if (kind := written_frequency(name))}
    if not kinds:
        raise InputError(f"periods_as_columns: no filled column is named like 2008: {listing(frame)}.")
    # The IMF puts years, quarters and months side by side.
    kind = frequency if frequency in kinds.values() else None
    kind = kind or min(kinds.values(), key=FREQUENCIES.index)
    periods = [name for name in kinds if kinds[name] == kind]
    others = [name for name in filled if name not in kinds]
    if taken := {time, value}.intersection(others):
        raise InputError(f"periods_as_columns would make a second column named {taken.pop()!r}.")
    for name in periods:
        require_column(table, name, "periods_as_columns")
    check_size(rows=len(frame) * len(periods), columns=len(others) + 2)

    cells = frame[periods]
    if all(dtype.kind in "if" for dtype in cells.dtypes):
        values = pd.Series(cells.to_numpy(dtype=np.float64).ravel())
    else:
        values = pd.Series(cells.to_numpy(dtype=object).ravel(), dtype="str")
    labels = pd.Index(periods).astype(np.int64) if all(map(str.isdecimal, periods)) else pd.Index(periods)
    stacked = frame[others].take(np.repeat(np.arange(len(frame)), len(periods))).reset_index(drop=True)
    stacked[time] = labels.take(np.tile(np.arange(len(periods)), len(frame)))
    stacked[value] = values

    notes = [f"Turned {counted(len(periods), f'{kind} column')}, {periods[0]} to {periods[-1]}, into rows."]
    for other, count in Counter(other for other in kinds.values() if other != kind).items():
        notes.append(f"Left out {counted(count, f'{other} column')}. Set frequency = {other!r} to use those.")
    problems = {name: problem for name, problem in table.problems.items() if name in others}
    return Table(stacked, table.notes + notes, problems)


def spread_indicators(table: Table, indicator: str, value: str, keys: list[str]) -> Table:
    """One row for each combination of `keys`, and one column for each indicator."""
    for name, setting in ((indicator, "indicator"), (value, "value")):
        require_column(table, name, setting)
    frame = table.frame.dropna(subset=[*keys, indicator])
    valued = frame.dropna(subset=value).drop_duplicates([*keys, indicator, value])
    refuse_conflicts(valued, [*keys, indicator], "Keep one of each with filter.")

    groups = frame.groupby(keys, sort=False)
    check_size(rows=groups.ngroups, columns=frame[indicator].nunique())
    others = [name for name in frame if name not in (*keys, indicator, value)]
    kept = [name for name in others if groups[name].nunique().max() <= 1]
    spread = valued.pivot(index=keys, columns=indicator, values=value)
    spread = spread.reindex(columns=frame[indicator].unique()).rename(columns=str).rename_axis(columns=None)
    if taken := set(spread).intersection([*keys, *kept]):
        raise InputError(f"The indicator {taken.pop()!r} has the name of a column. Rename that column.")
    panel = groups[kept].first().join(spread).reset_index()

    left_out = [name for name in others if name not in kept]
    note = f"Turned {counted(spread.shape[1], 'indicator')} in {indicator!r} into columns"
    note += f", leaving out {listing(map(repr, left_out))}." if left_out else "."
    problems = {name: problem for name, problem in table.problems.items() if name in kept}
    return Table(panel, [*table.notes, note], problems)


def refuse_conflicts(frame: pd.DataFrame, keys: list[str], advice: str) -> None:
    """Raise, with examples, if rows that are not exact copies share their `keys`."""
    clashing = frame[frame.duplicated(keys, keep=False)]
    if clashing.empty:
        return
    groups = clashing.groupby(keys, sort=False)
    examples = []
    for key, rows in islice(groups, 3):
        differing = [name for name in rows if rows[name].nunique(dropna=False) > 1][:2]
        details = "; ".join(f"{name}: {listing(rows[name].unique(), 3)}" for name in differing)
        examples.append(f"{', '.join(map(str, key))} ({details})")
    raise InputError(
        f"Rows with the same {' and '.join(map(repr, keys))} disagree in {counted(groups.ngroups, 'case')}, "
        f"such as {' and '.join(examples)}. {advice}"
    )
