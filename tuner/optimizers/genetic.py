"""NSGA-II. With one objective it is the usual genetic algorithm: tournaments, crossover, mutation, elitism.

Optuna's takes longer to breed a mask than a compiled model takes to score it, so this one is in NumPy.
"""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field, StrictInt

from tuner.optimizers.contract import Losses, Options
from tuner.optimizers.masks import units_of
from tuner.space import Range, Space
from tuner.space.mask import THRESHOLD

# The higher an index, the closer a child stays to its parents.
CROSSOVER_INDEX = 15
MUTATION_INDEX = 20
FEW_VALUES = 20  # a range with no more than this is bred as a choice is: a small step would not change it
MOST_LITTERS = 5  # that are bred to fill a generation with new candidates

Chance = Annotated[float, Field(ge=0, le=1, strict=True)]


class Nsga2Options(Options):
    """Named as in Optuna's `NSGAIISampler`."""

    population_size: StrictInt = Field(default=20, ge=2, le=2000)  # as many as a swarm has particles
    crossover_prob: Chance = 0.9  # that a child has two parents
    swapping_prob: Chance = 0.5  # that such a child takes a gene from the second
    mutation_prob: Chance | None = None  # for each gene; default: one over their number


class Nsga2:
    """Simulated binary crossover and polynomial mutation for ranges; choices are redrawn, features flip."""

    Options = Nsga2Options
    several_objectives = True

    def __init__(
        self,
        space: Space,
        seed: int,
        starts: Sequence[np.ndarray],
        options: Nsga2Options,
        objectives: int = 1,
    ) -> None:
        self._space = space
        self._options = options
        self._random = np.random.default_rng(seed)
        smooth = [isinstance(axis, Range) and axis.count > FEW_VALUES for axis in space.axes]
        self._is_smooth = np.array(smooth + [False] * space.n_mask_axes)
        self._population = np.empty((0, space.n_axes))  # the best first
        self._losses = np.empty((0, objectives))
        self._asked = list(starts)
        self._seen = {space.decode(start).key for start in starts}

    def tell_starts(self, losses: Losses) -> None:
        self.tell(losses)

    def ask(self) -> Sequence[np.ndarray]:
        size = self._options.population_size
        if len(self._population) < size:
            self._asked = list(self._random.uniform(size=(size - len(self._population), self._space.n_axes)))
            self._seen |= {self._space.decode(point).key for point in self._asked}
            return self._asked
        self._asked = []
        for _ in range(MOST_LITTERS):
            if len(self._asked) < size:
                self._keep_new(self._mutated(self._crossed(size)), size)
        if not self._asked:  # the population's neighbourhood is spent
            self._asked = list(self._random.uniform(size=(size, self._space.n_axes)))
        return self._asked

    def tell(self, losses: Losses) -> None:
        points = np.vstack([self._population, self._asked])
        self._losses = np.vstack([self._losses, np.reshape(losses, (len(self._asked), -1))])
        survivors = fittest(self._losses, self._options.population_size)
        self._population, self._losses = points[survivors], self._losses[survivors]
        if mask := self._space.mask:
            # What is inherited is the mask that was scored, after any cut to an allowed size.
            for genes in self._population[:, len(self._space.axes) :]:
                genes[:] = mask.decode(genes)

    def _keep_new(self, children: np.ndarray, most: int) -> None:
        for child in children:
            if len(self._asked) < most and (key := self._space.decode(child).key) not in self._seen:
                self._seen.add(key)
                self._asked.append(child)

    def _crossed(self, count: int) -> np.ndarray:
        winners = self._random.integers(len(self._population), size=(2, count, 2)).min(axis=2)
        first, second = self._population[winners]
        draws = self._random.uniform(size=first.shape)
        spread = np.where(draws <= 0.5, 2 * draws, 1 / (2 - 2 * draws)) ** (1 / (CROSSOVER_INDEX + 1))
        near_second = (first + second) / 2 + spread * (second - first) / 2
        has_two_parents = self._random.uniform(size=(count, 1)) < self._options.crossover_prob
        swapped = has_two_parents & (self._random.uniform(size=first.shape) < self._options.swapping_prob)
        return np.where(swapped, np.where(self._is_smooth, near_second, second), first)

    def _mutated(self, children: np.ndarray) -> np.ndarray:
        chance = self._options.mutation_prob
        if chance is None:
            chance = 1 / self._space.n_axes
        hit = self._random.uniform(size=children.shape) < chance
        draws = self._random.uniform(-1, 1, children.shape)
        steps = np.sign(draws) * (1 - np.abs(draws) ** (1 / (MUTATION_INDEX + 1)))
        changed = np.where(self._is_smooth, children + steps, self._random.uniform(size=children.shape))
        mutants = np.where(hit, changed, children).clip(0, 1)
        features = np.s_[:, len(self._space.axes) :]
        mutants[features] = units_of((children[features] >= THRESHOLD) ^ hit[features], self._random)
        return mutants


def fittest(losses: np.ndarray, count: int) -> np.ndarray:
    """The best rows in order: front by front, and within a front those with most room around them."""
    if losses.shape[1] == 1:
        return np.argsort(losses[:, 0], kind="stable")[:count]
    no_worse = np.asarray((losses[:, None] <= losses[None, :]).all(axis=2))
    beats = no_worse & ~no_worse.T
    waiting = np.ones(len(losses), dtype=bool)
    order: list[int] = []
    while waiting.any() and len(order) < count:
        front = np.flatnonzero(waiting & ~beats[waiting].any(axis=0))
        order += front[np.argsort(-_room(losses[front]), kind="stable")].tolist()
        waiting[front] = False
    return np.array(order[:count])


def _room(front: np.ndarray) -> np.ndarray:
    """The crowding distance: the gaps between each row's neighbours, summed over the objectives."""
    room = np.zeros(len(front))
    if not np.isfinite(front).all():  # failures
        return room
    for column in front.T:
        order = np.argsort(column, kind="stable")
        room[order[1:-1]] += (column[order[2:]] - column[order[:-2]]) / (np.ptp(column) or 1.0)
        room[order[[0, -1]]] = np.inf
    return room
