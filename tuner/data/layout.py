"""Published layouts as a panel: periods come down from the header, and indicators go up into it."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd

from tuner.data.columns import require_columns, require_readable
from tuner.data.periods import FREQUENCIES
from tuner.errors import InputError, counted, listing
from tuner.tables.outline import fold
from tuner.tables.spellings import split_period, written_frequencies
from tuner.tables.table import Table, check_size


def require_column(table: Table, name: str, setting: str) -> pd.Series:
    require_columns(table, [name], setting)
    require_readable(table, [name])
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
    return replace(table, frame=pd.DataFrame(columns), problems=problems)


def has_names_per_period(table: Table) -> bool:
    """Whether the header repeats a name for several periods, as in "ROA 2019" and "ROA 2020"."""
    counts = Counter(parts[0] for parts in map(split_period, table.frame) if parts)
    return max(counts.values(), default=0) > 1


def stack_periods(table: Table, time: str, value: str, frequency: str | None) -> Table:
    """One row for each row and period, with the period in `time`.

    The cells of a column named 2019 go to `value`, and those of one named "ROA 2019" to "ROA".
    """
    frame = table.frame
    filled = frame.columns[frame.notna().any()]
    parts = {name: (value, name) for name in written_frequencies(filled)}
    parts = parts or {name: split for name in filled if (split := split_period(name))}
    if not parts:
        raise InputError(f"periods_as_columns: no filled column is named like 2008: {listing(frame)}.")
    kinds = written_frequencies((period for _, period in parts.values()), frequency)
    # The IMF puts years, quarters and months side by side.
    kind = frequency if frequency in kinds.values() else None
    kind = kind or min(kinds.values(), key=FREQUENCIES.index)
    periods = [period for period in kinds if kinds[period] == kind]
    sources: dict[str, dict[str, str]] = {}  # by new column and period
    for name, (new, period) in parts.items():
        if kinds[period] == kind:
            sources.setdefault(new, {})[period] = name
    others = [name for name in filled if name not in parts]
    if taken := {time, *sources}.intersection(others):
        raise InputError(f"periods_as_columns would make a second column named {taken.pop()!r}.")
    check_size(rows=len(frame) * len(periods), columns=len(others) + len(sources) + 1)

    labels = pd.Index(periods).astype(np.int64) if all(map(str.isdecimal, periods)) else pd.Index(periods)
    stacked = frame[others].take(np.repeat(np.arange(len(frame)), len(periods))).reset_index(drop=True)
    columns = {time: labels.take(np.tile(np.arange(len(periods)), len(frame)))}
    problems = {name: problem for name, problem in table.problems.items() if name in others}
    for new, names in sources.items():
        cells = pd.DataFrame({period: frame[name] for period, name in names.items()}).reindex(columns=periods)
        columns[new] = _end_to_end(cells)
        if unreadable := [table.problems[name] for name in names.values() if name in table.problems]:
            if len(sources) == 1:
                raise InputError(unreadable[0])
            problems[new] = unreadable[0]

    notes = [f"Turned {counted(len(periods), f'{kind} column')}, {periods[0]} to {periods[-1]}, into rows."]
    for other, count in Counter(other for other in kinds.values() if other != kind).items():
        notes.append(f"Left out {counted(count, f'{other} column')}. Set frequency = {other!r} to use those.")
    return Table(
        pd.concat([stacked, pd.DataFrame(columns)], axis=1), table.notes + notes, problems, table.schema
    )


def _end_to_end(cells: pd.DataFrame) -> pd.Series:
    if all(dtype.kind in "if" for dtype in cells.dtypes):
        return pd.Series(cells.to_numpy(dtype=np.float64).ravel())
    return pd.Series(cells.to_numpy(dtype=object).ravel(), dtype="str")


def spread_indicators(
    table: Table, indicator: str, value: str, keys: list[str], codes: Collection[str] = ()
) -> Table:
    """One row for each combination of `keys`, and one column for each indicator.

    An indicator that is a series key with one of the `codes` among its parts counts as that code.
    """
    for name, setting in ((indicator, "indicator"), (value, "value")):
        require_column(table, name, setting)
    frame = table.frame.dropna(subset=[*keys, indicator])
    frame = frame.assign(**{indicator: _codes_in_series_keys(frame[indicator], codes)})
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
    return Table(panel, [*table.notes, note], problems, table.schema)


def _codes_in_series_keys(indicators: pd.Series, codes: Collection[str]) -> pd.Series:
    """ROA_CFSI_PT for PRY.S12CFSI.ROA_CFSI_PT.Q, which also names the country, sector and frequency."""
    keys = {key: str(key).split(".") for key in indicators.unique() if "." in str(key) and key not in codes}
    positions = {
        (len(parts), at) for parts in keys.values() for at, part in enumerate(parts) if part in codes
    }
    if len(positions) != 1:
        return indicators
    ((length, position),) = positions
    inner = {key: parts[position] for key, parts in keys.items() if len(parts) == length}
    return indicators.map(inner).fillna(indicators)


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
