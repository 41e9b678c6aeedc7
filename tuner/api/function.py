"""`tuner.minimize`: the same loop, journal and MLflow around any Python function."""

import sys
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from os import PathLike
from typing import Any

lazy import pandas as pd

from tuner.api.function_objective import FunctionObjective
from tuner.api.resuming import find_version
from tuner.api.single_search import SingleSearch, Stated, Subject, checked_starts
from tuner.errors import InputError, TunerError, suggest
from tuner.execution.workers import Workers
from tuner.optimizers import is_exhaustive
from tuner.search.loop import Budget, SearchRun
from tuner.search.pruning import Pruner
from tuner.space import Space
from tuner.space.parsing import journalled_dimensions
from tuner.space.points import point_of
from tuner.store.layout import Store, Version, check_name, digest, name_from
from tuner.store.trials_table import trials_frame
from tuner.trial import Trial, pareto_front

USUAL_TRIALS = 100
SIGNS = {"minimize": -1, "maximize": 1}


@dataclass(frozen=True, repr=False)
class MinimizeResult:
    """What `minimize` found.

    Attributes
    ----------
    best_params : dict
    best_value : float
        With several objectives there is no one best, and both raise.
    front : pandas.DataFrame
        The rows of `trials` that no other beats in one objective and matches in the rest.
    trials : pandas.DataFrame
        Every trial. `score` is the function's value; several are `value_0`, `value_1` and so on.
    ending : str
        "trials" or "seconds" for a spent budget, "covered" or "stalled" for no new candidates.
    resumed : int
        How many trials came from an earlier call.
    """

    resumed: int
    _run: SearchRun = field(compare=False)
    _signs: Sequence[int]
    _version: Version

    @property
    def best_params(self) -> dict[str, Any]:
        return self._best.candidate.params

    @property
    def best_value(self) -> float:
        return -self._signs[0] * self._best.outcome.loss

    @property
    def ending(self) -> str:
        return self._run.ending

    @cached_property
    def trials(self) -> pd.DataFrame:
        return trials_frame(self._version)

    @cached_property
    def front(self) -> pd.DataFrame:
        return self.trials.iloc[[trial.number for trial in self._front]]

    def __repr__(self) -> str:
        if len(self._signs) > 1:
            found = f"front=<{len(self._front):,} trials>"
        else:
            found = f"best_params={self.best_params!r}, best_value={self.best_value!r}"
        return f"MinimizeResult({found}, ending={self.ending!r})"

    @cached_property
    def _best(self) -> Trial:
        if len(self._signs) > 1:
            raise TunerError("With several objectives no one trial is best. Choose a row of `front`.")
        return self._run.best

    @cached_property
    def _front(self) -> list[Trial]:
        return pareto_front(self._run.trials, self._signs) if len(self._signs) > 1 else [self._best]


def minimize(
    function: Callable[..., Any],
    space: Mapping[str, Any],
    optimizer: str | None = "auto",
    trials: int | None = None,
    *,
    seconds: float | None = None,
    direction: str | Sequence[str] = "minimize",
    starts: Stated | Sequence[Stated] | None = None,
    options: Stated | None = None,
    prune: bool = True,
    seed: int = 0,
    name: str | None = None,
    store: str | PathLike[str] | None = None,
    jobs: int = 1,
) -> MinimizeResult:
    """Find the parameters for which `function` is lowest, or highest.

    Parameters
    ----------
    function : callable
        Takes the parameters as keywords, or as one dict if its first argument is not named after one.
        It returns a number, or one for each direction. It may instead yield its value after each step.
    space : mapping
        Values, lists and ranges by name, as in a study file.
    optimizer : str
        A name, or "package.module:Class" for an Optuna sampler. The default suits itself to the space.
    trials : int, optional
        Distinct candidates to try. Without `seconds` either, 100 or the whole grid.
    seconds : float, optional
    direction : {"minimize", "maximize"}, or a list of them for several objectives
    starts : mapping or list of mappings, optional
        Parameter values to try first, in order.
    options : mapping, optional
        The optimizer's.
    prune : bool
        Whether a function that yields is stopped once it trails the best trials. One objective only.
    seed : int
    name : str, optional
        Resumes the earlier call of that name, if the settings and the code are the same and the
        function still gives the same values. Without a name it starts afresh.
    store : path, optional
    jobs : int
        Above 1 the function runs in other processes, where a crash fails only its trial.

    Returns
    -------
    MinimizeResult
    """
    if not callable(function):
        raise InputError(f"minimize needs a function; got {function!r}.")
    cube, signs = Space(journalled_dimensions(space, "space")), _signs_of(direction)
    optimizer = optimizer or "auto"
    if trials is None and seconds is None and not is_exhaustive(optimizer):
        trials = USUAL_TRIALS
    points = [point_of(cube, start) for start in checked_starts(cube, starts)] + cube.stated_start()
    pruner = Pruner(signs[0], averaged=False, margin=0.0) if prune and len(signs) == 1 else None
    search = SingleSearch(cube, optimizer, options, seed, Budget(trials, seconds), points, signs, pruner)
    study = name_from(_name_of(function)) if name is None else name
    check_name(study, "name")

    with Workers(jobs) as workers:
        evaluate = workers.evaluator(FunctionObjective(function, space, signs), isolated=workers.jobs > 1)
        version, resumed, code = Version(Store.at(store), study, digest(uuid.uuid4().hex)), 0, None
        if name is not None:
            version, resumed, note, code = find_version(version.store, study, search, function, evaluate)
            if note:
                print(note, file=sys.stderr)
        notes = [f"There are {len(signs)} objectives; the best is by the first."] if len(signs) > 1 else []
        run, version = search.run_in_store(evaluate, version, Subject("function", "value", (), code, notes))
    if errors := [trial.outcome.error for trial in run.trials if trial.failed]:
        print(
            f"{len(errors):,} of {len(run.trials):,} trials failed, the first with {errors[0]}",
            file=sys.stderr,
        )
    return MinimizeResult(resumed, run, signs, version)


def _signs_of(direction: str | Sequence[str]) -> list[int]:
    words = list(direction) if isinstance(direction, list | tuple) and direction else [direction]
    for word in words:
        if not isinstance(word, str) or word not in SIGNS:
            raise InputError(f"direction: {word!r} is not a direction. {suggest(word, SIGNS)}")
    return [SIGNS[str(word)] for word in words]


def _name_of(function: Callable[..., Any]) -> str:
    while isinstance(function, partial):
        function = function.func
    return getattr(function, "__name__", "minimize")
