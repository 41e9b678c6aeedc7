"""Simulated panels in which only memory can predict anything, and a memoriser to judge their folds."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from tuner.data.assembly import assemble
from tuner.data.settings import DataSettings, ValidationSettings
from tuner.data.validation import plan_validation

ID_STYLES = {
    "number": lambda ids: ids + 1,
    "sparse": lambda ids: 10_000 + ids * 7919 % 90_001,
    "like years": lambda ids: ids + 1901,
    "text": lambda ids: np.array([f"Caja {number}" for number in ids], object),
    "padded": lambda ids: np.array([f"{n:05}" if at % 3 else str(n) for at, n in enumerate(ids)], object),
    "shouted": lambda ids: np.array(
        [f"KASSE  {n}" if at % 3 else f"Kasse {n}" for at, n in enumerate(ids)], object
    ),
}
PERIOD_STYLES = {
    "year": lambda at: 1995 + at,
    "quarter": lambda at: pd.period_range("2001Q1", periods=99, freq="Q").astype(str)[at],
    "date": lambda at: pd.date_range("2001-03-31", periods=99, freq="QE")[at],
    "compact": lambda at: (
        pd.date_range("2001-01-31", periods=99, freq="ME").strftime("%Y%m%d").astype(int)[at]
    ),
    "step": lambda at: at + 1,
    "wave": lambda at: np.array([f"ola {number + 1}" for number in at], object),
}


def panel(random, count=80, periods=6, ids="number", period="year", classes=2):
    """Ratios that tell entities apart, and a random class, or else a level, for each entity."""
    who, when = np.repeat(np.arange(count), periods), np.tile(np.arange(periods), count)
    ratios = random.normal(size=(count, 4))[who] + random.normal(0, 0.1, (len(who), 4))
    frame = pd.DataFrame(ratios).add_prefix("r").assign(who=ID_STYLES[ids](who))
    if period:
        frame["when"] = PERIOD_STYLES[period](when)
    if classes:
        return frame.assign(y=random.permutation(np.arange(count) % classes)[who])
    return frame.assign(y=random.normal(size=count)[who] + random.normal(0, 0.2, len(who)))


def failing(random, count=200, periods=20, window=4, hazard=0.03):
    """Entities that fail at random and then leave. `y` marks the `window` periods before."""
    frame = panel(random, count, periods, period="quarter")
    left = random.geometric(hazard, count)[frame.who - 1] - np.tile(np.arange(periods), count)
    return frame.assign(y=(left <= window).astype(int))[left > 0].reset_index(drop=True)


def firms(random, rows=400):
    """One row for each firm, with a real signal in `r0`."""
    frame = pd.DataFrame(random.normal(size=(rows, 4))).add_prefix("r")
    return frame.assign(y=(frame.r0 + random.normal(0, 0.7, rows) > 0.7).astype(int))


def planned(frame, outer=None, inner=None, **data):
    assembled = assemble(DataSettings(**{"target": "y", **data}), frame)
    settings = ValidationSettings(outer=outer or {}, inner=inner or {})
    return assembled, plan_validation(assembled.dataset, settings, 0)


def memory_score(dataset, splits):
    """How well the nearest training row predicts: the correlation of the targets, or Cohen's kappa."""
    points = pd.get_dummies(dataset.features).astype(float)
    points = ((points - points.mean()) / points.std()).fillna(0).to_numpy()
    target = dataset.about["target"].to_numpy()
    truth = np.concatenate([target[test] for _, test in splits])
    guess = np.concatenate(
        [target[train][KDTree(points[train]).query(points[test])[1]] for train, test in splits]
    )
    if dataset.classes is None:
        return np.corrcoef(truth, guess)[0, 1]
    chance = sum(np.mean(truth == code) * np.mean(guess == code) for code in range(dataset.n_classes))
    return (np.mean(truth == guess) - chance) / (1 - chance)


def every_split(validation):
    folds = [None, *range(len(validation.outer_splits))]
    return [*validation.outer_splits, *(split for fold in folds for split in validation.inner_splits(fold))]


def are_apart(values, splits):
    return all(set(values[train]).isdisjoint(values[test]) for train, test in splits)
