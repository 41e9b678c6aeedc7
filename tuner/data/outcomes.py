"""Each row's outcome: the target of its own or a later period, or the label that events make."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from tuner.data.columns import require_columns, unify_case
from tuner.data.dataset import AT_FEATURES, AT_TARGET
from tuner.data.entities import unify_entities
from tuner.data.events import events_in_table, label_events, read_events
from tuner.data.facts import DatasetFacts
from tuner.data.find_period import ordered_periods
from tuner.data.look_ahead import find_window
from tuner.data.panel import Panel
from tuner.data.periods import Periods
from tuner.data.roles import Roles
from tuner.data.settings import DataSettings
from tuner.data.target import encode_as, merge_classes
from tuner.data.windows import find_reach
from tuner.errors import InputError, counted, listing
from tuner.tables.table import Table

FEWEST_ROWS = 10
MOST_LAGS_SOUGHT = 4


def outcomes_of(
    frame: pd.DataFrame, settings: DataSettings, facts: DatasetFacts, folder: Path = Path()
) -> tuple[pd.DataFrame, list[str]]:
    """Label new rows as a model's training rows were labelled.

    Parameters
    ----------
    frame : DataFrame
        The new rows, typed and reshaped.
    settings : DataSettings
        The model's, with its roles written in.
    facts : DatasetFacts
        Of the model's training rows.
    folder : Path
        Where `events.path` starts from.

    Returns
    -------
    about : DataFrame
        Like `Dataset.about`, for the rows whose outcome is known, under their index in `frame`.
    notes : list of str
    """
    needs_keys = bool(settings.horizon or settings.within)
    entity, time = (
        name if needs_keys or name in frame else None
        for name in (settings.entity_column, settings.time_column)
    )
    require_columns(
        Table(frame), [*settings.target_columns, *filter(None, (entity, time, settings.weight))], "data"
    )
    if entity:
        frame = frame.assign(**{entity: unify_entities(frame[entity])})
    calendar = {"frequency": facts.frequency, "day_first": facts.day_first} if time else {}
    labeller = Labeller(frame, settings.model_copy(update=calendar), Roles(entity, time), [], to_train=False)
    return encode_as(labeller.about(lambda: frame, folder), facts), labeller.notes


class Labeller:
    """Makes `Dataset.about`, with the target not yet coded.

    Rows `to_train` on must be enough for a study, and their label is examined for looking ahead.
    """

    def __init__(
        self, frame: pd.DataFrame, settings: DataSettings, roles: Roles, notes: list[str], to_train: bool
    ) -> None:
        self.settings = settings  # gains what is found
        self.roles = roles
        self.notes = notes
        self.to_train = to_train
        self.known_after = 0
        self.hindsight: list[pd.Series] = []  # labels that no feature can know in time
        self.unknown_lags: list[str] = []  # the table's own lags of a target that is known later
        self.frame = self._placed(frame)  # every row that a lag may look up

    def about(self, unfiltered: Callable[[], pd.DataFrame], folder: Path) -> pd.DataFrame:
        """The rows whose outcome is known. `unfiltered` gives the rows in which a flag is looked for."""
        about = self._event_label(unfiltered, folder) if self.settings.within else self._given_target()
        return self._with_keys_and_weights(about)

    def _placed(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Keep the rows that have an entity and a period, with one spelling for each label."""
        settings = self.settings
        for name in filter(None, (self.roles.entity, self.roles.time)):
            frame = self._keep(frame, frame[name].notna(), f"no {name}")
        worded = frame.select_dtypes(exclude="number").columns.difference(
            [*settings.drop, self.roles.entity or ""]
        )
        spelled = {name: unify_case(frame[name]) for name in worded}
        if respelled := {name: column for name, column in spelled.items() if not column.equals(frame[name])}:
            self.notes.append(f"Labels that differ only in letter case count as one in {listing(respelled)}.")
        frame = frame.assign(**respelled)
        if settings.merge_classes:
            frame = frame.assign(
                **{settings.target: merge_classes(frame[settings.target], settings, self.to_train)}
            )
        return frame

    @cached_property
    def panel(self) -> Panel:
        placed = self.settings.model_copy(update={"entity": self.roles.entity, "time": self.roles.time})
        return Panel(self.frame, placed)

    @cached_property
    def periods(self) -> Periods | None:
        if self.roles.time is None:
            return Periods(np.arange(1, len(self.frame) + 1), "step") if self.roles.rows_are_periods else None
        return (
            self.panel.periods
            if self.roles.time_is_readable
            else ordered_periods(self.frame[self.roles.time])
        )

    def _event_label(self, unfiltered: Callable[[], pd.DataFrame], folder: Path) -> pd.DataFrame:
        """The rows whose window has closed, labelled by whether an event came in it."""
        settings, calendar = self.settings, self.panel.periods
        assert settings.entity and settings.within
        if settings.events:
            events, read_as = read_events(settings.events, settings.entity, calendar, folder)
            self.settings = settings.model_copy(update={"events": read_as})
        else:
            events = events_in_table(unfiltered(), settings, calendar)
        made = label_events(events, self.frame[settings.entity], calendar, settings, self.to_train)
        self.notes += made.notes
        self.known_after = max(settings.within, settings.known_after or 0)
        about = pd.DataFrame({"target": made.label, "event_period": made.event_period}, self.frame.index)
        self.hindsight.append(about["event_period"].notna())
        return self._keep(about, made.is_usable)

    def _given_target(self) -> pd.DataFrame:
        """The rows that have a target, which with a horizon is that of a later row."""
        settings, columns = self.settings, self.settings.target_columns
        self.known_after = settings.known_after or 0
        if self.to_train:
            self._settle_look_ahead()
        now = self.frame[columns]
        then = self.panel.shifted(columns, settings.horizon) if settings.horizon else now
        if settings.horizon and self.known_after:
            now = self.panel.shifted(columns, -self.known_after)
        if settings.index:
            if words := [name for name in now if not is_numeric_dtype(now[name])]:
                raise InputError(f"data.index.columns: an index needs numbers, not {listing(words)}.")
            about = pd.concat([then.add_prefix(AT_TARGET), now.add_prefix(AT_FEATURES)], axis=1).astype(float)
        else:
            about = then.set_axis(["target"], axis=1)
            if settings.horizon:
                about["last"] = now[settings.target]
        later = f" {settings.horizon} {self.panel.periods.frequency} later" if settings.horizon else ""
        return self._keep(about, then.notna().any(axis=1), f"no {settings.target}{later}")

    def _settle_look_ahead(self) -> None:
        settings, roles = self.settings, self.roles
        if settings.index or not roles.time or roles.stand_in or settings.known_after == 0:
            return
        assert self.periods
        label, ordinals = self.frame[settings.target], self.periods.ordinals
        entities = pd.factorize(self.frame[roles.entity])[0] if roles.entity else np.zeros(len(label), int)
        counts = label.value_counts()
        # A loss or a kind of exit marks rows as a flag does.
        is_flag = len(counts) == 2 or (len(counts) > 2 and counts.iloc[0] > counts.sum() / 2)
        if is_flag and not self.known_after:
            flag = (label != counts.index[0]).where(label.notna())
            self._look_ahead(find_window(entities, ordinals, flag), "marks the periods before an event")
        has_own_past = roles.entity or len(pd.unique(ordinals)) > 0.9 * len(label)
        if len(counts) > 1 and has_own_past:
            others = self.frame.drop(columns=settings.target)
            # A horizon says that the target is of its own period, and that the study does the looking ahead.
            reach = find_reach(entities, ordinals, label, others, presume_ahead=not settings.horizon)
            if not self.known_after:
                self._look_ahead(reach.periods, "moves as a window over later periods does")
            self.unknown_lags = [name for name, lag in reach.lags.items() if lag < self.known_after]
        if is_flag and self.known_after and roles.entity:
            self._add_hindsight(counts.index[0], entities)

    def _look_ahead(self, window: int, sign: str) -> None:
        if window and self.periods:
            self.known_after, self.settings = window, self.settings.model_copy(update={"known_after": window})
            self.notes.append(
                f"{self.settings.target!r} {sign}, so it is taken to be known "
                f"{counted(window, self.periods.frequency)} later. If not, set known_after."
            )

    def _add_hindsight(self, usual: object, entities: np.ndarray) -> None:
        """Whether the entity ever has the event, and lags of the label that the user may have made."""
        name = self.settings.target
        labels = [self.frame[name]]
        if self.roles.is_key and self.roles.time_is_readable:
            lags = range(1, min(self.known_after, MOST_LAGS_SOUGHT + 1))
            labels += [self.panel.shifted([name], -lag)[name] for lag in lags]
        now, *earlier = (label.notna() & (label != usual) for label in labels)
        self.hindsight += [now.groupby(entities).transform("any"), *earlier]

    def _with_keys_and_weights(self, about: pd.DataFrame) -> pd.DataFrame:
        if self.roles.entity:
            about = about.assign(entity=self.frame[self.roles.entity])
        if self.periods:
            about = about.assign(period=pd.Series(self.periods.ordinals, self.frame.index))
        if name := self.settings.weight:
            weights = self.frame[name][about.index]
            wrong = weights[weights < 0] if is_numeric_dtype(weights) else weights.dropna()
            if len(wrong):
                raise InputError(
                    f"data.weight: {name!r} must hold numbers of 0 or more, not {wrong.tolist()[0]!r}."
                )
            about = self._keep(
                about.assign(weight=weights.astype(float)), weights > 0, f"a blank or zero {name}"
            )
        return about

    def _keep(
        self, frame: pd.DataFrame, kept: pd.Series | np.ndarray, reason: str | None = None
    ) -> pd.DataFrame:
        if reason and (dropped := int((~kept).sum())):
            self.notes.append(f"Dropped {counted(dropped, 'row')} with {reason}.")
        if self.to_train and kept.sum() < FEWEST_ROWS:
            shortage = f"A study needs at least {FEWEST_ROWS} rows, and {kept.sum()} are left."
            raise InputError(" ".join([shortage, *self.notes]))
        return frame if kept.all() else frame[kept]
