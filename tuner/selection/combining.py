"""A recipe's answers from those of its members. Outer tests and exports both come through here."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from tuner.models.folds import Outputs
from tuner.results import Recipe
from tuner.selection.calibration import logits
from tuner.selection.scaling import softmax


def combine(recipe: Recipe, outputs: Sequence[Outputs]) -> Outputs:
    """Probabilities and labels, or numbers.

    Parameters
    ----------
    recipe : Recipe
    outputs : sequence of Outputs
        Each member's answers for the same rows, in the order of `recipe.members`.

    Returns
    -------
    Outputs
        Without a calibration the scores are the first member's own, and so are the labels without
        class weights.
    """
    pairs = list(zip(recipe.members, outputs, strict=True))
    labels, scores = outputs[0]
    if scores is None:
        numbers = np.array([own.prediction for own in outputs], dtype=float)
        weights = np.array([member.weight for member in recipe.members])
        if recipe.reach is not None:
            _rein_in(numbers, weights, recipe.reach)
        return Outputs((weights[:, None] * numbers).sum(axis=0))
    weighted = [
        member.weight * logits(member.calibration, own.scores)
        for member, own in pairs
        if member.calibration is not None and own.scores is not None
    ]
    if weighted:
        scores = softmax(reduce(np.add, weighted).T).T
    if recipe.class_weights is not None:
        labels = np.argmax(scores * recipe.class_weights, axis=1)
    return Outputs(labels, scores)


def _rein_in(numbers: np.ndarray, weights: np.ndarray, reach: float) -> None:
    """Move numbers, which are members by rows, to within reach of each row's weighted median.

    A straight line follows a wild value without end, and would carry the blend off however light it is.
    The median rises with every member, so a monotone blend stays monotone.
    """
    apart = np.ptp(numbers, axis=0) > reach
    if apart.any():
        middle = np.quantile(numbers[:, apart], 0.5, axis=0, weights=weights, method="inverted_cdf")
        numbers[:, apart] = numbers[:, apart].clip(middle - reach, middle + reach)
