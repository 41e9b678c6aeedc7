"""A replay is exact only with the code that made the journal."""

from collections.abc import Mapping
from dataclasses import dataclass

from tuner import __version__
from tuner.environment import library_version
from tuner.errors import Halted, InputError
from tuner.results import Task
lazy from tuner.models.families import find_family
lazy from tuner.models.family import Family
lazy from tuner.models.users import IN_MEMORY

REPLAY_LIBRARIES = ("numpy", "scipy", "scikit-learn", "optuna", "pyswarms", "cmaes")


def replay_versions() -> dict[str, str]:
    """Part of a search's identity, and what a cluster's workers must match."""
    return {"bank-tuner": __version__, **{name: library_version(name) for name in REPLAY_LIBRARIES}}


@dataclass(frozen=True)
class WorkerCheck:
    """Refuses a cluster's worker that would give other trials, or failures that are not their fault."""

    libraries: dict[str, str]
    code: dict[str, str | None]  # by the name of each model that a worker must find for itself
    task: Task

    @classmethod
    def of(cls, families: Mapping[str, Family], task: Task) -> WorkerCheck:
        named = {name: family for name, family in families.items() if not name.startswith(IN_MEMORY)}
        return cls(
            replay_versions(), {name: family.code_fingerprint() for name, family in named.items()}, task
        )

    def __call__(self) -> None:
        for name, found in replay_versions().items():
            if found != (wanted := self.libraries[name]):
                raise Halted(f"A Dask worker has {name} {found}, and this machine {wanted}. They must match.")
        for name, code in self.code.items():
            try:
                family = find_family(name, self.task)
            except InputError as error:
                raise Halted(f"A Dask worker cannot run {name}: {error}. Install it there.") from None
            if family.code_fingerprint() != code:
                raise Halted(f"A Dask worker has other code for {name} than this machine. Copy it there.")
