"""What release 0.1.0 stored still opens, and answers as it did. The samples are of simulated tables."""

import io
import shutil
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from durability import assert_mirrored, simulated_table
from sklearn.base import clone
from tables import earnings, loans

import tuner
from tuner.models.family import Setup
from tuner.models.folds import Training
from tuner.models.linear.family import LINEAR
from tuner.serving.files import load_model
from tuner.store.layout import Store
from tuner.tracking.mirror import catch_up

SAMPLES = Path(__file__).parent / "samples"
NEW_ROWS = {"loans": loans(12, seed=1), "eps": earnings(2, seed=1)}


@pytest.fixture
def store(tmp_path):
    return shutil.copytree(SAMPLES / "store-1", tmp_path / "store")


def answers_of_0_1_0(study, search):
    answers = pd.read_csv(SAMPLES / f"store-1-{study}.csv", index_col=[0, 1])
    return answers.loc[search].reset_index(drop=True)


def assert_answers(found, expected):
    pd.testing.assert_frame_equal(found[list(expected)], expected, check_dtype=False, rtol=1e-7)


@pytest.mark.filterwarnings("ignore:No row has a value")
@pytest.mark.parametrize(
    ("study", "search"),
    [
        *(("loans", name) for name in ("pso-svm", "pso-tree", "tpe-ann", "tpe-forest", "linear")),
        ("eps", "tpe-anfis"),
        ("eps", "linear"),
    ],
)
def test_a_stored_entry_predicts_the_same_labels_and_numbers(store, study, search):
    """In `loans` the positive class has the code 0, which it never has in a later format."""
    found = (
        tuner.load(study, store=store)
        .predict(NEW_ROWS[study], search)
        .astype({"year": int} if study == "eps" else {})
    )
    expected = answers_of_0_1_0(study, search)
    assert_answers(found, expected.drop(columns="target_period", errors="ignore"))


@pytest.mark.filterwarnings("ignore:No row has a value")
def test_stored_boosting_is_refitted_with_the_same_labels(store):
    """Its scores differ a little, as scikit-learn 1.10 grows these trees otherwise than 1.9 did."""
    found = tuner.load("loans", store=store).predict(NEW_ROWS["loans"], "boosting")
    expected = answers_of_0_1_0("loans", "boosting")
    pd.testing.assert_frame_equal(found[list(expected)], expected, check_dtype=False, atol=0.05)


@pytest.mark.parametrize("name", ["forest", "scaled-tree", "boosting", "linear", "users-boosting"])
def test_a_model_saved_with_scikit_learn_1_9_predicts_the_same(tuner_command, name):
    folder, trust = SAMPLES / "fitted-1" / name, ["--trust"] if name.startswith("users") else []
    printed = tuner_command("predict", folder, folder.with_name("rows.csv"), *trust).out
    assert_answers(pd.read_csv(io.StringIO(printed)), pd.read_csv(folder / "answers.csv"))
    clone(load_model(folder, trust=True).fitted.members[0])  # which asks for every parameter of today


@pytest.mark.parametrize(("penalty", "zeros"), [("l1", True), ("l2", False), ("none", False)])
def test_a_stored_penalty_is_translated(penalty, zeros):
    params = LINEAR.from_format_1({"penalty": penalty, "C": 0.05, "n_jobs": 1})
    del params["rare_categories"]
    X = np.random.default_rng(0).normal(size=(200, 5))
    training = Training(X, (X[:, 0] + X[::-1, 1] > 0) * 1, np.arange(5))
    fitted = LINEAR.fit(params, training, Setup("classification", seed=0))
    assert ((fitted.coef_ == 0).any(), fitted.alpha) == (zeros, 0 if penalty == "none" else 20)


@pytest.mark.parametrize(
    ("export", "rows", "expected"),
    [
        ("export-1", loans(20, seed=1), pd.read_csv(SAMPLES / "export-1-predictions.csv")),
        ("export-1-tree", NEW_ROWS["loans"], answers_of_0_1_0("loans", "pso-tree")),
        ("export-1-anfis", NEW_ROWS["eps"], answers_of_0_1_0("eps", "tpe-anfis")),
    ],
    ids=["svm", "tree", "anfis"],
)
def test_an_export_predicts_the_same_by_the_command_and_in_mlflow(tuner_command, export, rows, expected):
    rows.to_csv("t.csv", index=False)
    found = pd.read_csv(io.StringIO(tuner_command("predict", SAMPLES / export, "t.csv").out))
    assert list(found) == list(expected)
    assert_answers(found, expected)
    served = mlflow.pyfunc.load_model(str(SAMPLES / export / "model")).predict(rows)
    assert served.tolist() == pytest.approx(expected["prediction"].tolist())


def test_every_command_opens_the_store_and_changes_none_of_its_files(tuner_command, store):
    files = {path: path.read_bytes() for path in store.rglob("*") if path.is_file()}
    for study in ("loans", "eps"):
        for command in ("show", "trials", "compare", "predictions"):
            assert study == "eps" or "pso-svm" in tuner_command(command, study, "--store", store).out
            assert study == "loans" or "tpe-anfis" in tuner_command(command, study, "--store", store).out
    assert "bowl" in tuner_command("list", "--store", store).out
    assert len(tuner_command("trials", "bowl", "--store", store).out.splitlines()) == 4
    tuner_command("report", "loans", "--store", store)
    assert "ROC curves for failed = failed" in Path("loans-report.html").read_text()
    assert {path: path.read_bytes() for path in files} == files


def test_a_stored_study_is_exported_over_its_old_export_and_mirrored(tuner_command, store):
    shutil.copytree(SAMPLES / "export-1-tree", "best")
    tuner_command("export", "banks", "--store", store, "--out", "best", "--force")
    simulated_table().to_csv("t.csv", index=False)
    assert set(pd.read_csv(io.StringIO(tuner_command("predict", "best", "t.csv").out))["prediction"]) == {
        "yes",
        "no",
    }
    version = Store.at(store).find("banks")
    catch_up(version)
    assert_mirrored(version)
