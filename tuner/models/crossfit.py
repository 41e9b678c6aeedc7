"""A model's outputs for held-out rows, with each distinct fit made once."""

import threading
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tuner.models.cache import Cache
from tuner.models.family import load
from tuner.models.folds import Fold, FoldEvaluator, Outputs, Training
from tuner.models.pipeline import Model, SortedParams, join_outputs, outputs_of
from tuner.models.prepared import PREPARED, PreparedFolds, Rows, View
lazy from tuner.data.dataset import Dataset
lazy from tuner.data.forward import Split

MOST_REMEMBERED_BYTES = 100_000_000
# An evaluator takes folds smaller than this all in one call, which saves more than sharing them would.
FEWEST_ROWS_TO_SHARE = 300
MOST_ROWS_IN_ONE_CALL = 2000  # where there is nothing to share; larger folds go singly, to bound the memory


class _Split(NamedTuple):
    train: Rows
    test: Rows


class _Request(NamedTuple):
    """A candidate, ready to be fitted."""

    config: SortedParams
    view: View
    mask: np.ndarray  # over the view's features
    key: Hashable


class _Evaluator(NamedTuple):
    evaluate: FoldEvaluator
    target_units: np.ndarray | None  # offset and scale per held-out row, where its targets are scaled
    size: int  # in bytes, roughly


class CrossFitter:
    """Fits a model on splits' training rows and predicts their test rows. Threads may share one.

    Parameters
    ----------
    model, dataset : what to fit, and on what. Row weights are the dataset's.
    shared : splits that will be asked for. Where several have the same training rows, one fit predicts
        all of their test rows, and the outputs are remembered for a while. Results never depend on it.
    """

    def __init__(self, model: Model, dataset: Dataset, shared: Sequence[Split] = ()) -> None:
        self._model, self._dataset, self._shared = model, dataset, shared
        self._folds = PreparedFolds(dataset)
        self._remembered = Cache(MOST_REMEMBERED_BYTES)
        self._has_direction = np.array([name in model.usable_directions for name in dataset.names])
        self._keyed: dict[int, Rows] = {}
        self._tests: dict[bytes, dict[bytes, Rows]] = {}  # by training rows
        for train, test in map(self._with_keys, shared):
            self._tests.setdefault(train.key, {})[test.key] = test

    def __reduce__(self) -> tuple[Any, ...]:
        return CrossFitter, (self._model, self._dataset, self._shared)

    def held_out(
        self, params: Mapping[str, Any], mask: np.ndarray | None, splits: Sequence[Split]
    ) -> Outputs:
        """Outputs for the splits' test rows, end to end, by the family's evaluator where that applies.

        `mask` says which of the dataset's features to use. None keeps all.
        """
        request, keyed = self._request(params, mask), [self._with_keys(split) for split in splits]
        if not self._suits_evaluator(request, mask):
            return join_outputs([self._by_estimator(request, split) for split in keyed])
        can_share = any(len(self._tests_beside(split)) > 1 for split in keyed)
        rows = max(len(split.train.positions) for split in keyed)
        if rows >= (FEWEST_ROWS_TO_SHARE if can_share else MOST_ROWS_IN_ONE_CALL):
            # Threads that all began with the same split would wait while one of them prepared it.
            order = np.random.default_rng(threading.get_native_id()).permutation(len(keyed))
            answers = {at: self._by_evaluator(request, keyed[at]) for at in order}
            return join_outputs([answers[at] for at in sorted(answers)])
        outputs = self._evaluate(request, [(train, (test,)) for train, test in keyed])
        return outputs or join_outputs([self._by_estimator(request, split) for split in keyed])

    def tested(self, params: Mapping[str, Any], mask: np.ndarray | None, split: Split) -> Outputs:
        """Outputs for one split's test rows, from the estimator that `Model.fit` would give."""
        return self._by_estimator(self._request(params, mask), self._with_keys(split))

    def _with_keys(self, split: Split) -> _Split:
        """Each array is hashed once. `Rows` keeps it alive, so its id stays its own."""
        for positions in split:
            if id(positions) not in self._keyed:
                self._keyed[id(positions)] = Rows.of(positions)
        return _Split(self._keyed[id(split[0])], self._keyed[id(split[1])])

    def _request(self, params: Mapping[str, Any], mask: np.ndarray | None) -> _Request:
        config = self._model.config(params)
        mask = np.ones(len(self._dataset.names), dtype=bool) if mask is None else np.asarray(mask, dtype=bool)
        key, screen = (repr(config), mask.tobytes()), config.preparation.screen
        if screen is None or mask.sum() <= screen:
            # Every feature is prepared by itself, so the mask can wait until after.
            return _Request(config, View(config.preparation._replace(screen=None)), mask, key)
        features = None if mask.all() else tuple(np.flatnonzero(mask).tolist())
        return _Request(config, View(config.preparation, features), mask[mask], key)

    def _suits_evaluator(self, request: _Request, mask: np.ndarray | None) -> bool:
        family = self._model.family
        if family.evaluator is None or request.config.preparation.imputation == "none":
            return False
        is_directed = (self._has_direction if mask is None else self._has_direction[mask]).any()
        return not (is_directed and family.honours_directions(request.config.model))

    def _tests_beside(self, split: _Split) -> tuple[Rows, ...]:
        """Its test rows, and those of the other splits that have its training rows."""
        tests = self._tests.get(split.train.key, {})
        return tuple(tests.values()) if split.test.key in tests else (split.test,)

    def _by_estimator(self, request: _Request, split: _Split) -> Outputs:
        tests = self._tests_beside(split)

        def fit() -> dict[bytes, Outputs]:
            preparer, training = self._folds.training(request.view, split.train)
            training = replace(training, directions=preparer.directions(self._model.usable_directions))
            kept = np.flatnonzero(request.mask[training.source])
            estimator = self._model.fit_estimator(request.config, _only(training, kept))
            columns = {test.key: self._folds.test(request.view, split.train, test) for test in tests}
            return {
                key: outputs_of(estimator, X.take(kept, axis=1), self._dataset.n_classes)
                for key, X in columns.items()
            }

        key = ("estimator", request.key, split.train.key, tests[0].key)
        return self._remembered.get(key, fit, _size)[split.test.key]

    def _by_evaluator(self, request: _Request, split: _Split) -> Outputs:
        tests = self._tests_beside(split)

        def fit() -> dict[bytes, Outputs]:
            outputs = self._evaluate(request, [(split.train, tests)])
            if outputs is None:
                return {}
            ends = np.cumsum([len(test.positions) for test in tests])
            return {
                test.key: outputs.take(slice(end - len(test.positions), end))
                for test, end in zip(tests, ends, strict=True)
            }

        key = ("evaluator", request.key, split.train.key, tests[0].key)
        return self._remembered.get(key, fit, _size).get(split.test.key) or self._by_estimator(request, split)

    def _evaluate(self, request: _Request, fits: list[tuple[Rows, tuple[Rows, ...]]]) -> Outputs | None:
        rows = tuple((train.key, *(test.key for test in tests)) for train, tests in fits)
        key = (
            self._folds.token,
            self._model.family.evaluator,
            request.view,
            request.config.target_scaling,
            rows,
        )
        evaluate, units, _ = PREPARED.get(key, lambda: self._evaluator(request, fits), lambda made: made.size)
        outputs = evaluate(request.config.model, request.mask)
        if outputs is None or units is None:
            return outputs
        return Outputs(outputs.prediction * units[1] + units[0])

    def _evaluator(self, request: _Request, fits: list[tuple[Rows, tuple[Rows, ...]]]) -> _Evaluator:
        scaling, folds, units = request.config.target_scaling, [], []
        for train, tests in fits:
            training = self._folds.training(request.view, train)[1]
            test = np.vstack([self._folds.test(request.view, train, rows) for rows in tests])
            target = training.target
            if scaling != "none":
                offset, scale = (
                    (target.min(), np.ptp(target)) if scaling == "minmax" else (target.mean(), target.std())
                )
                units += [(offset, scale or 1.0)] * len(test)
                target = (target - offset) / (scale or 1.0)
            folds.append(Fold(training.columns, test, target, training.source, training.weights))
        assert self._model.family.evaluator is not None
        evaluate = load(self._model.family.evaluator)(folds, self._dataset.n_classes)
        size = 2 * sum(fold.train.nbytes + fold.test.nbytes for fold in folds)
        return _Evaluator(evaluate, np.array(units).T if units else None, size)


def _only(training: Training, kept: np.ndarray) -> Training:
    """A copy with some of the columns, which an estimator is free to write over."""
    directions = None if training.directions is None else training.directions[kept]
    return replace(
        training,
        columns=training.columns.take(kept, axis=1),
        source=training.source[kept],
        directions=directions if directions is not None and directions.any() else None,
    )


def _size(by_test: dict[bytes, Outputs]) -> int:
    return sum(part.nbytes for outputs in by_test.values() for part in outputs if part is not None)
