"""The label "an event within so many periods", from a list of events, a column of their dates, or a flag."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tuner.data.builtin import load_builtin
from tuner.data.columns import require_columns, require_readable, unify_case
from tuner.data.entities import entity_keys
from tuner.data.levels import Levels
from tuner.data.options import TableOptions
from tuner.data.periods import Periods, parse_periods
from tuner.data.reshape import reshape
from tuner.data.settings import DataSettings, EventSettings
from tuner.data.target import class_text
from tuner.errors import InputError, counted, listing, suggest
from tuner.tables.reading import read_table
from tuner.tables.table import Table

FLAG_MEANS_EVENT = {"1", "true", "yes", "y"}
FLAG_MEANS_NONE = {"0", "false", "no", "n"}


@dataclass(frozen=True)
class Events:
    entities: pd.Series  # as written; blank where the record names none
    periods: np.ndarray  # ordinals
    known_through: int  # the last period of which the record tells, as far as the record itself shows
    ends_there: bool = False  # whether it is sure to tell of no later one


class EventLabel(NamedTuple):
    """Each has a value for every row of the panel."""

    label: np.ndarray
    event_period: np.ndarray  # NaN where the entity has no event on record
    is_usable: np.ndarray  # the row precedes any event, and its window has closed
    notes: list[str]


def read_events(
    settings: EventSettings, entity: str, calendar: Periods, folder: Path
) -> tuple[Events, EventSettings]:
    """The events of a list, and its settings with the columns that were found written in."""
    try:
        return _read_events(settings, settings.entity or entity, calendar, folder)
    except InputError as error:
        raise InputError(f"data.events: {error}") from None


def _read_events(
    settings: EventSettings, entity: str, calendar: Periods, folder: Path
) -> tuple[Events, EventSettings]:
    source = (
        load_builtin(settings.builtin)
        if settings.builtin
        else folder / Path(settings.path or "").expanduser()
    )
    expected = [entity, *filter(None, [settings.date]), *settings.filter]
    table = read_table(source, settings, expect=expected, as_text=[entity])
    require_columns(table, [entity], "entity")
    date = settings.date or _only_dates(table, entity)
    require_columns(table, [date], "date")
    require_readable(table, [entity, date])
    options = TableOptions(filter=settings.filter, day_first=settings.day_first)
    frame = reshape(table, options, entity=None, time=date if date in settings.filter else None).frame
    if undated := frame[entity][frame[date].isna()].dropna().tolist():
        raise InputError(
            f"{date!r} is blank for {listing(undated, 5)}. Fill it in, or filter those rows out."
        )
    frame = frame.dropna(subset=date)
    periods = _periods_of(frame[date], calendar, settings.day_first)
    events = Events(frame[entity], periods, periods.max(initial=np.iinfo(np.int64).min))
    if isinstance(bounds := settings.filter.get(date), dict) and "high" in bounds:
        events = Events(frame[entity], periods, calendar.span(bounds["high"])[1], ends_there=True)
    return events, settings.model_copy(update={"entity": entity, "date": date})


def _only_dates(table: Table, entity: str) -> str:
    dated = [name for name, column in table.frame.items() if name != entity and Levels.of(column).is_calendar]
    if len(dated) != 1:
        raise InputError(f"set date to the column of the events' dates. {suggest('', dated or table.frame)}")
    return str(dated[0])


def events_in_table(frame: pd.DataFrame, settings: DataSettings, calendar: Periods) -> Events:
    """The events that the target's column records, as their dates or as a flag on their period.

    `frame` is not yet filtered, since the row that tells of an event may be one that a filter drops.
    """
    frame = frame.dropna(subset=[settings.entity, settings.time])
    entities, column = frame[settings.entity], frame[settings.target]
    reported = parse_periods(
        frame[settings.time], day_first=calendar.day_first, frequency=calendar.frequency, entities=entities
    ).ordinals
    dates = column.where(column != 0) if column.dtype.kind in "iuf" else column  # 0 stands for "never"
    levels = Levels.of(dates)
    if levels.is_calendar or (calendar.frequency == "step" and levels.is_number and len(levels) > 1):
        record = pd.DataFrame({"entity": entities, "date": dates}).dropna().drop_duplicates()
        try:
            periods = _periods_of(record["date"], calendar, settings.day_first)
        except InputError as error:
            raise InputError(f"data.target: {error}") from None
        return Events(record["entity"], periods, max(periods.max(), reported.max()))
    flagged = _flagged(unify_case(column), settings)
    if flagged.any() and flagged.groupby(entities).nunique().max() == 1:
        raise InputError(
            f"data.within: {settings.target!r} never changes within an entity, so it does not say when the "
            "event came. Give a column of event dates or an `events` table, or leave `within` out."
        )
    return Events(entities[flagged], reported[flagged], reported.max(), ends_there=True)


def _flagged(column: pd.Series, settings: DataSettings) -> pd.Series:
    """The rows of events: those of `positive`, or of 1 or yes, or of the rarer value."""
    counts = column.value_counts()
    values = {class_text(value).casefold(): value for value in counts.index}
    if settings.positive is not None:
        wanted = class_text(settings.positive).casefold()
        if wanted not in values:
            raise InputError(f"data.positive: no row has {wanted!r}. {suggest(wanted, values)}")
        return column == values[wanted]
    if len(values) > 2:
        raise InputError(
            f"data.within: {settings.target!r} must hold event dates or a flag, and holds "
            f"{listing(values, 5)}. Set positive to the value that marks an event."
        )
    plain = [value for text, value in values.items() if text in FLAG_MEANS_EVENT]
    rarest = [value for text, value in values.items() if text not in FLAG_MEANS_NONE][-1:]
    return column.isin(plain or rarest)


def _periods_of(dates: pd.Series, calendar: Periods, day_first: bool | None) -> np.ndarray:
    """The panel's period in which each date falls."""
    codes, distinct = pd.factorize(dates)
    reader = Periods(
        calendar.ordinals, calendar.frequency, calendar.day_first if day_first is None else day_first
    )
    spans = [reader.span(value) for value in distinct]
    for value, (first, last) in zip(distinct, spans, strict=True):
        if first != last:
            raise InputError(
                f"{class_text(value)!r} does not say in which {calendar.frequency} the event came."
            )
    return np.array([first for first, _ in spans], np.int64)[codes]


def label_events(
    events: Events, entities: pd.Series, calendar: Periods, settings: DataSettings, to_train: bool
) -> EventLabel:
    """Label each row by whether its entity's first event comes in the next `within` periods.

    Rows `to_train` on are refused if none is positive.
    """
    assert settings.within is not None
    periods, within = calendar.ordinals, settings.within
    known_through = events.known_through if events.ends_there else max(events.known_through, periods.max())
    if settings.known_through is not None:
        known_through = calendar.span(settings.known_through)[1]

    codes, names = pd.factorize(entities)
    named = events.entities.notna().to_numpy()
    owner = np.full(len(named), -1)
    owner[named] = entity_keys(names).get_indexer(entity_keys(pd.Index(events.entities[named])))
    if to_train and not (owner >= 0).any():
        raise InputError(
            f"data.within: none of the {counted(len(owner), 'event')} is of an entity in the table. The "
            f"events name {listing(events.entities.dropna().unique(), 3) or 'nobody'}; the table has "
            f"{listing(names, 3)}."
        )
    on_record = events.periods <= known_through
    first_event = np.full(len(names), np.nan)
    np.fmin.at(first_event, owner[on_record & (owner >= 0)], events.periods[on_record & (owner >= 0)])

    ahead = first_event[codes] - periods
    after_event, is_open = ahead <= 0, periods + within > known_through
    usable, label = ~after_event & ~is_open, (ahead > 0) & (ahead <= within)
    if to_train and not (label & usable).any():
        raise InputError(
            f"data.within: no row has an event in its next {counted(within, calendar.frequency)} and a "
            f"window that closes by {calendar.label(known_through)}, the last period whose events are known."
        )

    relevant = on_record & (events.periods > periods.min()) & (events.periods <= periods.max() + within)
    notes = [_matching_note(events, owner, relevant, len(pd.unique(codes[label & usable])))]
    if after_event.any():
        notes.append(f"Dropped {counted(int(after_event.sum()), 'row')} from their entity's event on.")
    unused = int((is_open & ~after_event).sum())
    notes.append(
        f"Taking the events as complete through {calendar.label(known_through)}. If not, set known_through."
    )
    if unused:
        notes.append(
            f"The window is still open for {counted(unused, 'row')} from "
            f"{calendar.label(known_through - within + 1)} on, which train and test nothing."
        )
    last_row = pd.Series(periods).groupby(codes).max().to_numpy()
    if leavers := int(((last_row < periods.max()) & ~(first_event <= last_row + within)).sum()):
        notes.append(
            f"Entities that leave with no event in their last window, as in a merger: {leavers:,}. "
            "Their rows count as no event."
        )
    return EventLabel(label.astype(np.int64), first_event[codes], usable, notes)


def _matching_note(events: Events, owner: np.ndarray, relevant: np.ndarray, labelled: int) -> str:
    unmatched = relevant & (owner < 0)
    examples = events.entities[unmatched].fillna("a blank").unique()
    note = f"Events in the table's time: {int((relevant & (owner >= 0)).sum()):,} matched an entity"
    note += f", and {int(unmatched.sum()):,} did not" + (
        f" ({listing(examples, 5)})." if len(examples) else "."
    )
    if others := int((~relevant).sum()):
        note += f" {others:,} more are earlier or later."
    return f"{note} Entities with a positive row: {labelled:,}."
