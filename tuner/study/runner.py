"""Runs a plan: each search in every outer fold and on all rows, then the baselines, then the result."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from tuner.errors import Halted, TunerError
from tuner.evaluation.held_out import HeldOut
from tuner.evaluation.metrics import METRICS, Predictions
from tuner.evaluation.resampling import Resampling
from tuner.evaluation.summary import all_metrics, assess, choose_winner, feature_frequency
from tuner.execution.attempts import describe, numerical_work
from tuner.execution.workers import Workers
from tuner.models.forecasts import FORECASTS, last_value
from tuner.models.pipeline import join_outputs
from tuner.models.readable import rules_of
from tuner.models.warm_up import warm_up
from tuner.results import Entry
from tuner.search.loop import SearchRun
from tuner.search.nesting import OuterTest, Search, fit_on_all_rows, run_search
from tuner.store.layout import Record, Store, Version, digest
from tuner.store.recording import Recording, recording
from tuner.store.snapshot import save_dataset, save_predictions
from tuner.study.plan import Plan
from tuner.study.progress import Progress
from tuner.trial import FINAL, Candidate, Trial

COMPILING = "Compiling the {} kernels. This takes some seconds, and later runs skip it."


def run_study(
    plan: Plan, store: Store, progress: Progress, jobs: int | None = None, cluster: str | None = None
) -> Version:
    """Run or resume. A search that fails is recorded with its error, and the others go on."""
    version = Version(store, plan.name, plan.version_id)
    for note in plan.notes:
        progress.say(note)
    with ExitStack() as stack:
        stack.enter_context(numerical_work())
        workers, remote = stack.enter_context(Workers(jobs)), None
        if cluster:
            from tuner.execution.cluster import Cluster

            remote = stack.enter_context(Cluster(cluster, plan.problem))
        record = stack.enter_context(recording(version, plan.header, progress.warn, progress.say))
        earlier = version.result_if_finished()
        if (
            earlier
            and earlier["budgets"] == plan.budgets
            and record.backs(earlier)
            and not any(e["error"] for e in earlier["searches"])
        ):
            progress.say("This study has run before with these data and settings; its result stands.")
            return version
        if done := sum(map(len, record.journalled.values())):
            progress.say(f"Resuming after {done:,} journalled trials.")
        save_dataset(version, plan.problem.dataset)
        version.finish(_Run(plan, version, record, workers, remote, progress).result())
    return version


@dataclass
class _Run:
    plan: Plan
    version: Version
    record: Recording
    workers: Workers
    cluster: Any
    progress: Progress
    predictions: dict[str, Predictions] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.problem = self.plan.problem
        self.splits = self.problem.validation.outer_splits

    def result(self) -> Record:
        plan, problem, dataset = self.plan, self.problem, self.problem.dataset
        searches = [self._entry(search.name, search) for search in plan.searches]
        baselines = [self._entry(name, baseline) for name, baseline in plan.baselines.items()]
        winner = choose_winner([Entry(**e) for e in (*searches, *baselines)], problem.metric.sign)
        file = f"predictions-{digest(plan.budgets, 8)}.npz" if self.predictions else None
        if file:
            save_predictions(self.version, file, self.held_out.rows, self.predictions)
        return {
            "study": plan.name,
            "version": self.version.id,
            "rows": len(dataset),
            "task": dataset.task,
            "target": dataset.target_name,
            "classes": dataset.classes,
            "positive": dataset.classes[dataset.positive]
            if dataset.classes and dataset.n_classes == 2
            else None,
            "metric": problem.metric.name,
            "winner": winner and winner.name,
            "winner_chosen_on": "outer folds" if self._outer_folds_choose else "inner folds",
            "searches": searches,
            "baselines": baselines,
            "notes": plan.notes,
            "validation": self._dependence if self.splits else None,
            "budgets": plan.budgets,
            "origin": plan.header["origin"],
            "data_fingerprint": dataset.fingerprint,
            "folds_fingerprint": problem.validation.fingerprint,
            "predictions": file,
        }

    @cached_property
    def held_out(self) -> HeldOut:
        return HeldOut(self.problem.dataset, self.splits)

    @property
    def _outer_folds_choose(self) -> bool:
        return bool(self.splits) and not self.problem.has_holdout

    @cached_property
    def _dependence(self) -> Record:
        overlap = len(self.held_out.rows) / np.mean([len(train) for train, _ in self.splits])
        return {"overlap": float(overlap), "by_period": self.problem.validation.by_period}

    def _entry(self, name: str, search: Search | None) -> Record:
        planned = self.plan.header["entries"][name]
        entry = {"name": name, **{key: planned.get(key) for key in ("kind", "model", "optimizer")}}
        entry |= {"params": {}, "features": [], "estimate": None, "selection_score": None, "error": None}
        entry |= {"trials": 0, "search_score": None} if planned["kind"] == "search" else {}
        started = time.perf_counter()
        try:
            if search is None:
                self._forecast(entry)
            else:
                self._search_and_test(entry, search)
        except (OSError, Halted):  # a full disk or a lost cluster is not this search's failure
            raise
        except Exception as error:
            entry |= {"error": str(error) if isinstance(error, TunerError) else describe(error)}
            entry |= {"estimate": None, "selection_score": None}
        if self._outer_folds_choose:
            entry["selection_score"] = entry["estimate"] and entry["estimate"]["value"]
        return entry | {"seconds": max(time.perf_counter() - started, entry.get("seconds", 0.0))}

    def _search_and_test(self, entry: Record, search: Search) -> None:
        problem, is_search = self.problem, entry["kind"] == "search"
        folds = search.folds(problem)
        if not is_search:  # a baseline needs an inner score only where that picks the winner
            folds = [] if self._outer_folds_choose else problem.outer_folds or [FINAL]
        if folds and not self.cluster:
            warm_up(search.model, partial(self.progress.say, COMPILING.format(search.model.family.name)))
        trials = search.most_trials
        self.progress.begin(
            search.name, len(folds), int(trials) if trials < np.inf else None, search.budget.seconds
        )
        best: dict[str, Trial] = {}
        for fold, run in self._run_folds(search, folds, is_search):
            if is_search:
                entry["seconds"] = entry.get("seconds", 0.0) + run.trials[-1].elapsed
                entry.setdefault("trials_by_fold", {})[fold] = len(run.trials)
            if is_search and fold == FINAL:
                entry |= run.summary()
            best[fold] = run.best
            self.progress.fold_done(fold)

        only = search.space.decode(search.space.start())
        chosen = {
            fold: best[fold].candidate if fold in best else only for fold in (*problem.outer_folds, FINAL)
        }
        entry |= {"params": chosen[FINAL].params, "features": chosen[FINAL].features(search.features)}
        if is_search and search.model.family.name == "tree":
            pipeline = fit_on_all_rows(problem.dataset, search.model, entry["params"], entry["features"])
            entry["rules"] = rules_of(pipeline, problem.dataset.target_name)
        if not self._outer_folds_choose:
            entry["selection_score"] = float(
                np.mean([best[f].outcome.score or 0.0 for f in problem.outer_folds or [FINAL]])
            )
        if self.splits:
            self._test(entry, search, [chosen[fold] for fold in problem.outer_folds])

    def _run_folds(self, search: Search, folds: list[str], journal: bool) -> Iterator[tuple[str, SearchRun]]:
        journalled = {fold: self.record.journalled[search.name, fold] for fold in folds}

        def on_trial(fold: str, trial: Trial) -> None:
            if journal:
                self.record.record(search.name, fold, trial)
                self.progress.trial(fold, trial)

        if self.cluster and journal:
            yield from self.cluster.run(search, journalled, on_trial)
            return
        for fold in folds:
            yield (
                fold,
                run_search(
                    self.problem, search, fold, self.workers, journalled[fold], partial(on_trial, fold)
                ),
            )

    def _test(self, entry: Record, search: Search, chosen: list[Candidate]) -> None:
        dataset = self.problem.dataset
        features = [candidate.features(search.features) for candidate in chosen]
        tasks = [
            (split, c.params, names) for split, c, names in zip(self.splits, chosen, features, strict=True)
        ]
        test = OuterTest(dataset, search.model, with_training=self.problem.has_holdout)
        tested = list(
            self.workers.attempts(
                test, tasks, search.model.family.needs_processes(len(tasks), self.workers.jobs)
            )
        )
        for crash in (outcome for outcome in tested if outcome.error):
            raise TunerError(crash.error)
        tested = [outcome.value for outcome in tested]
        self._assess(entry, self.held_out.beside(join_outputs([each.test for each in tested])))
        if test.with_training:
            seen = HeldOut(dataset, [(train, train) for train, _ in self.splits])
            outputs = join_outputs([each.train for each in tested])
            entry["training_metrics"] = all_metrics(self.problem.metric, seen.beside(outputs))
        if search.space.size > 1:
            entry["folds"] = [
                {"params": c.params, "features": f} for c, f in zip(chosen, features, strict=True)
            ]
        if search.space.mask:
            entry["feature_frequency"] = feature_frequency(features, search.features)

    def _forecast(self, entry: Record) -> None:
        problem, forecast = self.problem, FORECASTS[entry["name"]]
        self.progress.begin(entry["name"], 0, None, None)
        if self.splits:
            self._assess(entry, self._forecast_on(forecast, self.splits))
        if not self._outer_folds_choose:
            inner = [problem.inner_splits(fold) for fold in problem.outer_folds or [FINAL]]
            score = np.mean([problem.metric(self._forecast_on(forecast, splits)) for splits in inner])
            entry["selection_score"] = float(score) if np.isfinite(score) else None

    def _forecast_on(self, forecast: Any, splits: list) -> Predictions:
        dataset = self.problem.dataset
        held_out = HeldOut(dataset, splits)
        pairs = zip(held_out.targets, splits, strict=True)
        return held_out.beside(join_outputs([forecast(dataset, target, split) for target, split in pairs]))

    @cached_property
    def _naive_error(self) -> float:
        return METRICS["rmse"](self._forecast_on(last_value, self.splits))

    def _assess(self, entry: Record, held_out: Predictions) -> None:
        dataset = self.problem.dataset
        resampling = Resampling.of(dataset, [self.held_out.rows], **self._dependence)
        entry |= assess(self.problem.metric, [held_out], resampling).model_dump(exclude_unset=True)
        if dataset.horizon and dataset.task == "regression" and self._naive_error:
            entry["metrics"]["theils_u"] = METRICS["rmse"](held_out) / self._naive_error
        self.predictions[entry["name"]] = held_out
