"""ANFIS training and prediction. Every table here is simulated, except Mackey-Glass and the EPS panel."""

import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.utils.estimator_checks import parametrize_with_checks

from tuner.errors import InputError
from tuner.models.anfis import FITTED_TYPES, ANFISRegressor, premises
from tuner.models.anfis.clustering import cluster_layout
from tuner.models.anfis.consequents import ExplicitForm, GramForm, solve_explicit, solve_gram
from tuner.models.anfis.premises import Partition, grid_layout
from tuner.models.anfis.shapes import SHAPES
from tuner.models.anfis.system import consequent_terms
from tuner.models.anfis.training import Problem, _step_factor, linear_prior

every_shape = pytest.mark.parametrize("shape", SHAPES)
grid_and_clusters = pytest.mark.parametrize("clusters", [None, 4])
both_orders = pytest.mark.parametrize("order", [0, 1])
both_priors = pytest.mark.parametrize("shrink_to", ["linear", "zero"])


def curved(rows, inputs=3, seed=0):
    random = np.random.default_rng(seed)
    X = random.uniform(-1, 1, (rows, inputs))
    return X, np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.05 * random.normal(size=rows)


def peak_megabytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def small_problem(shape, solver, clusters, order):
    X, y = curved(40)
    x, random = X.T, np.random.default_rng(1)
    counts = [clusters] if clusters else [2, 3, 1]
    layout = cluster_layout(x, clusters, random) if clusters else grid_layout(x.min(1), x.max(1), counts)
    partition = Partition.start(shape, layout, counts, bool(clusters))
    partition.parameters[...] += random.normal(0, 0.01, partition.parameters.shape)  # off the corners
    prior = linear_prior(partition, layout, x, y, order, np.ones(len(y)))
    return Problem(x, consequent_terms(x, order), y, prior, 0.01, solver, np.ones(len(y))), partition


@parametrize_with_checks([ANFISRegressor(epochs=2), ANFISRegressor(epochs=2, clusters=3)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_matches_matlab_on_mackey_glass(shared_data):
    series = np.loadtxt(shared_data / "mackey_glass" / "series.dat")[:, 1]
    matlab = np.loadtxt(shared_data / "mackey_glass" / "matlab_predictions.dat")[:, 1]
    t = np.arange(117, 1117)
    X, y = series[t[:, None] - [18, 12, 6, 0]], series[t + 6]
    model = ANFISRegressor("bell", sets=2, epochs=10, ridge=1e-6, shrink_to="zero").fit(X[:500], y[:500])
    assert_allclose(model.predict(X), matlab, rtol=0, atol=1e-9)


def test_defaults_stay_near_ols_on_a_small_noisy_panel(shared_data):
    table = pd.read_csv(shared_data / "eps_next_138.csv").to_numpy()
    X, y, held_out = table[:, :-1], table[:, -1], np.arange(len(table)) >= 100
    ours, ols = (
        rmse(y[held_out], model.fit(X[~held_out], y[~held_out]).predict(X[held_out]))
        for model in (ANFISRegressor(), LinearRegression())
    )
    assert ours < 1.05 * ols


@every_shape
@grid_and_clusters
@both_orders
@pytest.mark.parametrize("solver", [solve_gram, solve_explicit])
def test_gradient_matches_finite_differences(shape, solver, clusters, order):
    problem, partition = small_problem(shape, solver, clusters, order)
    epoch = problem.solve(partition)

    def loss(parameters):
        weights = replace(partition, parameters=parameters).weights(problem.x)
        output = sum(part.predict(weights, problem.terms) for part in (problem.prior, epoch.consequents))
        return np.sum((output - problem.target) ** 2) / 2

    nudges = 1e-6 * np.eye(partition.parameters.size).reshape(-1, *partition.parameters.shape)
    numeric = [(loss(partition.parameters + h) - loss(partition.parameters - h)) / 2e-6 for h in nudges]
    assert np.abs(numeric).max() > 1e-3
    assert_allclose(partition.gradient(problem.x, epoch.by_log_weight).ravel(), numeric, atol=1e-6)


@every_shape
@grid_and_clusters
@both_orders
def test_both_forms_give_the_same_rules(shape, clusters, order):
    problem, partition = small_problem(shape, solve_gram, clusters, order)
    gram, explicit = problem.solve(partition), replace(problem, solver=solve_explicit).solve(partition)
    assert gram.rmse == pytest.approx(explicit.rmse, abs=1e-10)
    for first, second in zip(gram.consequents.strongest(6), explicit.consequents.strongest(6), strict=True):
        assert_allclose(first, second, atol=1e-9)


@pytest.mark.parametrize(("rows", "sets"), [(60, 4), (400, 2)])
def test_block_size_changes_nothing(rows, sets, monkeypatch):
    X, y = curved(rows)
    whole = ANFISRegressor(sets=sets, epochs=4).fit(X, y).predict(X)
    monkeypatch.setattr(premises, "BLOCK_CELLS", 500)
    assert_allclose(ANFISRegressor(sets=sets, epochs=4).fit(X, y).predict(X), whole, atol=1e-10)


@every_shape
@both_orders
@pytest.mark.parametrize("clusters", [None, 25])
def test_beats_ols_on_a_curved_target(shape, clusters, order):
    (X, y), (unseen, truth) = curved(300), curved(300, seed=1)
    model = ANFISRegressor(shape, [4, 2, 2], ridge=1e-3, order=order, clusters=clusters).fit(X, y)
    assert model.n_rules_ == (clusters or 16)
    assert rmse(y, model.predict(X)) == pytest.approx(model.training_rmse_.min())
    assert model.training_rmse_.min() < model.training_rmse_[0]
    assert rmse(truth, model.predict(unseen)) < 0.7 * rmse(
        truth, LinearRegression().fit(X, y).predict(unseen)
    )


@pytest.mark.parametrize(
    "settings",
    [{"ridge": 1e12}, {"sets": 1}, {"shape": "triangular", "order": 0, "ridge": 1e12, "epochs": 1}],
)
def test_shrinks_to_ols(settings):
    X, y = curved(80)
    ols = LinearRegression().fit(X, y).predict(X)
    assert_allclose(ANFISRegressor(**settings).fit(X, y).predict(X), ols, atol=1e-8)


@every_shape
@grid_and_clusters
def test_units_change_nothing_by_default(shape, clusters):
    X, y = curved(80)
    moved = X * [1e9, 1e-6, 3] + [5e9, 0, -40]
    model = ANFISRegressor(shape, 3, epochs=5, clusters=clusters)
    assert_allclose(model.fit(moved, 1e7 * y).predict(moved) / 1e7, model.fit(X, y).predict(X), atol=1e-7)


@pytest.mark.parametrize(
    ("history", "factor"), [([5, 4, 3, 2, 1], 1.1), ([3, 4, 3, 4, 3], 0.9), ([5, 4, 5, 4, 3], 1.0)]
)
def test_step_size_rule(history, factor):
    assert _step_factor(history) == factor


@every_shape
@grid_and_clusters
@both_priors
@pytest.mark.filterwarnings("error")
def test_awkward_inputs(shape, clusters, shrink_to):
    X, y = curved(60)
    X = np.column_stack([X, 2 * X[:, 0], X[:, 1] > 0, np.full(60, 0.1), 1e9 * X[:, 2] ** 3])
    model = ANFISRegressor(shape, 3, 5, 1e-6, shrink_to, clusters=clusters).fit(X, y + 10)
    assert rmse(y + 10, model.predict(X)) < y.std()
    for far in (X + 3, X - 1e4, X * 1e200):
        prediction = model.predict(far)
        assert np.isfinite(prediction).all()
        if shrink_to == "linear":  # the other choice asks for 0 from a rule that no training row fired
            assert (np.abs(prediction) > 1e-6).all()
    changed = X.copy()
    changed[:, 5] = 7e12
    assert_allclose(model.predict(changed), model.predict(X), atol=1e-6)
    assert "x6" not in str(model.rules(1)[0])


@every_shape
@grid_and_clusters
@pytest.mark.filterwarnings("error")
def test_a_hundred_inputs_do_not_underflow(shape, clusters):
    X, y = curved(120, inputs=100)
    model = ANFISRegressor(shape, 4, epochs=2, order=0, clusters=clusters).fit(X, y + 100)
    assert_allclose(model.predict(np.vstack([X, 50 * X])), 100, atol=20)


@every_shape
@grid_and_clusters
@pytest.mark.filterwarnings("error")
def test_nothing_to_learn(shape, clusters):
    model = ANFISRegressor(shape, 3, clusters=clusters)
    assert_allclose(model.fit(np.full((9, 2), 0.1), np.arange(9)).predict([[5, -5]]), 4)
    assert_allclose(model.fit(curved(9)[0], np.full(9, 3)).predict([[5, -5, 0]]), 3)
    assert_allclose(model.fit([[1, 2]], [7]).predict([[5, -5]]), 7)


@pytest.mark.parametrize("shape", ["triangular", "trapezoidal"])
@grid_and_clusters
def test_training_opens_no_gap(shape, clusters):
    X, y = curved(200)
    model = ANFISRegressor(shape, 4, 60, step=0.5, order=0, clusters=clusters).fit(X, y > 0.5)
    assert all(curves.after.max(axis=0).min() > 0.01 for curves in model.membership_curves(2000))


def test_sixteen_million_rules():
    X, y = curved(448, inputs=12)
    model = ANFISRegressor(sets=4, epochs=2)
    assert peak_megabytes(lambda: model.fit(X, y).rules()) < 200
    assert model.n_rules_ == 4**12
    assert isinstance(model.system_.consequents, GramForm)
    assert peak_megabytes(lambda: model.predict(np.tile(X, (40, 1)))) < 60
    with pytest.raises(InputError, match="too many to list"):
        model.rules(None)


def test_rules_of_a_grid_too_large_to_count_in_64_bits():
    model = ANFISRegressor(sets=4, epochs=1).fit(*curved(30, inputs=40))
    (rule,) = model.rules(1)
    assert (model.n_rules_, len(rule.conditions)) == (4**40, 40)
    assert 0 < rule.share < 1


def test_fifty_thousand_rows():
    X, y = curved(50_000, inputs=4)
    model = ANFISRegressor(epochs=2)
    assert peak_megabytes(lambda: model.fit(X, y).predict(X)) < 100
    assert isinstance(model.system_.consequents, ExplicitForm)


def test_too_large_for_either_form_points_to_clusters():
    X, y = curved(7_000, inputs=12)
    with pytest.raises(InputError, match="`clusters`"):
        ANFISRegressor(sets=4).fit(X, y)
    assert ANFISRegressor(sets=4, clusters=8, epochs=2).fit(X, y).n_rules_ == 8


def test_no_more_clusters_than_distinct_rows():
    X, y = curved(3)
    assert ANFISRegressor(clusters=50).fit(np.tile(X, (5, 1)), np.tile(y, 5)).n_rules_ == 3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"shape": "gausian"}, "Did you mean 'gaussian'"),
        ({"sets": [2, 2]}, "2 counts, but there are 3 inputs"),
        ({"sets": 0}, "`sets`"),
        ({"sets": [2, 2.5, 2]}, "`sets`"),
        ({"sets": 10**9}, "from 1 to 100"),
        ({"epochs": 0}, "`epochs`"),
        ({"ridge": 0}, "`ridge`"),
        ({"step": np.nan}, "`step`"),
        ({"order": 2}, "order"),
        ({"shrink_to": "mean"}, "shrink_to"),
        ({"clusters": True}, "`clusters`"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        ANFISRegressor(**settings).fit(*curved(20))


def test_identical_on_any_thread_and_in_another_process(tmp_path):
    X, y = curved(120)
    np.savez(tmp_path / "table.npz", X=X, y=y)
    settings = [{"sets": 4}, {"sets": 2}, {"clusters": 5}]

    def predictions(_):
        return np.array([ANFISRegressor(**each).fit(X, y).predict(X) for each in settings])

    script = f"""
import sys, numpy as np
from tuner.models.anfis import ANFISRegressor
X, y = np.load(sys.argv[1]).values()
print(np.array([ANFISRegressor(**each).fit(X, y).predict(X) for each in {settings}]).tobytes().hex())"""
    child = subprocess.check_output([sys.executable, "-c", script, tmp_path / "table.npz"], text=True)
    with ThreadPoolExecutor(3) as pool:
        assert {each.tobytes().hex() for each in pool.map(predictions, range(6))} == {child.strip()}


def test_saved_with_skops(tmp_path):
    X, y = curved(100)
    models = [ANFISRegressor(sets=sets).fit(X, y) for sets in (2, [4, 5, 4])]
    models[0].to_fis(tmp_path / "model.fis")
    models.append(ANFISRegressor.from_fis(tmp_path / "model.fis"))
    loaded = skops.io.loads(skops.io.dumps(models), trusted=list(FITTED_TYPES))
    for model, copy in zip(models, loaded, strict=True):
        assert_array_equal(copy.predict(X), model.predict(X))
        assert copy.rules() == model.rules()
