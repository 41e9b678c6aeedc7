"""What release 0.2.0 stored still opens, and answers as it did.

The samples are of a simulated table. To stay small, they lack the store's fits and MLflow files, and the
copy of this package in the export.
"""

import io
import json
import shutil
from pathlib import Path

import mlflow
import pandas as pd
import pytest
from tables import loans

import tuner

SAMPLES = Path(__file__).parent / "samples"
NEW_ROWS = loans(20, seed=1)


def assert_answers_of_0_2_0(found):
    pd.testing.assert_frame_equal(found, pd.read_csv(SAMPLES / "format-2-predictions.csv"), rtol=1e-6)


def test_the_exported_blend_predicts_the_same_by_the_command_and_in_mlflow(tuner_command):
    export = shutil.copytree(SAMPLES / "export-2", "best")
    NEW_ROWS.to_csv("t.csv", index=False)
    assert_answers_of_0_2_0(pd.read_csv(io.StringIO(tuner_command("predict", export, "t.csv").out)))
    assert_answers_of_0_2_0(
        mlflow.pyfunc.load_model("best/model").predict(NEW_ROWS, params={"details": True})
    )


def test_the_export_still_knows_the_rows_that_it_learnt_from(tuner_command):
    pd.concat([loans(80), NEW_ROWS]).to_csv("t.csv", index=False)
    assert json.loads(tuner_command("evaluate", SAMPLES / "export-2", "t.csv", "--json").out)["rows"] == 20


def test_the_stored_blend_is_fitted_again_to_the_same_answers(tmp_path):
    result = tuner.load("loans", store=shutil.copytree(SAMPLES / "store-2", tmp_path / "store"))
    assert len(result.summary["blend"]["members"]) > 1
    assert_answers_of_0_2_0(result.predict(NEW_ROWS, "blend"))


@pytest.mark.parametrize("command", ["show", "trials", "compare", "predictions"])
def test_a_command_opens_the_store(tuner_command, command):
    store = shutil.copytree(SAMPLES / "store-2", "store")
    assert "pso-svm" in tuner_command(command, "loans", "--store", store).out
