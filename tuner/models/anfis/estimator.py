"""The scikit-learn estimator."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from tuner.errors import InputError, suggest
from tuner.models import checks
from tuner.models.anfis.clustering import cluster_layout
from tuner.models.anfis.consequents import LARGEST_SYSTEM, ExplicitForm, GramForm, cheaper_solver
from tuner.models.anfis.fis import read_fis, write_fis
from tuner.models.anfis.premises import Partition, RuleList, grid_layout
from tuner.models.anfis.rules import MembershipCurves, Rule, membership_curves, readable_rules
from tuner.models.anfis.shapes import SHAPES, FuzzySet, Layout
from tuner.models.anfis.system import FuzzySystem, Prior, Units, consequent_terms
from tuner.models.anfis.training import Problem, linear_prior, train

MOST_SETS = 100  # on one input
MOST_WEIGHTS = LARGEST_SYSTEM**2  # memberships of the training rows, held at once
ROUNDING = 1e-13  # an input whose range is this small a part of its size is constant


class ANFISRegressor(RegressorMixin, BaseEstimator):
    """A Sugeno fuzzy system, fitted by hybrid learning.

    Parameters
    ----------
    shape : "triangular", "trapezoidal", "gaussian", "bell", "sigmoid" or "dsigmoid"
    sets : sets per input: one count, or one for each. No input gets more than it has distinct values.
    epochs : least-squares solves, with a gradient step between them. The best is kept.
    ridge : the penalty on the consequents' squared distance from `shrink_to`.
    shrink_to : "linear" shrinks toward the least-squares plane, and ignores the inputs' units.
        "zero" is MATLAB's method, in which `ridge` and `step` act in the inputs' own units.
    order : 1 for linear consequents, 0 for constant ones.
    step : the first length of the gradient step.
    clusters : None for a rule per combination of sets; or that many rules, placed by k-means.
    random_state : seeds k-means. Nothing else is random.

    Attributes
    ----------
    n_rules_ : the number of rules.
    training_rmse_ : the training error of each epoch.
    """

    def __init__(
        self,
        shape: str = "gaussian",
        sets: int | Sequence[int] = 2,
        epochs: int = 20,
        ridge: float = 0.1,
        shrink_to: str = "linear",
        order: int = 1,
        step: float = 0.01,
        clusters: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.shape = shape
        self.sets = sets
        self.epochs = epochs
        self.ridge = ridge
        self.shrink_to = shrink_to
        self.order = order
        self.step = step
        self.clusters = clusters
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, row_weights: ArrayLike | None = None) -> Self:
        """`row_weights` weigh the squared errors. Where the sets start does not depend on them."""
        self._check_parameters()
        table, target = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        target = target.astype(np.float64)
        weights = checks.row_weights(row_weights, len(target))
        x, units = self._working_inputs(table, target)
        target /= units.target_scale
        terms = consequent_terms(x, self.order)

        layout, counts = self._layout(x, len(terms))
        solver = cheaper_solver(len(target), counts, len(terms))
        untrained = Partition.start(str(self.shape), layout, counts, self.clusters is not None)
        if self.shrink_to == "linear":
            prior = linear_prior(untrained, layout, x, target, self.order, weights)
        else:
            prior = Prior(np.zeros(len(terms)), np.zeros((len(counts), max(counts))))

        problem = Problem(x, terms, target, prior, self.ridge, solver, weights)
        best, history = train(problem, untrained, layout, self.epochs, self.step)
        ranges = np.column_stack([x.min(axis=1), x.max(axis=1)])
        self.system_ = FuzzySystem(
            best.premises, untrained, best.consequents, prior, int(self.order), ranges, units
        )
        self.training_rmse_ = units.target_scale * np.array(history)
        self.input_names_: list[str] | None = None
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        return self._fitted().predict(validate_data(self, X, dtype=np.float64, reset=False))

    @property
    def n_rules_(self) -> int:
        return self._fitted().n_rules

    def rules(
        self, top: int | None = 20, names: Sequence[str] | None = None, output: str = "y"
    ) -> list[Rule]:
        """The `top` rules that cover most of the training data, strongest first; all of them for None."""
        if top is not None:
            _check_count("top", top)
        return readable_rules(self._fitted(), top, self._names(names), output)

    def membership_curves(self, points: int = 200) -> list[MembershipCurves]:
        """Each input's sets over its training range, before and after training."""
        _check_count("points", points)
        return membership_curves(self._fitted(), points, self._names(None))

    def rescaled(
        self, offset: ArrayLike, scale: ArrayLike, target_offset: float = 0.0, target_scale: float = 1.0
    ) -> Self:
        """This model in original units, if it was fitted to (x - offset) / scale and y scaled likewise."""
        system = self._fitted()
        if not {np.shape(offset), np.shape(scale)} <= {(), (self.n_features_in_,)}:
            raise InputError(
                f"`offset` and `scale` need one value, or one for each of {self.n_features_in_}."
            )
        offsets, scales = np.append(offset, target_offset), np.append(scale, target_scale)
        if not (np.isfinite(offsets).all() and np.isfinite(scales).all() and (scales > 0).all()):
            raise InputError("Offsets must be finite, and scales finite and above 0.")
        outer = Units(offsets[:-1], scales[:-1], float(target_offset), float(target_scale))
        model = copy.copy(self)
        model.system_ = replace(system, units=system.units.after(outer))
        model.training_rmse_ = self.training_rmse_ * target_scale
        return model

    def to_fis(
        self, path: str | PathLike[str], names: Sequence[str] | None = None, output: str = "y"
    ) -> None:
        """Write a MATLAB Sugeno .fis file."""
        write_fis(Path(path), self._fitted(), self._names(names), output)

    @classmethod
    def from_fis(cls, path: str | PathLike[str]) -> Self:
        """A fitted model from a MATLAB Sugeno .fis file. Its inputs' names are in `input_names_`."""
        system, names = read_fis(Path(path))
        model = cls(order=system.order)
        model.system_, model.training_rmse_ = system, np.empty(0)
        model.n_features_in_, model.input_names_ = len(names), names
        return model

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "system_")

    def _fitted(self) -> FuzzySystem:
        check_is_fitted(self)
        return self.system_

    def _names(self, names: Sequence[str] | None) -> list[str]:
        if names is None:
            names = getattr(self, "feature_names_in_", self.input_names_)
        if names is None:
            return [f"x{number}" for number in range(1, self.n_features_in_ + 1)]
        if isinstance(names, str) or len(names) != self.n_features_in_:
            raise InputError(f"`names` needs one name for each of the {self.n_features_in_} inputs.")
        return [str(name) for name in names]

    def _check_parameters(self) -> None:
        for name, valid in (("shape", list(SHAPES)), ("shrink_to", ["linear", "zero"]), ("order", [0, 1])):
            if (value := getattr(self, name)) not in valid:
                raise InputError(f"ANFIS has no {name} {value!r}. {suggest(value, valid)}")
        for name, value in (("ridge", self.ridge), ("step", self.step)):
            if not (isinstance(value, Real) and 0 < float(value) < math.inf):
                raise InputError(f"`{name}` must be a number above 0, not {value!r}.")
        _check_count("epochs", self.epochs)
        if self.clusters is not None:
            _check_count("clusters", self.clusters)

    def _working_inputs(self, X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, Units]:
        """The inputs as training sees them, inputs by rows, and the units that lead there."""
        low, high = X.min(axis=0), X.max(axis=0)
        constant = high - low <= ROUNDING * np.abs(high)
        target_scale = float(np.abs(y).max()) or 1.0  # changes no result, but keeps squares finite
        if self.shrink_to == "linear":
            offset, scale = np.where(constant, low, X.mean(axis=0)), np.where(constant, 1.0, high - low)
        else:
            offset, scale = np.where(constant, low, 0.0), np.ones_like(low)
        units = Units(offset, scale, 0.0, target_scale)
        x = units.inward(X)
        x[constant] = 0.0
        return x, units

    def _layout(self, x: np.ndarray, terms: int) -> tuple[Layout, list[int]]:
        """Where the sets start, and the number of choices in each group."""
        inputs, rows = x.shape
        if self.clusters is not None:
            clusters = min(self.clusters, rows)
            cheaper_solver(rows, [clusters], terms)  # refuses before k-means spends any time
            _check_memberships(rows * clusters)
            layout = cluster_layout(x, clusters, np.random.default_rng(self.random_state))
            return layout, [layout.centre.shape[1]]
        asked: Any = self.sets if isinstance(self.sets, list | tuple | np.ndarray) else [self.sets] * inputs
        if len(asked) != inputs:
            raise InputError(f"`sets` has {len(asked)} counts, but there are {inputs} inputs.")
        for count in asked:
            _check_count("sets", count, MOST_SETS)
        ordered = np.sort(x, axis=1)
        counts = np.minimum(asked, 1 + np.count_nonzero(np.diff(ordered), axis=1)).astype(int).tolist()
        _check_memberships(rows * inputs * max(counts))
        return grid_layout(ordered[:, 0], ordered[:, -1], counts), counts


def _check_count(name: str, value: object, most: float = math.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) <= most:
        bounds = "of 1 or more" if most == math.inf else f"from 1 to {most}"
        raise InputError(f"`{name}` must be a whole number {bounds}, not {value!r}.")


def _check_memberships(count: int) -> None:
    if count > MOST_WEIGHTS:
        raise InputError(
            f"ANFIS would hold {count:,} memberships, over its limit of {MOST_WEIGHTS:,}. "
            "Set `clusters` to a small number of rules, or use fewer rows, sets or inputs."
        )


# Every class of ours that a fitted model can hold, for a loader that trusts types by name.
FITTED_TYPES = (
    ANFISRegressor,
    FuzzySystem,
    Partition,
    RuleList,
    FuzzySet,
    ExplicitForm,
    GramForm,
    Prior,
    Units,
)
