"""Running a study's tasks side by side. A task waits for its fits, which a pool does, on a thread."""

from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from typing import Any

from tuner.execution.attempts import limit_this_thread

SECONDS_BETWEEN_TICKS = 0.2


class Tasks:
    """They start in the order of `add`, so a task may wait for the result of any earlier one."""

    def __init__(self, at_once: int) -> None:
        self._threads = ThreadPoolExecutor(at_once, "tuner-task", limit_this_thread)
        self._added: list[Future[Any]] = []

    def __enter__(self) -> Tasks:
        return self

    def __exit__(self, *error: object) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def add[Value](self, task: Callable[..., Value], *arguments: Any) -> Future[Value]:
        self._added.append(self._threads.submit(task, *arguments))
        return self._added[-1]

    def finish(self, tick: Callable[[], None]) -> None:
        """Wait for all, and call `tick` now and then. The first error that a task raises is raised here."""
        waiting = set(self._added)
        self._added = []
        while waiting:
            done, waiting = wait(waiting, SECONDS_BETWEEN_TICKS, FIRST_EXCEPTION)
            for task in done:
                task.result()
            tick()
