"""`tuner.minimize`: the same loop, journal and MLflow around any Python function."""

import inspect
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from os import PathLike
from typing import TYPE_CHECKING, Any

from tuner.errors import InputError
from tuner.execution.workers import Workers
from tuner.optimizers import check_optimizer, make_optimizer
from tuner.results import Header, Result
from tuner.search.loop import Budget, SearchRun, search
from tuner.search.replay import replay_versions
from tuner.space import Space
from tuner.space.parsing import journalled_dimensions
from tuner.store.layout import Record, Store, Version, check_name, digest, name_from
from tuner.store.trials_table import trials_frame
from tuner.study.recording import recording
from tuner.trial import FINAL, Candidate, Outcome

if TYPE_CHECKING:
    import pandas as pd

USUAL_TRIALS = 100


@dataclass(frozen=True)
class MinimizeResult:
    best_params: dict[str, Any]
    best_value: float
    ending: str  # "trials" or "seconds" for a spent budget, "covered" or "stalled" for no new candidates
    _version: Version = field(repr=False)

    @cached_property
    def trials(self) -> "pd.DataFrame":
        """Every trial; `score` is the function's value."""
        return trials_frame(self._version)


def minimize(
    function: Callable[..., float],
    space: Mapping[str, Any],
    optimizer: str = "tpe",
    trials: int | None = None,
    *,
    seconds: float | None = None,
    seed: int = 0,
    name: str | None = None,
    store: str | PathLike[str] | None = None,
    jobs: int = 1,
) -> MinimizeResult:
    """Find the parameters for which `function` is lowest.

    The function takes them as keywords, or as one dict if its only argument is not named after one.
    A call with a `name` resumes the earlier one of that name, space, seed and source code. Without a
    name it starts afresh, since the data a function reads may have changed unseen. With `jobs` above 1
    the function runs in other processes, where a crash fails only its trial.
    """
    if not callable(function):
        raise InputError(f"minimize needs a function; got {function!r}.")
    cube = Space(journalled_dimensions(space, "space"))
    check_optimizer(optimizer, cube)
    budget = Budget(USUAL_TRIALS if trials is seconds is None and optimizer != "grid" else trials, seconds)
    study = name_from(getattr(function, "__name__", "minimize")) if name is None else name
    check_name(study, "name")
    entry = {"kind": "search", "model": "function", "optimizer": optimizer, "features": []}
    identity = [repr(cube.dimensions), optimizer, seed, _source(function) if name else uuid.uuid4().hex]
    version = Version(Store.at(store), study, digest([identity, replay_versions()]))
    header = {
        "study": study,
        "seed": seed,
        "metric": "value",
        "lower_is_better": True,
        "entries": {optimizer: entry},
    }

    objective = partial(_call, function, _takes_one_dict(function, space))
    with Workers(jobs) as workers, recording(version, Header.model_validate(header)) as record:
        run = search(
            cube,
            make_optimizer(optimizer, cube, seed, cube.stated_start()),
            workers.evaluator(objective, isolated=workers.jobs > 1),
            budget,
            record.journalled[optimizer, FINAL],
            partial(record.record, optimizer, FINAL),
        )
        version.finish(Result.model_validate(_result(version, entry, run)))
    return MinimizeResult(
        run.best.candidate.params,
        run.best.outcome.loss,
        run.ending,
        replace(version, pinned=version.result()),
    )


def _call(function: Callable[..., float], as_dict: bool, candidate: Candidate) -> Outcome:
    value = float(function(dict(candidate.params)) if as_dict else function(**candidate.params))
    return Outcome(value, value)


def _takes_one_dict(function: Callable[..., float], space: Mapping[str, Any]) -> bool:
    with suppress(ValueError):  # some built-in functions have no signature
        first = next(iter(inspect.signature(function).parameters.values()), None)
        return (
            first is not None
            and first.name not in space
            and first.kind is not first.VAR_KEYWORD
            and first.default is first.empty
        )
    return False


def _source(function: Callable[..., float]) -> str:
    with suppress(OSError, TypeError):
        return inspect.getsource(function)
    return getattr(function, "__qualname__", type(function).__qualname__)


def _result(version: Version, planned: Record, run: SearchRun) -> Record:
    value = run.best.outcome.score
    entry = {**planned, **run.summary(), "name": planned["optimizer"], "params": run.best.candidate.params}
    entry["trials_by_fold"] = {FINAL: len(run.trials)}
    entry |= {"selection_score": value, "estimate": None, "error": None, "seconds": run.trials[-1].elapsed}
    return {
        **{
            "study": version.study,
            "version": version.id,
            "rows": None,
            "task": "function",
            "metric": "value",
        },
        **{"winner": entry["name"], "winner_chosen_on": "its value", "searches": [entry], "baselines": []},
        "notes": [],
    }
