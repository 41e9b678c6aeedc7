"""What every family promises: row weights, directions, and a file that loads without pickle."""

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.svm import SVC, SVR
from test_crossfit import QUICK, firms, nested_splits

from tuner.errors import InputError
from tuner.models.boosting import family as boosting
from tuner.models.crossfit import CrossFitter
from tuner.models.families import FAMILIES, TRUSTED_TYPES, find_family
from tuner.models.forest import extra_trees
from tuner.models.linear.signed import SignedLogistic, SignedRidge
from tuner.models.pipeline import Model, join_outputs, outputs_of, predict_outputs
from tuner.models.svm.landmarks import LandmarkSVC, LandmarkSVR

THOROUGH = {
    "ann": {"epochs": 100, "class_weight": "none"},
    "anfis": {"epochs": 2},
    "forest": {"n_estimators": 10, "min_samples_leaf": 10},
    "extra-trees": {"n_estimators": 20, "min_samples_leaf": 5},
    "tree": {"min_samples_leaf": 10},
    "boosting": {"max_iter": 20},
    "lightgbm": {"n_estimators": 30},
    "linear": {"splines": 4},
    "gaussian-process": {"tuning_rows": 100},
}
FITTING = [name for name in FAMILIES if name != "dummy"]


def fitted(name, params, features, target, weights=None, directions=None):
    classes = None if target.dtype.kind == "f" else list(range(target.max() + 1))
    return Model(FAMILIES[name], 0, classes, directions or {}).fit(params, features, target, weights)


def answers(pipeline, features, is_classes):
    outputs = predict_outputs(pipeline, features, 2 if is_classes else 0)
    return outputs.scores[:, 1] if is_classes else outputs.prediction


@pytest.mark.parametrize("is_classes", [True, False])
@pytest.mark.parametrize("name", FITTING)
def test_heavy_rows_outvote_light_ones(name, is_classes):
    x = np.random.default_rng(0).normal(size=300)
    is_heavy = np.arange(300) < 100
    target = (np.where(is_heavy, x, -x) > 0).astype(int if is_classes else float)
    params = {
        key: value for key, value in THOROUGH.get(name, {}).items() if is_classes or key != "class_weight"
    }
    ends = pd.DataFrame({"x": [-1.0, 1.0]})
    low, high = answers(fitted(name, params, pd.DataFrame({"x": x}), target), ends, is_classes)
    assert low > high
    weights = np.where(is_heavy, 5e7, 1e6)
    low, high = answers(fitted(name, params, pd.DataFrame({"x": x}), target, weights), ends, is_classes)
    assert high > low + 0.5


@pytest.mark.parametrize("name", ["svm", "tree", "linear", "extra-trees", "lightgbm", "boosting", "anfis"])
def test_balanced_classes_have_equal_weight_not_equal_counts(name):
    target, features = np.arange(200) % 2, pd.DataFrame({"x": np.arange(200) // 2 % 2.0})
    params = {**QUICK[name], "class_weight": "balanced"}
    pipeline = fitted(name, params, features, target, np.where(target, 1.0, 50.0))
    np.testing.assert_allclose(answers(pipeline, features, True), 0.5, atol=0.02)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("svm", {"C": 2.0}),
        ("tree", {"min_samples_leaf": 8, "ccp_alpha": 0.003}),
        ("tree", {"max_depth": 3, "min_samples_leaf": 8, "criterion": "entropy", "class_weight": "balanced"}),
        ("svm", {"class_weight": "balanced"}),
        ("linear", {"splines": 3, "class_weight": "balanced", "C": 0.3, "tol": 1e-8, "max_iter": 1000}),
    ],
)
def test_evaluators_weigh_rows_as_scikit_learn_does(monkeypatch, name, params, n_classes):
    if ("class_weight" in params and not n_classes) or (name == "linear" and n_classes != 2):
        return
    dataset, (splits, _) = firms(240, n_classes), nested_splits(240)
    dataset = dataset.reweighted(np.random.default_rng(1).lognormal(size=240))
    fitter, mask = CrossFitter(Model(FAMILIES[name], 0, dataset.classes), dataset), np.arange(5) < 3
    expected = join_outputs([fitter.tested(params, mask, split) for split in splits])
    monkeypatch.delattr(CrossFitter, "_by_estimator")
    found = fitter.held_out({key: value for key, value in params.items() if key != "tol"}, mask, splits)
    np.testing.assert_allclose(found[bool(n_classes)], expected[bool(n_classes)], atol=5e-3)


@pytest.mark.parametrize("is_classes", [True, False])
@pytest.mark.parametrize(
    ("name", "extra"),
    [(name, {}) for name in FITTING if FAMILIES[name].honours_directions({})]
    + [("lightgbm", {"extra_trees": True}), ("linear", {"splines": 0, "scaling": "gaussian"})],
)
def test_predictions_keep_to_the_stated_directions(name, extra, is_classes):
    random = np.random.default_rng(0)
    features = pd.DataFrame(random.normal(size=(400, 3)), columns=["up", "down", "free"])
    wavy = np.sin(3 * features["up"]) + features["up"] + features["down"] * (0.3 + features["free"])
    target = (wavy > 0).to_numpy(int) if is_classes else wavy.to_numpy()
    features.loc[::11, "up"] = np.nan
    params, directions = {**THOROUGH.get(name, {}), **extra}, {"up": 1, "down": -1}
    pipeline = fitted(name, params, features, target, random.lognormal(size=400), directions)
    for column, direction in directions.items():
        probes = features.loc[np.repeat(np.arange(40), 25)].assign(
            **{column: np.tile(np.linspace(-5, 5, 25), 40)}
        )
        steps = np.diff(answers(pipeline, probes, is_classes).reshape(40, 25)) * direction
        assert steps.min() >= -1e-9
        assert column == "down" or steps.max() > 0.01


@pytest.mark.parametrize("n_classes", [0, 2])
@pytest.mark.parametrize(
    ("name", "extra"),
    [*((name, {}) for name in FAMILIES), ("svm", {"landmarks": 20}), ("lightgbm", {"pairs": 2})],
)
def test_a_pipeline_loads_with_the_trusted_types_alone(name, extra, n_classes, capfd):
    dataset = firms(90, n_classes)
    target = dataset.about["target"].to_numpy()
    pipeline = fitted(name, {**QUICK[name], **extra}, dataset.features, target, directions={"a": 1})
    loaded = skops.io.loads(skops.io.dumps(pipeline), trusted=list(TRUSTED_TYPES))
    np.testing.assert_equal(
        *(predict_outputs(each, dataset.features, n_classes) for each in (loaded, pipeline))
    )
    assert capfd.readouterr() == ("", "")


def curved(n_rows, n_columns=6):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, n_columns))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, -1] + 0.3 * random.normal(size=n_rows)


def test_extra_trees_predict_as_scikit_learns_do():
    X, y = curved(700, 40)
    settings = {"n_estimators": 60, "min_samples_leaf": 2, "max_features": 0.5, "random_state": 0}
    ours, theirs = (
        kind(**settings).fit(X[:300], y[:300]).predict(X[300:])
        for kind in (extra_trees.ExtraTreesRegressor, ExtraTreesRegressor)
    )
    assert abs(r2_score(y[300:], ours) - r2_score(y[300:], theirs)) < 0.04
    reseeded = ExtraTreesRegressor(**{**settings, "random_state": 1}).fit(X[:300], y[:300]).predict(X[300:])
    assert np.std(ours - theirs) < 1.25 * np.std(reseeded - theirs)
    codes = np.digitize(X[:, 0] + X[:, 39], [-0.5, 0.5])
    ours, theirs = (
        kind(**settings).fit(X[:300], codes[:300]).predict_proba(X[300:])
        for kind in (extra_trees.ExtraTreesClassifier, ExtraTreesClassifier)
    )
    reseeded = ExtraTreesClassifier(**{**settings, "random_state": 1}).fit(X[:300], codes[:300])
    assert np.std(ours - theirs) < 1.25 * np.std(reseeded.predict_proba(X[300:]) - theirs)


def test_extra_trees_grown_in_full_recall_their_rows_and_are_the_same_in_batches(monkeypatch):
    X, y = curved(100)
    whole = extra_trees.ExtraTreesRegressor(7).fit(X, y)
    np.testing.assert_allclose(whole.predict(X), y, atol=1e-5)
    monkeypatch.setattr(extra_trees, "NODES_AT_ONCE", 500)
    monkeypatch.setattr(extra_trees, "ROWS_AT_ONCE", 7)
    np.testing.assert_equal(
        extra_trees.ExtraTreesRegressor(7).fit(X, y).predict(X + 0.3), whole.predict(X + 0.3)
    )
    whole.nodes_["left"][0] = 10**9
    with pytest.raises(InputError, match="damaged"):
        skops.io.loads(skops.io.dumps(whole), trusted=list(TRUSTED_TYPES))


def test_signed_models_are_scikit_learns_where_those_apply():
    X, y = curved(200)
    X, weights = np.column_stack([X, X[:, 0], np.ones(200)]) + 3, np.linspace(0.2, 3, 200)
    ours, theirs = (
        SignedRidge([1] * 8, 2.0).fit(X, y, weights),
        Ridge(2.0, positive=True, tol=1e-10).fit(X, y, weights),
    )
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-4)
    assert 0 < np.count_nonzero(ours.coef_ > 1e-9) < 7
    codes = (y > 0).astype(int)
    theirs = LogisticRegression(alpha=2, solver="newton-cholesky", tol=1e-10).fit(X, codes, weights)
    ours = SignedLogistic(np.sign(theirs.coef_[0]), 2).fit(X, codes, weights)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)


def test_landmarks_come_close_to_the_exact_machine():
    X, y = curved(2200, 4)
    train, test, rare = slice(1000), slice(1000, None), (y > 1.2).astype(int)
    exact, near = (
        SVR(C=3, gamma=0.3).fit(X[train], y[train]),
        LandmarkSVR(400, 3, 0.3).fit(X[train], y[train]),
    )
    assert r2_score(y[test], near.predict(X[test])) > r2_score(y[test], exact.predict(X[test])) - 0.02
    np.testing.assert_allclose(outputs_of(exact, X[test], 0).prediction, exact.predict(X[test]), atol=1e-10)

    exact = SVC(C=3, gamma=0.3, class_weight="balanced").fit(X[train], rare[train])
    near = LandmarkSVC(200, 3, 0.3, "balanced").fit(X[train], rare[train])
    ours, theirs = (roc_auc_score(rare[test], each.decision_function(X[test])) for each in (near, exact))
    assert ours > theirs - 0.005
    assert np.mean(near.predict(X[test]) == exact.predict(X[test])) > 0.97
    np.testing.assert_equal(outputs_of(exact, X[test], 2).prediction, exact.predict(X[test]))
    three = np.digitize(X[:, 0], [-0.5, 0.5])
    assert LandmarkSVC(50, 3, 0.3).fit(X[train], three[train]).score(X[test], three[test]) > 0.9


def test_many_rows_get_landmarks_but_a_format_1_config_does_not():
    features = pd.DataFrame({"x": np.linspace(-1, 1, 6001)})
    target, params = (features["x"] > 0).to_numpy(int), {"C": 1000.0}
    assert type(fitted("svm", params, features, target)[-1]) is LandmarkSVC
    assert type(fitted("svm", FAMILIES["svm"].from_format_1(params), features, target)[-1]) is SVC


def test_single_picks_the_feature_and_ranks_rows_as_it_does():
    random = np.random.default_rng(0)
    features = pd.DataFrame(random.lognormal(size=(600, 5)), columns=list("abcde"))
    target = (random.random(600) < 0.1 / (0.1 + features["d"] ** 2)).to_numpy(int)
    pipeline, family = fitted("single", {}, features, target), FAMILIES["single"]
    assert family.chosen_feature(pipeline) == "d"
    assert family.rules(pipeline, "state", ["ok", "failed"]) == [
        "the chance that state = failed rises as d falls"
    ]
    unseen = features.assign(d=np.linspace(-5, 60, 600))
    assert (np.diff(answers(pipeline, unseen, True)) < 0).all()
    assert family.chosen_feature(fitted("single", {}, features, target, directions={"d": 1})) != "d"


@pytest.mark.parametrize(
    "params", [{"scaling": "none"}, {"scaling": "none", "splines": 3, "target_scaling": "standard"}]
)
def test_coefficients_are_the_true_ones_in_the_targets_units(params):
    random = np.random.default_rng(0)
    features = pd.DataFrame({"small": random.random(200), "large": 100 * random.random(200)})
    features["kind"] = pd.Categorical(random.choice(["x", "y"], 200))
    target = (5 * features["small"] - features["large"] + 7 * (features["kind"] == "y")).to_numpy()
    terms = FAMILIES["linear"].coefficients(fitted("linear", {"alpha": 1e-6, **params}, features, target))
    values = {term.column: term.value for term in terms}
    assert values == pytest.approx(
        {"large": -1, "small": 5, "kind is 'x'": -3.5, "kind is 'y'": 3.5}, abs=1e-2
    )
    assert terms[0].importance == pytest.approx(features["large"].std(ddof=0), rel=0.01)


def test_tree_rules_drop_conditions_that_others_imply():
    kind = np.repeat(["a", "b", "c", "d"], [40, 30, 20, 10])
    target = pd.Series(kind).map({"a": 100.0, "b": 10.0, "c": 1.0, "d": 0.0}).to_numpy()
    pipeline = fitted("tree", {}, pd.DataFrame({"kind": pd.Categorical(kind)}), target)
    assert FAMILIES["tree"].rules(pipeline, "y")[1] == "if kind is 'b' then y = 10  (30.0% of rows)"
    x = np.where(np.arange(100) < 20, np.nan, np.arange(100.0))
    pipeline = fitted("tree", {}, pd.DataFrame({"x": x}), np.where(np.isnan(x), 100.0, x > 80))
    assert FAMILIES["tree"].rules(pipeline, "y") == [
        "if x is not missing and x <= 80.5 then y = 0  (61.0% of rows)",
        "if x is missing then y = 100  (20.0% of rows)",
        "if x > 80.5 then y = 1  (19.0% of rows)",
    ]


def test_lightgbm_says_how_to_get_the_library_that_it_lacks(monkeypatch):
    def no_libomp(name):
        raise OSError("Library not loaded: libomp.dylib")

    monkeypatch.setattr(boosting, "import_module", no_libomp)
    monkeypatch.setattr(boosting, "_why_lightgbm_is_missing", boosting._why_lightgbm_is_missing.__wrapped__)
    monkeypatch.setattr(boosting.sys, "platform", "darwin")
    with pytest.raises(InputError, match="brew install libomp"):
        find_family("lightgbm", "regression")
