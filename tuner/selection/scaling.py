"""The slope and intercepts that make the best probabilities of some margins, by Newton's method.

Arrays here are classes by rows. This runs once a trial, so two classes have a shorter form of their own.
"""

import numpy as np

# In log odds per deviation of the scores. So small a slope is flat, and still keeps the rows' order.
FLATTEST_SLOPE = 1e-3
FEWEST_ROWS_IN_A_FOLD = 10  # on average, for a fold to have a level of its own
MOST_STEPS = 50
TOLERANCE = 1e-10  # of the mean log loss
RIDGE = 1e-10
LARGEST_LOGIT = 700.0  # whose odds are still a number


def softmax(values: np.ndarray) -> np.ndarray:
    """Probabilities from logits."""
    odds = np.exp(values - values.max(axis=0))
    return odds / odds.sum(axis=0)


def log_softmax(values: np.ndarray) -> np.ndarray:
    """Log probabilities from logits."""
    values = values - values.max(axis=0)
    return values - np.log(np.exp(values).sum(axis=0))


def fit_scaling(
    margins: np.ndarray, targets: np.ndarray, folds: np.ndarray | None = None
) -> tuple[float, np.ndarray]:
    """The positive slope and the intercepts with which softmax(slope * margins + intercepts) fits best.

    Margins that differ mostly from fold to fold are never stretched. Such differences come from the
    fits rather than the rows, and the fit on all rows will have yet another level.
    """
    weights, shares = targets.sum(axis=0), targets.sum(axis=1)
    centres = margins @ weights
    standard = margins - centres[:, None]
    standard -= standard.sum(axis=0) / len(margins)
    deviation = float(np.sqrt(2 * (standard**2).sum(axis=0) @ weights))
    if deviation < 1e-9:  # constant scores
        return FLATTEST_SLOPE, np.log(shares) - FLATTEST_SLOPE * centres
    kind = _TwoClasses if len(margins) == 2 else _ManyClasses
    best = _descend(kind(standard / deviation, targets, weights), np.append(FLATTEST_SLOPE, np.log(shares)))
    slope = float(best[0] / deviation)
    if slope > 1 and folds is not None and _differ_mostly_by_fold(standard, weights, folds):
        return 1.0, _intercepts_for(standard, targets) - centres
    return slope, best[1:] - slope * centres


def _differ_mostly_by_fold(centred: np.ndarray, weights: np.ndarray, folds: np.ndarray) -> bool:
    totals = np.bincount(folds, weights)
    if len(folds) < FEWEST_ROWS_IN_A_FOLD * len(totals):
        return False
    sums = np.array([np.bincount(folds, weights * of_class) for of_class in centred])
    between = (np.square(sums[:, totals > 0]) / totals[totals > 0]).sum()
    return bool(between > (np.square(centred) @ weights).sum() / 2)


def _intercepts_for(margins: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Those with which each class's probabilities add up to its share."""
    weights, log_shares = targets.sum(axis=0), np.log(targets.sum(axis=1))
    intercepts = log_shares
    for _ in range(MOST_STEPS):
        chances = softmax(margins + intercepts[:, None])
        intercepts = intercepts + log_shares - np.log(chances @ weights)
    return intercepts


def _descend(problem: _TwoClasses | _ManyClasses, point: np.ndarray) -> np.ndarray:
    """A point is the slope, then the intercepts. Each step is halved until it helps."""
    loss, chances = problem.loss_at(point)
    for _ in range(MOST_STEPS):
        step, gain = problem.newton_step(chances)
        if point[0] == FLATTEST_SLOPE and step[0] <= 0:
            break
        while gain > TOLERANCE:
            tried = point + step
            tried[0] = max(tried[0], FLATTEST_SLOPE)
            tried_loss, chances = problem.loss_at(tried)
            if tried_loss < loss:
                point, loss = tried, tried_loss
                break
            step, gain = step / 2, gain / 2
        else:
            break
    return point


class _ManyClasses:
    def __init__(self, margins: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        self._margins, self._targets, self._weights = margins, targets, weights

    def loss_at(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """The mean log loss, and the probabilities."""
        log_chances = log_softmax(point[0] * self._margins + point[1:, None])
        return -float(np.vdot(self._targets, log_chances)), np.exp(log_chances)

    def newton_step(self, chances: np.ndarray) -> tuple[np.ndarray, float]:
        """The step, and about how much loss it would save."""
        expected = chances * self._weights
        centred = self._margins - (chances * self._margins).sum(axis=0)
        moments, totals = expected * centred, expected.sum(axis=1)
        size = len(chances) + 1
        gradient, hessian = np.empty(size), np.empty((size, size))
        gradient[0] = -np.vdot(self._targets, centred)
        gradient[1:] = totals - self._targets.sum(axis=1)
        hessian[0, 0] = np.vdot(moments, centred)
        hessian[0, 1:] = hessian[1:, 0] = moments.sum(axis=1)
        hessian[1:, 1:] = np.diag(totals) - expected @ chances.T
        # Moving every intercept alike changes nothing, so without the ridge the matrix is singular.
        step = -np.linalg.solve(hessian + RIDGE * np.eye(size), gradient)
        return step, float(-gradient @ step)


class _TwoClasses:
    """The same for the second class's log odds. The first intercept stays where it is."""

    def __init__(self, margins: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        self._margin, self._target, self._weights = margins[1] - margins[0], targets[1], weights
        self._powers = np.array([weights, weights * self._margin, weights * self._margin**2])
        self._observed = np.array([self._target.sum(), self._target @ self._margin])

    def loss_at(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        slope, first, second = point.tolist()
        logits = np.minimum(slope * self._margin + (second - first), LARGEST_LOGIT)
        odds = np.exp(logits)
        total = 1 + odds
        return float(self._weights @ np.log(total) - self._target @ logits), odds / total

    def newton_step(self, chances: np.ndarray) -> tuple[np.ndarray, float]:
        to_shift, to_tilt = (self._observed - self._powers[:2] @ chances).tolist()
        flat, mixed, steep = (self._powers @ (chances - chances**2)).tolist()
        flat, steep = flat + RIDGE, steep + RIDGE
        determinant = flat * steep - mixed**2
        shift = (steep * to_shift - mixed * to_tilt) / determinant
        tilt = (flat * to_tilt - mixed * to_shift) / determinant
        return np.array([tilt, 0.0, shift]), shift * to_shift + tilt * to_tilt
