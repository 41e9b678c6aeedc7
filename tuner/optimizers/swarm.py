"""Particle swarm optimization on pyswarms' backend."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from tuner.environment import variables
from tuner.space import Space

with variables({"LOG_CFG": str(Path(__file__).with_name("quiet.yaml"))}):
    from pyswarms.backend import Swarm, compute_pbest
    from pyswarms.backend.handlers import BoundaryHandler, VelocityHandler
    from pyswarms.backend.topology import Star

    # Built once, since building one configures logging. These strategies keep no state that matters.
    _STAR = Star()
    _NEAREST = BoundaryHandler("nearest")
    _UNMODIFIED = VelocityHandler("unmodified")

PARTICLES = 20
CONSTRICTION = {"w": 0.729, "c1": 1.494, "c2": 1.494}
STALLED_GENERATIONS = 25
_GLOBAL_RANDOM_STATE = threading.Lock()


class ParticleSwarm:
    """A global-best swarm, scattered afresh when it has stalled."""

    def __init__(self, space: Space, seed: int, starts: Sequence[np.ndarray]) -> None:
        self._random = np.random.RandomState(seed)
        self._bounds = (np.zeros(space.n_axes), np.ones(space.n_axes))
        self._stalled = 0
        self._scatter()
        for particle, start in enumerate(starts[:PARTICLES]):
            self._swarm.position[particle] = start

    def ask(self) -> Sequence[np.ndarray]:
        return list(self._swarm.position)

    def tell(self, losses: Sequence[float]) -> None:
        swarm = self._swarm
        swarm.current_cost = np.asarray(losses)
        self._stalled = 0 if swarm.current_cost.min() < swarm.best_cost else self._stalled + 1
        swarm.pbest_pos, swarm.pbest_cost = compute_pbest(swarm)
        swarm.best_pos, swarm.best_cost = _STAR.compute_gbest(swarm)
        if self._stalled >= STALLED_GENERATIONS or not np.isfinite(swarm.best_cost):
            self._scatter()
            return
        with _as_global_state(self._random):
            swarm.velocity = _STAR.compute_velocity(swarm, None, _UNMODIFIED, self._bounds)
            swarm.position = _STAR.compute_position(swarm, self._bounds, _NEAREST)

    def _scatter(self) -> None:
        shape = (PARTICLES, len(self._bounds[0]))
        position = self._random.uniform(size=shape)
        self._swarm = Swarm(
            position=position,
            velocity=self._random.uniform(-0.1, 0.1, shape),
            options=CONSTRICTION,
            pbest_cost=np.full(PARTICLES, np.inf),
        )
        self._stalled = 0


@contextmanager
def _as_global_state(random: np.random.RandomState) -> Iterator[None]:
    """pyswarms draws from NumPy's global generator only, so lend it ours."""
    with _GLOBAL_RANDOM_STATE:
        users_state = np.random.get_state()  # noqa: NPY002
        np.random.set_state(random.get_state())  # noqa: NPY002
        try:
            yield
        finally:
            random.set_state(np.random.get_state())  # noqa: NPY002
            np.random.set_state(users_state)  # noqa: NPY002
