"""Which column holds the period: one that is unique with the entity, or that a series or shocks follow."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from tuner.data.dependence import Evidence, has_shocks, moves_with
from tuner.data.find_entity import CLEAR_KEY, FAIR_KEY, LEAST_FILLED, key_strength
from tuner.data.levels import Levels
from tuner.data.periods import Periods, parse_periods
from tuner.data.settings import DataSettings
from tuner.errors import InputError

FEW_YEARS = 20  # years of birth or of founding spread wider
FEW_PERIODS = 120
MOST_LABELS = 50_000  # more are row ids
FEWEST_LABELS = 8  # fewer unnumbered labels for each entity are more likely products or scenarios
FEWEST_FIGURES = 5
MONTHS = 12
STAMPS = ((6e8, 2.5e9), (6e11, 2.5e12))  # seconds or milliseconds since 1970, from 1989 to 2049
YEAR = r"((?:19|20)[0-9]{2})"
LAST_NUMBER = r"([0-9]+)[^0-9]*$"


class PeriodColumn(NamedTuple):
    name: str
    is_readable: bool  # whether `parse_periods` reads it; if not, its values only have an order
    is_feature: bool = False  # it is a measure, such as growth, in a panel that has lost its periods


def period_of_panel(
    entity: Levels, candidates: list[Levels], evidence: Evidence, settings: DataSettings
) -> PeriodColumn | None:
    """The column in which each entity has each value once."""
    keyed = []  # calendars come first, then counters and labels, then measures
    for levels in candidates:
        if levels.name == entity.name or levels.filled_share < LEAST_FILLED:
            continue
        ordinals = _ordinals(levels, settings, entity) if levels.is_calendar else None
        if ordinals is not None:
            strength = key_strength(entity.codes, ordinals)
            is_dense = len(pd.unique(ordinals)) <= 3 * entity.counts.max()
            if strength >= FAIR_KEY or (strength > 0 and is_dense):
                keyed.append((2, strength, PeriodColumn(levels.name, True)))
        elif _could_count_periods(levels) and np.median(entity.counts) <= len(levels):
            strength = key_strength(entity.codes, levels.codes)
            if strength >= CLEAR_KEY:
                readable = levels.kind != "fraction" and _ordinals(levels, settings, entity) is not None
                is_feature = levels.kind == "fraction" and not levels.is_evenly_spaced
                keyed.append(
                    (0 if is_feature else 1, strength, PeriodColumn(levels.name, readable, is_feature))
                )
    if keyed:
        return max(keyed, key=lambda found: found[:2])[2]
    varying = [levels for levels in candidates if not levels.is_constant_within(entity.codes, 0.05)]
    if period := _period_of_cross_sections(varying, evidence, settings):
        return period
    figures = (levels for levels in varying if is_figure_of_periods(levels, evidence))
    return next((PeriodColumn(levels.name, False, is_feature=True) for levels in figures), None)


def period_without_entity(
    candidates: list[Levels], evidence: Evidence, settings: DataSettings
) -> PeriodColumn | None:
    """The period of a single series, or of rows that each period draws afresh, such as new loans."""
    once_each = [levels for levels in candidates if levels.rows_per_level < 1.1 and levels.filled_share > 0.9]
    for levels in sorted(once_each, key=lambda levels: not levels.is_calendar):
        if not levels.is_calendar and not levels.is_evenly_spaced:
            if (order := _order_of_rows(levels)) is not None and evidence.is_series_along(order):
                return PeriodColumn(levels.name, False)
            continue
        ordinals = None if levels.kind == "fraction" else _ordinals(levels, settings)
        if levels.is_calendar and ordinals is not None and _fills_its_span(ordinals[ordinals >= 0]):
            return PeriodColumn(levels.name, True)
        if evidence.is_series_along(np.argsort(levels.codes, kind="stable")):
            return PeriodColumn(levels.name, ordinals is not None)
    return _period_of_cross_sections(candidates, evidence, settings)


def is_figure_of_periods(levels: Levels, evidence: Evidence) -> bool:
    """Whether a fraction marks sets of rows whose target differs by more than its effect explains.

    Growth does so in a table that has lost its periods, which are about equally full. States or products,
    which may have a rate each too, are a few large ones and many small.
    """
    if levels.kind != "fraction" or len(levels) < FEWEST_FIGURES:
        return False
    if np.quantile(levels.counts, 0.25) < max(3, levels.rows_per_level / 3) or not evidence.of_target(levels):
        return False
    known = levels.codes >= 0
    may_turn = levels.is_evenly_spaced or len(levels) > FEWEST_LABELS
    return has_shocks(levels.codes[known], [outcome[known] for outcome in evidence.outcomes], may_turn)


def ordered_periods(column: pd.Series) -> Periods:
    """Steps for labels that are no calendar's: by the numbers in them, or else as they first appear."""
    codes, labels = pd.factorize(column)
    levels = Levels.of(column)
    if levels.kind == "text":
        if (numbers := _numbers_in(labels)) is not None:
            codes = numbers.argsort(kind="stable").argsort()[codes]
    elif levels.kind != "fraction" or levels.is_evenly_spaced:
        codes = levels.codes
    return Periods(codes.astype(np.int64) + 1, "step")


def _numbers_in(labels: pd.Index) -> np.ndarray | None:
    """Numbers that order labels: the last in "wave 3", both in "2019 round 2", the year in "août 2019"."""
    years = labels.str.extract(YEAR)[0].astype(float)
    beside_year = labels.str.replace(YEAR, "", regex=True).str.extract(LAST_NUMBER)[0].astype(float)
    if years.notna().all() and beside_year.isna().all():
        return years.to_numpy() if years.value_counts().max() <= MONTHS else None
    numbers = years * (beside_year.max() + 1) + beside_year
    if numbers.isna().any():
        numbers = labels.str.extract(LAST_NUMBER)[0].astype(float)
    return numbers.to_numpy() if numbers.notna().all() and numbers.is_unique else None


def _order_of_rows(levels: Levels) -> np.ndarray | None:
    """The order that numbered labels give, or a computer's time stamps."""
    numbers = None
    if levels.kind == "text" and len(levels) <= MOST_LABELS:
        numbers = _numbers_in(levels.values)
    elif levels.kind == "whole" and any(
        low < levels.values[0] < levels.values[-1] < high for low, high in STAMPS
    ):
        numbers = levels.values.to_numpy()
    return None if numbers is None else np.argsort(numbers[levels.codes], kind="stable")


def _ordinals(levels: Levels, settings: DataSettings, entity: Levels | None = None) -> np.ndarray | None:
    """Each row's period counted from 0, and -1 for a blank. None if the column cannot be read as periods."""
    dated = levels.codes >= 0
    try:
        periods = parse_periods(
            pd.Series(levels.values.take(levels.codes[dated])),
            day_first=settings.day_first,
            frequency=settings.frequency,
            entities=entity.codes[dated] if entity else None,
        )
    except InputError:
        return None
    ordinals = np.full(len(dated), -1)
    ordinals[dated] = periods.ordinals - periods.ordinals.min()
    return ordinals


def _could_count_periods(levels: Levels) -> bool:
    numbered = levels.kind == "text" and bool(levels.values.str.contains(r"\d").all())
    counter = levels.kind == "whole" and levels.is_evenly_spaced
    return len(levels) >= (3 if numbered or counter else FEWEST_LABELS) and levels.rows_per_level >= 2


def _fills_its_span(ordinals: np.ndarray) -> bool:
    return len(pd.unique(ordinals)) > np.ptp(ordinals) / 2


def _period_of_cross_sections(
    candidates: list[Levels], evidence: Evidence, settings: DataSettings
) -> PeriodColumn | None:
    """A year of birth also repeats and bears on the target, but smoothly, and no column swings with it."""
    dated = [levels for levels in candidates if levels.is_calendar and levels.filled_share >= 0.95]
    for levels in sorted(dated, key=len, reverse=True):
        if len(levels) < 2 or (ordinals := _ordinals(levels, settings)) is None:
            continue
        known = ordinals >= 0
        periods, outcomes = ordinals[known], [outcome[known] for outcome in evidence.outcomes]
        counts = np.unique(periods, return_counts=True)[1]
        regular = _fills_its_span(periods) and counts.min() >= max(3, np.median(counts) / 5)
        are_years = levels.is_number and levels.values[-1] < 10_000
        if are_years:
            plain = regular and len(counts) <= FEW_YEARS and moves_with(periods, outcomes)
        else:
            plain = regular and 2 < len(counts) <= FEW_PERIODS
        if plain or any(_swings_with(levels, other) for other in candidates) or has_shocks(periods, outcomes):
            return PeriodColumn(levels.name, True)
    return _counter_of_shocks(candidates, evidence, settings)


def _counter_of_shocks(
    candidates: list[Levels], evidence: Evidence, settings: DataSettings
) -> PeriodColumn | None:
    """Steps, or labels such as "wave 3", whose shocks to the target a column such as growth gives away."""
    for levels in candidates:
        if levels.filled_share < 0.95 or levels.rows_per_level < 2 or len(levels) > MOST_LABELS:
            continue
        is_counter = levels.kind == "whole" and levels.is_evenly_spaced
        is_numbered = levels.kind == "text" and _numbers_in(levels.values) is not None
        if (
            (is_counter or is_numbered)
            and any(_gives_shocks_away(other, levels, evidence) for other in candidates)
            and evidence.of_features(levels).min() < 0.5  # or else it is an id, and its rows are alike
        ):
            return PeriodColumn(levels.name, _ordinals(levels, settings) is not None)
    return None


def _gives_shocks_away(column: Levels, period: Levels, evidence: Evidence) -> bool:
    """Whether a column has one number per period, and the target differs by more than its effect explains."""
    if column is period or not column.is_number or not 4 <= len(column) <= len(period):
        return False
    if not column.is_constant_within(period.codes, 0.02):
        return False
    known = (column.codes >= 0) & (period.codes >= 0)
    outcomes = [outcome[known] for outcome in evidence.outcomes]
    steps = ordered_periods(pd.Series(period.values)).ordinals[period.codes]
    # A band of ages and its mean age rise together, and may act through a U.
    rise_together = not _goes_up_and_down(column.codes[known], steps[known])
    if column.kind == "whole" and (rise_together or period.is_number or len(column) < 0.8 * len(period)):
        return False  # a second code, or a parent's
    return has_shocks(column.codes[known], outcomes, may_turn=rise_together)


def _swings_with(period: Levels, other: Levels) -> bool:
    """Whether `other` has one number per period that goes up and down, as growth does and age does not."""
    if not other.is_number or len(other) < 4 or len(other) > len(period) or period.rows_per_level < 2:
        return False
    if not other.is_constant_within(period.codes):
        return False
    known = (period.codes >= 0) & (other.codes >= 0)
    # A month or a weekday that was taken from a date of birth goes up and down too, but is whole.
    return other.kind == "fraction" and _goes_up_and_down(other.codes[known], period.codes[known], turns=2)


def _goes_up_and_down(values: np.ndarray, periods: np.ndarray, turns: int = 1) -> bool:
    steps = np.sign(np.diff(pd.Series(values).groupby(periods).first()))
    return int(np.count_nonzero(np.diff(steps[steps != 0]))) >= turns
