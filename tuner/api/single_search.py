"""One search with no folds around it: what `minimize` and `SearchCV` share, and how a store records it."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from tuner.errors import InputError
from tuner.optimizers import check_optimizer, make_optimizer, stated_options
from tuner.results import Entry, Header, Planned, Result
from tuner.search.loop import Budget, Evaluate, SearchRun, search
from tuner.search.pruning import Pruner
from tuner.search.replay import replay_versions
from tuner.search.resume import settled, sparing
from tuner.space import Space
from tuner.space.points import check_start
from tuner.store.layout import Version, digest, name_from
from tuner.trial import FINAL, Trial
lazy from tuner.study.recording import recording

Stated = Mapping[str, Any]  # parameter values or options, as the user gave them


@dataclass(frozen=True)
class Subject:
    """What was tuned, as the store names it."""

    model: str
    metric: str
    features: Sequence[str] = ()
    code: str | None = None
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class SingleSearch:
    space: Space
    optimizer: str
    options: Stated | None
    seed: int
    budget: Budget
    starts: Sequence[np.ndarray]
    signs: Sequence[int]  # for each objective: 1 if higher is better, else -1
    pruner: Pruner | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.seed, Integral) and 0 <= int(self.seed) < 2**32):
            raise InputError(f"The seed must be a whole number from 0 to {2**32 - 1:,}; got {self.seed!r}.")
        check_optimizer(self.optimizer, self.space, options=self.options, objectives=len(self.signs))

    @property
    def name(self) -> str:
        return name_from(self.optimizer.rpartition(":")[2])

    @property
    def identity(self) -> str:
        """Of all that decides which trials are proposed, given their losses."""
        starts = [start.tolist() for start in self.starts]
        settings = [self.optimizer, self._stated_options, int(self.seed), starts, self.signs, self.pruner]
        return digest([repr(self.space.dimensions), settings, replay_versions()])

    def run(
        self,
        evaluate: Evaluate,
        journalled: Sequence[Trial] = (),
        on_trial: Callable[[Trial], None] = lambda trial: None,
    ) -> SearchRun:
        optimizer = make_optimizer(
            self.optimizer,
            self.space,
            int(self.seed),
            self.starts,
            self.options,
            self.budget.trials,
            len(self.signs),
        )
        evaluate = sparing(evaluate, journalled)
        return search(
            self.space,
            optimizer,
            evaluate,
            self.budget,
            settled(journalled),
            on_trial,
            self.pruner,
            self.signs,
        )

    def run_in_store(
        self,
        evaluate: Evaluate,
        version: Version,
        subject: Subject,
        as_stored: Callable[[Trial], Trial] = lambda trial: trial,
    ) -> tuple[SearchRun, Version]:
        """Journal every trial and copy it to MLflow. The version that comes back keeps this run's result."""
        with recording(version, self._header(version, subject)) as record:
            keep = partial(record.record, self.name, FINAL)
            journalled = record.journalled.get((self.name, FINAL), [])
            run = self.run(evaluate, journalled, lambda trial: keep(as_stored(trial)))
            result = self._result(version, subject, run, as_stored(run.best))
            version.finish(result)
        return run, replace(version, pinned=result)

    @property
    def _stated_options(self) -> dict[str, Any]:
        return stated_options(self.optimizer, self.options, self.budget.trials)

    def _header(self, version: Version, subject: Subject) -> Header:
        mask = self.space.mask
        planned = Planned(
            kind="search",
            model=subject.model,
            features=list(subject.features),
            optimizer=self.optimizer,
            options=self._stated_options,
            mask=(mask.fewest, mask.most) if mask else None,
            code=subject.code,
        )
        return Header(
            study=version.study,
            seed=int(self.seed),
            metric=subject.metric,
            lower_is_better=self.signs[0] < 0,
            entries={self.name: planned},
        )

    def _result(self, version: Version, subject: Subject, run: SearchRun, best: Trial) -> Result:
        entry = Entry(
            name=self.name,
            kind="search",
            model=subject.model,
            optimizer=self.optimizer,
            params=json.loads(json.dumps(best.candidate.params)),  # as they will be read back
            features=best.candidate.features(subject.features),
            selection_score=best.outcome.score,
            search_score=best.outcome.score,
            seconds=run.trials[-1].elapsed,
            trials=len(run.trials),
            failed=sum(trial.failed for trial in run.trials),
            pruned=sum(trial.outcome.pruned for trial in run.trials),
            ending=run.ending,
            trials_by_fold={FINAL: len(run.trials)},
        )
        return Result(
            study=version.study,
            version=version.id,
            task="function",
            metric=subject.metric,
            winner=entry.name,
            winner_chosen_on=f"its {subject.metric}",
            searches=[entry],
            notes=list(subject.notes),
        )


def checked_starts(space: Space, starts: Stated | Sequence[Stated] | None) -> list[Stated]:
    """A user's `starts` argument as a list, each of which the space holds."""
    if starts is None:
        return []
    listed = list(starts) if isinstance(starts, list | tuple) else [starts]
    for number, start in enumerate(listed):
        check_start(space, start, f"starts[{number}]")
    return listed  # type: ignore[return-value]
