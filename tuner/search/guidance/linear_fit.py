"""A ridge regression that grows a column at a time, and can say what any other column would add."""

import numpy as np
from scipy.special import chdtri, expit

from tuner.search.guidance.design import Design

RIDGE = 12.0  # a coefficient is expected to be about 0.3 for each deviation of its column
NEWTON_STEPS = 3  # from the last fit's coefficients, which are close
FALSE_ALARMS = 0.1  # the chance that the best of many useless candidates passes for a useful one
LEAST_NOISE = 1e-3  # of a number's variance; keeps an exact fit solvable
DECIMALS = 6  # the last digits of a matrix product can differ between machines, and must pick nothing


def clear_gain(design: Design, candidates: float | np.ndarray) -> np.ndarray:
    """The gain that the best of so many useless candidates rarely reaches."""
    return chdtri(design.freedom, FALSE_ALARMS / candidates)


class LinearFit:
    """Least squares for a number. Logistic for classes, each against the rest."""

    def __init__(self, design: Design) -> None:
        self._design = design
        self._basis = np.empty((len(design.weights), 0))
        self._coefficients = np.empty((len(design.targets), 0))
        self._fitted = np.zeros_like(design.targets)
        self._set_residuals()
        self.add(np.ones((len(design.weights), 1)))

    def add(self, columns: np.ndarray) -> None:
        """Refit with these columns too."""
        self._basis = np.hstack([self._basis, columns])
        self._coefficients = np.pad(self._coefficients, ((0, 0), (0, columns.shape[1])))
        for _ in range(NEWTON_STEPS):
            gradients = self.residuals @ self._basis - self._coefficients * self._ridges()
            steps = np.linalg.solve(self._hessians(), gradients[:, :, None])
            self._coefficients = self._coefficients + steps[:, :, 0]
            self._fitted = self._coefficients @ self._basis.T
            self._set_residuals()

    def gains(self, columns: np.ndarray) -> np.ndarray:
        """For each column, twice the log likelihood that adding it would gain, by the score test.

        Only the part of a column that the fit lacks can gain anything, so a copy gains next to nothing.
        """
        squares = self.curvatures @ np.square(columns)
        gains = np.zeros(columns.shape[1])
        for target, hessian in enumerate(self._hessians()):
            overlaps = (self._basis.T * self.curvatures[target]) @ columns
            explained = (overlaps * (np.linalg.inv(hessian) @ overlaps)).sum(axis=0)
            gains += np.square(self.residuals[target] @ columns) / (squares[target] - explained + RIDGE)
        return gains * self._design.freedom / len(self._design.targets)

    def feature_gains(self) -> np.ndarray:
        """The gain of each feature. One with several columns pays Akaike's price for the further ones."""
        design = self._design
        further = np.maximum(design.by_feature(np.ones(len(design.source))) - 1, 0)
        return (design.by_feature(self.gains(design.columns)) - 2 * further * design.freedom).round(DECIMALS)

    def _set_residuals(self) -> None:
        """The log likelihood's slope and curvature in each row's fitted value: targets by rows."""
        targets, weights = self._design.targets, self._design.weights
        if self._design.is_classes:
            chances = expit(self._fitted)
            self.residuals, self.curvatures = weights * (targets - chances), weights * chances * (1 - chances)
        else:
            errors = targets - self._fitted
            precisions = weights / max(np.average(errors[0] ** 2, weights=weights), LEAST_NOISE)
            self.residuals, self.curvatures = precisions * errors, precisions[None]

    def _ridges(self) -> np.ndarray:
        ridges = np.full(self._basis.shape[1], RIDGE)
        ridges[0] = 1e-6  # the intercept is free
        return ridges

    def _hessians(self) -> np.ndarray:
        return (self._basis.T * self.curvatures[:, None, :]) @ self._basis + np.diag(self._ridges())
