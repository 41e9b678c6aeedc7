"""Optuna's samplers as optimizers: TPE, and any other by name."""

import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any, ClassVar

import numpy as np
from pydantic import ConfigDict, Field, StrictBool, StrictInt
lazy from optuna import samplers

from tuner.errors import InputError, suggest
from tuner.execution.signatures import signature_of
from tuner.optimizers.contract import Losses, Options
from tuner.optimizers.masks import MaskSampler
from tuner.space import Space
lazy from tuner.optimizers.optuna_study import CubeStudy, make_sampler

REHEARSED_TRIALS = 12  # past the ten that most samplers draw at random
USUAL_BATCH = 4
# TPE's cost grows with its history, so in a long search it keeps only the best and the latest trials.
LONGEST_HISTORY = 600
BEST_KEPT = 25
LATEST_KEPT = 375
MOST_NUDGES = 20


class SamplerOptions(Options):
    """The sampler's own arguments, and `batch`."""

    model_config = ConfigDict(extra="allow")
    sampler: ClassVar[Any]  # its class, or its name in optuna.samplers
    proposes_masks: ClassVar[bool] = True

    batch: StrictInt | None = Field(default=None, ge=1, le=10_000)  # how many trials are proposed at once

    def arguments(self) -> dict[str, Any]:
        return {name: value for name, value in self if name != "batch" and value is not None}

    def open(self, space: Space, seed: int, objectives: int) -> CubeStudy:
        mask_axes = space.n_mask_axes if self.proposes_masks else 0
        return CubeStudy(space, make_sampler(self._kind(), self.arguments(), seed), objectives, mask_axes)

    def check(self, space: Space, objectives: int, place: str) -> None:
        """Nothing says what a sampler can do, so it rehearses. The typed options need no rehearsal."""
        if isinstance(self.sampler, str) and not self.model_extra:
            return
        kind = self._kind()
        parameters = signature_of(kind).parameters
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
        for name in self.arguments():
            if name == "seed":
                raise InputError(f"{place}: a sampler takes the search's seed, so seed is not an option.")
            if name not in parameters and not takes_any:
                valid = [*parameters, "batch"]
                raise InputError(f"{place}: {kind.__name__} has no option {name!r}. {suggest(name, valid)}")
        try:
            with warnings.catch_warnings(action="ignore"):
                self._rehearse(space, objectives)
        except Exception as error:
            raise InputError(f"{place}: {kind.__name__} cannot do this search: {error}") from None

    def _rehearse(self, space: Space, objectives: int) -> None:
        study = self.open(space, 0, objectives)
        for trial in range(REHEARSED_TRIALS):
            if not study.is_exhausted:
                study.ask()
                study.tell([[float(trial)] * objectives])

    def _kind(self) -> Any:
        return getattr(samplers, self.sampler) if isinstance(self.sampler, str) else self.sampler


class Sampled:
    """The sampler proposes everything. A mask is a unit for each feature, as it is for the swarm."""

    Options = SamplerOptions
    several_objectives = True

    def __init__(
        self,
        space: Space,
        seed: int,
        starts: Sequence[np.ndarray],
        options: SamplerOptions,
        objectives: int = 1,
    ) -> None:
        self._study = options.open(space, seed, objectives)
        self._starts = starts
        self._batch = options.batch or USUAL_BATCH

    def tell_starts(self, losses: Losses) -> None:
        self._study.add(self._starts, losses)

    def ask(self) -> Sequence[np.ndarray]:
        return [] if self._study.is_exhausted else [self._study.ask() for _ in range(self._batch)]

    def tell(self, losses: Losses) -> None:
        self._study.tell(losses)


@cache
def optimizer_for(sampler: type) -> type[Sampled]:
    """The optimizer that runs a class of Optuna sampler."""
    options = type("NamedOptions", (SamplerOptions,), {"sampler": sampler, "__module__": __name__})
    return type(sampler.__name__, (Sampled,), {"Options": options})


class TpeOptions(SamplerOptions):
    sampler: ClassVar[Any] = "TPESampler"
    proposes_masks: ClassVar[bool] = False

    n_startup_trials: StrictInt | None = Field(default=None, ge=0)
    n_ei_candidates: StrictInt | None = Field(default=None, ge=1)
    constant_liar: StrictBool | None = None


class Tpe:
    """Optuna proposes the parameters. Masks are drawn in NumPy, since Optuna takes 44 ms for 60 features."""

    Options = TpeOptions
    several_objectives = True

    def __init__(
        self, space: Space, seed: int, starts: Sequence[np.ndarray], options: TpeOptions, objectives: int = 1
    ) -> None:
        self._space = space
        self._random = np.random.default_rng(seed)
        self._study = options.open(space, seed, objectives) if space.axes else None
        self._masks = MaskSampler(space, self._random)
        self._batch = options.batch or USUAL_BATCH
        self._starts = starts
        self._seen = {space.decode(start).key for start in starts}
        self._proposed: list[np.ndarray] = []
        self._nudged: list[np.ndarray] = []

    def tell_starts(self, losses: Losses) -> None:
        self._masks.tell(self._starts, losses)
        if self._study:
            self._study.add(self._starts, losses)

    def ask(self) -> Sequence[np.ndarray]:
        self._proposed, self._nudged = [], []
        for _ in range(self._batch):
            units = self._study.ask() if self._study else np.empty(0)
            point = np.concatenate([units, self._masks.draw()])
            self._proposed.append(point)
            if not self._is_new(point):
                self._nudged += self._new_point_near(point)
        return self._proposed + self._nudged

    def tell(self, losses: Losses) -> None:
        self._masks.tell(self._proposed + self._nudged, losses)
        if self._study:
            self._study.tell(losses[: self._batch])
            self._study.add(self._nudged, losses[self._batch :])
            self._study.forget(LONGEST_HISTORY, BEST_KEPT, LATEST_KEPT)

    def _is_new(self, point: np.ndarray) -> bool:
        """From now on it counts as seen."""
        key = self._space.decode(point).key
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new

    def _new_point_near(self, point: np.ndarray) -> list[np.ndarray]:
        """TPE repeats itself among choices and integers. A repeat is free, but teaches it nothing."""
        point = point.copy()
        for _ in range(MOST_NUDGES):
            point[self._random.integers(len(point))] = self._random.uniform()
            if self._is_new(point):
                return [point]
        return []
