"""From a table and a study's `[data]` settings to a dataset, with an account of what was left out."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from tuner.data.columns import (
    infer_task,
    require_columns,
    require_readable,
    unify_case,
    unnamed_entity,
    why_not_a_feature,
)
from tuner.data.dataset import AT_FEATURES, AT_TARGET, Dataset
from tuner.data.panel import Panel
from tuner.data.reshape import reshape
from tuner.data.settings import DataSettings
from tuner.errors import InputError, listing, suggest
from tuner.tables.reading import Table, read_table
from tuner.tables.table import counted

FEWEST_ROWS = 10
MOST_CLASSES = 100


class Assembled(NamedTuple):
    dataset: Dataset
    settings: DataSettings  # with any entity that was found
    notes: list[str]
    lags: dict[str, list[int]]  # by column, as `predict` must make them again
    left_out: dict[str, list[str]]  # columns by the reason they are not features
    table: Table  # as it was read


def read_for(
    settings: DataSettings,
    source: Path | pd.DataFrame,
    also: list[str],
    text: list[str],
) -> Table:
    """Read a table in which the columns of `settings` and `also` are expected, under any of their names."""

    def with_old_names(names: list[str | None]) -> list[str]:
        return [name for name in names if name] + [
            old for old, new in settings.rename.items() if new in names
        ]

    expected = with_old_names([settings.entity, settings.time, settings.indicator, *settings.filter, *also])
    as_text = with_old_names([settings.entity, *text])
    return read_table(source, settings, expect=expected, as_text=as_text)


def assemble(settings: DataSettings, source: Path | pd.DataFrame, folder: Path = Path()) -> Assembled:
    targets = list(settings.index.columns) if settings.index else [settings.target]
    lagged = list(settings.lags) if isinstance(settings.lags, dict) else []
    named = [*targets, *(settings.features or ()), *lagged]
    table = as_read = read_for(settings, source, [*named, *settings.drop], text=[])
    judged = list(dict.fromkeys(named)) if settings.features else None
    table = reshape(table, settings, entity=settings.entity_column, time=settings.time_column, columns=judged)
    for place, names in (
        ("index.columns" if settings.index else "target", targets),
        ("entity", [settings.entity] if settings.entity else []),
        ("time", [settings.time] if settings.time else []),
        ("features", settings.features or ()),
        ("lags", lagged),
        ("drop", settings.drop),
        ("categorical", [settings.rename.get(name, name) for name in settings.categorical]),
    ):
        require_columns(table, names, f"data.{place}")
    require_readable(table, named)
    unclaimed = table.frame.drop(columns=[*settings.drop, *(settings.features or ())])
    if settings.entity is None and (entity := unnamed_entity(unclaimed, settings.target, settings.time)):
        assembled = assemble(settings.model_copy(update={"entity": entity}), source)
        note = (
            f"Taking {entity!r} as the entity, since its values repeat. If it is not one, list it under drop."
        )
        return assembled._replace(notes=[note, *assembled.notes])
    if (settings.horizon or settings.lags is not None) and not settings.time:
        raise InputError("data: horizon and lags need `time`, the column that holds the period.")
    return _Assembly(settings, table, targets, list(table.notes), _typed_labels(source, settings.target)).run(
        as_read
    )


def _typed_labels(source: Path | pd.DataFrame, target: str) -> dict[str, Any]:
    """Reading turns a DataFrame's booleans into text and its digits into numbers. Labels must come back."""
    column = source.get(target) if isinstance(source, pd.DataFrame) else None
    if not isinstance(column, pd.Series) or column.dtype.kind not in "bO":
        return {}
    labels = np.array(column.dropna().unique().tolist())
    retyped = labels.dtype.kind in "bi" or (labels.dtype.kind == "U" and np.char.isdecimal(labels).all())
    return {str(label).casefold(): label for label in labels.tolist()} if retyped else {}


@dataclass
class _Assembly:
    settings: DataSettings
    table: Table
    targets: list[str]  # the target's column, or an index's indicators
    notes: list[str]
    typed_labels: dict[str, Any]
    left_out: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def run(self, as_read: Table) -> Assembled:
        settings = self.settings
        frame = self.table.frame
        for name in filter(None, (settings.entity, settings.time)):
            frame = frame[self._keep(frame[name].notna(), f"no {name}")]
        frame = self._unify_case(frame)
        panel = Panel(frame, settings) if settings.time else None
        about = self._about(frame, panel)
        later = f" {settings.horizon} {panel.periods.frequency} later" if panel and settings.horizon else ""
        outcome = [AT_TARGET + name for name in self.targets] if settings.index else ["target"]
        known = self._keep(about[outcome].notna().any(axis=1), f"no {settings.target}{later}")
        about = about[known]

        features = frame[self._choose_features(frame[known], about)]
        lags = self._lags(list(features), about)
        if panel and lags:
            features = pd.concat([features, panel.lagged(lags)], axis=1)
        if features.shape[1] == 0:
            raise InputError(" ".join(["No column is left to be a feature.", *self.notes]))
        if not features.columns.is_unique:
            raise InputError(
                f"Two features are named {features.columns[features.columns.duplicated()][0]!r}."
            )

        about = about.reset_index(drop=True)
        classes = self._encode_target(about)
        if classes and self._positive(about, classes) == 0:
            classes.reverse()
            coded = [column for column in ("target", "last") if column in about]
            about[coded] = 1 - about[coded]
        dataset = Dataset(
            as_features(features[known].reset_index(drop=True)),
            about,
            settings.target,
            classes,
            1,
            panel.periods.frequency if panel else None,
            panel.periods.day_first if panel else None,
            settings.horizon,
            settings.index,
            settings.scale_target and classes is None,
            known_after=settings.known_after or 0,
            directions=dict.fromkeys(settings.increasing, 1) | dict.fromkeys(settings.decreasing, -1),
            base_rate=settings.base_rate,
        )
        return Assembled(dataset, settings, self.notes, lags, dict(self.left_out), as_read)

    def _keep(self, kept: pd.Series, reason: str) -> pd.Series:
        if dropped := int((~kept).sum()):
            self.notes.append(f"Dropped {counted(dropped, 'row')} with {reason}.")
        if kept.sum() < FEWEST_ROWS:
            shortage = f"A study needs at least {FEWEST_ROWS} rows, and {kept.sum()} are left."
            raise InputError(" ".join([shortage, *self.notes]))
        return kept

    def _unify_case(self, frame: pd.DataFrame) -> pd.DataFrame:
        unified = {}
        for name in frame.select_dtypes(exclude="number").columns.difference(list(self.settings.drop)):
            column = frame[name]
            if (spelled := unify_case(column)) is not column:
                unified[name] = spelled
        if unified:
            self.notes.append(f"Labels that differ only in letter case count as one in {listing(unified)}.")
        return frame.assign(**unified)

    def _about(self, frame: pd.DataFrame, panel: Panel | None) -> pd.DataFrame:
        settings = self.settings
        now = frame[self.targets]
        then = panel.shifted(self.targets, settings.horizon) if panel and settings.horizon else now
        if settings.index:
            if words := [name for name in now if not is_numeric_dtype(now[name])]:
                raise InputError(f"data.index.columns: an index needs numbers, not {listing(words)}.")
            about = pd.concat([then.add_prefix(AT_TARGET), now.add_prefix(AT_FEATURES)], axis=1).astype(float)
        else:
            about = then.set_axis(["target"], axis=1)
            if settings.horizon:
                about["last"] = frame[settings.target]
        if settings.entity:
            about["entity"] = frame[settings.entity]
        if settings.weight:
            about["weight"] = frame[settings.weight].astype(float)
        if panel:
            about["period"] = panel.periods.ordinals
        return about

    def _choose_features(self, frame: pd.DataFrame, about: pd.DataFrame) -> list[str]:
        settings = self.settings
        if settings.features:
            names = [name for name in dict.fromkeys(settings.features) if name not in settings.drop]
            if dates := [name for name in names if frame[name].dtype.kind == "M"]:
                raise InputError(f"data.features: dates cannot be features: {listing(dates)}.")
            return names
        reserved = {settings.target, settings.entity, settings.time, settings.weight, *settings.drop}
        targets = [about[name] for name in ("target", "last") if name in about]
        entities = pd.factorize(about["entity"])[0] if settings.entity else None
        names = []
        for name in (name for name in frame if name not in reserved):
            require_readable(self.table, [name])
            reason = why_not_a_feature(frame[name], targets, entities)
            (self.left_out[reason] if reason else names).append(name)
        self.notes += [f"Not features ({why}): {listing(columns)}." for why, columns in self.left_out.items()]
        return names

    def _lags(self, features: list[str], about: pd.DataFrame) -> dict[str, list[int]]:
        settings = self.settings
        if settings.lags is None:
            return {}
        constant = "entity" in about and "target" in about
        constant = constant and about.groupby("entity")["target"].nunique().max() == 1
        if isinstance(settings.lags, int):
            lags = {name: list(range(1, settings.lags + 1)) for name in features}
            if not settings.index and not constant:
                lags[settings.target] = list(range(0 if settings.horizon else 1, settings.lags + 1))
        else:
            lags = {name: sorted(set(steps)) for name, steps in settings.lags.items()}
            if 0 in lags.get(settings.target, ()) and not settings.horizon:
                raise InputError("data.lags: without a horizon, lag 0 of the target is the target itself.")
            if settings.target in lags and constant:
                raise InputError("data.lags: the target never changes within an entity, so a lag copies it.")
        return {name: steps for name, steps in lags.items() if steps}

    def _encode_target(self, about: pd.DataFrame) -> list[Any] | None:
        """Turn the target into floats, or into codes of the classes that are returned."""
        if self.settings.index:
            return None
        name, target = self.settings.target, about["target"]
        if target.dtype.kind == "M":
            raise InputError(f"data.target: {name!r} holds dates, which cannot be predicted.")
        if target.nunique() < 2:
            raise InputError(
                f"data.target: {name!r} is always {target.tolist()[0]!r}; nothing can be learned."
            )
        columns = [column for column in ("target", "last") if column in about]
        if (self.settings.task or infer_task(target)) == "regression":
            if not is_numeric_dtype(target):
                raise InputError(f"data.task: regression needs numbers; {name!r} holds {target.iloc[0]!r}.")
            about[columns] = about[columns].astype(float)
            return None
        labels = target.unique().tolist()
        whole = all(isinstance(label, float) and label.is_integer() for label in labels)
        written = {label: int(label) if whole else label for label in labels}
        typed = {label: self.typed_labels.get(str(w).casefold(), w) for label, w in written.items()}
        classes = sorted(typed, key=typed.__getitem__)
        if len(classes) > MOST_CLASSES:
            raise InputError(
                f"data.target: {name!r} has {len(classes):,} different values, such as {classes[0]!r}, "
                f"and the limit is {MOST_CLASSES} classes."
            )
        for column in columns:
            about[column] = about[column].map({label: code for code, label in enumerate(classes)})
        return [typed[label] for label in classes]

    def _positive(self, about: pd.DataFrame, classes: list[Any] | None) -> int:
        if classes is None or len(classes) != 2:
            return 1
        if self.settings.positive is None:
            return int(about["target"].mean() <= 0.5)
        labels, wanted = [str(label).casefold() for label in classes], str(self.settings.positive)
        if wanted.casefold() not in labels:
            raise InputError(f"data.positive: there is no class {wanted!r}. {suggest(wanted, classes)}")
        return labels.index(wanted.casefold())


def as_features(frame: pd.DataFrame) -> pd.DataFrame:
    """Numbers as one block of floats, which is quick to slice, and text as categories."""
    numbers = frame.select_dtypes("number")
    block = pd.DataFrame(numbers.to_numpy(float), columns=numbers.columns, index=frame.index)
    words = frame.drop(columns=numbers.columns).astype("category")
    return pd.concat([block, words], axis=1)[frame.columns]
