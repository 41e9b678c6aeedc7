"""LightGBM's search for ratios, differences and products of two columns."""

import numpy as np
import pandas as pd
import pytest

from tuner.errors import InputError
from tuner.models.families import FAMILIES
from tuner.models.pipeline import Model


def accounts(rows, columns=14):
    """Amounts that all follow a firm's size, so that none says much alone."""
    random = np.random.default_rng(0)
    size = random.lognormal(0, 2, (rows, 1))
    return pd.DataFrame(size * random.lognormal(0, 0.3, (rows, columns))).add_prefix("x")


def fitted(features, target, pairs=2, directions=None, weights=None):
    classes = None if target.dtype.kind == "f" else list(range(target.max() + 1))
    model = Model(FAMILIES["lightgbm"], 0, classes, directions or {})
    return model.fit({"pairs": pairs, "n_estimators": 40, "num_leaves": 4}, features, target, weights)


def pairs_of(pipeline):
    return pipeline[-1]["pairs"].pairs


@pytest.mark.parametrize("edges", [None, [1], [0.8, 1.2]])
def test_it_finds_the_ratio_that_decides_and_predicts_better_for_it(edges):
    features = accounts(900)
    ratio = (features.x3 / features.x8).to_numpy()
    target = ratio if edges is None else np.digitize(ratio, edges)
    paired, plain = (fitted(features[:300], target[:300], pairs) for pairs in (2, 0))
    assert pairs_of(paired)[0] == (3, "/", 8)
    assert paired.score(features[300:], target[300:]) > 0.9 > 0.8 > plain.score(features[300:], target[300:])


def test_a_rare_class_in_a_wide_table_survives_the_sampling():
    features = accounts(3000, 60)
    ratio = (features.x3 / features.x8).to_numpy()
    assert pairs_of(fitted(features, (ratio > np.quantile(ratio, 0.98)).astype(int)))[0] == (3, "/", 8)


def test_rows_count_by_their_weights():
    features, is_heavy = accounts(600, 4), np.arange(600) < 200
    target = np.where(is_heavy, features.x0 / features.x1, features.x2 / features.x3)
    assert pairs_of(fitted(features, target))[0] == (2, "/", 3)
    assert pairs_of(fitted(features, target, weights=np.where(is_heavy, 50.0, 1.0)))[0] == (0, "/", 1)


def test_a_column_with_a_direction_joins_no_pair():
    features = accounts(300, 4)
    pairs = pairs_of(fitted(features, (features.x0 / features.x1).to_numpy(), 3, {"x1": 1}))
    assert len(pairs) == 3 and not any(1 in (one, other) for one, _, other in pairs)


@pytest.mark.filterwarnings("error")
def test_zeros_gaps_and_a_lack_of_amounts_do_no_harm():
    features = accounts(200, 3)
    target = (features.x0 / features.x1).to_numpy()
    features.iloc[::5, :2], features.iloc[::7, 1] = 0.0, np.nan
    for table, numbers in [(features, target), (features > 1, target), (features, np.ones(200))]:
        assert np.isfinite(fitted(table, numbers).predict(table)).all()


def test_a_senseless_count_is_refused():
    with pytest.raises(InputError, match="pairs must be a whole number"):
        fitted(accounts(50), np.arange(50.0), pairs=-1)
