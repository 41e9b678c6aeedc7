"""Splitting some of a dataset's rows one way."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
lazy from sklearn.model_selection import KFold, StratifiedKFold

from tuner.data.dataset import Dataset
from tuner.data.forward import Split, Timeline, known_before
from tuner.data.periods import Periods
from tuner.data.settings import SplitKind, SplitSettings
from tuner.data.splits import deal_entities, holdout_split, splits_by_fold
from tuner.errors import InputError, counted, listing

FOLDS = 5
# With entities apart, each block of periods is tested once for each group of entities.
CROSSED_BLOCKS = 3
CROSSED_GROUPS = 3
MOST_STARTS_TRIED = 20
MOST_LEFT_OUT = 2000


@dataclass(frozen=True)
class Splitter:
    dataset: Dataset
    settings: SplitSettings
    kind: SplitKind
    separates_entities: bool
    default_folds: int
    seed: int
    place: str  # in the study file, for messages
    on_grid: bool = False  # forward blocks follow `Timeline.grid_blocks`

    @property
    def by_period(self) -> bool:
        return self.kind in ("forward", "holdout") and self.dataset.periods is not None

    def split(self, rows: np.ndarray) -> list[Split]:
        """The folds of these rows. No other row affects them."""
        if self.kind == "none":
            return []
        try:
            splits = [(rows[train], rows[test]) for train, test in self._split(rows)]
            self._check_training_rows(splits)
        except InputError as error:
            raise InputError(f"{self.place}: {error}") from None
        return splits

    def describe(self, splits: list[Split]) -> str:
        dataset = self.dataset
        if self.kind == "none":
            return "none"
        if self.by_period and dataset.periods:
            first = dataset.periods.label(min(dataset.periods.ordinals[test].min() for _, test in splits))
            kind = "hold-out" if self.kind == "holdout" else f"{len(splits)} forward"
            parts = [f"{kind} by period", f"testing from {first}"]
            if dataset.gap > 1:
                parts.append(f"with a gap of {counted(dataset.gap, dataset.periods.frequency)}")
            if dataset.entities is not None:
                parts.append("entities apart" if self.separates_entities else "entities recur")
            return ", ".join(parts)
        unit = "entity" if self.separates_entities and dataset.entities is not None else "row"
        text = {
            "holdout": f"hold-out of {self.settings.share:.0%} by {unit}",
            "loo": f"leave one {unit} out ({len(splits):,})",
        }.get(self.kind, f"{len(splits)} by {unit}")
        return text + (", which trains on later periods too" if dataset.gap else "")

    def _split(self, rows: np.ndarray) -> list[Split]:
        dataset = self.dataset
        strata = None if dataset.strata is None else dataset.strata[rows]
        units = dataset.groups[rows] if self.separates_entities and dataset.groups is not None else rows
        if self.by_period and dataset.periods:
            return self._split_periods(
                replace(dataset.periods, ordinals=dataset.periods.ordinals[rows]), units, strata
            )
        if self.kind == "loo":
            if (count := len(pd.unique(units))) > MOST_LEFT_OUT:
                raise InputError(f"leave-one-out makes {count:,} folds; the limit is {MOST_LEFT_OUT:,}.")
            return splits_by_fold(units)
        if self.kind == "holdout":
            count = len(pd.unique(units))
            place_in_line = deal_entities(units, strata, count, self.seed)
            tested = np.diff(np.floor(np.arange(count + 1) * self.settings.share))[place_in_line] > 0
            if not tested.any():
                raise InputError(f"a share of {self.settings.share} leaves no test rows.")
            return [(np.flatnonzero(~tested), np.flatnonzero(tested))]
        folds = self._count_folds(units, strata, self.settings.folds, self.default_folds)
        if self.separates_entities:
            return splits_by_fold(deal_entities(units, strata, folds, self.seed))
        splitter = KFold if strata is None else StratifiedKFold
        return list(splitter(folds, shuffle=True, random_state=self.seed).split(rows, strata))

    def _split_periods(self, periods: Periods, units: np.ndarray, strata: np.ndarray | None) -> list[Split]:
        timeline = Timeline(periods.ordinals, strata, self.dataset.gap)
        if self.settings.test_from is not None:
            split = holdout_split(periods, periods.span(self.settings.test_from)[0], timeline.gap)
            if strata is not None and np.ptp(strata[split[1]]) == 0:
                raise InputError(
                    f"the hold-out has one class alone, so it can test nothing. "
                    f"{self._where_events_are(timeline, periods)} Set an earlier test_from."
                )
            return self._keep_entities_apart([split], units, strata) if self.separates_entities else [split]

        is_holdout = self.kind == "holdout"
        most = (
            1 if is_holdout else self.settings.folds or (CROSSED_BLOCKS if self.separates_entities else FOLDS)
        )
        for start in timeline.starts(self.settings.share if is_holdout else None)[:MOST_STARTS_TRIED]:
            blocks = timeline.grid_blocks(start, most) if self.on_grid else timeline.even_blocks(start, most)
            splits = timeline.splits(blocks)
            if self.separates_entities:
                splits = self._keep_entities_apart(splits, units, strata)
            if all(len(train) >= 2 and (strata is None or np.ptp(strata[train]) > 0) for train, _ in splits):
                return splits
        raise InputError(self._why_no_placing(timeline, periods))

    def _keep_entities_apart(
        self, splits: list[Split], units: np.ndarray, strata: np.ndarray | None
    ) -> list[Split]:
        """Test each group of entities in each block, on a model of the other entities' earlier periods."""
        asked = self.settings.folds if self.kind == "holdout" else None
        groups = self._count_folds(units, strata, asked, FOLDS if len(splits) == 1 else CROSSED_GROUPS)
        dealt_by = None
        if strata is not None:  # the few events of the first training periods must not all fall to one group
            dealt_by = 2 * strata
            dealt_by[splits[0][0]] += 1
        group = deal_entities(units, dealt_by, groups, self.seed)
        apart = [
            (train[group[train] != turn], test[group[test] == turn])
            for train, test in splits
            for turn in range(groups)
        ]
        return [(train, test) for train, test in apart if len(test)]

    def _why_no_placing(self, timeline: Timeline, periods: Periods) -> str:
        first, last = (periods.label(timeline.distinct[end]) for end in (0, -1))
        wait = f" with a gap of {counted(timeline.gap, periods.frequency)}" if timeline.gap > 1 else ""
        kind = "group" if self.dataset.has_several_entities else "kfold"
        otherwise = f'or set {self.place}.kind = "{kind}", whose estimate does not hold for later periods.'
        if (
            timeline.strata is None
            or not known_before(timeline.distinct, timeline.distinct[-1], timeline.gap).any()
        ):
            return (
                f"the periods with a known target, {first} to {last}, are too few to train on some and "
                f"test on later ones{wait}. Add periods, {otherwise}"
            )
        return (
            f"no forward fold{wait} can both train and test on two classes. "
            f"{self._where_events_are(timeline, periods)} Add periods in which it occurs, {otherwise}"
        )

    def _where_events_are(self, timeline: Timeline, periods: Periods) -> str:
        totals = timeline.counts.sum(axis=0)
        rarest = int(np.where(totals > 0, totals, np.inf).argmin())
        having = map(periods.label, timeline.distinct[timeline.counts[:, rarest] > 0])
        first, last = (periods.label(timeline.distinct[end]) for end in (0, -1))
        label = (self.dataset.classes or [])[rarest]
        return f"Of the features' periods, {first} to {last}, class {label!r} occurs in {listing(having)}."

    def _count_folds(
        self, units: np.ndarray, strata: np.ndarray | None, asked: int | None, default: int
    ) -> int:
        """The folds asked for, or the default, lowered until each can hold every class."""
        most, what = len(pd.unique(units)), "there are"
        for code in np.unique(strata) if strata is not None else ():
            if (members := len(pd.unique(units[strata == code]))) < most:
                most, what = members, f"class {(self.dataset.classes or [])[code]!r} has"
        folds = asked or max(2, min(default, most))
        if folds > most:
            by_entity = self.separates_entities and self.dataset.entities is not None
            noun = ("entities" if most > 1 else "entity") if by_entity else ("rows" if most > 1 else "row")
            advice = f"Set folds = {most}" if most > 1 else "Add rows"
            raise InputError(
                f"{what} only {most} {noun} to split, too few for "
                f"{folds} folds. {advice}, or use data.merge_classes or data.filter on a rare class."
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
