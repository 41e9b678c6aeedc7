"""Gaussian ranks, encoded categories and screening."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm, rankdata

from tuner.models.categories import encoding_notes
from tuner.models.families import FAMILIES
from tuner.models.pipeline import Model
from tuner.models.preparation import Preparer


@pytest.mark.parametrize("n_rows", [100, 20_000])
def test_gaussian_ranks_are_normal_scores_and_keep_the_tails_apart(n_rows):
    values = np.random.default_rng(0).pareto(1.0, n_rows).round(3)
    preparer = Preparer("gaussian").fit(pd.DataFrame({"x": values}))
    scores = preparer.transform(pd.DataFrame({"x": values}))[:, 0]
    np.testing.assert_allclose(scores, norm.ppf((rankdata(values) - 0.5) / n_rows), atol=0.03)
    beyond = preparer.transform(pd.DataFrame({"x": values.max() * np.array([1, 2, 3])}))[:, 0]
    assert (np.diff(beyond) > 0).all()


@pytest.mark.parametrize("n_levels", [40, 300, 3000])
def test_a_rows_encoding_does_not_know_its_own_target(n_levels):
    random = np.random.default_rng(0)
    features = pd.DataFrame({"town": pd.Categorical(random.integers(n_levels, size=3000).astype(str))})
    target = random.integers(2, size=3000)
    encoded = Preparer().fit_transform(features, target)[:, -1]
    assert abs(np.corrcoef(encoded, target)[0, 1]) < 0.07


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_categories_past_the_commonest_thirty_still_predict(n_classes):
    towns = np.random.default_rng(0).integers(200, size=4000)
    features = pd.DataFrame({"town": pd.Categorical(towns.astype(str))})
    target = towns % n_classes if n_classes else towns % 2 * 1.0
    model, params = Model(FAMILIES["tree"], 0, list(range(n_classes)) or None), {"max_depth": 3}
    pipeline = model.fit(params, features[:3000], target[:3000])
    assert np.mean(pipeline.predict(features[3000:]).round() == target[3000:]) > 0.99
    assert pipeline[0].unknown_categories(pd.DataFrame({"town": ["199", "new"]})) == {"town": ["new"]}
    as_before = model.fit(model.family.from_format_1(params), features, target)
    assert as_before[0].transform(features).shape[1] == 30
    assert "town (200)" in encoding_notes(features)[0]
    assert encoding_notes(features[:30]) == []


def test_screening_keeps_the_columns_whose_values_or_gaps_tell():
    random = np.random.default_rng(0)
    features, target = pd.DataFrame(random.normal(size=(200, 700))).add_prefix("x"), np.arange(200) % 2
    features["x3"] = np.exp(5 * (features["x3"] - 2 * target))
    features.loc[(target == 1) & (random.random(200) < 0.6), "x650"] = np.nan
    preparer = Preparer("rank", "flag", screen=2).fit(features, target)
    assert list(preparer.get_feature_names_out()) == ["x3", "x650", "x650 is missing"]
    assert preparer.transform(features).shape == (200, 3)


def test_a_rows_encoding_does_not_know_the_target_of_its_entitys_other_rows():
    random = np.random.default_rng(0)
    bank = np.repeat(np.arange(1000), 6)
    features = pd.DataFrame({"county": random.integers(0, 300, 1000).astype(str)[bank]})
    target = random.integers(0, 2, 1000)[bank]
    by_row, by_bank = (
        np.corrcoef(Preparer().fit_transform(features, target, None, groups)[:, -1], target)[0, 1]
        for groups in (None, bank)
    )
    assert abs(by_bank) < 0.1 < 0.4 < by_row
