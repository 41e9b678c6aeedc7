"""`tuner predictions`: a study's held-out predictions, one row for each tested row of each repeat."""

import numpy as np
import pandas as pd

from tuner.data.dataset import Dataset
from tuner.errors import InputError
from tuner.store.layout import Version
from tuner.store.snapshot import OuterPredictions, load_dataset, load_predictions


def predictions_frame(version: Version) -> pd.DataFrame:
    """Every entry's held-out predictions, beside the truth.

    Returns
    -------
    DataFrame
        `row` (among the rows in use, from 0), `entity`, `period` (of the features), `repeat` and `fold`
        (from 1), `weight` and `truth`, as far as the study has them. Then for each entry `NAME.prediction`
        and, for classes, `NAME.score_CLASS`.
    """
    dataset = load_dataset(version)
    if not (repeats := load_predictions(version, dataset)):
        raise InputError(f"Study {version.study!r} has no outer folds, so it has no held-out predictions.")
    frames = [_one_repeat(dataset, number, outer) for number, outer in enumerate(repeats, start=1)]
    return pd.concat(frames, ignore_index=True)


def _one_repeat(dataset: Dataset, number: int, outer: OuterPredictions) -> pd.DataFrame:
    def as_written(values: np.ndarray) -> np.ndarray:
        return values if dataset.classes is None else np.asarray(dataset.classes)[values]

    rows, shared = outer.rows, next(iter(outer.by_name.values()))
    columns = {"row": rows}
    if "entity" in dataset.about:
        columns["entity"] = dataset.about["entity"].to_numpy()[rows]
    if periods := dataset.periods:
        ordinals, place = np.unique(periods.ordinals[rows], return_inverse=True)
        columns["period"] = np.array([periods.label(ordinal) for ordinal in ordinals])[place]
    columns["repeat"] = np.full(len(rows), number)
    columns["fold"] = shared.fold + 1
    if dataset.weights is not None:
        columns["weight"] = dataset.weights[rows]
    columns["truth"] = as_written(shared.truth)
    for name, held_out in outer.by_name.items():
        columns[f"{name}.prediction"] = as_written(held_out.prediction)
        for code, label in enumerate(dataset.classes or ()):
            columns[f"{name}.score_{label}"] = held_out.class_scores[:, code]
    return pd.DataFrame(columns).sort_values("row")
