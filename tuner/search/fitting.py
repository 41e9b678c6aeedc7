"""What a worker does for a study: fit one candidate in one fold, and return its answers."""

import threading
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal, NamedTuple

from tuner.data.dataset import Dataset
from tuner.data.forward import Split
from tuner.execution.attempts import Attempt
from tuner.execution.workers import Attempts, Pool
from tuner.models.crossfit import CrossFitter
from tuner.models.folds import Outputs
from tuner.models.forecasts import FORECASTS
from tuner.models.pipeline import Model, join_outputs
from tuner.search.problem import OuterFold, Repeat, Search
from tuner.trial import Candidate

# Which rows are answered: those of the inner folds, the outer fold's test rows, or its training rows.
Rows = Literal["inner", "test", "training"]

MOST_FOLDS_SHARED = 25  # beyond this, as in leave-one-out, no two folds train on the same rows
SPARE_FITTERS = 6


class Fit(NamedTuple):
    search: str
    fold: str
    rows: Rows
    candidate: Candidate
    inner_folds: slice = slice(None)


class Fitter:
    """Answers a `Fit`. What it keeps between calls only saves time."""

    def __init__(self, repeats: Sequence[Repeat], searches: Sequence[Search]) -> None:
        self._repeats = repeats
        self._folds = {fold.name: fold for repeat in repeats for fold in repeat.folds}
        self._searches = {search.name: search for search in searches}
        self._fitters: dict[tuple[str, int, int], CrossFitter | _ForecastFitter] = {}  # the latest used last
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Fitter, (self._repeats, list(self._searches.values()))

    def __call__(self, fit: Fit) -> Outputs:
        search, fold = self._searches[fit.search], self._folds[fit.fold]
        params, mask = fit.candidate.params, fit.candidate.mask
        if fit.rows == "inner":
            fitter = self._fitter(search, fold, fold.searched_on.dataset)
            return fitter.held_out(params, mask, fold.inner_splits[fit.inner_folds])
        train, test = fold.split
        split = (fold.fitted_on.rows, test if fit.rows == "test" else train)
        return self._fitter(search, fold, fold.fitted_on.dataset).tested(params, mask, split)

    def _fitter(self, search: Search, fold: OuterFold, dataset: Dataset) -> CrossFitter | _ForecastFitter:
        """One serves all folds of a repeat, unless they weigh the rows differently."""
        key = (search.name, fold.repeat, id(dataset))
        with self._lock:
            fitter = (
                self._fitters.pop(key) if key in self._fitters else self._new_fitter(search, fold, dataset)
            )
            self._fitters[key] = fitter
            if len(self._fitters) > len(self._searches) + SPARE_FITTERS:
                del self._fitters[next(iter(self._fitters))]
            return fitter

    def _new_fitter(self, search: Search, fold: OuterFold, dataset: Dataset) -> CrossFitter | _ForecastFitter:
        if search.family is None:
            return _ForecastFitter(search.planned.model, dataset)
        own = dataset.with_features(search.planned.features)
        model = Model(search.family, fold.seed, own.classes, own.directions)
        return CrossFitter(model, own, _splits_on(dataset, self._repeats[fold.repeat]))


def fold_by_fold(pool: Pool, fitter: Fitter, fits: Sequence[Fit], folds: range, isolated: bool) -> Attempts:
    """What `pool.attempts` gives for these fits, with each of their inner `folds` as a task of its own."""
    tasks = [fit._replace(inner_folds=slice(fold, fold + 1)) for fit in fits for fold in folds]
    with closing(pool.attempts(fitter, tasks, isolated)) as attempts:
        for _ in fits:
            parts = list(islice(attempts, len(folds)))
            failures = [part for part in parts if part.error is not None]
            whole = failures[0] if failures else Attempt(join_outputs([part.value for part in parts]))
            yield whole._replace(started=parts[0].started, seconds=sum(part.seconds for part in parts))


def _splits_on(dataset: Dataset, repeat: Repeat) -> list[Split]:
    """Every split of a repeat that weighs the rows as `dataset` does."""
    if len(repeat.outer_folds) > MOST_FOLDS_SHARED:
        return []
    splits = []
    for fold in repeat.folds:
        if fold.searched_on.dataset is dataset:
            splits += fold.inner_splits
        if fold.number is not None and fold.fitted_on.dataset is dataset:
            splits.append((fold.fitted_on.rows, fold.split[1]))
    return splits


@dataclass(frozen=True)
class _ForecastFitter:
    """Gives a forecast, which has no parameters and no features, the methods of a `CrossFitter`."""

    name: str
    dataset: Dataset

    def held_out(self, params: object, mask: object, splits: Sequence[Split]) -> Outputs:
        return join_outputs([self.tested(params, mask, split) for split in splits])

    def tested(self, params: object, mask: object, split: Split) -> Outputs:
        return FORECASTS[self.name](self.dataset, self.dataset.target(split[0]), split)
