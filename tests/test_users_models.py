"""A user's own classes, estimator objects and pipelines as families."""

import os
import subprocess
import sys

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from test_crossfit import firms, nested_splits

from tuner.errors import InputError
from tuner.execution.sources import sources_of
from tuner.models.crossfit import CrossFitter
from tuner.models.families import find_family
from tuner.models.pipeline import Model
from tuner.models.weights import resampled
from tuner.study.spaces import model_dimensions

NOTEBOOK = """
from sklearn.base import BaseEstimator

class Level(BaseEstimator):
    def __init__(self, share=1.0):
        self.share = share

    def fit(self, X, y):
        self.level_ = self.share * y.mean() + OFFSET if "a" in {"a", "b", "c"} else 0
        return self

    def predict(self, X):
        return X[:, 0] * 0 + self.level_
"""


def notebook_class(offset=0):
    cells = {"__name__": "__main__"}
    exec(NOTEBOOK.replace("OFFSET", str(offset)), cells)
    return cells["Level"]


def by_name():
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["town"]), (SimpleImputer(), ["a", "c"])
    )
    return make_pipeline(columns, LogisticRegression())


@pytest.mark.parametrize(
    ("make", "columns"),
    [
        (by_name, [*list("abcd"), "town"]),
        (lambda: make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression()), list("abc")),
    ],
)
def test_a_pipeline_gives_what_it_gives_outside_a_study(make, columns):
    dataset, ((train, test), *_) = firms(200, 2), nested_splits(200)[0]
    weights, target = 1.0 + np.arange(200) % 3, dataset.about["target"].to_numpy()
    dataset, params = dataset.reweighted(weights), {"logisticregression__alpha": 0.2}
    family = cloudpickle.loads(cloudpickle.dumps(find_family(make(), "classification")))
    assert "logisticregression__alpha" in family.parameter_names("classification")
    fitter = CrossFitter(Model(family, 0, [0, 1]), dataset)
    found = fitter.held_out(params, np.isin(dataset.names, columns), [(train, test)])

    rarest = np.bincount(target[train], weights[train]).argmin()
    scaled, X = weights[train] / weights[train][target[train] == rarest].mean(), dataset.features[columns]
    expected = (
        make()
        .set_params(**params)
        .fit(X.take(train), target[train], logisticregression__sample_weight=scaled)
    )
    np.testing.assert_allclose(found.scores, expected.predict_proba(X.take(test)), atol=1e-8)


def test_a_model_is_known_by_its_settings_and_its_code():
    def identity(model):
        family = find_family(model, "regression")
        return family.name, family.code_fingerprint()

    assert identity(notebook_class()) == identity(notebook_class()) != identity(notebook_class(offset=1))
    assert identity(notebook_class()(0.5)) != identity(notebook_class()(0.6))
    assert identity(make_pipeline(notebook_class()()))[0] != identity(make_pipeline(notebook_class(1)()))[0]
    assert identity(Ridge(2.0)) == identity(Ridge(2.0).fit(np.eye(2), [0, 1])) != identity(Ridge(3.0))


@pytest.mark.parametrize(
    ("edited", "counts"),
    [
        ("own_flat.py", True),
        ("own_models/near.py", True),
        ("own_far.py", True),
        ("own_models/unused.py", False),
    ],
)
def test_a_named_class_is_known_by_the_modules_that_it_imports(tmp_path, monkeypatch, edited, counts):
    sources = {
        "own_models/model.py": (
            "from sklearn.linear_model import Ridge\nfrom own_flat import SCALE\n"
            "class Mine(Ridge):\n    def late(self):\n        from . import near\n"
        ),
        "own_models/near.py": "import own_far\n",
        **dict.fromkeys(["own_flat.py", "own_far.py", "own_models/unused.py"], "SCALE = 1\n"),
    }
    (tmp_path / "own_models").mkdir()
    for name, source in sources.items():
        (tmp_path / name).write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    try:
        family = find_family("own_models.model:Mine", "regression")
        before = family.code_fingerprint()
        (tmp_path / edited).write_text(sources[edited] + "SCALE = 2\n")
        assert (family.code_fingerprint() != before) is counts
    finally:
        for name in ("own_models", "own_models.model", "own_flat"):
            sys.modules.pop(name, None)


def test_a_large_library_is_not_followed_far():
    sources = sources_of(sys.modules[Ridge.__module__])
    assert len(sources) < 40
    assert all("sklearn" in file.parts for file in sources)


def test_a_notebook_class_has_the_same_identity_after_a_restart():
    script = NOTEBOOK.replace("OFFSET", "0") + (
        "from tuner.models.users import users_family; print(users_family(Level(0.5), 'regression').name)"
    )
    restarted = subprocess.check_output(
        [sys.executable, "-c", script], env={**os.environ, "PYTHONHASHSEED": "1"}
    )
    assert restarted.decode().strip() == find_family(notebook_class()(0.5), "regression").name


def test_an_unseeded_object_is_seeded_and_left_as_it_was():
    given, dataset = RandomForestClassifier(3), firms(60, 2)
    model = Model(find_family(given, "classification"), 7, ["ok", "failed"])
    pipeline = model.fit({"class_weight": {"failed": 5}}, dataset.features, dataset.about["target"])
    assert (pipeline[-1].random_state, pipeline[-1].class_weight) == (7, {1: 5})
    assert given.random_state is None and not hasattr(given, "estimators_")


def test_what_is_no_estimator_for_the_task_is_refused():
    with pytest.raises(InputError, match="cannot do regression"):
        find_family(by_name(), "regression")
    with pytest.raises(InputError, match="not an estimator"):
        find_family(StandardScaler(), "regression")


def test_a_class_that_takes_no_weights_gets_rows_in_proportion_to_them():
    weights, target = np.tile([0.5, 1.5], 100), np.tile([0.0, 1.0], 100)
    assert np.abs(np.bincount(resampled(weights, target, 0), minlength=200) - weights).max() < 1
    model = Model(find_family(KNeighborsRegressor, "regression"), 0, None)
    features = pd.DataFrame({"x": np.zeros(200)})
    pipeline = model.fit({"n_neighbors": 200}, features, target, weights)
    assert pipeline.predict(features[:1])[0] == pytest.approx(0.75, abs=0.07)
    rare = np.arange(200) < 5
    assert rare[resampled(np.where(rare, 1.0, 500.0), rare.astype(int), 0)].sum() == 5


def test_class_weights_by_label_are_one_value_in_a_space():
    model = Model(find_family("linear", "classification"), 0, ["low", "high"])
    [dimension] = model_dimensions({"class_weight": {"low": 1, "high": 5}}, model, "space").values()
    assert model.config({"class_weight": dimension.values[0]}).model == {"class_weight": {0: 1, 1: 5}}
    with pytest.raises(InputError, match="space: class_weight: there is no class 'hihg'"):
        model_dimensions({"class_weight": {"hihg": 5}}, model, "space")
