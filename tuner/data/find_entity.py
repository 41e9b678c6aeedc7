"""Which column names the entity: one that is unique with the period, or whose rows are alike."""

from dataclasses import replace

import numpy as np

from tuner.data.dependence import Evidence, pairs_in
from tuner.data.levels import Levels
from tuner.tables.spellings import read_period

LEAST_FILLED = 0.4  # rows without an entity are dropped, so an emptier column only keeps rows together
CLEAR_KEY = 20  # repeated pairs that chance would have made
FAIR_KEY = 8
CLASH_PENALTY = 10
FEWEST_LEVELS = 10
MANY_LEVELS = 20
FEW_ROWS_EACH = 12  # a category with a real effect needs more rows than this to show it
LARGEST_LEVEL = 0.25  # of the rows


def key_strength(one: np.ndarray, other: np.ndarray) -> float:
    """How many pairs of rows chance would make agree in both codes, less a penalty for each that does."""
    known = (one >= 0) & (other >= 0)
    one, other = one[known], other[known]
    if len(one) < 2:
        return 0.0
    expected = pairs_in(np.bincount(one)) * pairs_in(np.bincount(other)) / pairs_in(np.array([len(one)]))
    if expected < 1:
        return 0.0
    both = np.unique(one * (other.max() + 1) + other, return_counts=True)[1]
    return expected - CLASH_PENALTY * pairs_in(both)


def could_be_entity(levels: Levels) -> bool:
    return levels.kind in ("text", "whole") and levels.filled_share >= LEAST_FILLED and len(levels) > 1


def entity_beside(periods: list[Levels], candidates: list[Levels], evidence: Evidence) -> Levels | None:
    """The column that has one row per period, for any of these columns of periods."""
    keyed = []
    for period in periods:
        for levels in filter(could_be_entity, candidates):
            strength = 0.0 if levels is period else key_strength(levels.codes, period.codes)
            if strength >= (FAIR_KEY if levels.rows_per_level >= 1.5 else CLEAR_KEY):
                keyed.append((strength, levels))
    for _, levels in sorted(keyed, key=lambda pair: -pair[0]):
        if not _is_part_of_year(levels, evidence) and not _is_measure(levels, evidence):
            return levels
    return None


def entity_of_pair(candidates: list[Levels], evidence: Evidence) -> Levels | None:
    """The entity among two columns that are unique together, where neither is written as periods."""
    evenest = sorted(candidates, key=lambda levels: levels.dispersion)[:12]
    keyed = []
    for levels in filter(could_be_entity, candidates):
        for other in evenest:
            fits = levels.counts.max() <= 2 * len(other) and other.counts.max() <= 2 * len(levels)
            if (
                other is not levels
                and fits
                and (strength := key_strength(levels.codes, other.codes)) >= CLEAR_KEY
            ):
                keyed.append((strength, levels, other))
    for _, levels, other in sorted(keyed, key=lambda triple: -triple[0]):
        enough = len(levels) >= FEWEST_LEVELS or features_persist(levels, evidence)
        if enough and _outranks(levels, other, evidence) and not _is_measure(levels, evidence):
            return None if _is_part_of_year(levels, evidence) else levels
    return None


def entity_of_alike_rows(candidates: list[Levels], evidence: Evidence) -> Levels | None:
    """The column whose rows are so alike that a split by row would let a model recognise them."""
    found = [levels for levels in filter(could_be_entity, candidates) if has_alike_rows(levels, evidence)]

    def closeness(levels: Levels) -> tuple[float, float]:
        target = evidence.of_target(levels, ordered=False)
        return round(target + float(evidence.of_features(levels).mean()), 1), -len(levels)

    return max(found, key=closeness, default=None)


def is_id_like_years(levels: Levels, evidence: Evidence) -> bool:
    """Whether numbers such as 2001, 2002 and 2003 are ids: the features stay with them, in no order."""
    if not levels.is_number or levels.values[-1] >= 10_000 or len(levels) < 5:
        return False
    varies_within = evidence.of_features(replace(levels, kind="text")) < 1 - 1e-9  # unlike a year's growth
    return bool(np.mean((evidence.of_features(levels) >= 0.6) & varies_within) >= 0.4)


def has_alike_rows(levels: Levels, evidence: Evidence) -> bool:
    """Whether the levels are individuals, and not categories or amounts.

    A category may shift the target or some features. The fewer and larger the levels, the more it takes.
    """
    rows = levels.counts.sum()
    if len(levels) < 5 or levels.rows_per_level < 1.1 or levels.counts.max() > LARGEST_LEVEL * rows:
        return False
    if len(levels) >= MANY_LEVELS and levels.counts.max() > (rows - len(levels)) / 2 > 5:
        return False  # most repeats are of one value, such as an amount of 0
    many = len(levels) >= max(MANY_LEVELS, levels.rows_per_level)
    small = many and levels.rows_per_level <= FEW_ROWS_EACH
    features = evidence.of_features(levels)
    needed = 0.9 if len(levels) < FEWEST_LEVELS else 0.7
    if np.mean(features >= (0.3 if many else needed)) > 0.5:
        return True
    # Ids may be numbered class by class, so that neighbours agree. Equal counts give them away.
    is_even = levels.dispersion < 0.3 and levels.rows_per_level >= 2
    target = evidence.of_target(levels, ordered=levels.is_number and not is_even)
    if (many and target >= 0.98) or (small and target >= 0.5):
        return True
    recognisable = (features >= 0.5) if small else (features >= 0.8) & (features < 1 - 1e-9)
    if len(levels) < FEWEST_LEVELS:
        return target >= 0.9 and bool(recognisable.sum() >= 2)
    return target >= 0.15 and bool(recognisable.any())


def features_persist(levels: Levels, evidence: Evidence) -> bool:
    return bool(evidence.of_features(levels).mean() >= 0.2)


def _outranks(levels: Levels, other: Levels, evidence: Evidence) -> bool:
    """Whether `levels` is the likelier entity of a pair: features follow it, or else it has more values."""
    if not could_be_entity(other):
        return True
    # What is constant within a level may as well be a period's, such as growth.
    own, others = (evidence.of_features(each) for each in (levels, other))
    lead = np.mean(own * (own < 1 - 1e-9)) - np.mean(others * (others < 1 - 1e-9))
    return bool(lead > 0 if abs(lead) > 0.1 else len(levels) >= len(other))


def _is_part_of_year(levels: Levels, evidence: Evidence) -> bool:
    """A series with a column of years and one of months is no panel of twelve entities."""
    if len(levels) not in (2, 4, 12):
        return False
    if levels.kind == "text":
        return all(read_period(f"2000 {value}") for value in levels.values)
    return list(levels.values) == list(range(1, len(levels) + 1)) and not features_persist(levels, evidence)


def _is_measure(levels: Levels, evidence: Evidence) -> bool:
    """Whether the target follows the numbers smoothly, as it does age in a table by age and year."""
    if not levels.is_number or len(levels) > 200:
        return False
    plain = evidence.of_target(levels, ordered=False)
    smooth = 0.05 < plain < 0.98 and evidence.of_target(levels) < plain / 5
    return smooth and not features_persist(levels, evidence)
