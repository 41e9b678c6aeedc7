"""Entities that no one column names: the id is a part of each row's key, or takes two columns."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from tuner.data.dependence import Evidence
from tuner.data.find_entity import CLEAR_KEY, MANY_LEVELS, could_be_entity, has_alike_rows, key_strength
from tuner.data.levels import Levels

MOST_PAIRED = 8  # columns; keys tend to come first
KEY_PARTS = (r"^(.+)[\W_][^\W_]+$", r"^([^\W_]+)[\W_]", r"^[^\W_]+[\W_](.+)$")  # of B12_2010 or 2010-B12
PROBED_KEYS = 100


def find_hidden_id(candidates: list[Levels], evidence: Evidence) -> Levels | None:
    """An id made from these columns, whose rows belong together. Its name says what it was made from."""
    for part in _parts_of_keys(candidates):
        if len(part) >= MANY_LEVELS and not part.is_calendar and has_alike_rows(part, evidence):
            return part
    calendars = [levels for levels in candidates if levels.is_calendar]
    labels = [
        levels
        for levels in candidates
        if could_be_entity(levels) and levels.rows_per_level >= 2 and not levels.is_calendar
    ]
    for one, other in combinations(labels[:MOST_PAIRED], 2):
        pair = _paired(one, other)
        if len(pair) < max(MANY_LEVELS, 1.5 * len(one), 1.5 * len(other)) or pair.rows_per_level < 1.5:
            continue
        # Two categories may act on the target together, so the target alone proves nothing here.
        if evidence.of_target(pair) >= 0.15 and (
            any(key_strength(pair.codes, period.codes) >= CLEAR_KEY for period in calendars)
            or _features_follow(pair, one, other, evidence)
        ):
            return pair
    return None


def _parts_of_keys(candidates: list[Levels]) -> Iterator[Levels]:
    for keys in candidates:
        if keys.kind != "text" or keys.rows_per_level > 1.1 or keys.filled_share < 1 or keys.is_calendar:
            continue
        for pattern in KEY_PARTS:
            if keys.values[:PROBED_KEYS].str.extract(pattern, expand=False).notna().all():
                parts = keys.values.str.extract(pattern, expand=False).take(keys.codes)
                yield Levels.of(pd.Series(parts, name=f"part of {keys.name!r}"))


def _paired(one: Levels, other: Levels) -> Levels:
    codes, values = pd.factorize((one.codes + 1) * (len(other) + 1) + other.codes + 1)
    return Levels(f"{one.name!r} and {other.name!r}", "text", codes, pd.Index(values.astype(str)))


def _features_follow(pair: Levels, one: Levels, other: Levels, evidence: Evidence) -> bool:
    """Whether the features stay with the pair far more than its two columns explain."""
    as_labels = (
        replace(levels, kind="text") for levels in (pair, one, other)
    )  # what a measure explains counts
    together, first, second = (np.median(evidence.of_features(levels)) for levels in as_labels)
    return bool(together >= 0.3 + first + second)
