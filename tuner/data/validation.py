"""A study's inner and outer folds. What the study leaves open is settled the safe way."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold

from tuner.data.dataset import Dataset
from tuner.data.settings import SplitKind, SplitSettings, ValidationSettings
from tuner.data.splits import Split, deal_entities, forward_splits, holdout_split, splits_by_fold
from tuner.errors import InputError

FOLDS = 5
SMALL_TABLE_INNER_FOLDS = 10
SMALL_TABLE = 1000  # rows
MOST_LEFT_OUT = 2000


@dataclass(frozen=True)
class Splitter:
    """Splits any of a dataset's rows one way."""

    dataset: Dataset
    settings: SplitSettings
    kind: SplitKind
    separates_entities: bool
    default_folds: int
    seed: int
    place: str

    def split(self, rows: np.ndarray) -> list[Split]:
        if self.kind == "none":
            return []
        try:
            splits = [(rows[train], rows[test]) for train, test in self._split(rows)]
            self._check_training_rows(splits)
        except InputError as error:
            raise InputError(f"{self.place}: {error}") from None
        return splits

    def describe(self, splits: list[Split]) -> str:
        periods, entities = self.dataset.periods, self.dataset.entities
        unit = "entity" if self.separates_entities else "row"
        if self.kind == "none":
            return "none"
        if self.by_period and periods:
            first = periods.label(min(periods.ordinals[test].min() for _, test in splits))
            kind = "hold-out" if self.kind == "holdout" else f"{len(splits)} forward"
            apart = (
                "" if entities is None else f", entities {'apart' if self.separates_entities else 'recur'}"
            )
            return f"{kind} by period, testing from {first}{apart}"
        text = {
            "holdout": f"hold-out of {self.settings.share:.0%} by {unit}",
            "loo": f"leave one {unit} out ({len(splits):,})",
        }.get(self.kind, f"{len(splits)} by {unit}")
        return text + (", which trains on later periods too" if self.dataset.horizon else "")

    @property
    def by_period(self) -> bool:
        return self.kind in ("forward", "holdout") and self.dataset.periods is not None

    def _split(self, rows: np.ndarray) -> list[Split]:
        dataset = self.dataset
        strata = None if dataset.strata is None else dataset.strata[rows]
        units = dataset.entities[rows] if self.separates_entities and dataset.entities is not None else rows
        if self.by_period:
            splits = self._split_periods(rows, strata)
            return self._keep_entities_apart(splits, units, strata) if self.separates_entities else splits
        if self.kind == "loo":
            if (count := len(np.unique(units))) > MOST_LEFT_OUT:
                raise InputError(f"leave-one-out makes {count:,} folds; the limit is {MOST_LEFT_OUT:,}.")
            return splits_by_fold(units)
        if self.kind == "holdout":
            count = len(np.unique(units))
            place_in_line = deal_entities(units, strata, count, self.seed)
            tested = np.diff(np.floor(np.arange(count + 1) * self.settings.share))[place_in_line] > 0
            if not tested.any():
                raise InputError(f"a share of {self.settings.share} leaves no test rows.")
            return [(np.flatnonzero(~tested), np.flatnonzero(tested))]
        folds = self._count_folds(units, strata)
        if self.separates_entities:
            return splits_by_fold(deal_entities(units, strata, folds, self.seed))
        splitter = KFold if strata is None else StratifiedKFold
        return list(splitter(folds, shuffle=True, random_state=self.seed).split(rows, strata))

    def _split_periods(self, rows: np.ndarray, strata: np.ndarray | None) -> list[Split]:
        assert self.dataset.periods is not None
        periods = replace(self.dataset.periods, ordinals=self.dataset.periods.ordinals[rows])
        ordinals, horizon = periods.ordinals, self.dataset.gap
        if self.kind == "forward":
            return forward_splits(ordinals, self.settings.folds or FOLDS, horizon, strata)
        if self.settings.test_from is not None:
            return [holdout_split(periods, periods.span(self.settings.test_from)[0], horizon)]
        first_test = int(np.quantile(ordinals, 1 - self.settings.share, method="higher"))
        return [holdout_split(periods, first_test, horizon)]

    def _keep_entities_apart(
        self, splits: list[Split], entities: np.ndarray, strata: np.ndarray | None
    ) -> list[Split]:
        """Test each group of entities in its turn, on a model of the other entities' earlier periods."""
        groups = self._count_folds(entities, strata) if len(splits) == 1 else len(splits)
        group = deal_entities(entities, strata, groups, self.seed)
        apart = [
            (train[group[train] != turn], test[group[test] == turn])
            for turn, (train, test) in enumerate(splits * groups if len(splits) == 1 else splits)
        ]
        return [(train, test) for train, test in apart if len(test)]

    def _count_folds(self, units: np.ndarray, strata: np.ndarray | None) -> int:
        """The folds asked for, or the default, lowered until each can hold every class."""
        most, what = len(np.unique(units)), "there are"
        for code in np.unique(strata) if strata is not None else ():
            if (members := len(np.unique(units[strata == code]))) < most:
                most, what = members, f"class {(self.dataset.classes or [])[code]!r} has"
        folds = self.settings.folds or max(2, min(self.default_folds, most))
        if folds > most:
            advice = f"Set folds = {most}" if most > 1 else "Add rows"
            raise InputError(
                f"{what} only {most} {'entities' if self.separates_entities else 'rows'} to split, too few "
                f"for {folds} folds. {advice}, or merge or filter out a rare class."
            )
        return folds

    def _check_training_rows(self, splits: list[Split]) -> None:
        strata = self.dataset.strata
        if not splits or min(len(train) for train, _ in splits) < 2:
            raise InputError("a fold is left with fewer than 2 training rows.")
        for train, _ in splits:
            if strata is not None and np.ptp(strata[train]) == 0:
                only = (self.dataset.classes or [])[strata[train[0]]]
                raise InputError(f"a fold trains on class {only!r} alone; the others are too rare for it.")


@dataclass(frozen=True)
class Validation:
    inner: Splitter
    outer: Splitter
    shares_folds: bool  # whether the inner folds are the other outer folds
    _inner_splits: dict[int | None, list[Split]] = field(default_factory=dict)

    @property
    def is_holdout(self) -> bool:
        return self.outer.kind == "holdout"

    @property
    def by_period(self) -> bool:
        return self.outer.by_period

    def inner_splits(self, fold: int | None) -> list[Split]:
        """The folds inside an outer fold's training rows, counted from 0, or inside all rows for None."""
        if fold not in self._inner_splits:
            rows = np.arange(len(self.outer.dataset)) if fold is None else self.outer_splits[fold][0]
            if self.shares_folds and len(self.outer_splits) >= 4:
                others = [split for number, split in enumerate(self.outer_splits) if number != fold]
                self._inner_splits[fold] = [(np.intersect1d(train, rows), test) for train, test in others]
            else:
                self._inner_splits[fold] = self.inner.split(rows)
        return self._inner_splits[fold]

    def describe(self) -> list[str]:
        outer, inner = self.outer.describe(self.outer_splits), self.inner.describe(self.inner_splits(None))
        return [f"Outer folds: {outer}. Inner folds: {inner}."]

    @cached_property
    def outer_splits(self) -> list[Split]:
        return self.outer.split(np.arange(len(self.outer.dataset)))

    @cached_property
    def fingerprint(self) -> str:
        """Equal for studies whose outer folds hold the same rows."""
        digest = hashlib.sha256()
        for rows in (rows for split in self.outer_splits for rows in split):
            digest.update(rows.astype(np.int64).tobytes() + b"|")
        return digest.hexdigest()[:16]


def plan_validation(dataset: Dataset, settings: ValidationSettings, seed: int) -> Validation:
    outer_kind = settings.outer.kind or _safe_kind(dataset)
    inner_kind = settings.inner.kind or _safe_kind(dataset)
    if settings.inner.kind is None and outer_kind == "group":
        inner_kind = "group"
    if settings.inner.kind is None and outer_kind in ("forward", "holdout") and dataset.periods:
        inner_kind = "forward"
    inner_folds = SMALL_TABLE_INNER_FOLDS if len(dataset) <= SMALL_TABLE and settings.inner.kind else FOLDS
    outer = _splitter(dataset, settings.outer, outer_kind, FOLDS, seed, "validation.outer")
    inner = _splitter(dataset, settings.inner, inner_kind, inner_folds, seed, "validation.inner")
    return Validation(inner, outer, settings.inner == SplitSettings() and outer_kind in ("kfold", "group"))


def default_metric(dataset: Dataset) -> str:
    """The metric of a study that names none."""
    if dataset.task == "regression":
        return "rmse"
    return "average_precision" if dataset.within else "balanced_accuracy"


def _safe_kind(dataset: Dataset) -> SplitKind:
    several_entities = dataset.has_several_entities
    if several_entities and (not dataset.horizon or dataset.target_is_constant_per_entity):
        return "group"
    if dataset.periods is not None and np.ptp(dataset.periods.ordinals):
        return "forward"
    return "group" if several_entities else "kfold"


def _splitter(
    dataset: Dataset, settings: SplitSettings, kind: SplitKind, folds: int, seed: int, place: str
) -> Splitter:
    has_entities = dataset.entities is not None
    if not has_entities and (kind == "group" or settings.separate_entities):
        raise InputError(f"{place}: separating entities needs data.entity.")
    if dataset.periods is None and (kind == "forward" or settings.test_from is not None):
        raise InputError(f"{place}: splitting by period needs data.time.")
    must_separate = kind == "group" or dataset.target_is_constant_per_entity
    if must_separate and settings.separate_entities is False:
        why = 'kind is "group"' if kind == "group" else "the target never changes within an entity"
        raise InputError(f"{place}: entities must be separated, since {why}.")
    by_default = dataset.has_several_entities and not dataset.horizon
    separates = must_separate or (
        by_default if settings.separate_entities is None else settings.separate_entities
    )
    return Splitter(dataset, settings, kind, separates, folds, seed, place)
