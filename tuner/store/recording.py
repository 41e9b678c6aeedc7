"""A version that is open for new trials: locked, journalled and mirrored to MLflow."""

import platform
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from importlib.metadata import version as library_version

from tuner.search.replay import replay_versions
from tuner.store.journal import JournalWriter, Trials, read_journal
from tuner.store.layout import Record, Version
from tuner.tracking.mirror import Mirror
from tuner.trial import Trial


@dataclass
class Recording:
    journalled: Trials
    _writer: JournalWriter
    _mirror: Mirror

    def record(self, search: str, fold: str, trial: Trial) -> None:
        self._writer.append(search, fold, trial)
        self._mirror.add(search, fold, trial)

    def backs(self, result: Record) -> bool:
        """Whether the journal still holds every trial that a result was made from."""
        return all(
            sum(trial.number < count for trial in self.journalled[entry["name"], fold]) == count
            for entry in result["searches"]
            for fold, count in entry.get("trials_by_fold", {}).items()
        )


@contextmanager
def recording(
    version: Version,
    header: Record,
    warn: Callable[[str], None] = warnings.warn,
    say: Callable[[str], None] = lambda note: None,
) -> Iterator[Recording]:
    """On leaving, MLflow gets the result that the block gave to `version.finish`."""
    with version.store.locked(version.study):
        version.folder.mkdir(exist_ok=True)
        others = {"python": platform.python_version(), "numba": library_version("numba")}
        version.begin({**header, "libraries": replay_versions() | others})
        journalled = read_journal(version.journal_path)
        with closing(JournalWriter(version.journal_path)) as writer:
            mirror = Mirror(version, journalled)
            try:
                yield Recording(journalled, writer, mirror)
                problem = mirror.close(version.result_if_finished(), say)
            except BaseException:
                mirror.abandon()
                raise
        if problem:
            warn(problem)
