"""A dataset's folds, prepared once for each way of preparing them and shared by all of its searches."""

import hashlib
import weakref
from itertools import count
from typing import NamedTuple

import numpy as np
import pandas as pd

from tuner.models.cache import Cache
from tuner.models.folds import Training
from tuner.models.pipeline import Preparation, prepare
from tuner.models.preparation import Preparer
lazy from tuner.data.dataset import Dataset

# One for the process, so that its bound holds however many searches, folds and repeats there are.
# Each key starts with its dataset's token.
PREPARED = Cache(most_bytes=600_000_000)
CELL_BYTES = 8
_TOKENS: dict[int, int] = {}  # by a live dataset's id, a number that no other dataset will get
_NEXT_TOKEN = count()


class Rows(NamedTuple):
    """Row positions, with a short key that equal positions share."""

    positions: np.ndarray
    key: bytes

    @classmethod
    def of(cls, positions: np.ndarray) -> Rows:
        return cls(positions, hashlib.sha256(np.ascontiguousarray(positions, np.int64).data).digest())


class View(NamedTuple):
    """A way to prepare the table, and the features that go in; None for all of them."""

    preparation: Preparation
    features: tuple[int, ...] | None = None


class PreparedFolds:
    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        if id(dataset) not in _TOKENS:
            _TOKENS.setdefault(id(dataset), next(_NEXT_TOKEN))
            weakref.finalize(dataset, _forget, id(dataset))
        self.token = _TOKENS[id(dataset)]

    def training(self, view: View, train: Rows) -> tuple[Preparer, Training]:
        def make() -> tuple[Preparer, Training]:
            rows, weights = train.positions, self._dataset.weights
            target = self._dataset.target(rows).values[rows]
            target = target.astype(np.int64 if self._dataset.n_classes else np.float64)
            weights = None if weights is None else weights[rows]
            groups = self._dataset.groups_of(rows)
            return prepare(view.preparation, self._features(view, train), target, weights, groups)

        return PREPARED.get((self.token, view, train.key), make, _size)

    def test(self, view: View, train: Rows, test: Rows) -> np.ndarray:
        def make() -> np.ndarray:
            return self.training(view, train)[0].transform(self._features(view, test))

        return PREPARED.get(
            (self.token, view, train.key, test.key), make, lambda columns: CELL_BYTES * columns.size
        )

    def _features(self, view: View, rows: Rows) -> pd.DataFrame:
        features = self._dataset.features.take(rows.positions)
        return features if view.features is None else features.take(list(view.features), axis=1)


def _size(made: tuple[Preparer, Training]) -> int:
    preparer, training = made
    return CELL_BYTES * training.columns.size + sum(knots.nbytes for knots in getattr(preparer, "knots_", ()))


def _forget(dataset_id: int) -> None:
    token = _TOKENS.pop(dataset_id, None)
    PREPARED.forget(lambda key: key[0] == token)
