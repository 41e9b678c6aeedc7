"""A version's own copy of its rows and outer-fold predictions, so that it needs no outside file."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from tuner.data.dataset import Dataset
from tuner.data.facts import DatasetFacts
from tuner.errors import InputError
from tuner.evaluation.metrics import Predictions
from tuner.store.layout import Record, Version, replacing

FRAMES = ("features", "about")


class OuterPredictions(NamedTuple):
    rows: np.ndarray  # each held-out row's place in the dataset
    by_name: dict[str, Predictions]


def save_dataset(version: Version, dataset: Dataset) -> None:
    for name in FRAMES:
        if not (path := version.folder / f"{name}.parquet").exists():
            with replacing(path) as scratch:
                getattr(dataset, name).to_parquet(scratch)


def load_dataset(version: Version) -> Dataset:
    if "dataset" not in version.header:
        raise InputError(f"Study {version.study!r} tuned a function: it has trials, but no table or model.")
    features, about = (pd.read_parquet(version.folder / f"{name}.parquet") for name in FRAMES)
    return Dataset.restore(features, about, DatasetFacts(**version.header["dataset"]))


def save_predictions(
    version: Version, file: str, rows: np.ndarray, by_name: Mapping[str, Predictions]
) -> None:
    arrays: Record = {"rows": rows}
    for name, predictions in by_name.items():
        arrays |= {"truth": predictions.truth, "fold": predictions.fold}
        arrays[f"prediction:{name}"] = predictions.prediction
        if predictions.scores is not None:
            arrays[f"scores:{name}"] = predictions.scores
    with replacing(version.folder / file) as scratch, scratch.open("wb") as stream:
        np.savez(stream, **arrays)


def load_predictions(version: Version) -> OuterPredictions | None:
    """None for a study without outer folds."""
    if (file := version.result().get("predictions")) is None:
        return None
    with np.load(version.folder / file) as arrays:
        names = [key.removeprefix("prediction:") for key in arrays if key.startswith("prediction:")]
        by_name = {
            name: Predictions(
                arrays["truth"],
                arrays[f"prediction:{name}"],
                arrays["fold"],
                arrays.get(f"scores:{name}"),
                version.header["dataset"]["positive"],
            )
            for name in names
        }
        return OuterPredictions(arrays["rows"], by_name)
