"""Recipes from out-of-fold outputs whose truth is known, and the models that are fitted from them."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, log_loss, matthews_corrcoef
from sklearn.model_selection import KFold

from tuner.data.dataset import Dataset
from tuner.data.settings import ValidationSettings
from tuner.errors import InputError
from tuner.evaluation.held_out import HeldOut
from tuner.evaluation.metrics import make_metric
from tuner.models.crossfit import CrossFitter
from tuner.models.families import find_family
from tuner.models.folds import Outputs
from tuner.models.pipeline import Model
from tuner.results import Config, Member, Recipe
from tuner.selection import Contender, Goal, combine, recipe_of_blend, recipe_of_one, shortlist
from tuner.selection.fitted import fit_recipe
from tuner.space import Space, parse_dimensions
from tuner.trial import Candidate, Outcome, Trial

ROWS = 4000


def table(target, features=None, classes=(0, 1), **facts):
    features = pd.DataFrame({"x": np.zeros(len(target))}) if features is None else features
    return Dataset(features, pd.DataFrame({"target": target}), "y", classes and list(classes), **facts)


def splits_of(dataset):
    return list(KFold(4).split(dataset.features))


def goal_of(dataset, metric="balanced_accuracy", costs=None, own_labels=False):
    costs = costs and ValidationSettings(costs=costs).costs
    metric = make_metric(dataset.task, metric, costs=costs)
    return Goal(metric, dataset, HeldOut(dataset, splits_of(dataset)), own_labels)


def contender(outputs, number=0):
    return Contender("s", Config(model="linear", params={"C": number}, features=["x"]), outputs)


def of_margin(margin):
    return Outputs((margin > 0).astype(int), expit(np.column_stack([-margin, margin])))


def cross_fitted(dataset, model, **params):
    family = find_family(model, dataset.task)
    fitter = CrossFitter(Model(family, 0, dataset.classes, dataset.directions), dataset)
    config = Config(model=model, params=params, features=dataset.names)
    return Contender(model, config, fitter.held_out(params, None, splits_of(dataset)))


def answers(recipe, contenders):
    return combine(recipe, [contenders[member.params["C"]].outputs for member in recipe.members])


def cutoff_of(recipe):
    return recipe.class_weights[0] / sum(recipe.class_weights)


@pytest.fixture(scope="module")
def events():
    """Two signals, the true risk, and the outcomes."""
    random = np.random.default_rng(0)
    signals = random.normal(size=(2, ROWS))
    risk = expit(1.5 * signals.sum(axis=0) - 3)
    return signals, risk, (random.uniform(size=ROWS) < risk).astype(int)


@pytest.mark.parametrize(
    ("metric", "costs", "expected"),
    [("accuracy", None, 0.5), ("cost", {"miss": 19, "false_alarm": 1}, 0.05), ("auc", None, None)],
)
def test_the_cutoff_is_the_one_that_theory_gives(events, metric, costs, expected):
    signals, _, truth = events
    recipe = recipe_of_one(contender(of_margin(signals.sum(axis=0))), goal_of(table(truth), metric, costs))
    assert cutoff_of(recipe) == pytest.approx(expected or truth.mean(), abs=1e-3)


def users_score(y_true, y_pred):
    return np.sum(y_pred * np.where(y_true, 9, -1)) / np.sum(9 * y_true)


@pytest.mark.parametrize(
    ("metric", "reference"), [("f1", f1_score), ("mcc", matthews_corrcoef), (users_score,) * 2]
)
def test_the_cutoff_scores_about_as_well_as_the_best_in_hindsight(events, metric, reference):
    signals, risk, truth = events
    own = [contender(of_margin(signals.sum(axis=0)))]
    labels = answers(recipe_of_one(own[0], goal_of(table(truth), metric)), own).prediction
    best = max(reference(truth, (risk > cutoff).astype(int)) for cutoff in np.arange(0.05, 0.7, 0.05))
    assert reference(truth, labels) > best - 0.015


def test_a_base_rate_turns_a_matched_sample_back_into_true_probabilities(events):
    signals, risk, truth = events
    matched = np.sort([*np.flatnonzero(truth), *np.flatnonzero(truth == 0)[: truth.sum()]])
    margin = signals.sum(axis=0)
    goal = goal_of(table(truth[matched], base_rate=float(truth.mean())))
    recipe = recipe_of_one(contender(of_margin(margin[matched])), goal)
    assert np.abs(combine(recipe, [of_margin(margin)]).scores[:, 1] - risk).mean() < 0.015
    assert cutoff_of(recipe) == pytest.approx(truth.mean(), abs=1e-3)


def test_the_papers_keep_their_labels_and_get_probabilities(events):
    signals, _, truth = events
    own = [contender(of_margin(signals[0]))]
    outputs = answers(recipe_of_one(own[0], goal_of(table(truth), own_labels=True)), own)
    assert (outputs.prediction == own[0].outputs.prediction).all()
    assert outputs.scores[:, 1].sum() == pytest.approx(truth.sum(), rel=0.01)


def test_a_blend_joins_two_half_truths_and_leaves_out_noise(events):
    signals, risk, truth = events
    margins = [*signals, *np.random.default_rng(1).normal(size=(12, ROWS))]
    contenders = [contender(of_margin(margin), at) for at, margin in enumerate(margins)]
    recipe = recipe_of_blend(contenders, goal_of(table(truth)))
    assert {member.params["C"] for member in recipe.members} == {0, 1}
    assert log_loss(truth, answers(recipe, contenders).scores) < log_loss(truth, risk) + 0.002


def test_a_blend_of_many_classes_is_small_and_better_than_any_member():
    random = np.random.default_rng(2)
    margins = 2 * random.normal(size=(1000, 3))
    truth = (margins + random.gumbel(size=margins.shape)).argmax(axis=1)
    scores = softmax(margins + 1.5 * random.normal(size=(15, *margins.shape)), axis=2)
    contenders = [contender(Outputs(own.argmax(axis=1), own), at) for at, own in enumerate(scores)]
    goal = goal_of(table(truth, classes="abc"), "f1")
    recipe = recipe_of_blend(contenders, goal)
    assert len(recipe.members) == 6 and sum(m.weight for m in recipe.members) == pytest.approx(1)
    alone = min(log_loss(truth, combine(recipe_of_one(c, goal), [c.outputs]).scores) for c in contenders)
    assert log_loss(truth, answers(recipe, contenders).scores) < alone - 0.1


def test_the_units_of_the_weights_change_nothing(events):
    signals, _, truth = events
    contenders = [contender(of_margin(margin), at) for at, margin in enumerate(signals)]
    weights = np.random.default_rng(3).uniform(size=ROWS)
    small, large = (
        answers(recipe_of_blend(contenders, goal_of(table(truth).reweighted(unit * weights))), contenders)
        for unit in (1e-6, 1e9)
    )
    assert small.scores == pytest.approx(large.scores, abs=1e-4)


@pytest.mark.parametrize("choose", [lambda own, goal: recipe_of_blend([own], goal), recipe_of_one])
def test_a_level_that_drifts_from_fit_to_fit_is_not_stretched_into_certainty(choose):
    """As a constant model's does on forward folds, while a crisis builds up."""
    truth = np.random.default_rng(0).uniform(size=ROWS) < np.repeat([0.004, 0.007, 0.026, 0.046], ROWS // 4)
    levels = np.repeat([-3.225, -3.224, -3.221, -3.219], ROWS // 4)
    recipe = choose(contender(of_margin(levels)), goal_of(table(truth.astype(int))))
    as_before, refitted = combine(recipe, [of_margin(np.array([-3.222, -3.0]))]).scores[:, 1]
    assert as_before == pytest.approx(truth.mean(), rel=0.05) and refitted < 2 * truth.mean()


def test_an_exact_regressor_takes_all_the_weight():
    truth, wrong = np.random.default_rng(4).normal(size=(2, 100))
    contenders = [contender(Outputs(truth + wrong), 0), contender(Outputs(truth), 1)]
    recipe = recipe_of_blend(contenders, goal_of(table(truth, classes=None), "rmse"))
    assert [(member.params["C"], member.weight) for member in recipe.members] == [(1, 1.0)]


def test_one_extreme_row_does_not_decide_a_blend_of_numbers():
    truth, errors, other_errors = np.random.default_rng(4).normal(size=(3, 200))
    steady, lucky = truth + errors, truth + 2 * other_errors
    truth[0] = lucky[0] = 25.0
    recipe = recipe_of_blend(
        [contender(Outputs(steady), 0), contender(Outputs(lucky), 1)],
        goal_of(table(truth, classes=None), "rmse"),
    )
    by_squares = np.linalg.lstsq((steady - lucky)[:, None], truth - lucky)[0][0]
    assert by_squares < 0.55 and recipe.members[0].params["C"] == 0 and recipe.members[0].weight > 0.65


def test_a_light_member_cannot_carry_a_blend_far_off_but_a_heavy_one_may_extrapolate():
    truth, errors, other_errors = np.random.default_rng(4).normal(size=(3, 200))
    contenders = [contender(Outputs(truth + errors), 0), contender(Outputs(truth + 2 * other_errors), 1)]
    recipe = recipe_of_blend(contenders, goal_of(table(truth, classes=None), "rmse"))
    heavy, light = Outputs(np.array([1.0, 1.0, 1e6])), Outputs(np.array([2.0, 1e6, 1.0]))
    usual, wild, far = combine(recipe, [heavy, light]).prediction
    share = recipe.members[1].weight
    assert usual == pytest.approx(1 + share) and wild == pytest.approx(1 + share * np.ptp(truth) / 2)
    assert far == pytest.approx(1e6, rel=1e-5)


def test_an_interval_holds_nine_in_ten_new_rows_in_the_targets_own_units():
    random = np.random.default_rng(5)
    x = random.normal(size=ROWS)
    y = 100 * x + 30 * random.exponential(size=ROWS)
    dataset = table(y[:1000], pd.DataFrame({"x": x[:1000]}), classes=None, scale_target=True)
    recipe = recipe_of_one(cross_fitted(dataset, "linear"), goal_of(dataset, "rmse"))
    low, high = fit_recipe(recipe, dataset, 0).interval(pd.DataFrame({"x": x[1000:]})).T
    assert np.mean((low <= y[1000:]) & (y[1000:] <= high)) == pytest.approx(0.9, abs=0.025)


def bumpy(classes=(0, 1), **facts):
    random = np.random.default_rng(6)
    features = pd.DataFrame(random.normal(size=(300, 2)), columns=["x", "z"])
    margin = features.x + 2 * np.sin(3 * features.x) + features.z
    return table((random.uniform(size=300) < expit(margin)).astype(int), features, classes, **facts)


def test_a_blend_rises_where_the_study_says_that_it_must():
    dataset = bumpy(directions={"x": 1})
    contenders = [cross_fitted(dataset, model) for model in ("svm", "lightgbm", "single")]
    recipe = recipe_of_blend(contenders, goal_of(dataset))
    assert "svm" not in {member.model for member in recipe.members}
    risks = (
        fit_recipe(recipe, dataset, 0).outputs(pd.DataFrame({"x": np.linspace(-3, 3, 200), "z": 0.0})).scores
    )
    assert (np.diff(risks[:, 1]) >= 0).all() and risks[-1, 1] > risks[0, 1] + 0.3
    with pytest.raises(InputError, match="nothing to blend"):
        recipe_of_blend(contenders[:1], goal_of(dataset))


@pytest.mark.parametrize("models", [["linear"], ["linear", "svm"]])
def test_the_pipeline_answers_in_the_users_labels_and_can_be_refitted(models):
    dataset = bumpy(classes=("sound", "failed"))
    recipe = recipe_of_blend([cross_fitted(dataset, model) for model in models], goal_of(dataset))
    fitted, features = fit_recipe(recipe, dataset, 0), dataset.features
    assert len(fitted.members) == len(models)
    outputs, labels = fitted.outputs(features), np.array(dataset.classes)
    for pipeline in (fitted.pipeline, clone(fitted.pipeline).fit(features, labels[dataset.strata])):
        assert list(pipeline.classes_) == ["failed", "sound"]
        assert (pipeline.predict(features) == labels[outputs.prediction]).all()
        assert pipeline.predict_proba(features) == pytest.approx(outputs.scores[:, ::-1], abs=1e-3)


def test_a_bare_recipe_gives_the_estimators_own_answers():
    dataset = bumpy()
    member = Member(model="linear", params={"scaling": "none"}, features=dataset.names, search="s")
    pipeline = fit_recipe(Recipe(members=[member]), dataset, 0).pipeline
    reference = LogisticRegression().fit(dataset.features, dataset.strata)
    assert pipeline.predict_proba(dataset.features) == pytest.approx(
        reference.predict_proba(dataset.features), abs=1e-3
    )
    assert pipeline[-1].estimator_.coef_ == pytest.approx(reference.coef_, abs=1e-2)


def test_a_shortlist_skips_near_copies_and_failures():
    space = Space(parse_dimensions({"C": {"low": 0, "high": 1}}))
    outcomes = {0.5: Outcome(1.0), 0.52: Outcome(1.1), 0.9: Outcome(2.0), 0.1: Outcome(error="no")}
    trials = [
        Trial(at, Candidate({"C": C}), outcome, 0.0) for at, (C, outcome) in enumerate(outcomes.items())
    ]
    assert [trial.number for trial in shortlist(trials, space)] == [0, 2]
    assert [trial.number for trial in shortlist(trials, space, starts=4)] == [0, 2, 1]


def test_a_tuned_trial_needs_more_evidence_than_a_starting_point():
    truth, *errors = np.random.default_rng(7).normal(size=(3, 200))
    start, tuned = (contender(Outputs(truth + 0.1 * errors[at] + 3), at) for at in (0, 1))
    goal = goal_of(table(truth, classes=None), "rmse")
    first, second = recipe_of_blend([tuned._replace(origin="tuned"), start], goal).members
    assert first.params == start.config.params and first.weight > 2 * second.weight


@pytest.mark.parametrize(
    ("across", "within", "has_skill"), [(0.25, 0, False), (2.0, 0, True), (0.25, 0.4, True)]
)
def test_a_score_for_each_period_needs_skill_that_so_few_periods_show(across, within, has_skill):
    random = np.random.default_rng(0)
    period = np.repeat(np.arange(8), 500)
    growth, shock = np.tile([1, -1], 4)[period], np.tile([1, 1, -1, -1], 2)[period]
    own = random.normal(size=ROWS)
    target = (random.random(ROWS) < expit(across * growth + shock + within * own)).astype(int)
    about = pd.DataFrame({"target": target, "period": period})
    dataset = Dataset(pd.DataFrame({"x": growth}), about, "y", [0, 1], frequency="step")
    model = contender(of_margin(growth + 0.3 * own))
    labels, chances = answers(recipe_of_one(model, goal_of(dataset)), [model])
    assert labels.any() == has_skill
    assert np.allclose(chances[:, 1], target.mean(), atol=0.005) != has_skill
