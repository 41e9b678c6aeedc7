"""Finding a period that is written in two columns: the year, and its quarter or month."""

from itertools import islice, product

import pandas as pd

from tuner.data.dependence import Evidence
from tuner.data.find_entity import features_persist
from tuner.data.levels import Levels
from tuner.data.options import PeriodParts
from tuner.data.periods import joined_periods
from tuner.data.roles import Roles, find_roles, is_continuous
from tuner.data.settings import DataSettings
from tuner.tables.spellings import read_period

MOST_PAIRS_TRIED = 3
MOST_COLUMNS = 50  # keys come first in a wide table
NUMBERED_PARTS = {(1, 2, 3, 4): "quarter", (3, 6, 9, 12): "month", tuple(range(1, 13)): "month"}


def with_period_of_two_columns(
    frame: pd.DataFrame, settings: DataSettings
) -> tuple[DataSettings, Roles] | None:
    """The settings with `time` and `time_from`, and the roles, if it takes both columns to date a row."""
    if settings.time is not None or settings.indicator:
        return None
    for parts in _possible_parts(frame, settings):
        name = " and ".join(parts.columns)
        if name in frame:
            continue
        periods = joined_periods(frame, parts)
        dated = settings.model_copy(update={"time": name, "time_from": parts})
        roles = find_roles(frame.drop(columns=parts.columns).assign(**{name: periods}), dated)
        entity = [roles.entity] if roles.entity else []
        is_key = roles.is_key if entity else periods.nunique() >= 0.9 * periods.count()
        if is_key and frame.duplicated([*entity, parts.year]).mean() > 0.4:
            return dated, roles
    return None


def _possible_parts(frame: pd.DataFrame, settings: DataSettings) -> list[PeriodParts]:
    taken = {*settings.target_columns, settings.weight, settings.entity}
    names = [name for name in frame.columns[:MOST_COLUMNS] if name not in taken]
    columns = [Levels.of(frame[name]) for name in names if not is_continuous(frame[name])]
    columns = [levels for levels in columns if levels.filled_share >= 0.9]
    calendars = [levels for levels in columns if levels.is_calendar]
    years = [levels for levels in calendars if levels.is_number and levels.values[-1] < 10_000]
    if not years:
        return []
    features = [name for name in names if name not in settings.drop]
    evidence = Evidence(frame[features], frame[[]])
    parts = [
        (levels, unit)
        for levels in columns
        if (unit := _unit_of(levels)) and not features_persist(levels, evidence)  # as with four products
    ]
    finest = max((len(levels) for levels in calendars if levels not in years), default=0)
    pairs = (
        PeriodParts(year=year.name, **{unit: part.name})
        for year, (part, unit) in product(years, parts)
        if finest <= len(year)  # or else one column has the whole period
    )
    return list(islice(pairs, MOST_PAIRS_TRIED))


def _unit_of(levels: Levels) -> str | None:
    """Whether the values are a year's quarters or its months, if either."""
    if len(levels) not in (4, 12) or levels.kind == "date":
        return None
    if levels.is_number:
        return NUMBERED_PARTS.get(tuple(levels.values))
    stretches = [read_period(f"2000 {value}") for value in levels.values]
    units = {stretch and stretch.frequency for stretch in stretches}
    return next((unit for unit in ("quarter", "month") if units == {unit}), None)
