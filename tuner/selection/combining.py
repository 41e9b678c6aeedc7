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
        return Outputs(np.sum([member.weight * own.prediction for member, own in pairs], axis=0))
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
