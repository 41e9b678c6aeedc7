"""Where work runs: threads for kernels that release the GIL, processes for code that may crash."""

import math
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from threadpoolctl import threadpool_limits

from tuner.errors import InputError, TunerError
from tuner.trial import Candidate, Outcome

LONGEST_ERROR = 1000


class WorkerCrashed(TunerError):
    """The process died: a segmentation fault, an exit, or the system's memory killer."""


class Workers:
    """Runs a function over items and yields the results in order, so their number changes nothing."""

    def __init__(self, jobs: int | None = None) -> None:
        self.jobs = _count_jobs(jobs)
        self._threads = ThreadPoolExecutor(self.jobs, "tuner-worker", _one_openmp_thread)
        self._processes: dict[int, _Process] = {}

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *error: object) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for process in list(self._processes.values()):
            process.close()

    def map(
        self, function: Callable[[Any], Any], items: Sequence[Any], isolated: bool = False
    ) -> Generator[Any, None, None]:
        """With `isolated`, each thread hands its item to a process, and a crash yields a `WorkerCrashed`."""
        if isolated:
            yield from self._threads.map(lambda item: self._own_process().call(function, item), items)
        elif self.jobs == 1:
            yield from map(function, items)
        else:
            yield from self._threads.map(function, items)

    def evaluator(
        self, objective: Callable[[Candidate], Outcome], isolated: bool = False
    ) -> Callable[[Sequence[Candidate]], Generator[Outcome, None, None]]:
        """What the search loop calls: every candidate gets an outcome, whatever goes wrong."""
        attempt = _Attempt(objective)

        def evaluate(candidates: Sequence[Candidate]) -> Generator[Outcome, None, None]:
            for outcome in self.map(attempt, candidates, isolated):
                crashed = isinstance(outcome, WorkerCrashed)
                yield Outcome(error=describe(outcome), started=time.time()) if crashed else outcome

        return evaluate

    def _own_process(self) -> "_Process":
        return self._processes.setdefault(threading.get_ident(), _Process())


@contextmanager
def numerical_work() -> Iterator[None]:
    """One thread per fit, so that sums round alike for any number of workers; and no warning per fold."""
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        yield


def describe(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:LONGEST_ERROR]


@dataclass(frozen=True, eq=False)
class _Attempt:
    objective: Callable[[Candidate], Outcome]

    def __call__(self, candidate: Candidate) -> Outcome:
        started, tick = time.time(), time.perf_counter()
        try:
            outcome = self.objective(candidate)
            if not math.isfinite(outcome.loss):
                raise ValueError(f"the score is {outcome.score}")
        except (Exception, SystemExit) as error:
            outcome = Outcome(error=describe(error))
        return outcome._replace(started=started, seconds=time.perf_counter() - tick)


class _Process:
    """One process with one item at a time, so a crash has one culprit. A function is sent to it once."""

    def __init__(self) -> None:
        self._executor: Any = None
        self._sent: Callable[[Any], Any] | None = None

    def call(self, function: Callable[[Any], Any], item: Any) -> Any:
        from joblib.externals.loky import ProcessPoolExecutor
        from joblib.externals.loky.process_executor import TerminatedWorkerError

        if self._executor is None:
            self._executor = ProcessPoolExecutor(1, initializer=_serve_parent, initargs=(os.getpid(),))
        try:
            if function is not self._sent:
                self._executor.submit(_receive, function).result()
                self._sent = function
            return self._executor.submit(_call_received, item).result()
        except TerminatedWorkerError:
            self.close()
            return WorkerCrashed("the worker process died")

    def close(self) -> None:
        executor, self._executor, self._sent = self._executor, None, None
        if executor is not None:
            executor.shutdown(kill_workers=True)


_received: list[Callable[[Any], Any]] = []


def _receive(function: Callable[[Any], Any]) -> None:
    _received[:] = [function]
    threadpool_limits(1)


def _call_received(item: Any) -> Any:
    with warnings.catch_warnings(action="ignore"):
        return _received[0](item)


def _serve_parent(parent: int) -> None:
    """Leave Ctrl-C and standard output to the parent, and do not outlive it."""
    import psutil

    def exit_with_parent() -> None:
        while psutil.Process().ppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)
    threading.Thread(target=exit_with_parent, daemon=True).start()


def _one_openmp_thread() -> None:
    threadpool_limits(1, user_api="openmp")  # OpenMP keeps its limit per thread


def _count_jobs(jobs: int | None) -> int:
    from joblib import cpu_count

    if jobs is None or jobs == -1:
        return cpu_count()
    if jobs < 1:
        raise InputError(f"jobs must be at least 1, or -1 for every core; got {jobs}.")
    return jobs
