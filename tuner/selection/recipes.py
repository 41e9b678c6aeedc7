"""Choosing a recipe from out-of-fold outputs. Nothing here fits a model or sees a test row."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from tuner.errors import InputError
from tuner.results import Calibration, Member, Recipe
from tuner.selection.calibration import (
    calibrate,
    logits,
    rescaled,
    smoothed_targets,
)
from tuner.selection.combining import combine
from tuner.selection.cutoffs import AT_THE_BASE_RATE, at_cutoff, class_weights_for
from tuner.selection.goal import Contender, Goal
from tuner.selection.luck import is_luck_of_periods
from tuner.selection.scaling import FLATTEST_SLOPE, fit_scaling
from tuner.selection.weighting import blend_weights, huber_loss_of, log_loss_of

INTERVAL_LEVEL = 0.9
REACH = 0.5  # of the target's range: how far from the others a member's number may count
# A blend's prior weights. The more a search could choose, the more its folds flatter.
PRIORS = {"start": 1.0, "tuned": 0.3, "baseline": 0.3}
SELECTED_FEATURES_PRIOR = 0.02


def recipe_of_one(contender: Contender, goal: Goal) -> Recipe:
    """One model with its calibration and cut-off, or with its interval.

    Parameters
    ----------
    contender : Contender
    goal : Goal

    Returns
    -------
    Recipe
    """
    calibration = _calibration(contender, goal) if goal.dataset.n_classes else None
    return _finished([_member(contender, 1.0, calibration)], [contender], goal, goal.own_labels)


def recipe_of_blend(contenders: Sequence[Contender], goal: Goal) -> Recipe:
    """A few of the contenders, weighted, with the heaviest first.

    Weights and slopes are positive, so a blend of monotone members is monotone.

    Parameters
    ----------
    contenders : sequence of Contender
        The shortlisted trials of every search, and the baselines.
    goal : Goal

    Returns
    -------
    Recipe

    Raises
    ------
    InputError
        If no contender can honour the study's `increasing` and `decreasing`.
    """
    eligible = _eligible(contenders, goal)
    prior = _prior(eligible, goal)
    calibrations: list[Calibration | None] = [None] * len(eligible)
    if n_classes := goal.dataset.n_classes:
        own = [_calibration(contender, goal) for contender in eligible]
        values = np.array([logits(c, _scores(e)).T.ravel() for c, e in zip(own, eligible, strict=True)])
        targets = smoothed_targets(goal.truth, n_classes, goal.weights)
        weights = blend_weights(values, log_loss_of(targets * _evidence(goal)), prior)
        # A mean of calibrated models knows more than any of them, so it is too timid until scaled again.
        slope, intercepts = fit_scaling(
            (weights @ values).reshape(targets.shape), targets, goal.held_out.fold
        )
        calibrations = [rescaled(calibration, slope, intercepts) for calibration in own]
    else:
        values = np.array([contender.outputs.prediction for contender in eligible])
        row_weights = goal.weights * _evidence(goal) / goal.weights.sum()
        weights = blend_weights(values, huber_loss_of(goal.truth, row_weights, values), prior)
    kept = [at for at in np.argsort(-weights, kind="stable") if weights[at] > 0]
    members = [_member(eligible[at], float(weights[at]), calibrations[at]) for at in kept]
    return _finished(members, [eligible[at] for at in kept], goal, own_labels=False)


def _eligible(contenders: Sequence[Contender], goal: Goal) -> list[Contender]:
    """Each model once, if it keeps to the directions."""
    eligible: list[Contender] = []
    for contender in contenders:
        is_new = all(contender.config != earlier.config for earlier in eligible)
        if is_new and goal.respects_directions(contender.config):
            eligible.append(contender)
    if not eligible:
        raise InputError(
            "No model of this study can honour `increasing` and `decreasing`, so there is nothing to blend. "
            'Add a search with model = "linear" or "lightgbm".'
        )
    return eligible


def _prior(contenders: Sequence[Contender], goal: Goal) -> np.ndarray:
    """A family's starting points share its prior. Other trials and baselines get less."""
    starts = Counter(contender.config.model for contender in contenders if contender.origin == "start")
    prior = []
    for contender in contenders:
        selected = contender.origin == "tuned" and len(contender.config.features) < len(goal.dataset.names)
        share = SELECTED_FEATURES_PRIOR if selected else PRIORS[contender.origin]
        share *= goal.family_of(contender.config).blend_prior
        prior.append(share / max(starts[contender.config.model], 1))
    return np.array(prior)


def _evidence(goal: Goal) -> float:
    """How many independent, unweighted rows the held-out rows are worth."""
    weights, telling = goal.weights, goal.weights > 0
    if goal.dataset.n_classes:  # the rarest class says how much is known
        counts = np.bincount(goal.truth, telling)
        telling = telling & (goal.truth == np.argmin(np.where(counts > 0, counts, np.inf)))
    rows = float(weights.sum() * weights[telling].sum() / (weights[telling] @ weights[telling]))
    if goal.dataset.within and (entities := goal.dataset.entities) is not None:
        # One event labels several of an entity's reports.
        rows *= len(np.unique(entities[goal.held_out.rows[telling]])) / np.count_nonzero(telling)
    return rows


def _scores(contender: Contender) -> np.ndarray:
    assert contender.outputs.scores is not None, "only classifiers have scores"
    return contender.outputs.scores


def _calibration(contender: Contender, goal: Goal) -> Calibration:
    return calibrate(_scores(contender), goal.truth, goal.weights, goal.held_out.fold)


def _member(contender: Contender, weight: float, calibration: Calibration | None) -> Member:
    return Member(**dict(contender.config), search=contender.search, weight=weight, calibration=calibration)


def _finished(members: list[Member], contenders: list[Contender], goal: Goal, own_labels: bool) -> Recipe:
    """Add the interval, or the cut-off and the base rate."""
    is_blend_of_numbers = len(members) > 1 and not goal.dataset.n_classes
    reach = REACH * float(np.ptp(goal.truth[goal.weights > 0])) if is_blend_of_numbers else None
    outputs = combine(Recipe(members=members, reach=reach), [contender.outputs for contender in contenders])
    if not goal.dataset.n_classes:
        interval = _interval(goal.truth - outputs.prediction, goal.weights)
        return Recipe(members=members, reach=reach, interval=interval)

    has_no_skill = not own_labels and is_luck_of_periods(goal.held_out.beside(outputs))
    if has_no_skill:
        shares = smoothed_targets(goal.truth, goal.dataset.n_classes, goal.weights).sum(axis=1)
        members = _rescaled(members, FLATTEST_SLOPE, np.log(shares))
        outputs = combine(Recipe(members=members), [contender.outputs for contender in contenders])
    shift = _base_rate_shift(goal)
    members = _rescaled(members, 1.0, shift)
    if (costs := goal.metric.costs) is not None:
        cutoff = costs.false_alarm / (costs.false_alarm + costs.miss)
        class_weights = at_cutoff(cutoff, goal.dataset.positive)
    elif own_labels:
        return Recipe(members=members)
    elif has_no_skill and goal.metric.name in AT_THE_BASE_RATE:  # a cut-off there would flag at random
        class_weights = at_cutoff(1.0, goal.dataset.positive)
    else:
        # The metric is taken on the table's own rows, so its cut-off moves along with the probabilities.
        class_weights = class_weights_for(goal.metric, goal.held_out.beside(outputs), goal.weights)
        class_weights = class_weights * np.exp(-shift)
    return Recipe(members=members, class_weights=(class_weights / class_weights.sum()).tolist())


def _rescaled(members: list[Member], slope: float, intercepts: np.ndarray) -> list[Member]:
    return [
        member.model_copy(update={"calibration": rescaled(member.calibration, slope, intercepts)})
        for member in members
        if member.calibration
    ]


def _base_rate_shift(goal: Goal) -> np.ndarray:
    """What to add to the logits to move them from the table's share of positives to the true share."""
    dataset = goal.dataset
    shift = np.zeros(dataset.n_classes)
    if dataset.base_rate is not None:
        share = smoothed_targets(goal.truth, dataset.n_classes, goal.weights)[dataset.positive].sum()
        shift[dataset.positive] = np.log(dataset.base_rate / (1 - dataset.base_rate) * (1 - share) / share)
    return shift


def _interval(residuals: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Quantiles of the residuals, moved out by one row as a conformal interval's are."""
    rows = np.count_nonzero(weights)
    upper = min((1 + INTERVAL_LEVEL) / 2 * (rows + 1) / rows, 1.0)
    below, above = (
        float(np.quantile(side, upper, weights=weights, method="inverted_cdf"))
        for side in (-residuals, residuals)
    )
    return -max(below, 0.0), max(above, 0.0)
