import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks
from tables import FORECAST, earnings, loans, study

import tuner
from tuner.api.compiled_folds import CompiledFolds


def test_run_returns_trials_a_pipeline_and_a_display(tmp_path):
    frame = loans().rename(columns={"failed": "<b>failed</b>"}).set_axis(range(500, 620))
    result = tuner.run(study("<b>failed</b>"), frame, store=tmp_path)
    assert len(result.trials) == 4 * 12
    assert (result.best_pipeline.predict(frame) == frame["<b>failed</b>"]).mean() > 0.8
    assert result.predict(frame).index.equals(frame.index)
    assert "&lt;b&gt;failed" in result._repr_html_()
    assert "pso-svm" in repr(result)
    assert tuner.load("s", store=tmp_path).summary == result.summary
    comparison = result.compare()
    assert repr(comparison).splitlines()[::3] == ["Ranking by balanced accuracy", comparison.verdict]
    assert "<table" in comparison._repr_html_()
    for mistake, advice in [
        (lambda: tuner.run(frame), "For a table"),
        (lambda: tuner.run(study(), frame, set=["seed=1"]), "set must be a mapping"),
        (lambda: result.compare("other"), "tuner.load"),
        (lambda: result.predict(frame, top=2.5), "whole number"),
    ]:
        with pytest.raises(tuner.InputError, match=advice):
            mistake()


def test_beside_a_holdout_the_table_has_the_search_score_that_was_tested(tmp_path):
    settings = study("eps", "tree", 3, FORECAST, validation={"outer": {"kind": "holdout", "test_from": 2018}})
    result = tuner.run(settings, earnings(), store=tmp_path)
    [search] = result.summary["searches"]
    assert (
        result.table["search_score"].tolist() == [search["tested_search_score"]] != [search["search_score"]]
    )


SPACE = {"x": {"low": -5, "high": 5}, "kind": ["a", "b"]}


@pytest.mark.parametrize("function", [lambda x, kind: (x - 2) ** 2, lambda params: (params["x"] - 2) ** 2])
def test_minimize_passes_keywords_or_one_dict(tmp_path, function):
    result = tuner.minimize(function, SPACE, optimizer="pso", trials=300, store=tmp_path)
    assert result.best_params["x"] == pytest.approx(2, abs=0.05)
    assert result.trials["score"].min() == result.best_value


def test_minimize_resumes_by_name_and_only_by_name(tuner_command):
    calls = []

    def function(x, kind):
        calls.append(x)
        return abs(x)

    for trials in (10, 25):
        tuner.minimize(function, SPACE, trials=trials, name="f")
    assert len(set(calls)) == 25
    assert len(calls) <= 25 + 2  # the first and the best are checked
    calls.clear()
    for _ in range(2):
        tuner.minimize(function, SPACE, trials=10)
    assert len(calls) == 20
    assert "Winner: auto" in tuner_command("show", "f").out
    assert "tuned a function" in tuner_command("export", "f", "--out", "e", status=2).err


@pytest.mark.parametrize(
    ("estimator", "grid", "load", "scoring"),
    [
        (make_pipeline(StandardScaler(), SVC()), {"svc__C": [0.5, 8]}, load_breast_cancer, "roc_auc"),
        (make_pipeline(StandardScaler(), SVC(gamma=0.5)), {"svc__C": [0.5, 8]}, load_wine, None),
        (
            SVR(epsilon=5),
            {"C": [1, 100], "kernel": ["rbf", "poly"]},
            load_diabetes,
            "neg_mean_absolute_error",
        ),
        (DecisionTreeRegressor(random_state=0), {"max_depth": [1, 2]}, load_diabetes, None),
    ],
)
def test_the_compiled_path_gives_grid_search_cvs_scores(estimator, grid, load, scoring):
    X, y = load(return_X_y=True)
    assert CompiledFolds.if_possible(estimator, X, y, [(np.arange(len(y)),) * 2], scoring, list(grid))
    ours = tuner.SearchCV(estimator, grid, optimizer="grid", scoring=scoring).fit(X, y)
    theirs = GridSearchCV(estimator, grid, scoring=scoring).fit(X, y)
    assert ours.best_params_ == theirs.best_params_
    expected = dict(
        zip(map(str, theirs.cv_results_["params"]), theirs.cv_results_["split1_test_score"], strict=True)
    )
    for params, score in zip(ours.cv_results_["params"], ours.cv_results_["split1_test_score"], strict=True):
        assert score == pytest.approx(expected[str(params)], rel=1e-3)


def test_search_cv_selects_features_clones_and_nests():
    frame = loans(200)
    X, y = frame.iloc[:, :3], frame["failed"]
    search = tuner.SearchCV(SVC(), {"C": {"low": 0.5, "high": 9, "log": True}}, max_features=2, trials=40)
    fitted = clone(search).fit(X, y)
    assert fitted.support_.tolist() == [True, True, False]
    assert list(fitted.get_feature_names_out()) == ["Tier 1 ratio (%)", "R&D/Sales"]
    assert SVC().set_params(**fitted.best_params_).C == fitted.best_estimator_.C
    assert len(pd.DataFrame(fitted.cv_results_)) == 40
    assert cross_val_score(search, X, y, cv=3, scoring="roc_auc").mean() > 0.9


def test_search_cv_takes_any_pipeline_with_groups_and_objects_as_choices():
    frame = loans().dropna()
    encode = make_column_transformer((OneHotEncoder(), ["region"]), remainder="passthrough")
    pipeline = make_pipeline(encode, StandardScaler(), LogisticRegression())
    space = {"standardscaler": [StandardScaler(), "passthrough"], "logisticregression__alpha": [1e6, 1]}
    search = tuner.SearchCV(pipeline, space, optimizer="tpe", cv=GroupKFold(3))
    search.fit(frame.drop(columns="failed"), frame["failed"], groups=np.arange(len(frame)) % 6)
    assert (search.best_params_["logisticregression__alpha"], search.n_splits_) == (1, 3)
    assert search.predict_proba(frame.drop(columns="failed")).shape == (len(frame), 2)


@parametrize_with_checks(
    [
        tuner.SearchCV(Ridge(), {"alpha": [0.1, 1]}, cv=2, optimizer="grid"),
        tuner.SearchCV(SVC(), {"C": [1, 2]}, cv=2, optimizer="grid", n_jobs=1),
    ]
)
def test_search_cv_passes_scikit_learns_checks(estimator, check):
    check(estimator)
