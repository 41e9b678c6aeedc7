"""One bar for a whole study: drawn in a terminal or a notebook, and a line now and then in a log."""

import sys
import time
from datetime import timedelta
from html import escape
from typing import Any

lazy from rich import progress
lazy from rich.console import Console

from tuner.errors import listing
from tuner.study.progress import Progress, Standing

SECONDS_BETWEEN_LINES = 10.0
NAMES_SHOWN = 3


class LogLines(Progress):
    def __init__(self) -> None:
        self._shown = time.monotonic()

    def __enter__(self) -> LogLines:
        return self

    def __exit__(self, *error: object) -> None:
        """Lines stay where they are."""

    def say(self, note: str) -> None:
        print(note, file=sys.stderr)

    def warn(self, problem: str) -> None:
        self.say(f"Warning: {problem}")

    def show(self, standing: Standing) -> None:
        if time.monotonic() - self._shown >= SECONDS_BETWEEN_LINES:
            self._shown = time.monotonic()
            self.say(in_words(standing))


class TerminalBar(LogLines):
    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
        self._bar = progress.Progress(
            progress.BarColumn(bar_width=20),
            progress.TextColumn("{task.description}", markup=False),
            console=self._console,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task("reading", total=None)

    def __enter__(self) -> TerminalBar:
        self._bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._bar.stop()

    def say(self, note: str) -> None:
        self._console.print(note)

    def show(self, standing: Standing) -> None:
        self._bar.update(self._task, total=1.0, completed=standing.share, description=in_words(standing))


class NotebookBar(LogLines):
    def __init__(self) -> None:
        from IPython.display import display

        self._display: Any = display({"text/plain": ""}, raw=True, display_id=True)

    def __exit__(self, *error: object) -> None:
        self._display.update({"text/plain": ""}, raw=True)

    def say(self, note: str) -> None:
        print(note)  # a notebook paints standard error red

    def show(self, standing: Standing) -> None:
        words = in_words(standing)
        html = f'<progress value="{standing.share:.3f}"></progress> {escape(words)}'
        self._display.update({"text/plain": words, "text/html": html}, raw=True)


def progress_bar() -> LogLines:
    """The kind that suits where this process writes."""
    if in_notebook():
        return NotebookBar()
    return TerminalBar() if sys.stderr.isatty() else LogLines()


def in_notebook() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")


def in_words(standing: Standing) -> str:
    words = f"{standing.share:.0%}"
    if standing.seconds_left is not None:
        words += f", {timedelta(seconds=round(standing.seconds_left))} left"
    return f"{words}: {listing(standing.running, NAMES_SHOWN)}" if standing.running else words
