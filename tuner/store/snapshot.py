"""A version's own copy of its rows and outer-fold predictions, so that it needs no outside file."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile, ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa

from tuner.data.dataset import Dataset
from tuner.data.facts import DatasetFacts
from tuner.errors import InputError
from tuner.evaluation.held_out import described
from tuner.evaluation.predictions import Predictions
from tuner.results import Result
from tuner.store.layout import Version, replacing

FRAMES = ("features", "about")
DAMAGE = (OSError, ValueError, KeyError, EOFError, BadZipFile, pa.ArrowException)


class OuterPredictions(NamedTuple):
    """Of one repeat."""

    rows: np.ndarray  # each held-out row's place in the dataset
    by_name: dict[str, Predictions]


def save_dataset(version: Version, dataset: Dataset) -> None:
    """Write whichever of its frames is absent or damaged."""
    for name in FRAMES:
        path = version.folder / f"{name}.parquet"
        try:
            _read_frame(version, path)
        except InputError:
            with replacing(path) as scratch:
                getattr(dataset, name).to_parquet(scratch, write_page_checksum=True)


def load_dataset(version: Version) -> Dataset:
    if (facts := version.header.dataset) is None:
        raise InputError(f"Study {version.study!r} tuned a function: it has trials, but no table or model.")
    features, about = (_read_frame(version, version.folder / f"{name}.parquet") for name in FRAMES)
    return Dataset.restore(features, about, DatasetFacts.model_validate(facts))


def save_predictions(
    version: Version, file: str, rows: Sequence[np.ndarray], by_name: Mapping[str, Sequence[Predictions]]
) -> None:
    """`rows` and each of `by_name` hold one item for each repeat."""
    arrays: dict[str, Any] = {}
    for repeat, own_rows in enumerate(rows):
        prefix = _prefix(repeat)
        arrays[f"{prefix}rows"] = own_rows
        for name, repeats in by_name.items():
            predictions = repeats[repeat]
            arrays[f"{prefix}truth"], arrays[f"{prefix}fold"] = predictions.truth, predictions.fold
            arrays[f"{prefix}prediction:{name}"] = predictions.prediction
            if predictions.scores is not None:
                arrays[f"{prefix}scores:{name}"] = predictions.scores
    with replacing(version.folder / file) as scratch, scratch.open("wb") as stream:
        np.savez(stream, **arrays)


def load_predictions(version: Version, dataset: Dataset | None = None) -> list[OuterPredictions]:
    """One item for each repeat; none for a study without outer folds."""
    result = version.result()
    if result.predictions is None:
        return []
    dataset = load_dataset(version) if dataset is None else dataset
    path = version.folder / result.predictions
    with _explaining_damage(version, path), np.load(path) as arrays:
        return [_one_repeat(arrays, _prefix(repeat), dataset) for repeat in range(result.repeats)]


def predictions_are_whole(version: Version, result: Result) -> bool:
    if result.predictions is None:
        return True
    try:
        with ZipFile(version.folder / result.predictions) as archive:
            return archive.testzip() is None
    except DAMAGE:
        return False


def _prefix(repeat: int) -> str:
    return f"{repeat + 1}." if repeat else ""


def _one_repeat(arrays: Any, prefix: str, dataset: Dataset) -> OuterPredictions:
    rows, truth, fold = (arrays[prefix + key] for key in ("rows", "truth", "fold"))
    start = f"{prefix}prediction:"
    by_name = {}
    for name in (key.removeprefix(start) for key in arrays if key.startswith(start)):
        scores = arrays.get(f"{prefix}scores:{name}")
        by_name[name] = described(Predictions(truth, arrays[start + name], fold, scores), dataset, rows)
    return OuterPredictions(rows, by_name)


def _read_frame(version: Version, path: Path) -> pd.DataFrame:
    with _explaining_damage(version, path):
        return pd.read_parquet(path, page_checksum_verification=True)


@contextmanager
def _explaining_damage(version: Version, path: Path) -> Iterator[None]:
    try:
        yield
    except DAMAGE:
        raise InputError(
            f"{path} is damaged or missing. Run study {version.study!r} again, which rebuilds it."
        ) from None
