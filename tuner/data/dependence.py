"""Measures of how alike rows are: within a group, within a period, or along an order.

All work on ranks, so that no outlier decides a role, and all answer "no" where chance could explain a result.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
lazy from scipy.optimize import isotonic_regression
lazy from scipy.special import fdtrc

from tuner.data.levels import Levels, kind_of

MOST_COLUMNS = 24  # of a wide table, as evidence
MOST_CLASSES = 8
MOST_ROWS = 50_000
RANK_GRID = 2000
STANDARD_ERRORS = 4.0
SIGNIFICANCE = 1e-4
PERIOD_BINS = (24, 4)  # neighbouring periods are also judged together, which finds slow movements
FAR_LAG = 8


def ranks(column: pd.Series) -> np.ndarray:
    """Ranks between 0 and 1, with blanks in the middle. Categories are ranked in alphabetical order."""
    values = column.to_numpy(float) if is_numeric_dtype(column) else pd.factorize(column, sort=True)[0]
    known = values[np.isfinite(values)]
    if not len(known):
        return np.full(len(values), 0.5)
    if len(known) > RANK_GRID:
        known = np.append(np.random.default_rng(0).choice(known, RANK_GRID), [known.min(), known.max()])
    grid, counts = np.unique(known, return_counts=True)
    return np.nan_to_num(np.interp(values, grid, (counts.cumsum() - counts / 2) / len(known)), nan=0.5)


def outcome_columns(targets: pd.DataFrame) -> list[np.ndarray]:
    """The target as numbers: its ranks, or an indicator for each of its commonest classes."""
    columns = []
    for _, target in targets.items():
        if is_numeric_dtype(target) or target.dtype.kind == "M":
            columns.append(ranks(target))
        else:
            commonest = target.value_counts().index[:MOST_CLASSES]
            columns += [(target == label).to_numpy(float) for label in commonest]
    return columns


def persistence(groups: np.ndarray, values: np.ndarray, ordered: bool = False) -> float:
    """The share of the variance of `values` that lies between groups; 0 if that could be chance.

    With `ordered`, what neighbouring groups share does not count. That tells an id from a measure:
    people aged 40 are as like those aged 41 as like each other, but bank 40 is not like bank 41.
    """
    groups, values = _some_groups(groups, values)
    counts = np.bincount(groups)
    repeated = values[counts[groups] > 1]
    sums, counts = np.bincount(groups, values)[counts > 0], counts[counts > 0]
    repeats = len(values) - len(counts)
    if repeats == 0 or len(counts) < 2 or np.ptp(values) == 0:
        return 0.0
    total, means = values.var(), sums / counts
    within = max(values @ values - sums @ means, 0.0) / repeats
    share = 1 - within / total
    # Rows of a column that is nearly always the same agree by chance, and so tell less.
    diversity = 1 - np.mean(repeated == np.median(values)) ** 2
    if share * np.sqrt(repeats * diversity * len(values) / len(counts)) < STANDARD_ERRORS:
        return 0.0
    if ordered:
        precision = 1 / (1 / counts[1:] + 1 / counts[:-1])
        between = (np.mean(precision * np.diff(means) ** 2) - within) / (2 * precision.mean())
        share = min(share, between / total) if between > share * total / 3 else 0.0
    return float(max(share, 0.0))


def _some_groups(groups: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that have a group; in a long table, those of every so-manyth group."""
    stride = max(1, min(len(groups) // MOST_ROWS, groups.max(initial=0) // 500))
    kept = groups >= 0 if stride == 1 else (groups >= 0) & (groups % stride == 0)
    return groups[kept], values[kept]


def moves_with(periods: np.ndarray, outcomes: list[np.ndarray]) -> bool:
    """Whether an outcome's mean differs between periods by more than chance."""
    return any(
        _differs(bins, outcome - outcome.mean(), len(outcomes))
        for bins in _binnings(periods)
        for outcome in outcomes
    )


def has_shocks(periods: np.ndarray, outcomes: list[np.ndarray], may_turn: bool = True) -> bool:
    """Whether an outcome's mean goes up and down between periods, beyond what one peak or dip explains.

    Age acts through a slope, a threshold or a U. The periods' shocks take no such shape.
    Without `may_turn`, only a rise or a fall explains anything.
    """
    for bins in _binnings(periods):
        sizes = np.bincount(bins)
        for outcome in outcomes:
            means = np.bincount(bins, outcome) / sizes
            if _differs(bins, outcome - _smooth_curve(means, sizes, may_turn)[bins], len(outcomes)):
                return True
    return False


def marks_local_shocks(column: Levels, periods: np.ndarray, outcomes: list[np.ndarray]) -> bool:
    """Whether equal values tend to be of one period and to share the outcome, as a country's growth does."""
    known = column.codes >= 0
    periods = periods[known]
    cells = pd.factorize(column.codes[known] * (periods.max() + 1) + periods)[0]
    by_chance = pairs_in(column.counts) * pairs_in(np.bincount(periods)) / pairs_in(np.array([len(periods)]))
    if pairs_in(np.bincount(cells)) < 1.5 * by_chance:
        return False
    return any(persistence(cells, outcome[known]) > 0 for outcome in outcomes)


def pairs_in(counts: np.ndarray) -> float:
    """How many pairs of rows lie in one group, given the groups' sizes."""
    return float(np.sum(counts * (counts - 1.0)) / 2)


def _binnings(periods: np.ndarray) -> list[np.ndarray]:
    """Each row's period counted from 0, and then its stretch of periods."""
    distinct, place = np.unique(periods, return_inverse=True)
    return [place, *(place * bins // len(distinct) for bins in PERIOD_BINS if bins < len(distinct))]


def _smooth_curve(means: np.ndarray, sizes: np.ndarray, may_turn: bool) -> np.ndarray:
    """The closest curve that rises or falls, and with `may_turn` then does the reverse."""

    def fitted(part: slice, rises: bool) -> np.ndarray:
        return np.asarray(isotonic_regression(means[part], weights=sizes[part], increasing=rises).x)

    curves = [fitted(slice(None), rises) for rises in (True, False)]
    if may_turn and len(means) > 1:
        curves += [
            np.concatenate([fitted(slice(turn), rises), fitted(slice(turn, None), not rises)])
            for turn in np.unique(np.linspace(1, len(means) - 1, PERIOD_BINS[0]).astype(int))
            for rises in (True, False)
        ]
    return min(curves, key=lambda curve: sizes @ (means - curve) ** 2)


def _differs(bins: np.ndarray, residual: np.ndarray, tests: int) -> bool:
    """An analysis of variance, as one of so many tests."""
    sizes = np.bincount(bins)
    free_between, free_within = len(sizes) - 1, len(bins) - len(sizes)
    if free_between < 1 or free_within < len(sizes):
        return False
    between = np.sum(np.bincount(bins, residual) ** 2 / sizes)
    within = max(residual @ residual - between, 1e-9)
    return bool(
        fdtrc(free_between, free_within, between * free_within / (within * free_between))
        < SIGNIFICANCE / tests
    )


def _drifts(values: np.ndarray, plainly: bool) -> bool:
    """Whether values are clearly nearer to the next one than to those further on, without being sorted."""
    steps, far = np.diff(values), (values[FAR_LAG:] - values[:-FAR_LAG]) ** 2
    if (steps >= 0).all() or (steps <= 0).all():
        return False
    near = np.sort(steps**2)
    if plainly:  # much as a random walk, whose ratio is 8, and not by the few jumps of a sorted table
        return bool(far.mean() > 4 * near.mean() and near[-len(near) // 10 :].sum() < 0.7 * near.sum())
    return bool(far.mean() > near.mean() * max(1.5, 1 + 5 / np.sqrt(max(int(np.count_nonzero(far)), 1))))


@dataclass(frozen=True, eq=False)
class Evidence:
    """A table's features and target, against which a column's claim to a role is tested."""

    features: pd.DataFrame
    targets: pd.DataFrame

    @cached_property
    def outcomes(self) -> list[np.ndarray]:
        return outcome_columns(self.targets)

    @cached_property
    def _ranks(self) -> dict[str, np.ndarray]:
        names = self.features.columns
        some = names[np.unique(np.linspace(0, len(names) - 1, min(len(names), MOST_COLUMNS)).astype(int))]
        ranked = {name: ranks(self.features[name]) for name in some}
        return {name: values for name, values in ranked.items() if np.ptp(values) > 0}

    @cached_property
    def _fractions(self) -> set[str]:
        return {name for name in self._ranks if kind_of(self.features[name]) == "fraction"}

    def of_target(self, levels: Levels, ordered: bool | None = None) -> float:
        """The target's persistence within the levels."""
        ordered = levels.is_number if ordered is None else ordered
        shares = [persistence(levels.codes, outcome, ordered) for outcome in self.outcomes]
        return float(np.mean(shares)) if shares else 0.0

    def of_features(self, levels: Levels) -> np.ndarray:
        """Each feature's persistence within the levels. Labels that follow from the level say nothing."""
        shares = []
        for name, values in self._ranks.items():
            if name != levels.name:
                codes = np.where(self.features[name].isna(), -1, levels.codes)
                share = persistence(codes, values)
                if share < 1 - 1e-9 or name in self._fractions:
                    ordered = share > 0 and levels.is_number
                    shares.append(persistence(codes, values, ordered) if ordered else share)
        return np.array(shares or [0.0])

    def is_series_along(self, order: np.ndarray, plainly: bool = False) -> bool:
        """Whether the target and a fair part of the features drift along these rows, as a series does."""
        if len(order) < 4 * FAR_LAG or not any(_drifts(outcome[order], plainly) for outcome in self.outcomes):
            return False
        drifting = sum(_drifts(values[order], plainly) for values in self._ranks.values())
        return drifting >= max(1, len(self._ranks) / 4)
