"""Rules, curves and changes of units, on simulated tables."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tuner.errors import InputError
from tuner.models.anfis import ANFISRegressor, Condition, Rule, consequents
from tuner.models.anfis.shapes import SHAPES

OFFSET, SCALE = np.array([10.0, -3.0]), np.array([50.0, 0.2])


@pytest.fixture
def table():
    X = np.random.default_rng(0).beta(2, 5, (80, 2))
    return X, np.sin(5 * X[:, 0]) * X[:, 1]


def test_a_rule_reads_as_a_sentence():
    conditions = (Condition("ROA", "high"), Condition("ROE", "low", negated=True))
    rule = Rule(conditions, (0.5, -2.0), 1.25, 0.3, ("ROA", "ROE"), "EPS")
    assert str(rule) == "if ROA is high and ROE is not low then EPS = 1.25 + 0.5 * ROA - 2 * ROE"


def test_rules_take_column_names_and_come_strongest_first(table):
    X, y = table
    model = ANFISRegressor(sets=[2, 1]).fit(pd.DataFrame(X**2, columns=["ROA", "ROE"]), y)
    first, second = model.rules()
    assert str(first).startswith("if ROA is low then y = ")
    assert second.conditions == (Condition("ROA", "high"),)
    assert first.share > second.share
    assert str(model.rules(1, ["a", "b"], "EPS")[0]).startswith("if a is low then EPS = ")


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize("layout", [{"sets": [2, 3]}, {"sets": 7}, {"clusters": 3}])
def test_rescaled_rules_and_curves_reproduce_the_predictions(table, shape, order, layout):
    X, y = table
    model = ANFISRegressor(shape, order=order, **layout).fit(X, y)
    original = model.rescaled(OFFSET, SCALE, 7.0, 3.0)
    assert_allclose(original.predict(OFFSET + SCALE * X), 7 + 3 * model.predict(X), atol=1e-10)

    curves, rules = original.membership_curves(9), original.rules(None)
    points = np.column_stack([each.x for each in curves])
    assert_allclose(points[[0, -1]], OFFSET + SCALE * [X.min(axis=0), X.max(axis=0)])
    heights = {(c.name, label): row for c in curves for label, row in zip(c.labels, c.after, strict=True)}
    firing = [np.prod([heights[c.input, c.label] for c in rule.conditions], axis=0) for rule in rules]
    outputs = [points @ rule.coefficients + rule.intercept for rule in rules]
    assert_allclose(np.average(outputs, axis=0, weights=firing), original.predict(points), atol=1e-9)
    assert sum(rule.share for rule in rules) == pytest.approx(1)
    assert order or not np.any([rule.coefficients for rule in rules])


def test_curves_show_what_training_moved(table):
    trained, untrained = (
        ANFISRegressor(sets=3, epochs=n).fit(*table).membership_curves()[0] for n in (20, 1)
    )
    assert trained.labels == ["low", "medium", "high"]
    assert trained.after.shape == (3, 200)
    assert_allclose(trained.before, untrained.after)
    assert np.abs(trained.after - trained.before).max() > 0.01


@pytest.mark.parametrize("shape", ["triangular", "gaussian", "sigmoid"])
def test_beam_search_finds_what_listing_every_rule_finds(shape, monkeypatch):
    X = np.random.default_rng(0).normal(size=(200, 8))
    model = ANFISRegressor(shape, 4, epochs=2).fit(X, X[:, 0] * X[:, 1])
    listed = model.rules()
    monkeypatch.setattr(consequents, "MOST_RULES_LISTED", 0)
    monkeypatch.setattr(consequents, "BLOCK_CELLS", 0)  # the narrowest beam
    for found, expected in zip(model.rules(), listed, strict=True):
        assert found.conditions == expected.conditions
        assert_allclose([found.share, *found.coefficients], [expected.share, *expected.coefficients])


@pytest.mark.parametrize(
    "call",
    [
        lambda model: model.rules(-1),
        lambda model: model.rules(names=["one"]),
        lambda model: model.membership_curves(0),
        lambda model: model.rescaled([0, 0, 0], 1),
        lambda model: model.rescaled(0, [1, 0]),
        lambda model: model.rescaled(0, 1, np.nan),
    ],
)
def test_bad_arguments_are_refused(table, call):
    with pytest.raises(InputError):
        call(ANFISRegressor().fit(*table))
