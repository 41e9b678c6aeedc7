"""Splitters for panels. They work in scikit-learn's own tools, with entities or periods as `groups`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils.multiclass import type_of_target

from tuner.data.forward import Split, Timeline, known_before
from tuner.data.periods import Periods, parse_periods
from tuner.errors import InputError


def deal_entities(entities: np.ndarray, strata: np.ndarray | None, folds: int, seed: int) -> np.ndarray:
    """Each row's fold. Entities are dealt out in turn, class by class, so that rare classes spread evenly."""
    entities = np.unique(entities, return_inverse=True)[1]
    count = entities.max() + 1
    if folds > count:
        raise InputError(f"{count} entities cannot fill {folds} folds.")
    order = np.random.default_rng(seed).permutation(count)
    if strata is not None:
        rarity = np.bincount(strata).argsort(kind="stable").argsort()
        rarest = np.full(count, len(rarity))
        np.minimum.at(rarest, entities, rarity[strata])
        order = order[np.argsort(rarest[order], kind="stable")]
    fold = np.empty(count, dtype=np.int64)
    fold[order] = np.arange(count) % folds
    return fold[entities]


def holdout_split(periods: Periods, first_test: int, gap: int) -> Split:
    ordinals = periods.ordinals
    train, test = known_before(ordinals, first_test, gap), ordinals >= first_test
    if not train.any() or not test.any():
        raise InputError(
            f"a hold-out from {periods.label(first_test)} leaves no {'test' if train.any() else 'training'} "
            f"rows; the features' periods run from {periods.label(ordinals.min())} "
            f"to {periods.label(ordinals.max())}."
        )
    return np.flatnonzero(train), np.flatnonzero(test)


def splits_by_fold(fold: np.ndarray) -> list[Split]:
    return [(np.flatnonzero(fold != each), np.flatnonzero(fold == each)) for each in np.unique(fold)]


class _PanelSplitter(BaseCrossValidator):
    def _splits(self, y: Any, groups: pd.Series) -> list[Split]:
        raise NotImplementedError

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        if groups is None:
            raise InputError(f"{type(self).__name__} needs `groups`.")
        if pd.isna(groups := pd.Series(groups)).any():
            raise InputError("`groups` has missing values.")
        yield from self._splits(y, groups)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return getattr(self, "n_splits", 1) if groups is None else len(list(self.split(X, y, groups)))


def _strata(y: Any) -> np.ndarray | None:
    labelled = y is not None and type_of_target(y) in ("binary", "multiclass")
    return np.unique(np.ravel(y), return_inverse=True)[1] if labelled else None


class EntityKFold(_PanelSplitter):
    """Shuffled, stratified folds in which no entity is on both sides. `groups` holds the entities."""

    __metadata_request__split = {"groups": True}

    def __init__(self, n_splits: int = 5, random_state: int = 0) -> None:
        self.n_splits = n_splits
        self.random_state = random_state

    def _splits(self, y: Any, groups: pd.Series) -> list[Split]:
        entities = pd.factorize(groups, sort=True)[0]
        return splits_by_fold(deal_entities(entities, _strata(y), self.n_splits, self.random_state))


class ForwardSplit(_PanelSplitter):
    """Up to `n_splits` walk-forward folds of whole periods. `groups` holds the features' periods."""

    __metadata_request__split = {"groups": True}

    def __init__(self, n_splits: int = 5, horizon: int = 0) -> None:
        self.n_splits = n_splits
        self.horizon = horizon

    def _splits(self, y: Any, groups: pd.Series) -> list[Split]:
        timeline = Timeline(parse_periods(groups).ordinals, None, self.horizon)
        if not len(starts := timeline.starts()):
            raise InputError(
                f"{len(timeline.distinct)} period(s) are too few to train on some and test on later ones."
            )
        return timeline.splits(timeline.even_blocks(starts[0], self.n_splits))


class HoldoutSplit(_PanelSplitter):
    """One split that tests on `test_from` and later. `groups` holds the features' periods."""

    __metadata_request__split = {"groups": True}

    def __init__(self, test_from: Any, horizon: int = 0) -> None:
        self.test_from = test_from
        self.horizon = horizon

    def _splits(self, y: Any, groups: pd.Series) -> list[Split]:
        periods = parse_periods(groups)
        return [holdout_split(periods, periods.span(self.test_from)[0], self.horizon)]
