"""Running one piece of work so that its failure is a value, which can be journalled."""

import errno
import math
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from threadpoolctl import ThreadpoolController, threadpool_limits

from tuner.errors import Halted
from tuner.execution.autolog import without_autolog
from tuner.trial import Outcome

LONGEST_ERROR = 1000
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Attempt(NamedTuple):
    """What a function returned, or else why it did not."""

    value: Any = None
    error: str | None = None
    transient: bool = False  # the machine failed, not the work, so another try may succeed
    started: float = 0.0
    seconds: float = 0.0

    def outcome(self) -> Outcome:
        """For a function that returns an `Outcome`."""
        outcome: Outcome = self.value
        if self.error is not None:
            outcome = Outcome(error=self.error, transient=self.transient)
        elif outcome.status == "finished" and not math.isfinite(outcome.loss):
            outcome = Outcome(error=f"ValueError: the score is {outcome.score}")
        return outcome._replace(started=self.started, seconds=self.seconds)


def attempt(function: Callable[[Any], Any], item: Any) -> Attempt:
    started, tick = time.time(), time.perf_counter()
    try:
        value = function(item)
    except (Exception, SystemExit) as error:
        _raise_if_not_the_works_fault(error)
        return Attempt(
            None, describe(error), isinstance(error, MemoryError), started, time.perf_counter() - tick
        )
    return Attempt(value, None, False, started, time.perf_counter() - tick)


@dataclass
class InOtherProcess:
    """`attempt` for a process of our own, where the limit on threads can stay."""

    function: Callable[[Any], Any]
    limited: bool = field(default=False, compare=False)

    def __call__(self, item: Any) -> Attempt:
        if not self.limited:
            threadpool_limits(1)
            self.limited = True
        with warnings.catch_warnings(action="ignore"):
            return attempt(self.function, item)


@contextmanager
def numerical_work() -> Iterator[None]:
    """One thread per fit, so that sums round alike for any number of workers; no warning or run per fit."""
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"), without_autolog():
        yield


def limit_this_thread() -> None:
    """OpenMP keeps its limit per thread, so `numerical_work` does not reach a new one."""
    _thread_pools(len(sys.modules)).limit(limits=1, user_api="openmp")


@lru_cache(maxsize=1)
def _thread_pools(modules_imported: int) -> ThreadpoolController:
    """Finding them takes longer than many a trial, and only an import brings a new one."""
    return ThreadpoolController()


def describe(error: BaseException) -> str:
    line = " ".join(f"{type(error).__name__}: {error}".split())
    return line[:LONGEST_ERROR].encode(errors="replace").decode()


def _raise_if_not_the_works_fault(error: BaseException) -> None:
    """A journalled failure is replayed for ever, so Ctrl-C and a full disk must not become one."""
    if isinstance(error, Halted) or (isinstance(error, OSError) and error.errno in NO_ROOM):
        raise error
    if _was_interrupt(error):
        raise KeyboardInterrupt from None


def _was_interrupt(error: BaseException | None) -> bool:
    """Compiled code turns Ctrl-C into a SystemError or an ImportError."""
    return error is not None and (isinstance(error, KeyboardInterrupt) or _was_interrupt(error.__context__))
