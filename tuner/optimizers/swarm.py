"""Particle swarm optimization."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, StrictInt

from tuner.optimizers.contract import Losses, Options
from tuner.space import Space
lazy from tuner.optimizers.pyswarms_backend import Flight

STALLED_GENERATIONS = 25
FIRST_SPEED = 0.1  # at most, along each axis
FALL_WITHOUT_BUDGET = 1000  # trials

Weight = Annotated[float, Field(ge=0, le=10, strict=True)]


class SwarmOptions(Options):
    """The defaults are Clerc and Kennedy's constriction."""

    particles: StrictInt = Field(default=20, ge=2, le=10_000)
    inertia: Weight | tuple[Weight, Weight] = 0.729  # fixed, or falling from the first to the second
    inertia_trials: StrictInt | None = Field(default=None, ge=1)  # how long it falls; default: the budget
    cognitive: Weight = 1.494  # the pull to a particle's own best point
    social: Weight = 1.494  # the pull to the best point that it knows of
    topology: Literal["star", "ring"] = "star"  # it knows the whole swarm, or its two neighbours

    def for_budget(self, trials: int | None) -> Self:
        if not isinstance(self.inertia, tuple) or self.inertia_trials:
            return self
        return self.model_copy(update={"inertia_trials": int(trials or FALL_WITHOUT_BUDGET)})

    def inertia_after(self, trials: int) -> float:
        if not isinstance(self.inertia, tuple):
            return self.inertia
        first, last = self.inertia
        return first + (last - first) * min(trials / (self.inertia_trials or FALL_WITHOUT_BUDGET), 1.0)


class ParticleSwarm:
    """A swarm that is held at the bounds, and scattered afresh when it has stalled."""

    Options = SwarmOptions
    selects_features = True

    def __init__(self, space: Space, seed: int, starts: Sequence[np.ndarray], options: SwarmOptions) -> None:
        self._options = options
        self._random = np.random.RandomState(seed)
        self._shape = (options.particles, space.n_axes)
        self._starts = starts
        self._told = 0
        self._stalled = 0
        self._flight = self._scattered()

    def tell_starts(self, losses: Losses) -> None:
        """The best starts become particles."""
        best = np.argsort(losses, kind="stable")[: self._options.particles]
        for particle, start in enumerate(sorted(best)):
            self._flight.swarm.position[particle] = self._starts[start]

    def ask(self) -> Sequence[np.ndarray]:
        return list(self._flight.swarm.position)

    def tell(self, losses: Losses) -> None:
        self._told += len(losses)
        self._stalled = 0 if min(losses) < self._flight.swarm.best_cost else self._stalled + 1
        self._flight.remember(np.asarray(losses))
        if self._stalled >= STALLED_GENERATIONS or not np.isfinite(self._flight.swarm.best_cost):
            self._flight, self._stalled = self._scattered(), 0
            return
        cognitive = self._options.cognitive * self._random.uniform(size=self._shape)
        social = self._options.social * self._random.uniform(size=self._shape)
        self._flight.move(self._options.inertia_after(self._told), cognitive, social)

    def _scattered(self) -> Flight:
        position = self._random.uniform(size=self._shape)
        velocity = self._random.uniform(-FIRST_SPEED, FIRST_SPEED, self._shape)
        return Flight(position, velocity, ring=self._options.topology == "ring")
