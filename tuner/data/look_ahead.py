"""Recognising a label that looks ahead, such as "fails within a year", from the runs that it makes."""

import numpy as np
import pandas as pd

FEWEST_LEAVERS = 2
FEWEST_RUNS = 6


def find_window(entities: np.ndarray, periods: np.ndarray, label: pd.Series) -> int:
    """How many periods ahead a label of two classes looks; 0 if it shows no sign of that.

    Each event marks the periods before it. So the marked rows are the last of entities that then leave,
    or, where entities carry on, they come in runs of one length.
    """
    known = label.notna().to_numpy()
    codes, classes = pd.factorize(label[known])
    if len(classes) != 2:
        return 0
    order = np.lexsort((periods[known], entities[known]))
    rows = pd.DataFrame({"entity": entities[known][order], "period": periods[known][order]})
    rarer = int(codes.mean() <= 0.5)
    for marked in (rarer, 1 - rarer):
        runs = _runs(rows, codes[order] == marked)
        if window := _window_before_leaving(runs, rows["period"].max()) or _window_of_even_runs(runs):
            return window
    return 0


def _runs(rows: pd.DataFrame, marked: np.ndarray) -> pd.DataFrame:
    """Each unbroken run of marked rows: its periods, and how far off its entity's rows on either side are."""
    entity, period = rows["entity"].to_numpy(), rows["period"].to_numpy()
    steps = np.where(entity[1:] == entity[:-1], np.diff(period), np.inf)
    before, after = np.append(np.inf, steps), np.append(steps, np.inf)
    first = marked & (np.isinf(before) | ~np.roll(marked, 1))
    last = marked & (np.isinf(after) | ~np.roll(marked, -1))
    length = period[last] - period[first] + 1
    return pd.DataFrame(
        {"end": period[last], "length": length, "before": before[first], "after": after[last]}
    )


def _window_before_leaving(runs: pd.DataFrame, last_period: int) -> int:
    is_last = np.isinf(runs["after"])
    ended = runs["end"] < last_period
    begun = runs[is_last & np.isfinite(runs["before"])]  # a label that never changes has no window
    if (
        (is_last & ended).sum() < FEWEST_LEAVERS
        or is_last[ended].mean() < 0.75
        or len(begun) < FEWEST_LEAVERS
    ):
        return 0
    if len(begun) < 0.1 * is_last.sum():
        return 0
    return int(np.quantile(runs["length"][is_last], 0.98, method="higher"))


def _window_of_even_runs(runs: pd.DataFrame) -> int:
    """A state that merely lasts has runs of any length. Windows may overlap, but none is short."""
    lengths = runs["length"][(runs["before"] == 1) & (runs["after"] == 1)].to_numpy()
    if len(lengths) < FEWEST_RUNS:
        return 0
    usual = int(np.bincount(lengths).argmax())
    even = np.mean(lengths == usual) >= 0.4 and np.mean(lengths < usual) <= 0.05
    return usual if usual > 1 and even else 0
