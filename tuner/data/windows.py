"""Recognising a target that looks ahead from its values: next year's mean, or a column's later value."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from tuner.data.dependence import MOST_COLUMNS, MOST_ROWS, outcome_columns

LONGEST_WINDOW = 24
# A window's echo is 0.5, and less with noise on top or when it is cut into classes.
PLAIN_ECHO = 0.33
FAINT_ECHO = 0.08
NOISE_ECHO = 0.4  # changes that the very next period reverses so much are of values that do not overlap
STANDARD_ERRORS = 3.3
FEWEST_PAIRS = 30


class Reach(NamedTuple):
    periods: int  # how far the target looks ahead; 0 if it shows no sign of that
    lags: dict[str, int]  # the columns that hold the target of so many periods earlier


class _Rows:
    """Whole entities of a panel, with a way to look up their other periods."""

    def __init__(self, entities: np.ndarray, periods: np.ndarray) -> None:
        keys = entities * (np.ptp(periods) + 1 + 3 * LONGEST_WINDOW) + periods
        sampled = np.flatnonzero(entities % max(1, min(len(keys) // MOST_ROWS, entities.max())) == 0)
        distinct, first = np.unique(keys[sampled[: 4 * MOST_ROWS]], return_index=True)
        self.kept, self._keys = sampled[first], pd.Index(distinct)
        self.periods = periods[self.kept]

    def later(self, values: np.ndarray, steps: int) -> np.ndarray:
        """Each row's value that many periods on, along the first axis; NaN if there is no such row."""
        places = self._keys.get_indexer(self._keys + steps)
        found = values[places].astype(float)
        found[places < 0] = np.nan
        return found

    def change(self, values: np.ndarray, steps: int = 1) -> np.ndarray:
        return np.asarray(values - self.later(values, -steps))


def find_reach(
    entities: np.ndarray, periods: np.ndarray, target: pd.Series, others: pd.DataFrame, presume_ahead: bool
) -> Reach:
    """How far a target looks ahead.

    The values of a window over the next periods are those of one over the last, only shifted. Blanks or
    another column may tell which it is. Where nothing does, `presume_ahead` decides.
    """
    rows = _Rows(entities, periods)
    target, others = target.iloc[rows.kept], others.iloc[rows.kept].select_dtypes("number")
    is_blank = target.isna().to_numpy()
    outcomes = [np.where(is_blank, np.nan, outcome) for outcome in outcome_columns(target.to_frame())]
    window = _window_of(rows, outcomes)
    is_measure = target.dtype.kind in "if" and target.nunique() > 3
    values = target.to_numpy(float) if is_measure else None
    lags = {} if values is None else _lags_among(rows, values, others)

    if window and not _ends_blank(rows, is_blank, 1):
        trails = _ends_blank(rows, is_blank, -1) or (
            values is not None and _sums_a_column(rows, values, others, window)
        )
        window = window if presume_ahead and not trails else 0
    # Next year's value of a column is the same as a target whose lag that column is. A lag starts blank.
    shifts = [lag for name, lag in lags.items() if not _ends_blank(rows, others[name].isna().to_numpy(), -1)]
    shift = min(shifts, default=0)
    countdown = 0 if values is None else _countdown(rows, values)
    return Reach(max(window, countdown, shift if shift > 1 else 0), lags)


def _countdown(rows: _Rows, target: np.ndarray) -> int:
    """The longest wait, if the target is the time left until an event: it falls by a step each period."""
    changes = rows.change(target)
    changes = changes[np.abs(changes) > 0]
    if len(changes) < FEWEST_PAIRS or (step := -np.median(changes)) <= 0:
        return 0
    is_steady = np.isclose(-changes, step, rtol=0.05).mean() > 0.9
    return round((np.nanmax(target) - np.nanmin(target)) / step) + 1 if is_steady else 0


def _window_of(rows: _Rows, outcomes: list[np.ndarray]) -> int:
    """What enters a window leaves it again, so its changes echo, reversed, at exactly its length.

    Persistence that fades leaves no echo. A cycle's is broad, and a season's returns with the same sign.
    """
    changes = [rows.change(outcome) for outcome in outcomes]
    echoes, errors = _echoes(rows, changes)
    if echoes[1] < -NOISE_ECHO:
        return 0
    # Where what the window sums is itself persistent, only the changes' changes echo clearly.
    bends = [rows.change(change) for change in changes]
    return _sharp_echo(echoes, errors, PLAIN_ECHO) or _sharp_echo(*_echoes(rows, bends), FAINT_ECHO)


def _sharp_echo(echoes: np.ndarray, errors: np.ndarray, least: float) -> int:
    """The lag at which alone the values are reversed; 0 if there is none."""
    lag = 2 + int(np.argmin((echoes + STANDARD_ERRORS * errors)[2:-1]))
    depth = -echoes[lag]
    beside = min(0, echoes[lag + 1], echoes[lag - 1] if lag > 2 else 0)
    is_clear = depth > max(least if lag > 2 else PLAIN_ECHO, STANDARD_ERRORS * errors[lag])
    is_sharp = -beside < depth / 3
    is_seasonal = (echoes - 1.5 * errors)[2:].max() > 0.7 * depth
    return lag if is_clear and is_sharp and not is_seasonal else 0


def _echoes(rows: _Rows, columns: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The autocorrelation at each lag, and its standard error."""
    echoes, errors = np.zeros(LONGEST_WINDOW + 2), np.full(LONGEST_WINDOW + 2, np.inf)
    periods = pd.factorize(rows.periods)[0]
    values = np.column_stack([_less_common_shocks(column, rows.periods) for column in columns])
    for lag in range(1, len(echoes)):
        earlier = rows.later(values, -lag)
        paired = np.isfinite(values[:, 0] + earlier[:, 0])
        now, then = values[paired], earlier[paired]
        if len(now) >= FEWEST_PAIRS and (scale := np.sqrt(np.sum(now**2) * np.sum(then**2))):
            products = (now * then).sum(axis=1) / scale
            echoes[lag] = products.sum()
            # Entities that answer the same shocks are no independent evidence.
            by_period = np.linalg.norm(np.bincount(periods[paired], products - products.mean()))
            by_row = np.sqrt((1 + 2 * echoes[1] ** 2) / len(now))
            errors[lag] = max(by_row, by_period)
    return echoes, errors


def _less_common_shocks(values: np.ndarray, periods: np.ndarray) -> np.ndarray:
    """A few periods' shocks to all entities would echo by chance."""
    by_period = pd.Series(values).groupby(periods)
    return np.where(by_period.transform("count") > 2, values - by_period.transform("mean"), values)


def _ends_blank(rows: _Rows, is_blank: np.ndarray, side: int) -> bool:
    """Whether a column is blank in the last period, or with a `side` of -1 the first, and mostly filled."""
    edge = rows.periods.max() if side > 0 else rows.periods.min()
    return bool(is_blank[rows.periods == edge].mean() > 0.9 and is_blank.mean() < 0.7)


def _sums_a_column(rows: _Rows, target: np.ndarray, others: pd.DataFrame, window: int) -> bool:
    """Whether the target is the sum or mean of a column's latest values, or its change."""
    columns = others.iloc[:, : 4 * MOST_COLUMNS].to_numpy(float)
    spans = pd.DataFrame(rows.change(columns, window))
    spans = spans.loc[:, spans.std() > 0]
    with np.errstate(all="ignore"):
        return any((spans.corrwith(pd.Series(own)) > 0.95).any() for own in (rows.change(target), target))


def _lags_among(rows: _Rows, target: np.ndarray, others: pd.DataFrame) -> dict[str, int]:
    lags: dict[str, int] = {}
    columns = others.to_numpy(float)
    for lag in range(1, LONGEST_WINDOW + 1):
        earlier = rows.later(target, -lag)
        # Where the target stands still, any copy of it would pass for a lag.
        probed = np.flatnonzero(np.abs(earlier - target) > 0.05 * np.nanstd(target))[:500]
        if len(probed) >= FEWEST_PAIRS:
            errors = np.abs(columns[probed] - earlier[probed, None])
            matches = (errors <= 0.02 * np.median(np.abs(earlier - target)[probed])).mean(axis=0)
            lags = dict.fromkeys(others.columns[matches > 0.9], lag) | lags
    return lags
