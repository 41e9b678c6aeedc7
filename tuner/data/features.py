"""A study's features: the columns that are chosen, their lags and changes, and their directions."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from tuner.data.columns import ColumnJudge
from tuner.data.leaks import KnownTarget
from tuner.data.levels import Levels, kind_of
from tuner.data.settings import DataSettings
from tuner.errors import InputError, listing, suggest

SCREENED_ROWS = 50_000
MOST_IDS = 3


class ChosenColumns(NamedTuple):
    names: list[str]
    left_out: dict[str, list[str]]  # by reason
    notes: list[str]


def choose_features(
    offered: pd.DataFrame,
    about: pd.DataFrame,
    hindsight: list[pd.Series],
    is_classes: bool,
    are_listed: bool,
    ruled_out: dict[str, str],
) -> ChosenColumns:
    """Leave out ids and columns that give the target away. Columns that `are_listed` stay, and are named.

    `offered`, `about` and the labels of `hindsight` have the same rows. `ruled_out` has the reason for each
    column that is known to be no feature.
    """

    def judge_of(rows: np.ndarray) -> ColumnJudge:
        some = about.iloc[rows]
        has_last = "last" in some and some["last"].notna().any()
        return ColumnJudge(
            KnownTarget(some["target"], is_classes, _only_grows(some)) if "target" in some else None,
            [KnownTarget(label.iloc[rows], True) for label in hindsight],
            KnownTarget(some["last"].fillna(some["target"]), is_classes) if has_last else None,
            pd.factorize(some["entity"])[0] if "entity" in some else None,
            pd.factorize(some["period"])[0] if "period" in some else None,
        )

    judge = judge_of(np.arange(len(about)))
    screened = np.sort(np.random.default_rng(0).permutation(len(about))[:SCREENED_ROWS])
    screen = judge_of(screened) if len(about) > SCREENED_ROWS else None
    names, strong, reasons = [], [], defaultdict(list)
    doubtful = []
    for _, column in offered.items():
        # Sorting a long column of fractions is slow, and a part of it shows whether that is needed.
        judged_by, levels = judge, None
        if screen and kind_of(column) == "fraction":
            part = Levels.of(column.iloc[screened])
            judged_by, levels = (judge, None) if screen.why_not_a_feature(part) else (screen, part)
        levels = Levels.of(column) if levels is None else levels
        if are_listed:
            reason = judged_by.leak(levels)
        else:
            reason = ruled_out.get(levels.name) or judged_by.why_not_a_feature(levels)
        if reason:
            reasons[reason].append(levels.name)
        elif judged_by.is_strong(levels):
            strong.append(levels.name)
        if are_listed or not reason:
            names.append(levels.name)
        if not (are_listed or reason) and (kind := judged_by.why_maybe_an_id(levels)):
            doubtful.append((kind, levels))
    # A table has few ids. To ask the target about many columns would select features on the test rows.
    if len(doubtful) <= MOST_IDS:
        for kind, levels in doubtful:
            if not judge.bears_on_target(levels):
                reasons[kind].append(levels.name)
                names.remove(levels.name)

    verdict = "Kept because `features` lists them" if are_listed else "Not features"
    notes = [f"{verdict} ({why}): {listing(columns)}." for why, columns in reasons.items()]
    if strong:
        notes.append(
            f"Each of these alone ranks the target almost perfectly: {listing(strong)}. "
            "They are kept; list under drop any that is not known at the time of a prediction."
        )
    return ChosenColumns(names, {} if are_listed else dict(reasons), notes)


def _only_grows(about: pd.DataFrame) -> bool:
    """Whether the target of a single series moves one way, as a price level does."""
    if "period" not in about or not about["period"].is_unique:
        return False
    rises = np.mean(np.diff(about.sort_values("period")["target"]) > 0)
    return bool(max(rises, 1 - rises) > 0.9)


def plan_lags(
    settings: DataSettings, features: list[str], known_after: int, target_is_constant: bool
) -> tuple[dict[str, list[int]], list[str]]:
    """The lags of each column, without those of the target that are unknown in the features' period."""
    target = settings.target
    if settings.lags is None:
        return {}, []
    if isinstance(settings.lags, int):
        lags = {name: list(range(1, settings.lags + 1)) for name in features}
        if not (settings.index or settings.within or target_is_constant):
            lags[target] = list(range(0 if settings.horizon else 1, settings.lags + 1))
    else:
        lags = {name: sorted(set(steps)) for name, steps in settings.lags.items()}
        if target in lags and settings.within:
            raise InputError(
                "data.lags: no row that is used follows an event, so the label has no past to add."
            )
        if 0 in lags.get(target, ()) and not settings.horizon:
            raise InputError("data.lags: without a horizon, lag 0 of the target is the target itself.")
        if target in lags and target_is_constant:
            raise InputError("data.lags: the target never changes within an entity, so a lag copies it.")
    notes = []
    if unknown := [lag for lag in lags.get(target, ()) if lag < known_after]:
        lags[target] = [lag for lag in lags[target] if lag >= known_after]
        notes.append(
            f"These lags of {target!r} would not be known yet, and are no features: {listing(unknown)}."
        )
    return {name: steps for name, steps in lags.items() if steps}, notes


def plan_changes(settings: DataSettings, features: pd.DataFrame) -> dict[str, list[int]]:
    """The spans over which each numeric feature's change is added."""
    numbers = features.select_dtypes("number") if settings.changes else ()
    return {name: sorted(set(settings.changes)) for name in numbers}


def directions_of(settings: DataSettings, features: pd.DataFrame) -> dict[str, int]:
    """+1 for each feature that is `increasing`, and -1 for each that is `decreasing`."""
    directions = {}
    for key, names, sign in (("increasing", settings.increasing, 1), ("decreasing", settings.decreasing, -1)):
        for name in names:
            if name not in features:
                raise InputError(f"data.{key}: {name!r} is no feature. {suggest(name, features)}")
            if not is_numeric_dtype(features[name]):
                raise InputError(f"data.{key}: {name!r} holds categories, which neither rise nor fall.")
            directions[name] = sign
    return directions


def as_features(frame: pd.DataFrame) -> pd.DataFrame:
    """Numbers as one block of floats, which is quick to slice, and text as categories."""
    numbers = frame.select_dtypes("number")
    block = pd.DataFrame(numbers.to_numpy(float), columns=numbers.columns, index=frame.index)
    words = frame.drop(columns=numbers.columns).astype("category")
    return pd.concat([block, words], axis=1)[frame.columns]
