"""From what each fold found to a study's result: estimates, fronts and the winner."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from tuner.data.forward import Split
from tuner.evaluation.comparison import clearly_better
from tuner.evaluation.held_out import HeldOut
from tuner.evaluation.metrics import make_metric
from tuner.evaluation.predictions import Predictions
from tuner.evaluation.resampling import Resampling
from tuner.evaluation.summary import all_metrics, assess, choose_winner, feature_frequency
from tuner.models.folds import Outputs
from tuner.models.forecasts import last_value
from tuner.models.pipeline import join_outputs
from tuner.results import Assessment, Choice, Dependence, Entry, FrontPoint, Planned, Scores
from tuner.search.problem import Repeat
from tuner.study.nesting import Found, Tested
from tuner.study.plan import Plan
from tuner.trial import FINAL, best_trial

ByFold = Mapping[str, Found]


class Judge:
    """Pools each entry's outer folds. `predictions` then holds every repeat's, by the entry's name."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._problem = plan.problem
        self._repeats = plan.problem.repeats if plan.problem.first.outer_folds else []
        self.held_out = [HeldOut(plan.problem.dataset, _splits(repeat)) for repeat in self._repeats]
        self.predictions: dict[str, list[Predictions]] = {}

    @cached_property
    def dependence(self) -> Dependence | None:
        if not self._repeats:
            return None
        first = self._problem.first
        training_rows = float(np.mean([len(train) for train, _ in _splits(first)]))
        overlap = len(self.held_out[0].rows) / training_rows
        return Dependence(overlap=overlap, by_period=first.validation.by_period)

    def entry(self, name: str, planned: Planned, found: ByFold) -> Entry:
        entry = Entry(
            name=name,
            kind=planned.kind,
            model=planned.model,
            optimizer=planned.optimizer,
            seconds=sum(each.seconds for each in found.values()),
            error=next((each.error for each in found.values() if each.error), None),
            trials_by_fold={fold: len(each.run.trials) for fold, each in found.items() if each.run},
        )
        if planned.kind == "search":
            entry = _with_trials(entry, found[FINAL])
        if entry.error:
            return entry
        tested = {fold: each.best for fold, each in found.items() if each.best}
        entry = entry.model_copy(update=dict(self._assess(name, tested)))
        entry = _with_recipe(entry, tested[FINAL], is_model=name not in self._plan.forecasts)
        entry = entry.model_copy(update={"selection_score": self._selection_score(entry, tested)})
        if self._problem.first.validation.is_holdout:
            entry = self._with_holdout(entry, found)
        if planned.kind == "search" and entry.trials > 1:
            entry = self._with_choices(entry, planned, tested)
        return self._with_front(entry, found) if planned.front else entry

    def winner(self, entries: Sequence[Entry]) -> Entry | None:
        """The blend, unless another entry is clearly better; without a blend, the best."""
        metric = self._problem.metric
        blend = next((e for e in entries if e.kind == "blend" and e.selection_score is not None), None)
        if blend is None:
            return choose_winner(entries, metric.sign)
        if not self._problem.outer_folds_choose:
            return blend
        rivals = [entry for entry in entries if entry is not blend and entry.estimate]
        better = [rival for rival in rivals if self._beats(rival, blend, comparisons=len(rivals))]
        return choose_winner(better, metric.sign) or blend

    def _beats(self, rival: Entry, blend: Entry, comparisons: int) -> bool:
        metric = self._problem.metric
        if choose_winner([blend, rival], metric.sign) is blend:  # spares the test
            return False
        pair = self.predictions[rival.name], self.predictions[blend.name]
        return clearly_better(metric, *pair, self._resampling, comparisons)

    @cached_property
    def _resampling(self) -> Resampling:
        assert self.dependence is not None
        rows = [held_out.rows for held_out in self.held_out]
        return Resampling.of(self._problem.dataset, rows, self.dependence.overlap, self.dependence.by_period)

    def _assess(self, name: str, tested: Mapping[str, Tested]) -> Assessment:
        if not self._repeats:
            return Assessment()
        self.predictions[name] = [
            held_out.beside(_joined([tested[fold.name].test for fold in repeat.outer_folds]))
            for repeat, held_out in zip(self._repeats, self.held_out, strict=True)
        ]
        assessment = assess(self._problem.metric, self.predictions[name], self._resampling)
        return assessment.model_copy(update={"metrics": assessment.metrics | self._theils_u(name)})

    def _theils_u(self, name: str) -> Scores:
        """A forecast's error over that of the last value."""
        if not self._naive_error:
            return {}
        return {"theils_u": _mean_rmse(self.predictions[name]) / self._naive_error}

    @cached_property
    def _naive_error(self) -> float | None:
        dataset = self._problem.dataset
        if not dataset.horizon or dataset.task != "regression":
            return None
        naive = []
        for repeat, held_out in zip(self._repeats, self.held_out, strict=True):
            pairs = zip(held_out.targets, _splits(repeat), strict=True)
            naive.append(held_out.beside(join_outputs([last_value(dataset, *pair) for pair in pairs])))
        return _mean_rmse(naive)

    def _selection_score(self, entry: Entry, tested: Mapping[str, Tested]) -> float | None:
        if self._problem.outer_folds_choose:
            return entry.estimate.value if entry.estimate else None
        folds = [fold for repeat in self._problem.repeats for fold in repeat.outer_folds or [repeat.all_rows]]
        score = float(np.mean(np.array([tested[fold.name].inner_score for fold in folds], float)))
        return score if math.isfinite(score) else None

    def _with_holdout(self, entry: Entry, found: ByFold) -> Entry:
        folds = self._problem.first.outer_folds
        seen = HeldOut(self._problem.dataset, [(fold.split[0], fold.split[0]) for fold in folds])
        in_folds = [found[fold.name] for fold in folds]
        training = _joined([each.best.training for each in in_folds if each.best])
        scores = [each.run.best.outcome.score for each in in_folds if each.run and entry.kind == "search"]
        return entry.model_copy(
            update={
                "training_metrics": all_metrics(self._problem.metric, seen.beside(training)),
                "tested_search_score": float(np.mean(np.array(scores, float))) if scores else None,
            }
        )

    def _with_choices(self, entry: Entry, planned: Planned, tested: Mapping[str, Tested]) -> Entry:
        members = [
            tested[fold.name].recipe.members[0] for repeat in self._repeats for fold in repeat.outer_folds
        ]
        chosen = [member.features for member in members]
        return entry.model_copy(
            update={
                "folds": [Choice(params=member.params, features=member.features) for member in members],
                "feature_frequency": feature_frequency(chosen, planned.features)
                if planned.mask and chosen
                else {},
            }
        )

    def _with_front(self, entry: Entry, found: ByFold) -> Entry:
        points = []
        for size, final in found[FINAL].front.items():
            if all(size in each.front for each in found.values()):
                tested = {fold: each.front[size] for fold, each in found.items()}
                [member] = final.recipe.members
                point = FrontPoint(
                    size=size,
                    features=member.features,
                    params=member.params,
                    estimate=self._assess(front_name(entry.name, size), tested).estimate,
                    search_score=final.inner_score,
                    recipe=final.recipe,
                )
                points.append(point)
        return entry.model_copy(update={"front": points, "smallest_size": self._smallest(entry.name, points)})

    def _smallest(self, name: str, points: Sequence[FrontPoint]) -> int | None:
        """The fewest features that are not clearly worse than the front's best."""
        metric = self._problem.metric
        merit = {point.size: metric.sign * point.estimate.value for point in points if point.estimate}
        if not merit:
            return None
        best = self.predictions[front_name(name, max(merit, key=merit.__getitem__))]
        return next(
            size
            for size in sorted(merit)
            if not clearly_better(metric, best, self.predictions[front_name(name, size)], self._resampling)
        )


def front_name(search: str, size: int) -> str:
    return f"{search}/{size}"


def _with_trials(entry: Entry, final: Found) -> Entry:
    if final.run is None:
        return entry
    statuses = [trial.outcome.status for trial in final.run.trials]
    best = best_trial(final.run.trials)
    return entry.model_copy(
        update={
            "trials": len(statuses),
            "failed": statuses.count("failed"),
            "pruned": statuses.count("pruned"),
            "ending": final.run.ending,
            "search_score": best.outcome.score if best else None,
        }
    )


def _with_recipe(entry: Entry, final: Tested, is_model: bool) -> Entry:
    members = final.recipe.members
    return entry.model_copy(
        update={
            "recipe": final.recipe if is_model else None,
            "features": list(dict.fromkeys(name for member in members for name in member.features)),
            "params": {} if entry.kind == "blend" else members[0].params,
            "members": members if entry.kind == "blend" else [],
        }
    )


def _splits(repeat: Repeat) -> list[Split]:
    return [fold.split for fold in repeat.outer_folds]


def _joined(parts: Sequence[Outputs | None]) -> Outputs:
    return join_outputs([part for part in parts if part is not None])


def _mean_rmse(repeats: Sequence[Predictions]) -> float:
    rmse = make_metric("regression", "rmse")
    return float(np.mean([rmse(predictions) for predictions in repeats]))
