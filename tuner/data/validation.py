"""A study's inner and outer folds. What the study leaves open is settled the safe way."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from tuner.data.dataset import Dataset, target_frame
from tuner.data.dependence import marks_local_shocks, moves_with, outcome_columns
from tuner.data.forward import Split, Timeline
from tuner.data.levels import Levels
from tuner.data.settings import SplitKind, SplitSettings, ValidationSettings
from tuner.data.splitter import FOLDS, Splitter
from tuner.errors import InputError, counted

SMALL_TABLE_INNER_FOLDS = 10
SMALL_TABLE = 1000  # rows
SHARED_FOLDS = range(4, 11)  # with so many outer folds, the others make good inner ones
FEWEST_EVENTS = 5  # that default inner forward folds must train on and test
PROBED_ROWS = 5000


@dataclass(frozen=True)
class Validation:
    """The outer folds, and the inner folds of each."""

    inner: Splitter
    outer: Splitter
    inner_fallbacks: tuple[Splitter, ...] = ()  # tried in turn on rows that `inner` cannot split well
    shares_folds: bool = False  # whether the inner folds may be the other outer folds
    notes: tuple[str, ...] = ()
    _inner: dict[int | None, tuple[Splitter, list[Split]]] = field(default_factory=dict, repr=False)

    @property
    def is_holdout(self) -> bool:
        return self.outer.kind == "holdout"

    @property
    def by_period(self) -> bool:
        return self.outer.by_period

    @cached_property
    def outer_splits(self) -> list[Split]:
        return self.outer.split(np.arange(len(self.outer.dataset)))

    def inner_splits(self, fold: int | None) -> list[Split]:
        """The folds inside an outer fold's training rows, counted from 0, or inside all rows for None."""
        return self._inner_of(fold)[1]

    def describe(self) -> list[str]:
        """Sentences on the folds and on the rows that they test."""
        splitter, splits = self._inner_of(None)
        sentences = [
            f"Outer folds: {self.outer.describe(self.outer_splits)}.",
            f"Inner folds: {splitter.describe(splits)}.",
        ]
        folds = range(len(self.outer_splits)) if self.by_period and splitter is self.inner else ()
        if short := [self._inner_of(fold)[0] for fold in folds if self._inner_of(fold)[0] is not splitter]:
            unit = "entity" if short[0].separates_entities else "row"
            sentences.append(f"In {counted(len(short), 'outer fold')} of few periods they go by {unit}.")
        return [*self.notes, " ".join([*sentences, *self._tested()])]

    @cached_property
    def fingerprint(self) -> str:
        """Equal for studies whose outer folds hold the same rows."""
        digest = hashlib.sha256()
        for rows in (rows for split in self.outer_splits for rows in split):
            digest.update(rows.astype(np.int64).tobytes() + b"|")
        return digest.hexdigest()[:16]

    def _tested(self) -> list[str]:
        if not self.outer_splits:
            return []
        dataset, rows = self.outer.dataset, np.concatenate([test for _, test in self.outer_splits])
        text = f"Tested: {len(rows):,} of {len(dataset):,} rows"
        if dataset.strata is not None and dataset.n_classes == 2:
            positive = dataset.strata == dataset.positive
            text += f", with {positive[rows].sum():,} of {positive.sum():,} positives"
        return [f"{text}."]

    def _inner_of(self, fold: int | None) -> tuple[Splitter, list[Split]]:
        if fold not in self._inner:
            self._inner[fold] = self._split_inside(fold)
        return self._inner[fold]

    def _split_inside(self, fold: int | None) -> tuple[Splitter, list[Split]]:
        dataset = self.outer.dataset
        rows = np.arange(len(dataset)) if fold is None else self.outer_splits[fold][0]
        if self.shares_folds and len(self.outer_splits) in SHARED_FOLDS:
            inside = np.zeros(len(dataset), bool)
            inside[rows] = True
            others = [split for number, split in enumerate(self.outer_splits) if number != fold]
            return self.outer, [(train[inside[train]], test) for train, test in others]
        *preferred, last = (self.inner, *self.inner_fallbacks)
        for splitter in preferred:
            with suppress(InputError):
                splits = splitter.split(rows)
                if not splitter.by_period or _has_enough_events(dataset, splits):
                    return splitter, splits
        return last, last.split(rows)


def plan_validation(dataset: Dataset, settings: ValidationSettings, seed: int) -> Validation:
    """Settle the folds.

    Parameters
    ----------
    dataset : Dataset
    settings : ValidationSettings
        What it states is done. The rest follows from the dataset's entities, periods and gap.
    seed : int

    Returns
    -------
    Validation
    """
    safe_kind, reason = _safe_kind(dataset)
    outer_kind = settings.outer.kind or safe_kind
    outer = _splitter(dataset, settings.outer, outer_kind, seed, "validation.outer")
    notes = [f"{reason}, so the folds keep periods apart too."] if reason else []
    if reason and not outer.by_period:
        notes = [f"{reason}, and these folds share periods: the estimate does not hold for later ones."]

    inner_kind = settings.inner.kind or ("forward" if outer.by_period else safe_kind)
    if settings.inner.kind is None and outer_kind == "group":
        inner_kind = "group"
    inner_settings = settings.inner
    if inner_settings.separate_entities is None and inner_kind != "group":
        inner_settings = inner_settings.model_copy(
            update={"separate_entities": settings.outer.separate_entities}
        )
    inner = _splitter(dataset, inner_settings, inner_kind, seed, "validation.inner")
    if settings.inner.kind is not None:
        if len(dataset) <= SMALL_TABLE:
            inner = replace(inner, default_folds=SMALL_TABLE_INNER_FOLDS)
        return Validation(inner, outer, notes=tuple(notes))

    # Inner folds only choose, and the outer test stays honest whichever they are.
    simpler = replace(inner, kind="kfold", settings=SplitSettings())
    fallbacks = [replace(simpler, separates_entities=dataset.groups is not None)] if inner.by_period else []
    if dataset.groups is not None and (inner.by_period or outer_kind != "none"):
        fallbacks.append(replace(simpler, separates_entities=False))
    shares_folds = settings.inner == SplitSettings() and outer_kind in ("kfold", "group")
    inner = replace(inner, on_grid=settings.inner.folds is None)
    stated_count = settings.inner.folds is not None and not inner.by_period
    return Validation(inner, outer, () if stated_count else tuple(fallbacks), shares_folds, tuple(notes))


def default_metric(dataset: Dataset) -> str:
    """The metric of a study that names none."""
    if dataset.task == "regression":
        return "rmse"
    return "average_precision" if dataset.within else "balanced_accuracy"


def _safe_kind(dataset: Dataset) -> tuple[SplitKind, str | None]:
    """The default kind of folds, and the evidence if it is only that which keeps a panel's periods apart."""
    ignoring_periods: SplitKind = "group" if dataset.has_several_entities else "kfold"
    if dataset.periods is None or np.ptp(dataset.periods.ordinals) == 0:
        return ignoring_periods, None
    if not dataset.has_several_entities:
        return "forward", None
    if dataset.gap and not dataset.target_is_constant_per_entity:
        timeline = Timeline(dataset.periods.ordinals, dataset.strata, dataset.gap)
        if dataset.horizon or dataset.within or len(timeline.starts()):
            return "forward", None
    reason = _why_periods_matter(dataset, dataset.periods.ordinals)
    return "forward" if reason else "group", reason


def _why_periods_matter(dataset: Dataset, periods: np.ndarray) -> str | None:
    """Folds that share periods would let a model learn each period's level from the other entities."""
    outcomes = outcome_columns(target_frame(dataset.about, dataset.classes is not None))
    if moves_with(periods, outcomes):
        return "The target moves with the period"
    if dataset.target_is_constant_per_entity:
        return None
    rows = np.sort(np.random.default_rng(0).permutation(len(periods))[:PROBED_ROWS])
    codes = pd.factorize(periods[rows])[0]
    outcomes = [outcome[rows] for outcome in outcomes]
    for name, column in dataset.features.iloc[rows].items():
        if not 1 < column.nunique() <= column.count() / 2:
            continue
        levels = Levels.of(column)
        if levels.counts.max() < 0.95 * levels.counts.sum() and levels.is_constant_within(codes, 0.02):
            return f"{name!r} is the same for all entities in a period"
        if marks_local_shocks(levels, codes, outcomes):
            return f"Entities that share {name!r} in a period tend to share the target"
    return None


def _has_enough_events(dataset: Dataset, splits: list[Split]) -> bool:
    if dataset.strata is None:
        return True
    trained, tested = splits[-1][0], np.concatenate([test for _, test in splits])
    return all(
        len(rows) - np.bincount(dataset.strata[rows]).max() >= FEWEST_EVENTS for rows in (trained, tested)
    )


def _splitter(dataset: Dataset, settings: SplitSettings, kind: SplitKind, seed: int, place: str) -> Splitter:
    if dataset.entities is None and (kind == "group" or settings.separate_entities):
        raise InputError(f"{place}: separating entities needs data.entity.")
    if dataset.periods is None and (kind == "forward" or settings.test_from is not None):
        raise InputError(f"{place}: splitting by period needs data.time.")
    splitter = Splitter(dataset, settings, kind, False, FOLDS, seed, place)
    if kind == "group" or dataset.target_is_constant_per_entity:
        if settings.separate_entities is False:
            why = 'kind is "group"' if kind == "group" else "the target never changes within an entity"
            raise InputError(f"{place}: entities must be separated, since {why}.")
        separates = True
    elif settings.separate_entities is not None:
        separates = settings.separate_entities
    elif dataset.has_several_entities:
        # A label that looks ahead is shared by neighbouring rows, which only the gap keeps apart.
        gap_keeps_apart = dataset.gap > 0 and (splitter.by_period or not dataset.known_after)
        # A number's window may only have been presumed, and a model would learn each entity's level.
        is_numeric_window = dataset.task == "regression" and not dataset.horizon
        separates = is_numeric_window or not gap_keeps_apart
    else:
        separates = dataset.entities is None and _has_copies_to_part(dataset, splitter.by_period)
    return replace(splitter, separates_entities=separates)


def _has_copies_to_part(dataset: Dataset, by_period: bool) -> bool:
    """Whether rows that belong together would be split. Folds by period part only those that span periods."""
    if dataset.groups is None or not by_period:
        return dataset.groups is not None
    spans = dataset.about["period"].groupby(dataset.groups).transform("nunique") > 1
    return bool(spans.mean() > 0.05)
