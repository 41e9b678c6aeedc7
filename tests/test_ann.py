import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import skops.io
from scipy.special import expit, log_softmax
from sklearn.datasets import load_iris, make_friedman1
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from tuner.errors import InputError
from tuner.models.ann import ANNClassifier, ANNRegressor, mlp

X, y = make_friedman1(500, 5, random_state=0)  # simulated; more rows than one block holds
UNITS = {"sigmoid": lambda z: expit(z) - 0.5, "tanh": np.tanh, "relu": lambda z: np.maximum(z, 0)}


def layers_of(model, weights):
    for fan_in, width in pairwise(model.widths_):
        layer, weights = np.split(weights, [(fan_in + 1) * width])
        yield layer.reshape(width, -1)


def plain_outputs(model, weights):
    """The same network in float64 NumPy."""
    signal = (X - X.mean(axis=0)) / X.std(axis=0)
    for layer in layers_of(model, weights):
        outputs = signal @ layer[:, :-1].T + layer[:, -1]
        signal = UNITS[model.activation](outputs)
    return outputs


@parametrize_with_checks([ANNRegressor(epochs=60), ANNClassifier(epochs=60)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("activation", UNITS)
def test_predictions_are_those_of_the_plain_network(activation):
    model = ANNRegressor(neurons=[5, 4, 3], activation=activation).fit(X, y)
    assert model.widths_.tolist() == [5, 5, 4, 3, 1]
    expected = plain_outputs(model, model.weights_)[:, 0] * y.std() + y.mean()
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-4 * y.std())


@pytest.mark.parametrize("activation", UNITS)
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_a_step_follows_the_numerical_gradient(activation, n_classes):
    target = np.digitize(y, [12, 18][: n_classes - 1]) if n_classes else y
    family, alpha = ANNClassifier if n_classes else ANNRegressor, 3.0
    model = family(neurons=(4, 3), activation=activation, alpha=alpha, epochs=1).fit(X, target)
    before = model.weights_.astype(float)
    moves = model.set_params(epochs=2).fit(X, target).weights_ - before

    def loss(weights):
        outputs = plain_outputs(model, weights)
        penalty = alpha / 2 * sum((layer[:, :-1] ** 2).sum() for layer in layers_of(model, weights))
        if not n_classes:
            return penalty + ((outputs[:, 0] - (y - y.mean()) / y.std()) ** 2).sum() / 2
        balanced = len(y) / (n_classes * np.bincount(target)[target])
        return penalty - balanced @ log_softmax(outputs, axis=1)[np.arange(len(y)), target]

    gradient = np.array([loss(before + nudge) - loss(before - nudge) for nudge in 1e-7 * np.eye(len(before))])
    moved = moves != 0  # Rprop rests a weight whose gradient has just turned
    assert moved.mean() > 0.6
    np.testing.assert_array_equal(np.sign(moves[moved]), -np.sign(gradient[moved]))


@pytest.mark.parametrize("seed", range(10))
def test_a_deep_narrow_sigmoid_network_fits_the_soundness_index(shared_data, seed):
    table = pd.read_csv(shared_data / "gfdd_index_400.csv")
    index = table.pop("index").to_numpy()
    model = make_pipeline(MinMaxScaler(), ANNRegressor(4, 3, random_state=seed))
    assert (
        cross_val_score(model, table.to_numpy(), index, cv=KFold(10, shuffle=True, random_state=0)).mean()
        >= 0.99
    )


@pytest.mark.parametrize("activation", [*UNITS, "logistic"])
def test_learns_a_curved_surface(activation):
    assert ANNRegressor(activation=activation).fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.93


def test_learns_many_classes():
    assert cross_val_score(ANNClassifier(), *load_iris(return_X_y=True)).mean() > 0.93


def test_probabilities_and_class_weights_match_logistic_regression_on_its_own_ground():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(5000, 2))
    labels = rng.random(5000) < expit(rows @ [1.0, -1.0] - 3)
    recalls = []
    for weighting in (None, "balanced"):
        model = ANNClassifier(1, 2, class_weight=weighting, alpha=1.0).fit(rows, labels)
        expected = LogisticRegression(class_weight=weighting).fit(rows, labels).predict_proba(rows)
        assert np.abs(model.predict_proba(rows) - expected).mean() < 0.03
        recalls.append(recall_score(labels, model.predict(rows)))
    assert recalls[0] < 0.3 < 0.7 < recalls[1]


def test_alpha_stops_it_learning_noise():
    noise = np.random.default_rng(0).normal(size=100)
    loose, tight = (ANNRegressor(alpha=alpha).fit(X[:100], noise).score(X[:100], noise) for alpha in (0, 10))
    assert loose > 0.8
    assert abs(tight) < 0.1


@pytest.mark.parametrize("unit", [2.0**-900, 2.0**900])
def test_units_do_not_matter(unit):
    expected = ANNRegressor().fit(X, y).predict(X)
    np.testing.assert_array_equal(ANNRegressor().fit(X * unit, y * unit).predict(X * unit) / unit, expected)


def test_constant_columns_and_targets_and_wild_rows():
    model = ANNRegressor(activation="relu").fit(np.c_[X, np.full(500, 0.1)], y)
    np.testing.assert_array_equal(model.predict(np.c_[X, np.full(500, 0.1)]), model.predict(np.c_[X, y]))
    assert np.isfinite(model.predict(np.full((1, 6), 1e300))).all()
    np.testing.assert_array_equal(ANNRegressor().fit(X, np.full(500, 0.3)).predict(X), 0.3)


def test_threads_memory_layout_and_processes_change_nothing():
    expected = ANNRegressor().fit(X, y).predict(X)
    shifted = [np.r_[np.zeros(shift), X.ravel()][shift:].reshape(X.shape) for shift in range(8)]
    with ThreadPoolExecutor(4) as pool:
        for rows, model in pool.map(
            lambda rows: (rows, ANNRegressor().fit(rows, y)), [*shifted, X.T.copy().T]
        ):
            np.testing.assert_array_equal(model.predict(rows), expected)
    script = (
        "from sklearn.datasets import make_friedman1; from tuner.models.ann import ANNRegressor;"
        "X, y = make_friedman1(500, 5, random_state=0);"
        "print(ANNRegressor().fit(X, y).predict(X).tobytes().hex())"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script], text=True).strip() == expected.tobytes().hex()
    )
    assert len(mlp.train.dispatcher.signatures) == len(mlp.predict.dispatcher.signatures) == 1


@pytest.mark.parametrize(
    ("family", "target"), [(ANNRegressor, y), (ANNClassifier, np.where(y > 14, "a", "b"))]
)
def test_skops_needs_to_trust_only_the_class(family, target):
    model = family(neurons=[3, 2]).fit(X, target)
    loaded = skops.io.loads(skops.io.dumps(model), trusted=[family])
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    loaded.weights_ = loaded.weights_[:-1]
    with pytest.raises(InputError, match="damaged"):
        loaded.predict(X)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"layers": 0}, "layers must be"),
        ({"layers": 10**12}, "layers must be"),
        ({"neurons": 2.5}, "neurons must be"),
        ({"neurons": []}, "number of layers"),
        ({"neurons": [3, 0]}, "neurons must be"),
        ({"neurons": 4000, "layers": 50}, "weights, and the limit"),
        ({"epochs": 10**9}, "epochs must be"),
        ({"alpha": -1}, "alpha must be"),
        ({"alpha": np.nan}, "alpha must be"),
        ({"activation": "sigmod"}, "Did you mean 'sigmoid'"),
        ({"random_state": -1}, "random_state must be"),
        ({"class_weight": "even"}, "class_weight"),
        ({"class_weight": {0: -1, 1: 1}}, "none negative"),
    ],
)
def test_bad_settings_are_named(params, message):
    with pytest.raises(InputError, match=message):
        ANNClassifier(**params).fit(X, (y > 14).astype(int))
