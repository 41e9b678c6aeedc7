"""Where work runs: threads for kernels that release the GIL, processes for code that may crash."""

import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from numbers import Integral
from typing import Any, Protocol

lazy from joblib import cpu_count

from tuner.errors import InputError
from tuner.execution.attempts import Attempt, InOtherProcess, attempt, describe, limit_this_thread
from tuner.execution.process import Process, WorkerCrashed
from tuner.trial import Candidate, Outcome

Attempts = Generator[Attempt]


class Pool(Protocol):
    """This machine's workers, or a cluster's. Several threads may use one pool at once."""

    jobs: int  # how many items it works on at a time

    def attempts(
        self, function: Callable[[Any], Any], items: Sequence[Any], isolated: bool = False
    ) -> Attempts:
        """Apply `function` to each item, and yield in order, so that the number of workers changes nothing.

        The function is sent to each process once, and keeps its state there. With `isolated` it runs
        where a crash fails only that item.
        """


class Workers:
    """The pool on this machine."""

    def __init__(self, jobs: int | None = None) -> None:
        self.jobs = count_jobs(jobs)
        self._processes = [Process() for _ in range(self.jobs)]  # each starts when it is first needed
        self._own = threading.local()
        self._threads = ThreadPoolExecutor(
            self.jobs, "tuner-worker", _equip_thread, (self._own, iter(self._processes))
        )

    def __enter__(self) -> Workers:
        return self

    def __exit__(self, *error: object) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for process in self._processes:
            process.close()

    def attempts(
        self, function: Callable[[Any], Any], items: Sequence[Any], isolated: bool = False
    ) -> Attempts:
        if isolated:
            yield from self._threads.map(partial(self._in_process, InOtherProcess(function)), items)
        elif self.jobs == 1:
            yield from map(partial(attempt, function), items)
        else:
            yield from self._threads.map(partial(attempt, function), items)

    def evaluator(
        self, objective: Callable[[Candidate], Outcome], isolated: bool = False
    ) -> Callable[[Sequence[Candidate]], Generator[Outcome]]:
        """What the search loop calls: every candidate gets an outcome, whatever goes wrong."""

        def evaluate(candidates: Sequence[Candidate]) -> Generator[Outcome]:
            for attempted in self.attempts(objective, candidates, isolated):
                yield attempted.outcome()

        return evaluate

    def _in_process(self, function: InOtherProcess, item: Any) -> Attempt:
        started = time.time()
        try:
            return self._own.process.call(function, item)
        except WorkerCrashed as crash:
            return Attempt(None, describe(crash), crash.was_killed, started, time.time() - started)


def count_jobs(jobs: int | None) -> int:
    if jobs is None or jobs == -1:
        return cpu_count()
    if not isinstance(jobs, Integral) or jobs < 1:
        raise InputError(f"jobs must be a whole number of at least 1, or -1 for every core; got {jobs!r}.")
    return int(jobs)


def _equip_thread(own: threading.local, processes: Iterator[Process]) -> None:
    own.process = next(processes)
    limit_this_thread()
