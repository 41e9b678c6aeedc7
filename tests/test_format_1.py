"""What release 0.1.0 stored still opens, and answers as it did. The samples are of simulated tables."""

import io
import shutil
from pathlib import Path

import mlflow
import pandas as pd
import pytest
from durability import assert_mirrored, simulated_table
from tables import earnings, loans

import tuner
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
        *(("loans", name) for name in ("pso-svm", "pso-tree", "tpe-ann", "tpe-forest", "linear", "boosting")),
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
