"""The one place that settles a table's entity and period, from its values and never from column names."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tuner.data.copies import first_of_copies
from tuner.data.dependence import Evidence
from tuner.data.find_entity import entity_beside, entity_of_alike_rows, entity_of_pair, is_id_like_years
from tuner.data.find_period import PeriodColumn, period_of_panel, period_without_entity
from tuner.data.levels import Levels, kind_of
from tuner.data.near_copies import find_near_copies
from tuner.data.periods import parse_periods
from tuner.data.settings import DataSettings

MOST_CANDIDATES = 40
MOST_CALENDARS = 6
PROBED_ROWS = 5000


@dataclass(frozen=True)
class Roles:
    """The columns that say who and when a row is."""

    entity: str | None
    time: str | None
    time_is_readable: bool = True  # as a calendar or as numbered steps; if not, it only has an order
    is_key: bool = True  # no two different rows share an entity and a period
    stand_in: str | None = None  # `time`, if it is a feature such as growth that only tells periods apart
    rows_are_periods: bool = False  # a series that has no column of periods

    def written_into(self, settings: DataSettings) -> DataSettings:
        """The settings with the roles that a study file can state without being refused for them."""
        must_be_key = settings.needs_time
        update = {}
        if self.entity and (self.is_key or must_be_key or not settings.time):
            update["entity"] = self.entity
        if self.time and self.time_is_readable and (self.is_key or must_be_key):
            update["time"] = self.time
        return settings.model_copy(update=update)

    def notes(self, stated: DataSettings) -> list[str]:
        notes = []
        for key, role, name in (("entity", "entity", self.entity), ("time", "period", self.time)):
            if name and getattr(stated, key) is None:
                notes.append(
                    f"Taking {name!r} as the {role}, from its values. If it is not, set {key} to another "
                    "column or to false."
                )
            elif name:
                notes.append(f"The {role} is {name!r}.")
        if self.rows_are_periods:
            notes.append(
                "Each row follows from the one before, so the rows are periods. If not, set time = false."
            )
        return notes


def find_roles(frame: pd.DataFrame, settings: DataSettings) -> Roles:
    """Settle the roles that `settings` leaves open.

    Parameters
    ----------
    frame : DataFrame
        The table, with a row for each observation.
    settings : DataSettings
        A stated role is taken as it is.

    Returns
    -------
    Roles
    """
    targets = [name for name in settings.target_columns if name in frame]
    taken = {*targets, settings.weight, settings.entity, settings.time}
    distinct = frame[first_of_copies(frame)]  # repeated rows would make every column look like an id
    unused = {*targets, *settings.drop, settings.weight, settings.entity, settings.time}
    features = [name for name in settings.features or frame if name in frame and name not in unused]
    evidence = Evidence(distinct[features], distinct[targets])
    candidates = role_candidates(distinct[[name for name in frame if name not in taken]], evidence)

    entity = Levels.of(distinct[settings.entity]) if settings.entity else None
    if settings.entity is None:
        stated_time = Levels.of(distinct[settings.time]) if settings.time else None
        entity = _find_entity(candidates, stated_time, evidence, settings)
    period = PeriodColumn(settings.time, True) if settings.time else None
    if settings.time is None:
        others = [levels for levels in candidates if levels is not entity]
        if entity is not None and len(entity) > 1 and entity.rows_per_level > 1:
            period = period_of_panel(entity, others, evidence, settings)
        else:
            period = period_without_entity(others, evidence, settings)
    if period is None and entity is None:
        in_order = settings.time is None and evidence.is_series_along(np.arange(len(distinct)), plainly=True)
        return Roles(None, None, rows_are_periods=in_order and find_near_copies(evidence) is None)
    if period is None or entity is None:
        return Roles(
            None if entity is None else entity.name,
            None if period is None else period.name,
            time_is_readable=period is None or period.is_readable,
        )
    is_key = period.is_readable and _is_key(frame, entity.name, period.name, settings)
    stand_in = period.name if period.is_feature else None
    return Roles(entity.name, period.name, period.is_readable, is_key, stand_in)


def role_candidates(frame: pd.DataFrame, evidence: Evidence) -> list[Levels]:
    """The columns that could have a role, in the table's order. Of very many, the likeliest."""
    candidates = [Levels.of(column) for _, column in frame.items() if not is_continuous(column)]
    candidates = [levels for levels in candidates if len(levels) > 1]
    if len(candidates) <= MOST_CANDIDATES:
        return candidates
    repeating = [levels for levels in candidates if levels.rows_per_level > 1.1]
    numerous = [levels for levels in repeating if len(levels) >= 5]
    some = MOST_CANDIDATES // 4
    kept = {
        *[levels for levels in candidates if levels.is_calendar][:MOST_CALENDARS],
        *[levels for levels in candidates if levels.rows_per_level == 1 and levels.is_evenly_spaced][:2],
        *sorted((levels for levels in repeating if levels.kind == "text"), key=len, reverse=True)[:some],
        *sorted(repeating, key=lambda levels: levels.dispersion + 3 / len(levels))[:some],
        *sorted(numerous, key=evidence.of_target, reverse=True)[:some],
        *repeating[:some],  # keys tend to come first
    }
    return [levels for levels in candidates if levels in kept]


def is_continuous(column: pd.Series) -> bool:
    """Whether a column of fractions seldom repeats a value and is no counter, judged on a part of it."""
    if kind_of(column) != "fraction":
        return False
    values = np.sort(column.to_numpy(float)[:PROBED_ROWS])
    steps = np.diff(values[np.isfinite(values)])
    return len(steps) < 2 or (np.mean(steps > 0) > 0.6 and np.ptp(steps) > 0.2 * steps.max())


def _find_entity(
    candidates: list[Levels], stated_time: Levels | None, evidence: Evidence, settings: DataSettings
) -> Levels | None:
    if settings.events:  # the list of events names its entities as the table does
        for levels in candidates:
            if levels.name == settings.events.entity:
                return levels
    repeating = [levels for levels in candidates if levels.rows_per_level > 1]
    calendars = [
        levels for levels in repeating if levels.is_calendar and not is_id_like_years(levels, evidence)
    ]
    others = [levels for levels in repeating if levels not in calendars]
    periods = [stated_time] if stated_time else calendars[:MOST_CALENDARS]
    return (
        entity_beside(periods, others, evidence)
        or entity_of_pair(others, evidence)
        or entity_of_alike_rows(others, evidence)
        or entity_beside(periods, [levels for levels in calendars if levels.is_number], evidence)
    )


def _is_key(frame: pd.DataFrame, entity: str, time: str, settings: DataSettings) -> bool:
    placed = frame[[entity, time]].dropna()
    entities = Levels.of(placed[entity]).codes
    periods = parse_periods(
        placed[time], day_first=settings.day_first, frequency=settings.frequency, entities=entities
    )
    keys = pd.DataFrame({entity: entities, time: periods.ordinals}, index=placed.index)
    clashing = keys[keys.duplicated(keep=False)]
    rows = frame.loc[clashing.index].assign(**{entity: clashing[entity], time: clashing[time]})
    return len(rows.drop_duplicates()) == len(clashing.drop_duplicates())
