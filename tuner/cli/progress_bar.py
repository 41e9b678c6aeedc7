"""A run's progress on standard error: a bar in a terminal, a line now and then in a log."""

import time
from datetime import timedelta

from rich import progress as bars
from rich.console import Console

from tuner.report.wording import number
from tuner.study.progress import Progress
from tuner.trial import FINAL, Trial

SECONDS_BETWEEN_DRAWS = 0.1
SECONDS_BETWEEN_LINES = 10.0


class ProgressBar(Progress):
    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
        self._bars = bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(bar_width=20),
            bars.TextColumn("{task.fields[status]}", markup=False),
            console=self._console,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
            disable=not self._console.is_terminal,
        )
        self._task = self._bars.add_task("reading", total=None, status="")
        self._pause = SECONDS_BETWEEN_DRAWS if self._console.is_terminal else SECONDS_BETWEEN_LINES

    def __enter__(self) -> "ProgressBar":
        if self._console.is_terminal:
            self._bars.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self._console.is_terminal:
            self._bars.stop()

    def say(self, note: str) -> None:
        self._console.print(note)

    def warn(self, problem: str) -> None:
        self._console.print(f"Warning: {problem}")

    def begin(self, name: str, folds: int, trials: int | None, seconds: float | None) -> None:
        self._name, self._folds, self._trials, self._seconds = name, folds, trials, seconds
        self._folds_done = 0
        self._best: dict[str, Trial] = {}
        self._shown = time.monotonic()
        self._first: tuple[float, float] | None = None  # when new work began, and the share done by then
        self._bars.update(self._task, description=name, total=1.0, completed=0.0, status="")

    def trial(self, fold: str, trial: Trial) -> None:
        if trial.outcome.loss < self._best.setdefault(fold, trial).outcome.loss:
            self._best[fold] = trial
        now = time.monotonic()
        if self._first is None:
            self._first = (now, self._share_done(trial))
        elif now - self._shown >= self._pause:
            self._shown = now
            share = self._share_done(trial)
            left = (now - self._first[0]) * (1 - share) / max(share - self._first[1], 1e-6)
            status = f"{share:.0%}, {timedelta(seconds=round(left))} left, {self._standing(fold)}"
            self._bars.update(self._task, completed=share, status=status)
            if not self._console.is_terminal:
                self.say(f"{self._name}: {status}")

    def fold_done(self, fold: str) -> None:
        self._folds_done += 1
        if fold == FINAL and fold in self._best:
            self.say(f"{self._name}: 100%, {self._standing(fold)}")

    def _share_done(self, trial: Trial) -> float:
        by_trials = (trial.number + 1) / self._trials if self._trials else 0.0
        by_seconds = trial.elapsed / self._seconds if self._seconds else 0.0
        return (self._folds_done + min(1.0, max(by_trials, by_seconds))) / self._folds

    def _standing(self, fold: str) -> str:
        where = "on all rows" if fold == FINAL else f"in fold {fold}"
        return f"best so far {where} {number(self._best[fold].outcome.score) or 'none'} (optimistic)"
