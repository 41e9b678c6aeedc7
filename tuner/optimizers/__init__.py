"""Ask-and-tell optimizers over a space's unit cube. They never see data or models."""

from collections.abc import Sequence
from importlib import import_module
from typing import Protocol

import numpy as np

from tuner.errors import InputError, suggest
from tuner.space import Space

# By name, so that a study loads only the libraries it uses.
OPTIMIZERS = {
    "pso": "tuner.optimizers.swarm:ParticleSwarm",
    "tpe": "tuner.optimizers.samplers:Tpe",
    "random": "tuner.optimizers.samplers:Random",
    "grid": "tuner.optimizers.samplers:Grid",
}


class Optimizer(Protocol):
    """The same seed and losses give the same points, whatever the budget or the number of workers."""

    def __init__(self, space: Space, seed: int, starts: Sequence[np.ndarray]) -> None:
        """`starts` are promising points to try first."""

    def ask(self) -> Sequence[np.ndarray]:
        """The next batch of points; empty when there are no more."""

    def tell(self, losses: Sequence[float]) -> None:
        """The last batch's losses in the order asked; infinite for a failure."""


def check_optimizer(name: str, space: Space, place: str = "optimizer") -> None:
    if name not in OPTIMIZERS:
        raise InputError(f"{place}: unknown optimizer {name!r}. {suggest(name, OPTIMIZERS)}")
    if name == "grid":
        space.check_grid(place)


def make_optimizer(name: str, space: Space, seed: int, starts: Sequence[np.ndarray] = ()) -> Optimizer:
    if space.size == 1:
        return _OnePoint(space, seed, starts)
    module, class_name = OPTIMIZERS[name].split(":")
    return getattr(import_module(module), class_name)(space, seed, starts)


class _OnePoint:
    """A fixed config needs no library."""

    def __init__(self, space: Space, seed: int, starts: Sequence[np.ndarray]) -> None:
        self._points = [space.start()]

    def ask(self) -> Sequence[np.ndarray]:
        return self._points

    def tell(self, losses: Sequence[float]) -> None:
        self._points = []
