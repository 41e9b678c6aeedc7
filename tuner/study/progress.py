"""What a run tells whoever is watching, and how it measures its way through a study."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

ALMOST_DONE = 0.99


class Standing(NamedTuple):
    share: float  # of the whole study's time
    seconds_left: float | None  # None until something has been timed
    running: list[str]


class Progress:
    """Says nothing. A progress bar is drawn from the same calls."""

    def say(self, note: str) -> None:
        """Something the study understood or left out."""

    def warn(self, problem: str) -> None:
        """Something went wrong that did not stop the study."""

    def show(self, standing: Standing) -> None:
        """Called a few times a second."""


@dataclass
class Gauge:
    """One task's part of a `Meter`. Its task alone writes to it."""

    name: str
    done: float = 0.0
    earlier_seconds: float = 0.0  # that an earlier run spent on it
    started: float | None = None
    ended: float | None = None

    def __enter__(self) -> Gauge:
        self.started = time.monotonic()
        return self

    def __exit__(self, *error: object) -> None:
        self.ended, self.done = time.monotonic(), 1.0

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For work before the task's own, such as compiling, which says nothing of its other folds."""
        self.started = None
        try:
            yield
        finally:
            self.started = time.monotonic()

    @property
    def seconds(self) -> float:
        if (started := self.started) is None:
            return 0.0
        return self.earlier_seconds + (self.ended or time.monotonic()) - started


class Meter:
    """Tasks of one name take about equally long, so the first of each tells how long the rest will."""

    def __init__(self, at_once: int) -> None:
        self._at_once = at_once
        self._gauges: dict[str, list[Gauge]] = defaultdict(list)
        self._share = 0.0

    def gauge(self, name: str) -> Gauge:
        self._gauges[name].append(Gauge(name))
        return self._gauges[name][-1]

    def standing(self) -> Standing:
        gauges = [gauge for group in self._gauges.values() for gauge in group]
        running = list(dict.fromkeys(g.name for g in gauges if g.started and not g.ended))
        task_seconds = {
            name: sum(gauge.seconds for gauge in group) / done
            for name, group in self._gauges.items()
            if (done := sum(gauge.done for gauge in group))
        }
        if not task_seconds:
            return Standing(0.0, None, running)
        usual = sum(task_seconds.values()) / len(task_seconds)
        for name, group in self._gauges.items():
            task_seconds.setdefault(name, max(usual, *(gauge.seconds for gauge in group)))
        left = sum((1 - gauge.done) * task_seconds[gauge.name] for gauge in gauges)
        spent = sum(gauge.seconds for gauge in gauges)
        self._share = min(max(self._share, spent / ((spent + left) or 1.0)), ALMOST_DONE)  # it never falls
        return Standing(self._share, left / min(self._at_once, len(gauges)), running)
