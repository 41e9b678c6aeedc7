"""Where work runs: threads for kernels that release the GIL, processes for code that may crash."""

import errno
import math
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from threadpoolctl import threadpool_limits

from tuner.errors import InputError
from tuner.execution.process import Process, WorkerCrashed
from tuner.trial import Candidate, Outcome

LONGEST_ERROR = 1000
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Workers:
    """Runs a function over items and yields the results in order, so their number changes nothing."""

    def __init__(self, jobs: int | None = None) -> None:
        self.jobs = _count_jobs(jobs)
        self._processes = [Process() for _ in range(self.jobs)]  # each starts when it is first needed
        self._isolated: _Numerical | None = None
        self._own = threading.local()
        self._threads = ThreadPoolExecutor(
            self.jobs, "tuner-worker", _equip_thread, (self._own, iter(self._processes))
        )

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *error: object) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for process in self._processes:
            process.close()

    def map(
        self, function: Callable[[Any], Any], items: Sequence[Any], isolated: bool = False
    ) -> Generator[Any, None, None]:
        """With `isolated`, each thread hands its item to a process, and a crash yields a `WorkerCrashed`."""
        if isolated:
            if self._isolated is None or self._isolated.function is not function:
                self._isolated = _Numerical(function)  # kept, so that it is sent only once
            yield from self._threads.map(partial(self._call_in_process, self._isolated), items)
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

    def _call_in_process(self, function: Callable[[Any], Any], item: Any) -> Any:
        try:
            return self._own.process.call(function, item)
        except WorkerCrashed as crash:
            return crash


@contextmanager
def numerical_work() -> Iterator[None]:
    """One thread per fit, so that sums round alike for any number of workers; and no warning per fold."""
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        yield


def describe(error: BaseException) -> str:
    line = " ".join(f"{type(error).__name__}: {error}".split())
    return line[:LONGEST_ERROR].encode(errors="replace").decode()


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
            _raise_if_not_the_trials_fault(error)
            outcome = Outcome(error=describe(error))
        return outcome._replace(started=started, seconds=time.perf_counter() - tick)


def _raise_if_not_the_trials_fault(error: BaseException) -> None:
    """A journalled failure is replayed for ever, so Ctrl-C and a full disk must not become one."""
    if isinstance(error, OSError) and error.errno in NO_ROOM:
        raise error
    if _was_interrupt(error):
        raise KeyboardInterrupt from None


def _was_interrupt(error: BaseException | None) -> bool:
    """Compiled code turns Ctrl-C into a SystemError or an ImportError."""
    return error is not None and (isinstance(error, KeyboardInterrupt) or _was_interrupt(error.__context__))


@dataclass(eq=False)
class _Numerical:
    """`numerical_work` for a worker process, where the limit on threads can stay."""

    function: Callable[[Any], Any]
    limited: bool = False

    def __call__(self, item: Any) -> Any:
        if not self.limited:
            threadpool_limits(1)
            self.limited = True
        with warnings.catch_warnings(action="ignore"):
            return self.function(item)


def _equip_thread(own: threading.local, processes: Iterator[Process]) -> None:
    own.process = next(processes)
    threadpool_limits(1, user_api="openmp")  # OpenMP keeps its limit per thread


def _count_jobs(jobs: int | None) -> int:
    from joblib import cpu_count

    if jobs is None or jobs == -1:
        return cpu_count()
    if jobs < 1:
        raise InputError(f"jobs must be at least 1, or -1 for every core; got {jobs}.")
    return jobs
