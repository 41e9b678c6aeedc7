"""Running a study from Python, and opening a stored one."""

import sys
import warnings
from collections.abc import Mapping
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Any

from tuner.api.study_result import Folder, StudyResult
from tuner.errors import InputError, TunerError
from tuner.execution.sources import files_of, find_modules_in
from tuner.store.layout import Store
from tuner.study.plan import plan_study
from tuner.study.progress import Progress, Standing
from tuner.study.progress_bar import in_notebook, progress_bar
from tuner.study.runner import run_study
from tuner.study.schema import Study, load_study


class HeldWarnings(Progress):
    """Holds problems back until the run has stopped silencing its models' warnings."""

    def __init__(self, bar: Progress | None = None) -> None:
        self._bar = bar or Progress()
        self._problems: list[str] = []

    def say(self, note: str) -> None:
        self._bar.say(note)

    def show(self, standing: Standing) -> None:
        self._bar.show(standing)

    def warn(self, problem: str) -> None:
        self._problems.append(problem)

    def issue(self) -> None:
        for problem in self._problems:
            warnings.warn(problem, RuntimeWarning, stacklevel=3)


def run(
    study: Folder | Mapping[str, Any],
    data: Any = None,
    *,
    store: Folder | None = None,
    set: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    nested: bool = False,
    progress: bool | None = None,
) -> StudyResult:
    """Run or resume a study.

    Parameters
    ----------
    study : path, str or mapping
        A study file, a bundled study's name, or a mapping laid out like the file.
    data : DataFrame or path, optional
        Replaces the study's table. It may be a pandas or a Polars frame.
    store : path, optional
        By default `./mlruns`.
    set : mapping, optional
        Settings to replace, by dotted key.
    jobs : int, optional
        How many workers; by default one for each core.
    cluster : str, optional
        The address of a Dask scheduler.
    nested : bool
        Whether to put the study's runs under the active MLflow run.
    progress : bool, optional
        Whether to show the notes and a progress bar. By default they show in a notebook or a terminal.

    Returns
    -------
    StudyResult
    """
    if not isinstance(study, str | PathLike | Mapping):
        raise InputError(
            f"The study must be a file, a bundled study's name or a mapping; got {type(study).__name__}. "
            'For a table: tuner.run({"data": {"target": COLUMN}, "search": "auto"}, table).'
        )
    if not isinstance(set, Mapping | None):
        raise InputError(f'set must be a mapping, such as {{"search.trials": 100}}; got {set!r}.')
    overrides = {**(set or {}), **({"mlflow.nested": True} if nested else {})}
    loaded = load_study(study if isinstance(study, Mapping) else Path(study), overrides.items())
    if not isinstance(study, Mapping) and _names_a_module_beside_it(loaded):
        find_modules_in(loaded.folder)
    plan = plan_study(loaded, Path(data) if isinstance(data, PathLike) else data)
    if progress is None:
        progress = in_notebook() or sys.stderr.isatty()
    with ExitStack() as stack:
        watcher = HeldWarnings(stack.enter_context(progress_bar()) if progress else None)
        version = run_study(plan, Store.at(store), watcher, jobs, cluster)
    result = version.result()
    if result.failures and len(result.failures) == len(result.searches):
        raise TunerError(" ".join(result.failures))
    for failure in result.failures:
        watcher.warn(failure)
    watcher.issue()
    return StudyResult(version, plan.families, loaded.settings.validation.metric)


def load(study: str, *, store: Folder | None = None) -> StudyResult:
    """Open a stored study's result.

    Parameters
    ----------
    study : str
        `NAME`, or `NAME@VERSION`.
    store : path, optional
        By default `./mlruns`.
    """
    return StudyResult(Store.at(store).find(study))


def _names_a_module_beside_it(study: Study) -> bool:
    """Only then is the caller's import path changed."""
    settings = study.settings
    named = [settings.validation.metric, *(settings.baselines or ())]
    if settings.search != "auto":
        named += [name for search in settings.search for name in (search.model, search.optimizer)]
    modules = (name.partition(":")[0] for name in named if isinstance(name, str) and ":" in name)
    return any(any(files_of(module, study.folder)) for module in modules)
