"""Hybrid learning: least squares for the consequents, gradient descent for the premises."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tuner.models.anfis.consequents import ExplicitForm, GramForm, Solver
from tuner.models.anfis.premises import Partition
from tuner.models.anfis.shapes import SHAPES, Layout
from tuner.models.anfis.system import Prior

COLLINEAR = 1e-8  # the linear fit ignores directions this much weaker than the strongest
SETTLED = 4  # epochs that a step size stands before it may change


class Epoch(NamedTuple):
    premises: Partition
    consequents: ExplicitForm | GramForm
    rmse: float
    by_log_weight: np.ndarray  # the gradient of half the squared error, with the consequents fixed


@dataclass(frozen=True)
class Problem:
    """All that stays the same from epoch to epoch."""

    x: np.ndarray  # inputs by rows
    terms: np.ndarray
    target: np.ndarray
    prior: Prior
    ridge: float
    solver: Solver
    row_weights: np.ndarray

    def solve(self, premises: Partition) -> Epoch:
        """A row's terms and target are multiplied by the root of its weight, and so are its errors."""
        weights, roots = premises.weights(self.x), np.sqrt(self.row_weights)
        unexplained = (self.target - self.prior.predict(weights, self.terms)) * roots
        consequents, parts = self.solver(
            weights, premises.counts, self.terms * roots, unexplained, self.ridge
        )
        errors = parts[0].sum(axis=0) - unexplained
        parts += weights * self.prior.by_choice[..., None] * roots
        parts -= weights * parts.sum(axis=1, keepdims=True)  # what one choice gains, its group loses
        return Epoch(
            premises, consequents, math.sqrt(errors @ errors / self.row_weights.sum()), parts * errors
        )


def train(
    problem: Problem, premises: Partition, layout: Layout, epochs: int, step: float
) -> tuple[Epoch, list[float]]:
    """The epoch with the lowest training error, and the error of each."""
    best = epoch = problem.solve(premises)
    history, changed_at = [epoch.rmse], 1
    while len(history) < epochs:
        gradient = epoch.premises.gradient(problem.x, epoch.by_log_weight)
        length = math.sqrt(np.vdot(gradient, gradient))
        if not 0 < length < math.inf:
            break
        parameters = epoch.premises.parameters - gradient * (step / length)
        SHAPES[premises.shape].repair(parameters, layout)
        if len(history) - changed_at >= SETTLED and (factor := _step_factor(history)) != 1:
            step, changed_at = step * factor, len(history)
        epoch = problem.solve(replace(premises, parameters=parameters))
        history.append(epoch.rmse)
        if epoch.rmse < best.rmse:
            best = epoch
    return best, history


def linear_prior(
    premises: Partition,
    layout: Layout,
    x: np.ndarray,
    target: np.ndarray,
    order: int,
    row_weights: np.ndarray,
) -> Prior:
    """The least-squares plane. A zero-order rule has no slopes, so it takes the height at its centre."""
    if order:
        slopes, intercept = _plane(x, target, row_weights)
        return Prior(np.append(slopes, intercept), np.zeros((len(premises.counts), max(premises.counts))))
    centres = layout.centre[..., 0]
    slopes, intercept = _plane((centres[:, None] @ premises.weights(x))[:, 0], target, row_weights)
    heights = slopes[:, None] * centres
    return Prior(np.array([intercept]), heights.sum(axis=0, keepdims=True) if premises.clustered else heights)


def _plane(x: np.ndarray, target: np.ndarray, row_weights: np.ndarray) -> tuple[np.ndarray, float]:
    mean = x.mean(axis=1)
    # The column of ones sets the scale for COLLINEAR, even when no input varies.
    design = np.column_stack([x.T - mean, np.ones(len(target))])
    roots = np.sqrt(row_weights)
    fit = np.linalg.lstsq(design * roots[:, None], target * roots, rcond=COLLINEAR)[0]
    slopes = fit[:-1] * x.any(axis=1)  # a constant input is all zeros, and gets no rounding error for a slope
    return slopes, fit[-1] - slopes @ mean


def _step_factor(history: list[float]) -> float:
    """Jang's rule: lengthen the step after four falls, shorten it after two bounces."""
    rose = [after >= before for before, after in pairwise(history[-SETTLED - 1 :])]
    if not any(rose):
        return 1.1
    return 0.9 if rose == [True, False, True, False] else 1.0
