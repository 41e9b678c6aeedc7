"""A version that is open for new trials: locked, journalled and mirrored to MLflow."""

import platform
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass

from tuner.environment import library_version
from tuner.errors import InputError
from tuner.results import Header, Result
from tuner.search.replay import replay_versions
from tuner.search.resume import settled
from tuner.store.journal import JournalWriter, Trials, read_journal
from tuner.store.layout import Version
from tuner.tracking.mirror import Mirror
from tuner.trial import Trial


@dataclass
class Recording:
    journalled: Trials  # as the version was opened
    _writer: JournalWriter
    _mirror: Mirror

    def record(self, search: str, fold: str, trial: Trial) -> None:
        self._writer.append(search, fold, trial)
        self._mirror.add(search, fold, trial)

    def backs(self, result: Result) -> bool:
        """Whether the journal holds every trial that a result was made from, and none awaits another try."""
        return all(
            sum(trial.number < count for trial in settled(self.journalled[entry.name, fold])) == count
            for entry in result.entries
            for fold, count in entry.trials_by_fold.items()
        )


@contextmanager
def recording(
    version: Version,
    header: Header,
    warn: Callable[[str], None] = warnings.warn,
    say: Callable[[str], None] = lambda note: None,
) -> Iterator[Recording]:
    """On leaving, MLflow gets the result that the block gave to `version.finish`."""
    with version.store.locked(version.study):
        version.folder.mkdir(exist_ok=True)
        others = {"python": platform.python_version(), "numba": library_version("numba")}
        version.begin(header.model_copy(update={"libraries": replay_versions() | others}))
        journalled = read_journal(version.journal_path)
        with closing(JournalWriter(version.journal_path)) as writer:
            for (search, fold), trials in _from_other_versions(version, journalled).items():
                journalled[search, fold] = trials
                for trial in trials:
                    writer.append(search, fold, trial)
            mirror = Mirror(version, journalled)
            try:
                yield Recording(journalled, writer, mirror)
                problem = mirror.close(say)
            except BaseException:
                mirror.abandon()
                raise
        if problem:
            warn(problem)


def _from_other_versions(version: Version, journalled: Trials) -> Trials:
    """The trials that this version has not begun, from versions that ran the very same search."""
    if version.result_if_whole():
        return {}
    entries = version.header.entries
    same = [(name, planned.identity) for name, planned in entries.items() if planned.identity]
    found: Trials = {}
    for other in version.store.versions(version.study) if same else ():
        with suppress(InputError):  # such as a later release's
            theirs = {planned.identity: name for name, planned in other.header.entries.items()}
            names = {name: theirs[identity] for name, identity in same if identity in theirs}
            if other == version or not names:
                continue
            for (search, fold), trials in read_journal(other.journal_path).items():
                for name in (name for name, their_name in names.items() if their_name == search):
                    if not journalled.get((name, fold)) and len(trials) > len(found.get((name, fold), ())):
                        found[name, fold] = trials
    return found
