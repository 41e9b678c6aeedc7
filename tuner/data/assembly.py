"""From a table and a study's `[data]` settings to a dataset, with an account of what was left out."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from tuner.data.columns import ENTITY_NAMES, PARENT_IDS, UNKNOWN_LAGS, require_readable
from tuner.data.copies import first_of_copies
from tuner.data.dataset import Dataset, is_constant_per_entity, target_frame
from tuner.data.dependence import Evidence
from tuner.data.features import (
    ChosenColumns,
    as_features,
    choose_features,
    directions_of,
    plan_changes,
    plan_lags,
)
from tuner.data.groups import Clusters, find_clusters, find_groups
from tuner.data.interpolated import find_interpolated
from tuner.data.levels import kind_of
from tuner.data.outcomes import Labeller
from tuner.data.reshape import relayout
from tuner.data.settings import DataSettings
from tuner.data.sourcing import source_table
from tuner.data.target import encode_target, typed_labels
from tuner.errors import InputError, counted, listing
from tuner.tables.reading import TableSource, as_pandas, is_frame
from tuner.tables.table import Table


class Assembled(NamedTuple):
    dataset: Dataset
    settings: DataSettings  # with the roles that were found written in
    notes: list[str]
    lags: dict[str, list[int]]  # by column, as `predict` must make them again
    left_out: dict[str, list[str]]  # columns by the reason they are not features
    table: Table  # as it was read
    changes: dict[str, list[int]]  # like `lags`
    name_columns: list[str]  # other names for the entity


def assemble(settings: DataSettings, source: TableSource, folder: Path = Path()) -> Assembled:
    """Read a table, settle its roles and make the dataset of a study.

    Parameters
    ----------
    settings : DataSettings
    source : Path or DataFrame
    folder : Path
        Where `events.path` starts from: the study file's folder.

    Returns
    -------
    Assembled
    """
    source = as_pandas(source) if is_frame(source) else source
    as_read, unified, table, roles, placed = source_table(settings, source)
    labeller = Labeller(table.frame, placed, roles, [*table.notes, *roles.notes(settings)], to_train=True)
    about = labeller.about(
        lambda: relayout(unified, placed, entity=placed.entity_column, time=placed.time_column).frame, folder
    )
    about, classes = encode_target(about, settings, typed_labels(source, settings.target))
    if settings.base_rate is not None and len(classes or ()) != 2:
        raise InputError("data.base_rate is the share of the positive class, so it needs two classes.")

    choice, clusters = _choose_columns(labeller, table, about, classes is not None)
    lags, lag_notes = plan_lags(settings, choice.names, labeller.known_after, is_constant_per_entity(about))
    changes = plan_changes(settings, labeller.frame[choice.names])
    notes = [*labeller.notes, *choice.notes, *lag_notes]
    features = labeller.frame[choice.names]
    if lags or changes:
        features = pd.concat([features, labeller.panel.derived(lags, changes)], axis=1)
    if features.shape[1] == 0:
        raise InputError(" ".join(["No column is left to be a feature.", *notes]))
    if not features.columns.is_unique:
        raise InputError(f"Two features are named {features.columns[features.columns.duplicated()][0]!r}.")
    features = as_features(features.loc[about.index])
    if classes and settings.entity is None and "entity" not in about and "period" not in about:
        made_up = find_interpolated(features, about["target"].to_numpy())
        if made_up.any():
            features, about = features[~made_up], about[~made_up]
            notes.append(
                f"Dropped {counted(int(made_up.sum()), 'row')} lying exactly between two others of their "
                "class, as SMOTE makes them. To keep them, set entity = false."
            )

    groups = find_groups(
        Evidence(features, target_frame(about, classes is not None)),
        pd.factorize(about["entity"], sort=True)[0] if "entity" in about else None,
        clusters.of(labeller.frame).loc[about.index],
        near=settings.entity is not False,
        is_series="period" in about and about["period"].nunique() > 0.9 * len(about),
    )
    about = about if groups.codes is None else about.assign(group=groups.codes)
    periods = labeller.periods
    dataset = Dataset(
        features.reset_index(drop=True),
        about.reset_index(drop=True),
        settings.target,
        classes,
        frequency=periods.frequency if periods else None,
        day_first=periods.day_first if periods else None,
        horizon=settings.horizon,
        index=settings.index,
        scale_target=settings.scale_target and classes is None,
        known_after=labeller.known_after,
        within=settings.within,
        directions=directions_of(settings, features),
        base_rate=settings.base_rate,
    )
    names = choice.left_out.get(ENTITY_NAMES, [])
    return Assembled(
        dataset, labeller.settings, notes + groups.notes, lags, choice.left_out, as_read, changes, names
    )


def _choose_columns(
    labeller: Labeller, table: Table, about: pd.DataFrame, is_classes: bool
) -> tuple[ChosenColumns, Clusters]:
    """The columns that are features, and those whose rows belong together."""
    settings, roles, frame = labeller.settings, labeller.roles, labeller.frame
    reserved = {settings.target, roles.entity, roles.time, settings.weight}
    if settings.time_from:
        reserved.add(settings.time_from.year)  # the quarter or month stays, as the season
    offered = [name for name in dict.fromkeys(settings.features or frame) if name not in settings.drop]
    if not settings.features:
        offered = [name for name in offered if name not in reserved or name == roles.stand_in]
        require_readable(table, offered)
    elif dates := [name for name in offered if frame[name].dtype.kind == "M"]:
        raise InputError(f"data.features: dates cannot be features: {listing(dates)}.")

    about = about[first_of_copies(frame.loc[about.index])]
    used = frame.loc[about.index]
    clusters = Clusters([])
    if settings.entity is not False:
        others = [name for name in frame if name not in reserved and name not in (settings.features or ())]
        entities, periods = (
            pd.factorize(about[key])[0] if key in about else None for key in ("entity", "period")
        )
        evidence = Evidence(used[offered], target_frame(about, is_classes))
        clusters = find_clusters(used[others], evidence, entities, periods)
    hindsight = [label.loc[about.index] for label in labeller.hindsight]
    ruled_out = {name: PARENT_IDS for name in clusters.columns if kind_of(used[name]) != "fraction"}
    ruled_out |= dict.fromkeys(labeller.unknown_lags, UNKNOWN_LAGS)
    choice = choose_features(used[offered], about, hindsight, is_classes, bool(settings.features), ruled_out)
    return choice, clusters
