"""`SearchCV` against scikit-learn's `GridSearchCV`, and what it adds."""

import numpy as np
import pytest
from sklearn import config_context
from sklearn.datasets import make_classification, make_regression
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import tuner

X, y = make_classification(90, 8, n_informative=2, n_redundant=0, flip_y=0.15, shuffle=False, random_state=3)
WEIGHTS = np.random.default_rng(0).exponential(size=len(y))
GROUPS = np.arange(len(y)) % 6
GRID = {"C": [0.01, 0.3, 10]}


def assert_as_grid_search(estimator, grid=GRID, X=X, y=y, params=None, score="score", **settings):
    settings = {"cv": 3, **settings}
    ours = tuner.SearchCV(estimator, grid, optimizer="grid", **settings).fit(X, y, **params or {})
    theirs = GridSearchCV(estimator, grid, **{**settings, "n_jobs": 1}).fit(X, y, **params or {})
    order = [ours.cv_results_["params"].index(setting) for setting in theirs.cv_results_["params"]]
    for key in (f"split1_test_{score}", f"mean_test_{score}", f"rank_test_{score}"):
        assert ours.cv_results_[key][order] == pytest.approx(theirs.cv_results_[key])
    return ours, theirs


def test_weights_reach_the_fits_the_scores_and_the_refit():
    ours, theirs = assert_as_grid_search(SVC(), params={"sample_weight": WEIGHTS})
    assert ours.decision_function(X) == pytest.approx(theirs.decision_function(X))


def test_a_steps_fit_parameter_is_split_with_the_rows():
    pipeline = make_pipeline(StandardScaler(), SVC())
    assert_as_grid_search(pipeline, {"svc__C": GRID["C"]}, params={"svc__sample_weight": list(WEIGHTS)})


def test_class_weights_are_by_label():
    assert_as_grid_search(SVC(class_weight={1: 4}), y=y + 1)


def test_a_precomputed_kernel_is_split_both_ways():
    assert_as_grid_search(SVC(kernel="precomputed"), X=X @ X.T)


def test_a_transformer_is_tuned_without_a_target():
    ours, theirs = assert_as_grid_search(PCA(), {"n_components": [1, 2, 4]}, y=None)
    assert ours.transform(X) == pytest.approx(theirs.transform(X))


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_metadata_goes_to_whoever_asks(n_jobs):
    with config_context(enable_metadata_routing=True):
        model = make_pipeline(
            StandardScaler().set_fit_request(sample_weight=False),
            SVC().set_fit_request(sample_weight="stake"),
        )
        scorer = make_scorer(accuracy_score).set_score_request(sample_weight=True)
        params = {"stake": WEIGHTS, "sample_weight": WEIGHTS[::-1], "groups": GROUPS}
        ours, theirs = assert_as_grid_search(
            model, {"svc__C": GRID["C"]}, params=params, cv=GroupKFold(3), scoring=scorer, n_jobs=n_jobs
        )
        assert ours.score(X, y, sample_weight=WEIGHTS) == theirs.score(X, y, sample_weight=WEIGHTS)
        if n_jobs is None:
            nested = [cross_validate(each, X, y, cv=GroupKFold(2), params=params) for each in (ours, theirs)]
            assert nested[0]["test_score"] == pytest.approx(nested[1]["test_score"])


def test_refit_names_one_of_several_scores():
    settings = {"scoring": ["accuracy", "neg_log_loss"], "refit": "neg_log_loss"}
    ours, theirs = assert_as_grid_search(LogisticRegression(), score="accuracy", **settings)
    assert (ours.best_params_, ours.score(X, y)) == (theirs.best_params_, theirs.score(X, y))
    assert ours.best_score_ == pytest.approx(theirs.best_score_)
    with pytest.raises(tuner.InputError, match="refit must name"):
        ours.set_params(refit=True).fit(X, y)


def test_refit_may_choose_or_be_off():
    search = tuner.SearchCV(
        SVC(), GRID, optimizer="grid", refit=lambda results: results["params"].index({"C": 0.01})
    )
    assert search.fit(X, y).best_estimator_.C == 0.01
    search.set_params(refit=False).fit(X, y)
    assert search.best_params_ != {"C": 0.01}
    assert not hasattr(search, "predict") and not hasattr(search, "best_estimator_")


def test_any_random_state_and_n_jobs():
    def tried(**settings):
        search = tuner.SearchCV(SVC(), {"C": {"low": 0.1, "high": 9}}, trials=4, cv=2, **settings)
        return search.fit(X, y).cv_results_["params"]

    assert tried(random_state=np.random.RandomState(5), n_jobs=-2) == tried(
        random_state=np.random.RandomState(5)
    )
    assert tried(random_state=None, n_jobs=-99) != tried(random_state=None, n_jobs=3)


@pytest.mark.parametrize("estimator", [SVC(), LogisticRegression()])
def test_the_guided_recipe_finds_the_features_that_matter_in_few_trials(estimator):
    table = np.random.default_rng(0).normal(size=(150, 40))
    labels = np.where(table[:, 7] - table[:, 21] > 0, "failed", "sound")
    space = {"C": {"low": 1e-3, "high": 100, "log": True, "start": 1}}
    search = tuner.SearchCV(estimator, space, max_features=2, recipe="guided", trials=12, cv=3).fit(
        table, labels
    )
    assert list(search.get_feature_names_out()) == ["x7", "x21"]
    assert search.score(table, labels) > 0.9


def test_the_guided_recipe_takes_a_regression_with_weights():
    table, target, slopes = make_regression(90, 20, n_informative=3, coef=True, random_state=1)
    search = tuner.SearchCV(Ridge(), {"alpha": [0.1, 1]}, max_features=3, recipe="guided", trials=8, cv=3)
    assert search.fit(table, target, sample_weight=WEIGHTS).support_.tolist() == (slopes != 0).tolist()


def test_it_logs_to_a_store_and_leaves_nothing_under_autolog(tmp_path, monkeypatch):
    import mlflow

    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    space = {"standardscaler": [StandardScaler(), "passthrough"], "logisticregression__alpha": [0.1, 1]}
    search = tuner.SearchCV(pipeline, space, cv=2, scoring="roc_auc", store=tmp_path / "store", name="cv")
    uri = f"sqlite:///{tmp_path / 'users.db'}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    mlflow.set_tracking_uri(uri)
    mlflow.sklearn.autolog(silent=True, log_models=False, log_post_training_metrics=False)
    try:
        search.fit(X, y)
    finally:
        mlflow.sklearn.autolog(disable=True)
    client = mlflow.MlflowClient(uri)
    runs = client.search_runs([experiment.experiment_id for experiment in client.search_experiments()])
    assert sorted(run.info.run_name for run in runs) == ["pso", *(f"pso final #{n}" for n in range(4))]
    stored = tuner.load("cv", store=tmp_path / "store")
    assert stored.trials["score"].tolist() == search.cv_results_["mean_test_score"].tolist()
    assert set(stored.trials["standardscaler"]) == {"StandardScaler()", "passthrough"}
    assert stored.summary["metric"] == "roc_auc"
