"""Ask-and-tell optimizers over a space's unit cube. They never see data or models."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from pydantic import ValidationError

from tuner.errors import InputError, suggest
from tuner.optimizers.contract import Losses, Optimizer, Options
from tuner.optimizers.every_size import EverySize
from tuner.space import Space
lazy from tuner.optimizers.samplers import optimizer_for

__all__ = [
    "OPTIMIZERS",
    "Optimizer",
    "Options",
    "check_optimizer",
    "is_exhaustive",
    "make_optimizer",
    "stated_options",
]

# By name, and each imports its library when it is built, so that a study loads only what it uses.
OPTIMIZERS = {
    "pso": "tuner.optimizers.swarm:ParticleSwarm",
    "tpe": "tuner.optimizers.samplers:Tpe",
    "cmaes": "tuner.optimizers.evolution:Cmaes",
    "nsga2": "tuner.optimizers.genetic:Nsga2",
    "auto": "tuner.optimizers.staged:Staged",
    "random": "tuner.optimizers.blind:Random",
    "grid": "tuner.optimizers.blind:Grid",
}


def check_optimizer(
    name: str,
    space: Space,
    place: str = "optimizer",
    options: Mapping[str, Any] | None = None,
    objectives: int = 1,
) -> None:
    """Refuse an optimizer that is unknown, has other options, or cannot do this search.

    Parameters
    ----------
    name : str
        A key of `OPTIMIZERS`, or "package.module:Class" for an Optuna sampler or an optimizer.
    space : Space
    place : str
        Where the user wrote it, for the message.
    options : mapping, optional
    objectives : int
        How many values each trial gives.
    """
    kind = _find(name, place)
    if objectives > 1 and not getattr(kind, "several_objectives", False):
        able = [other for other in OPTIMIZERS if getattr(_find(other), "several_objectives", False)]
        raise InputError(f"{place}: {name} takes one objective. For several, use one of: {', '.join(able)}.")
    if (settings := _read_options(kind, name, options, place)) is not None:
        settings.check(space, objectives, place)


def make_optimizer(
    name: str,
    space: Space,
    seed: int,
    starts: Sequence[np.ndarray] = (),
    options: Mapping[str, Any] | None = None,
    trials: int | None = None,
    objectives: int = 1,
) -> Optimizer:
    """An optimizer that proposes `starts` first, in order.

    Parameters
    ----------
    name, space, options, objectives
        As for `check_optimizer`.
    seed : int
    starts : sequence of points
    trials : int, optional
        The budget. Only an option that says so, such as a falling inertia, depends on it.
    """
    if space.size == 1:
        return _StartsFirst([space.start()], _Finished)
    kind = _find(name)
    extras: dict[str, Any] = {"objectives": objectives} if objectives > 1 else {}
    if (settings := _read_options(kind, name, options)) is not None:
        extras["options"] = settings.for_budget(trials)
    optimizer = _StartsFirst(starts, partial(kind, space, seed, starts, **extras))
    if space.mask and space.mask.front and not is_exhaustive(name):
        return EverySize(space, seed, optimizer, has_starts=len(starts) > 0)
    return optimizer


def is_exhaustive(name: str) -> bool:
    """Whether it tries a fixed list of points to the end, and so needs no budget and no guidance."""
    return getattr(_find(name), "exhaustive", False)


def selects_features(name: str, place: str = "optimizer") -> bool:
    """Whether a study's search with it takes a feature mask unless told otherwise."""
    return getattr(_find(name, place), "selects_features", False)


def stated_options(name: str, options: Mapping[str, Any] | None, trials: int | None) -> dict[str, Any]:
    """The options as JSON values, with the budget where they follow it: part of a search's identity."""
    settings = _read_options(_find(name), name, options)
    if settings is None:
        return {}
    stated = settings.for_budget(trials).model_dump(exclude_unset=True)
    return json.loads(json.dumps(stated, default=_name_of))


def _find(name: str, place: str = "optimizer") -> Any:
    if not isinstance(name, str) or (name not in OPTIMIZERS and ":" not in name):
        raise InputError(f"{place}: unknown optimizer {name!r}. {suggest(name, OPTIMIZERS)}")
    module_name, _, class_name = OPTIMIZERS.get(name, name).partition(":")
    try:
        module = import_module(module_name)
    except (ImportError, ValueError, TypeError) as error:
        raise InputError(f"{place}: cannot import {name!r}: {error}.") from None
    kind = getattr(module, class_name, None)
    if kind is None:
        classes = [other for other in dir(module) if other[0].isupper()]
        raise InputError(f"{place}: {module_name} has no {class_name!r}. {suggest(class_name, classes)}")
    if hasattr(kind, "sample_independent"):
        return optimizer_for(kind)
    if name not in OPTIMIZERS and not (hasattr(kind, "ask") and hasattr(kind, "tell")):
        raise InputError(f"{place}: {name} is neither an Optuna sampler nor a class with ask and tell.")
    return kind


def _read_options(
    kind: Any, name: str, options: Mapping[str, Any] | None, place: str = "optimizer"
) -> Options | None:
    if options is not None and not isinstance(options, Mapping):
        raise InputError(f"{place}: options must map names to values; got {options!r}.")
    model: type[Options] | None = getattr(kind, "Options", None)
    if options and not (model and model.model_fields):
        raise InputError(f"{place}: {name} takes no options; got {', '.join(map(str, options))}.")
    if model is None:
        return None
    try:
        return model.model_validate(dict(options or {}))
    except ValidationError as error:
        first = error.errors()[0]
        key = first["loc"][0]
        if first["type"] == "extra_forbidden":
            problem = f"{name} has no option {key!r}. {suggest(key, model.model_fields)}"
        else:
            reason = first["msg"].removeprefix("Value error, ").removeprefix("Input ")
            problem = f"the option {key} {reason}; got {first['input']!r}."
        raise InputError(f"{place}: {problem}") from None


def _name_of(value: Any) -> str:
    return getattr(value, "__qualname__", type(value).__qualname__)


class _StartsFirst:
    """Builds the optimizer only when the starts are spent, since its library can cost more than they do."""

    def __init__(self, starts: Sequence[np.ndarray], build: Callable[[], Optimizer]) -> None:
        self._starts = list(starts)
        self._start_losses: Losses = []
        self._build = build
        self._optimizer: Optimizer | None = None

    def ask(self) -> Sequence[np.ndarray]:
        if self._starts and not self._start_losses:
            return self._starts
        if self._optimizer is None:
            self._optimizer = self._build()
            if self._starts and hasattr(self._optimizer, "tell_starts"):
                self._optimizer.tell_starts(self._start_losses)
        return self._optimizer.ask()

    def tell(self, losses: Losses) -> None:
        if self._optimizer is None:
            self._start_losses = list(losses)
        else:
            self._optimizer.tell(losses)


class _Finished:
    """What follows the one candidate of a fixed config."""

    def ask(self) -> Sequence[np.ndarray]:
        return []

    def tell(self, losses: Losses) -> None:
        """There is nothing to learn."""
