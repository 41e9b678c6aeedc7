"""ANFIS for classes, and row weights."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import parametrize_with_checks

from tuner import ANFISClassifier, ANFISRegressor
from tuner.models.families import FAMILIES
from tuner.models.pipeline import Model


@parametrize_with_checks([ANFISClassifier(epochs=1, clusters=2)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def crossed(n_rows=600):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.uniform(-1, 1, (n_rows, 2)), columns=["roa", "capital"])
    is_failed = X["roa"] * X["capital"] + 0.1 * random.normal(size=n_rows) > 0
    return X, np.where(is_failed, "failed", "ok")


def test_it_learns_what_a_logistic_regression_cannot_and_falls_back_to_one():
    X, y = crossed()
    model = ANFISClassifier(epochs=3).fit(X[:300], y[:300])
    assert model.score(X[300:], y[300:]) > 0.8
    assert log_loss(y[300:], model.predict_proba(X[300:])) < 0.45
    tilted = np.where(X["roa"] + np.random.default_rng(1).normal(size=600) > 0, "failed", "ok")
    stiff, logistic = ANFISClassifier(epochs=1, ridge=1e9), LogisticRegression(alpha=1e-6)
    np.testing.assert_allclose(*(m.fit(X, tilted).predict_proba(X) for m in (stiff, logistic)), atol=1e-3)


def test_its_rules_curves_and_fis_file_are_those_of_its_log_odds(tmp_path):
    X, y = crossed()
    model = ANFISClassifier(epochs=2).fit(X, y)
    assert all(
        str(rule).startswith("if roa is ") and " then log odds of ok = " in str(rule)
        for rule in model.rules()
    )
    assert [curves.name for curves in model.membership_curves()] == ["roa", "capital"]
    model.to_fis(tmp_path / "model.fis")
    read_back = ANFISRegressor.from_fis(tmp_path / "model.fis")
    np.testing.assert_allclose(read_back.predict(X.to_numpy()), model.decision_function(X), atol=1e-8)


def test_the_family_speaks_in_the_users_labels_and_units():
    X, y = crossed()
    family, X = FAMILIES["anfis"], X * 100
    pipeline = Model(family, 0, ["ok", "failed"]).fit({"epochs": 1}, X, (y == "failed").astype(int))
    assert " then log odds that state is failed = " in family.rules(pipeline, "state", ["ok", "failed"])[0]
    assert family.memberships(pipeline, 9)["roa"].x[-1] == pytest.approx(X["roa"].max())
    assert "NumRules=4" in family.extra_files(pipeline, "state")["model.fis"]


@pytest.mark.parametrize("sets", [2, 9])  # the explicit form and the Gram form
def test_a_weight_is_a_number_of_copies(sets):
    X = crossed(40)[0].to_numpy()
    y, copies = np.sin(3 * X[:, 0]) * X[:, 1], np.arange(40) % 3 + 1
    model = ANFISRegressor(sets=sets, epochs=5, shrink_to="zero")
    weighted = model.fit(X, y, copies).predict(X)
    np.testing.assert_allclose(
        weighted, model.fit(X.repeat(copies, 0), y.repeat(copies)).predict(X), atol=1e-8
    )
