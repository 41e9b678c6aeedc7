"""The pool on a Dask cluster. Searches stay on this machine, and their fits are the cluster's tasks."""

import logging
import math
import pickle
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from typing import Any

from threadpoolctl import threadpool_limits

from tuner.errors import Halted, InputError
from tuner.execution import pickling
from tuner.execution.attempts import Attempt, attempt
from tuner.execution.workers import Attempts

CONNECT_SECONDS = 10
WORKER_SECONDS = 60
TASK_SECONDS = 0.05  # a task costs Dask some milliseconds, so quicker items travel together


class Cluster:
    def __init__(self, address: str, check_worker: Callable[[], None]) -> None:
        """`check_worker` runs on each worker before its first task, and raises `Halted` to refuse it."""
        try:
            from distributed import Client
        except ImportError:
            raise InputError("--cluster needs Dask. Install bank-tuner with its `cluster` extra.") from None
        self._address = address
        self._check_worker = check_worker
        self._sent: dict[Callable[[Any], Any], Any] = {}
        self._sending = threading.Lock()
        self._own = threading.local()  # each thread runs one search, whose items cost about the same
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
            self.jobs = sum(self._client.nthreads().values())
            self._opened = stack.pop_all()

    def __enter__(self) -> Cluster:
        return self

    def __exit__(self, *error: object) -> None:
        self._opened.close()

    def attempts(
        self, function: Callable[[Any], Any], items: Sequence[Any], isolated: bool = False
    ) -> Attempts:
        """Dask restarts a worker that crashes, so `isolated` only gives each item a task of its own."""
        from distributed import KilledWorker

        size = 1 if isolated else self._items_per_task(len(items))
        chunks = [items[start : start + size] for start in range(0, len(items), size)]
        with self._explaining_failure():
            # As bytes, so that Dask does not search the items for futures.
            packed = [pickling.dumps(chunk) for chunk in chunks]
            tasks = self._client.map(_run_chunk, packed, parcel=self._parcel(function), pure=False)
        for chunk, task in zip(chunks, tasks, strict=True):
            with self._explaining_failure():
                try:
                    done: list[Attempt] = pickle.loads(task.result())
                except KilledWorker:
                    crash = Attempt(
                        None, "WorkerCrashed: the Dask workers that ran it died", True, time.time()
                    )
                    done = [crash] * len(chunk)
            self._own.item_seconds = sum(each.seconds for each in done) / len(done)
            yield from done

    def _items_per_task(self, count: int) -> int:
        item_seconds = getattr(self._own, "item_seconds", math.inf)
        return max(1, min(count, int(TASK_SECONDS / max(item_seconds, 1e-6))))

    def _parcel(self, function: Callable[[Any], Any]) -> Any:
        """A task, not scattered data: the scheduler can give it out again when its worker dies."""
        with self._sending:
            if function not in self._sent:
                check, packed = pickling.dumps(self._check_worker), pickling.dumps(function)
                self._sent[function] = self._client.submit(_Parcel, check, packed, pure=False)
            return self._sent[function]

    @contextmanager
    def _explaining_failure(self) -> Iterator[None]:
        try:
            yield
        except Halted:
            raise
        except Exception as error:
            lost = isinstance(error, CancelledError | OSError) or self._client.status != "running"
            problem = "was lost" if lost else f"could not run a fit ({type(error).__name__}: {error})"
            raise Halted(
                f"The Dask scheduler at {self._address} {problem}. "
                "The same command resumes, with or without --cluster."
            ) from None


class _Parcel:
    """A function that travels between workers as bytes, and is unpacked once on each."""

    def __init__(self, check_worker: bytes, function: bytes) -> None:
        self._packed = (check_worker, function)
        self._function: Callable[[Any], Any] | None = None
        self._unpacking = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Parcel, self._packed

    def function(self) -> Callable[[Any], Any]:
        with self._unpacking:
            if self._function is None:
                pickle.loads(self._packed[0])()
                self._function = pickle.loads(self._packed[1])
                threadpool_limits(1)  # not put back: other tasks are running in this process
                warnings.filterwarnings("ignore", module="sklearn")
            return self._function


def _run_chunk(items: bytes, parcel: _Parcel) -> bytes:
    function = parcel.function()
    return pickle.dumps([attempt(function, item) for item in pickle.loads(items)])


def _is_no_error(record: logging.LogRecord) -> bool:
    return record.levelno < logging.ERROR
