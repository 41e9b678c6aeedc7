import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from tuner.data.builtin import load_builtin
from tuner.data.soundness import SoundnessIndex
from tuner.errors import InputError


@pytest.fixture(scope="module")
def panel():
    return load_builtin("simulated-soundness").drop(columns="year")


@parametrize_with_checks([SoundnessIndex()])
def test_estimator_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("components", [1, 3])
def test_matches_scikit_learn_on_unseen_rows(panel, components):
    train, test = (rows.drop(columns="country") for rows in (panel[100:], panel[:100]))
    index = SoundnessIndex(n_components=components).fit(train)
    reference = make_pipeline(SimpleImputer(strategy="median"), MinMaxScaler(), PCA(components)).fit(train)
    shares = reference[-1].explained_variance_ratio_
    signs = np.sign((reference[-1].components_ * index.components_).sum(axis=1))
    expected = reference.transform(test) @ (signs * shares / shares.sum())
    np.testing.assert_allclose(index.transform(test)[:, 0], expected, atol=1e-10)
    np.testing.assert_allclose(index.explained_variance_ratio_, shares, atol=1e-10)


def test_higher_means_sounder(panel):
    loadings = SoundnessIndex(entity="country").fit(panel).loadings_
    assert loadings["RCRWA"] > 0 > loadings["NLTGL"]
    bad_loans = panel[["NLNPC", "NLTGL", "ROA"]]
    assert SoundnessIndex().fit(bad_loans).loadings_["NLTGL"] < 0
    assert SoundnessIndex(lower_is_sounder=["x0", "x1"]).fit(bad_loans.to_numpy()).loadings_["x1"] < 0


def test_entity_scaling_is_min_max_within_each_country(panel):
    panel = (
        panel.dropna().groupby("country").filter(lambda rows: len(rows) > 2).sample(frac=1, random_state=0)
    )
    scaled = panel.groupby("country").transform(lambda x: (x - x.min()) / (x.max() - x.min()))
    index = SoundnessIndex("entity", "country").fit_transform(panel)
    np.testing.assert_allclose(index, SoundnessIndex().fit_transform(scaled), atol=1e-10)


def test_new_and_unvarying_entities_get_the_pooled_range():
    frame = pd.DataFrame({"bank": list("aabbc"), "roa": [0.0, 1.0, 2.0, 10.0, 5.0]})
    index = SoundnessIndex("entity", "bank").fit(frame)
    scores = index.transform(pd.DataFrame({"bank": ["a", "c", "new"], "roa": [0.5, 5.0, 5.0]}))
    np.testing.assert_allclose(scores, 0, atol=1e-12)


def test_empty_and_constant_indicators_carry_no_weight(panel):
    index = SoundnessIndex("entity", "country").fit(panel.assign(empty=np.nan, constant=3.0))
    np.testing.assert_allclose(index.loadings_[["empty", "constant"]], 0, atol=1e-12)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "numeric"),
        ({"entity": "countri"}, "Did you mean 'country'"),
        ({"entity": "country", "scaling": "pool"}, "Did you mean 'pooled'"),
        ({"entity": "country", "n_components": 13}, "from 1 to 12"),
        ({"entity": "country", "lower_is_sounder": ["NLTG"]}, "Did you mean 'NLTGL'"),
    ],
)
def test_refusals(panel, settings, words):
    with pytest.raises(InputError, match=words):
        SoundnessIndex(**settings).fit(panel)
