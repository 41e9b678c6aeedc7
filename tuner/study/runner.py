"""Runs a plan: every search and baseline in every fold, then the blends, then the result."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from functools import partial

from tuner.execution.attempts import numerical_work
from tuner.execution.tasks import Tasks
from tuner.execution.workers import Pool, Workers
from tuner.results import BLEND
from tuner.search.problem import OuterFold
from tuner.search.replay import WorkerCheck
from tuner.store.fits import Fits
from tuner.store.layout import Store, Version
from tuner.store.snapshot import predictions_are_whole, save_dataset
from tuner.study.conclusion import conclude, save_winner
from tuner.study.nesting import Found, Nesting
from tuner.study.plan import Plan
from tuner.study.progress import Gauge, Meter, Progress
from tuner.study.recording import Recording, recording
lazy from tuner.execution.cluster import Cluster

MOST_TASKS_AT_ONCE = 256


def run_study(
    plan: Plan, store: Store, progress: Progress, jobs: int | None = None, cluster: str | None = None
) -> Version:
    """Run or resume. A search that fails is recorded with its error, and the others go on."""
    version = Version(store, plan.name, plan.version_id)
    for note in plan.notes:
        progress.say(note)
    with ExitStack() as stack:
        stack.enter_context(numerical_work())
        pool = _open_pool(plan, jobs, cluster, stack)
        record = stack.enter_context(recording(version, plan.header, progress.warn, progress.say))
        save_dataset(version, plan.problem.dataset)
        if _result_stands(version, plan, record):
            progress.say("This study has run before with these data and settings; its result stands.")
            if not version.model_folder.exists():
                save_winner(plan, version, progress.warn)
            return version
        if done := sum(map(len, record.journalled.values())):
            progress.say(f"Resuming after {done:,} journalled trials.")

        at_once = _tasks_at_once(plan, pool, on_cluster=cluster is not None)
        tasks, meter = stack.enter_context(Tasks(at_once)), Meter(at_once)
        nesting = Nesting(plan, pool, record, Fits(version.fits_folder), None if cluster else progress)
        if at_once > 1:
            nesting.compile_ahead()
        found = _add_folds(plan, nesting, tasks, meter)
        concluding = meter.gauge("the result")

        def show() -> None:
            progress.show(meter.standing())

        tasks.finish(show)
        tasks.add(_finish, plan, version, found, concluding, progress)
        tasks.finish(show)
    return version


def _open_pool(plan: Plan, jobs: int | None, cluster: str | None, stack: ExitStack) -> Pool:
    if cluster is None:
        return stack.enter_context(Workers(jobs))
    return stack.enter_context(Cluster(cluster, WorkerCheck.of(plan.families, plan.problem.dataset.task)))


def _result_stands(version: Version, plan: Plan, record: Recording) -> bool:
    earlier = version.result_if_whole()
    return (
        earlier is not None
        and (earlier.budgets, earlier.repeats) == (plan.budgets, len(plan.problem.repeats))
        and (earlier.origin, earlier.notes) == (plan.header.origin, plan.notes)
        and not any(entry.error for entry in earlier.entries)
        and record.backs(earlier)
        and predictions_are_whole(version, earlier)
    )


def _tasks_at_once(plan: Plan, pool: Pool, on_cluster: bool) -> int:
    """A search with a budget in seconds has this machine's cores to itself."""
    if not on_cluster and any(search.budget.seconds for search in plan.searches):
        return 1
    return min(pool.jobs, MOST_TASKS_AT_ONCE)


def _add_folds(
    plan: Plan, nesting: Nesting, tasks: Tasks, meter: Meter
) -> dict[str, dict[str, Future[Found]]]:
    """Fold by fold, so that the first fold tells how long the others will take. Returns by entry and fold."""
    found: dict[str, dict[str, Future[Found]]] = defaultdict(dict)
    for repeat in plan.problem.repeats:
        for fold in repeat.folds:
            for search in plan.searches:
                task = tasks.add(nesting.search, search, fold, meter.gauge(search.name))
                found[search.name][fold.name] = task
        for fold in repeat.folds if plan.has_blend else ():
            searched = [found[search.name][fold.name] for search in plan.searches]
            found[BLEND][fold.name] = tasks.add(partial(_blend, nesting, searched, fold), meter.gauge(BLEND))
    return found


def _blend(nesting: Nesting, searched: Sequence[Future[Found]], fold: OuterFold, gauge: Gauge) -> Found:
    return nesting.blend([task.result() for task in searched], fold, gauge)


def _finish(
    plan: Plan,
    version: Version,
    found: Mapping[str, Mapping[str, Future[Found]]],
    gauge: Gauge,
    progress: Progress,
) -> None:
    with gauge:
        ended = {name: {fold: task.result() for fold, task in folds.items()} for name, folds in found.items()}
        version.finish(conclude(plan, version, ended))
        save_winner(plan, version, progress.warn)
