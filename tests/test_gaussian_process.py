"""The Gaussian process, against scikit-learn's."""

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from tuner.errors import InputError
from tuner.models.gaussian_process.estimator import ProcessClassifier, ProcessRegressor
from tuner.models.gaussian_process.likelihood import Kernel, surprise


def wave(rows, columns=4):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, columns))
    return X, np.sin(2 * X[:, 0]) + 0.1 * random.normal(size=rows)


@pytest.mark.parametrize("smoothness", [0.5, 1.5])
def test_the_likelihood_and_its_gradient_are_scikit_learns(smoothness):
    X, y = wave(30)
    targets, scales = np.column_stack([y, X[:, 1]]), np.array([0.3, 1.0, 0.5, 2.0])
    theirs = ConstantKernel(1.7) * Matern(1 / scales, nu=smoothness) + WhiteKernel(0.2)
    reference = GaussianProcessRegressor(theirs, optimizer=None).fit(X, targets)
    likelihood, slopes = reference.log_marginal_likelihood(theirs.theta, eval_gradient=True)
    value, gradient = surprise(Kernel(1.7, 0.2, scales), X, targets, np.ones(30), smoothness)
    assert value + 30 * np.log(2 * np.pi) == pytest.approx(-likelihood)
    of_lengths = slopes[1:-1]
    np.testing.assert_allclose(gradient, [-slopes[0], -slopes[-1], of_lengths.sum(), *of_lengths], rtol=1e-5)


def test_weighted_predictions_are_scikit_learns_with_the_same_kernel():
    X, y = wave(90)
    weights = np.random.default_rng(1).lognormal(size=60)
    ours = ProcessRegressor(tuning_rows=40).fit(X[:60], y[:60], weights)
    theirs = GaussianProcessRegressor(Matern(1 / ours.scales_), alpha=ours.noise_ / weights, optimizer=None)
    theirs.fit(X[:60], y[:60] - ours.mean_)
    np.testing.assert_allclose(ours.predict(X[60:]), theirs.predict(X[60:]) + ours.mean_, atol=1e-8)
    assert ours.predict(X[60:])[7] == ours.predict(X[67:68])[0]


def test_it_finds_the_column_that_matters_in_any_units():
    X, y = wave(300, 10)
    model = ProcessRegressor().fit(X[:120], y[:120])
    assert model.scales_[0] > 5 * model.scales_[1:].max() and model.score(X[120:], y[120:]) > 0.9
    rescaled = ProcessRegressor().fit(1e6 * X[:120], 1e-6 * y[:120])
    np.testing.assert_allclose(1e6 * rescaled.predict(1e6 * X[120:]), model.predict(X[120:]), atol=1e-5)


@pytest.mark.parametrize("edges", [[0], [-0.5, 0.5]])
def test_it_tells_classes_apart(edges):
    X, y = wave(300)
    labels = np.array(["low", "middle", "high"])[np.digitize(y, edges)]
    assert ProcessClassifier().fit(X[:150], labels[:150]).score(X[150:], labels[150:]) > 0.8


def test_constant_columns_and_targets_give_the_constant():
    assert ProcessRegressor().fit(np.ones((9, 2)), np.full(9, 3.0)).predict([[5, 5]]) == 3


@pytest.mark.parametrize(
    ("params", "rows", "message"),
    [({"smoothness": 2}, 9, "0.5 or 1.5"), ({"spread": 0}, 9, "above 0"), ({}, 6001, "at most 6,000 rows")],
)
def test_what_it_cannot_do_is_refused(params, rows, message):
    with pytest.raises(InputError, match=message):
        ProcessRegressor(**params).fit(*wave(rows))
