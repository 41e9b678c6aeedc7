"""The fold evaluator for logistic regression of two classes."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from tuner.models.checks import row_weights
from tuner.models.folds import Fold, Outputs
from tuner.models.linear.signed import fit_logistic, two_class_scores
from tuner.models.linear.splines import Ramps, pieces_of
from tuner.models.weights import times_class_weights

COVERED = {"C", "class_weight", "max_iter", "splines"}
USUAL_ITERATIONS = 100  # scikit-learn's; a lower limit asks for a fit that is cut short
MOST_COLUMNS = 200  # beyond which scikit-learn's L-BFGS is the quicker
LARGEST_VALUE = 100  # on unscaled columns L-BFGS may stop far from the optimum that is found here


class LogisticFolds:
    """Answers as a converged `LogisticRegression` would, fitted on each fold."""

    def __init__(self, folds: Sequence[Fold], n_classes: int) -> None:
        self._folds = folds
        self._can_fit = n_classes == 2 and all(
            np.ptp(fold.target) == 1 and np.abs(fold.train).max() <= LARGEST_VALUE for fold in folds
        )

    def __call__(self, params: Mapping[str, Any], mask: np.ndarray) -> Outputs | None:
        C, iterations = params.get("C", 1.0), params.get("max_iter", USUAL_ITERATIONS)
        pieces = pieces_of(params.get("splines"))
        if not (
            self._can_fit
            and params.keys() <= COVERED
            and (isinstance(C, Real) and 0 < float(C) < math.inf)
            and (isinstance(iterations, Integral) and int(iterations) >= USUAL_ITERATIONS)
            and all(0 < mask[fold.source].sum() * pieces <= MOST_COLUMNS for fold in self._folds)
        ):
            return None
        log_odds = []
        for fold in self._folds:
            kept = mask[fold.source]
            train, test = fold.train.compress(kept, axis=1), fold.test.compress(kept, axis=1)
            if pieces > 1:
                ramps = Ramps(pieces).fit(train)
                train, test = ramps.transform(train), ramps.transform(test)
            weights = row_weights(fold.weights, len(train))
            weights = times_class_weights(weights, fold.target, params.get("class_weight"))
            slopes, intercept = fit_logistic(train, fold.target == 1, weights, 1 / float(C))
            # Not BLAS, which rounds by a row's place in the batch.
            log_odds.append((test * slopes).sum(axis=1) + intercept)
        scores = two_class_scores(np.concatenate(log_odds))
        return Outputs(scores.argmax(axis=1), scores)
