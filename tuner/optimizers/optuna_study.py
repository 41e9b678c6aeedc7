"""An Optuna study in memory that speaks in points of the cube."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from decimal import Decimal
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import BaseGASampler, BaseSampler
from optuna.trial import create_trial

from tuner.execution.signatures import signature_of
from tuner.optimizers.contract import Losses
from tuner.space import Choice, Dimension, Range, Space
from tuner.space.points import axes_by_name

UNIT = FloatDistribution(0.0, 1.0)


def make_sampler(kind: type[BaseSampler], arguments: Mapping[str, Any], seed: int) -> BaseSampler:
    seeded = {"seed": seed} if "seed" in signature_of(kind).parameters else {}
    return kind(**seeded, **deepcopy(dict(arguments)))  # copies, since an argument may keep state


class CubeStudy:
    """The sampler sees the parameters by their own names and values, then a unit for each of `mask_axes`."""

    def __init__(self, space: Space, sampler: BaseSampler, objectives: int, mask_axes: int) -> None:
        self._axes = [_Axis(name, space.axes[axis]) for name, axis in _named_axes(space).items()]
        self._genes = [f"mask[{axis}]" for axis in range(mask_axes)]
        self._distributions = {axis.name: axis.distribution for axis in self._axes}
        self._distributions |= dict.fromkeys(self._genes, UNIT)
        self._objectives = objectives
        self._study = _new_study(sampler, objectives)
        self._asked: list[optuna.Trial] = []

    @property
    def is_exhausted(self) -> bool:
        return self._study.is_exhausted

    def ask(self) -> np.ndarray:
        trial = self._study.ask(self._distributions)
        self._asked.append(trial)
        params = trial.params
        units = [axis.unit(params[axis.name]) for axis in self._axes]
        return np.array(units + [params[gene] for gene in self._genes])

    def tell(self, losses: Losses) -> None:
        """For every point asked since the last time. A failure's infinity steers the sampler away."""
        for trial, loss in zip(self._asked, losses, strict=True):
            self._study.tell(trial, loss)
        self._asked = []

    def add(self, points: Sequence[np.ndarray], losses: Losses) -> None:
        """Points that the sampler did not propose."""
        if isinstance(self._study.sampler, BaseGASampler):
            # A genetic sampler breeds only from the trials that it has put into a generation itself.
            for point in points:
                self._study.enqueue_trial(self._params(point))
                self._asked.append(self._study.ask(self._distributions))
                _ = self._asked[-1].relative_params
            self.tell(losses)
            return
        for point, loss in zip(points, losses, strict=True):
            values = np.atleast_1d(loss).tolist()
            trial = create_trial(params=self._params(point), distributions=self._distributions, values=values)
            self._study.add_trial(trial)

    def forget(self, above: int, best: int, latest: int) -> None:
        """Once there are more than `above` trials, keep only the best and the latest."""
        history = self._study.get_trials(deepcopy=False)
        if len(history) <= above:
            return
        older = history[:-latest]
        kept = {trial.number for trial in sorted(older, key=lambda trial: trial.values)[:best]}
        if self._objectives > 1:
            kept |= {trial.number for trial in self._study.best_trials}
        self._study = _new_study(self._study.sampler, self._objectives)
        self._study.add_trials([*(trial for trial in older if trial.number in kept), *history[-latest:]])

    def _params(self, point: np.ndarray) -> dict[str, Any]:
        units = point.tolist()
        params = {axis.name: axis.value(unit) for axis, unit in zip(self._axes, units, strict=False)}
        return params | dict(zip(self._genes, units[len(self._axes) :], strict=False))


class _Axis:
    """One axis of the cube as Optuna describes it."""

    def __init__(self, name: str, dimension: Dimension) -> None:
        self.name = name
        self.distribution: BaseDistribution
        if isinstance(dimension, Range) and not _has_decimal_steps(dimension):
            dimension = Range(0, dimension.count - 1, integer=True)
        if isinstance(dimension, Choice):
            if not _suit_optuna(dimension.values):
                dimension = Choice(tuple(range(len(dimension.values))))
            self.distribution = CategoricalDistribution(dimension.values)
            self.unit = dict(zip(dimension.values, dimension.grid(), strict=True)).__getitem__
        elif dimension.integer:
            low, last, step = int(dimension.low), int(dimension.last), int(dimension.spacing)
            self.distribution = IntDistribution(low, last, dimension.log, step)
            self.unit = dimension.unit
        else:
            self.distribution = FloatDistribution(
                dimension.low, dimension.last, dimension.log, dimension.step
            )
            self.unit = dimension.unit
        self.value = dimension.value


def _suit_optuna(choices: Sequence[Any]) -> bool:
    """Optuna takes plain values only, and cannot tell 1 from True."""
    plain = all(isinstance(choice, str | int | float | None) for choice in choices)
    return plain and len(set(choices)) == len(choices)


def _has_decimal_steps(dimension: Range) -> bool:
    """Optuna counts steps in decimals, so it would cut a range in thirds short."""
    if dimension.step is None:
        return True
    low, last, step = (Decimal(str(number)) for number in (dimension.low, dimension.last, dimension.step))
    return (last - low) % step == 0


def _named_axes(space: Space) -> dict[str, int]:
    named = {}
    for name, axes in axes_by_name(space).items():
        for slot, axis in enumerate(axes):
            named[f"{name}[{slot}]" if space.dimensions[name].each else name] = axis
    return named


class _Study(optuna.Study):
    is_exhausted = False

    def stop(self) -> None:
        """A sampler calls this after its last point. Optuna's own raises outside `optimize`."""
        self.is_exhausted = True


def _new_study(sampler: BaseSampler, objectives: int) -> _Study:
    """`optuna.create_study` would write to the user's log."""

    def drop(record: object) -> bool:
        return False

    storage = optuna.storages.InMemoryStorage()
    logger = optuna.logging.get_logger("optuna.storages._in_memory")
    logger.addFilter(drop)
    try:
        storage.create_new_study([optuna.study.StudyDirection.MINIMIZE] * objectives, "search")
    finally:
        logger.removeFilter(drop)
    return _Study("search", storage, sampler)
