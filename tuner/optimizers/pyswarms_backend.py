"""pyswarms' backend, imported without its effects on the user's logging."""

from copy import copy
from pathlib import Path

import numpy as np

from tuner.environment import variables

with variables({"LOG_CFG": str(Path(__file__).with_name("quiet.yaml"))}):
    from pyswarms.backend import Swarm, compute_pbest, compute_position
    from pyswarms.backend.handlers import BoundaryHandler
    from pyswarms.backend.topology import Ring, Star

    # Built once, since building one configures logging.
    _STAR = Star()
    _RING = Ring(static=True)
    _NEAREST = BoundaryHandler("nearest")


class Flight:
    """One swarm, from where it was scattered."""

    def __init__(self, position: np.ndarray, velocity: np.ndarray, ring: bool) -> None:
        particles, axes = position.shape
        self.swarm = Swarm(position=position, velocity=velocity, pbest_cost=np.full(particles, np.inf))
        self.swarm.pbest_pos = position.copy()
        self._bounds = (np.zeros(axes), np.ones(axes))
        self._topology = _STAR
        if ring:
            self._topology = copy(_RING)
            # Left alone, pyswarms would pick the neighbours by distance, and split the swarm into islands.
            self._topology.neighbor_idx = (np.arange(particles)[:, None] + [-1, 0, 1]) % particles

    def remember(self, losses: np.ndarray) -> None:
        """Update each particle's best point, and the best that it knows of."""
        swarm = self.swarm
        swarm.current_cost = losses
        swarm.pbest_pos, swarm.pbest_cost = compute_pbest(swarm)
        swarm.best_pos, swarm.best_cost = self._topology.compute_gbest(swarm, p=2, k=3)

    def move(self, inertia: float, cognitive: np.ndarray, social: np.ndarray) -> None:
        """pyswarms' own step draws its pulls from NumPy's global generator, which all threads share."""
        swarm = self.swarm
        to_own_best = cognitive * (swarm.pbest_pos - swarm.position)
        to_known_best = social * (swarm.best_pos - swarm.position)
        swarm.velocity = inertia * swarm.velocity + to_own_best + to_known_best
        swarm.position = compute_position(swarm, self._bounds, _NEAREST)
