"""A version that is open for new trials: locked, journalled and mirrored to MLflow."""

import platform
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from importlib.metadata import version as library_version

from tuner import __version__
from tuner.store.journal import JournalWriter, Trials, read_journal
from tuner.store.layout import Record, Version
from tuner.store.tracking.mirror import Mirror
from tuner.trial import Trial

# A replay is exact only with the code that made the journal, so these are part of a version's identity.
REPLAY_LIBRARIES = ("numpy", "scikit-learn", "optuna", "pyswarms")


def replay_versions() -> dict[str, str]:
    return {"bank-tuner": __version__, **{name: library_version(name) for name in REPLAY_LIBRARIES}}


@dataclass
class Recording:
    journalled: Trials
    _writer: JournalWriter
    _mirror: Mirror

    def record(self, search: str, fold: str, trial: Trial) -> None:
        self._writer.append(search, fold, trial)
        self._mirror.add(search, fold, trial)


@contextmanager
def recording(
    version: Version, header: Record, warn: Callable[[str], None] = warnings.warn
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
                problem = mirror.close(version.result_if_finished())
            except BaseException:
                mirror.abandon()
                raise
        if problem:
            warn(problem)
