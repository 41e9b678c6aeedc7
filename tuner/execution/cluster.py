"""Searches on a Dask cluster. A trial is too small to send, so a task is a stretch of one fold's search."""

import logging
import pickle
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from threadpoolctl import threadpool_limits

from tuner.errors import Halted, InputError
from tuner.execution.workers import Workers
from tuner.search.loop import SearchRun
from tuner.search.nesting import Problem, Search, run_search
from tuner.search.replay import replay_versions
from tuner.trial import Trial

CONNECT_SECONDS = 10
WORKER_SECONDS = 60
# A task then hands in its trials. That bounds what a kill costs, and how long a worker toils for no one.
STRETCH_SECONDS = 10.0
WORK_PER_REPLAY = 20  # the next task must replay the fold first, so stretches grow with that cost


class Cluster:
    def __init__(self, address: str, problem: Problem) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("--cluster needs Dask: pip install 'bank-tuner[cluster]'.") from None
        self._address = address
        with ExitStack() as stack:
            # Dask logs a traceback for each failure that this class explains.
            log = logging.getLogger("distributed.client")
            log.addFilter(_is_no_error)
            stack.callback(log.removeFilter, _is_no_error)
            try:
                self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
            except (OSError, ValueError) as error:
                raise Halted(f"No Dask scheduler answers at {address}: {error}") from None
            stack.callback(self._client.close)
            try:
                self._client.wait_for_workers(1, timeout=WORKER_SECONDS)
            except TimeoutError:
                raise Halted(f"The scheduler at {address} has no workers.") from None
            # A task, not scattered data: the scheduler can give it out again when its worker dies.
            self._problem = self._client.submit(pickle.loads, pickle.dumps(problem))
            self._opened = stack.pop_all()

    def __enter__(self) -> "Cluster":
        return self

    def __exit__(self, *error: object) -> None:
        self._opened.close()

    def run(
        self, search: Search, journalled: Mapping[str, list[Trial]], on_trial: Callable[[str, Trial], None]
    ) -> Iterator[tuple[str, SearchRun]]:
        """Every fold at once. Trials are reported as each task ends, and the runs yielded in order."""
        from distributed import as_completed

        known = {fold: list(trials) for fold, trials in journalled.items()}
        libraries, code = replay_versions(), search.model.family.code_fingerprint()
        runs: dict[str, SearchRun] = {}
        pending = as_completed(loop=self._client.loop)

        def submit(fold: str) -> None:
            # As bytes, so that Dask does not search a long list of trials for futures.
            order = pickle.dumps(_Order(search, fold, known[fold], libraries, code, STRETCH_SECONDS))
            with self._explaining_failure():
                pending.add(self._client.submit(_run_stretch, self._problem, order, pure=False))

        for fold in known:
            submit(fold)
        for future in pending:
            with self._explaining_failure():
                fold, new, run = future.result()
            for trial in new:
                on_trial(fold, trial)
            known[fold] += new
            if run is None:
                submit(fold)
            else:
                runs[fold] = run
        return ((fold, runs[fold]) for fold in journalled)

    @contextmanager
    def _explaining_failure(self) -> Iterator[None]:
        try:
            yield
        except Halted:
            raise
        except Exception as error:
            lost = isinstance(error, CancelledError) or self._client.status != "running"
            problem = "was lost" if lost else f"could not run a search ({type(error).__name__}: {error})"
            raise Halted(
                f"The Dask scheduler at {self._address} {problem}. "
                "The same command resumes, with or without --cluster."
            ) from None


def _is_no_error(record: logging.LogRecord) -> bool:
    return record.levelno < logging.ERROR


@dataclass(frozen=True)
class _Order:
    search: Search
    fold: str
    journalled: list[Trial]
    libraries: dict[str, str]
    code: str | None
    seconds: float


class _TimeIsUp(Exception):
    pass


def _run_stretch(problem: Problem, packed: bytes) -> tuple[str, list[Trial], SearchRun | None]:
    """The fold, its new trials, and its whole run if it has ended."""
    order: _Order = pickle.loads(packed)
    _check_worker(problem, order)
    threadpool_limits(1)  # not put back: other folds are running in this process
    warnings.filterwarnings("ignore", module="sklearn")
    started, seconds = time.monotonic(), order.seconds
    new: list[Trial] = []

    def on_trial(trial: Trial) -> None:
        nonlocal seconds
        spent = time.monotonic() - started
        if order.journalled and not new:
            seconds = max(seconds, WORK_PER_REPLAY * (spent - trial.outcome.seconds))
        new.append(trial)
        if spent >= seconds:
            raise _TimeIsUp

    with suppress(_TimeIsUp), Workers(1) as workers:
        return (
            order.fold,
            new,
            run_search(problem, order.search, order.fold, workers, order.journalled, on_trial),
        )
    return order.fold, new, None


def _check_worker(problem: Problem, order: _Order) -> None:
    """A worker that differs would journal other trials, or failures that are not the candidates' fault."""
    for name, found in replay_versions().items():
        if found != (wanted := order.libraries[name]):
            raise Halted(f"A Dask worker has {name} {found}, and this machine {wanted}. They must match.")
    family = order.search.model.family
    try:
        family.estimator_class(problem.dataset.task)
    except (ImportError, AttributeError) as error:
        raise Halted(f"A Dask worker cannot import {family.name}: {error}. Install it there.") from None
    if family.code_fingerprint() != order.code:
        raise Halted(f"A Dask worker has other code for {family.name} than this machine. Copy it there.")
