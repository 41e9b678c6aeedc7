"""The bundled studies, and the real tables, on small budgets."""

import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from tables import study

import tuner
from tuner.study.bundled import bundled

QUICK = {"search.trials": 2, "baselines": ["linear"]}


@pytest.mark.parametrize("name", bundled("experiments"))
def test_every_bundled_study_runs_by_name_and_says_if_its_data_is_simulated(tmp_path, name):
    fewer = {"search.space.epochs": 1} if name.startswith("eps") else {}
    fewer |= (
        {"data.filter": {"year": [2013, 2014, 2015]}, "validation.inner.kind": "kfold"}
        if "loo" in name
        else {}
    )
    result = tuner.run(name, store=tmp_path, set=QUICK | fewer)
    assert result.table["estimate"].notna().all()
    assert ("Simulated" in result.summary["notes"][0]) == (name != "german-credit")


@pytest.mark.parametrize(
    ("name", "file", "rows"),
    [
        ("bank-failure", "us_bank_failures.xlsx", 4060),
        ("soundness-index", "imf_fsi_europe_transcribed.csv", 229),
        ("soundness-worldbank", "exports/worldbank_gfdd_2019.xlsx", 400),
    ],
)
def test_the_papers_take_the_real_tables_as_they_are(tmp_path, shared_data, name, file, rows):
    result = tuner.run(name, shared_data / file, store=tmp_path, set=QUICK)
    assert result.summary["rows"] == rows
    assert result.table["estimate"].max() > 0.8


def eps_result(tmp_path, data=None, **settings):
    searches = [
        {"name": "tuned", "model": "anfis", "trials": 60},
        {
            "name": "plain",
            "model": "anfis",
            "space": {"base": "anfis-paper", "shape": "bell", "sets": 3, "epochs": 10},
        },
    ]
    return tuner.run(
        {"base": "eps-anfis", "search": searches, "baselines": ["linear"]}, data, store=tmp_path, set=settings
    )


def test_on_real_eps_tuned_anfis_keeps_up_with_ols_and_an_unregularised_one_does_not(tmp_path, shared_data):
    errors = eps_result(
        tmp_path, shared_data / "us_banks_eps.csv", **{"validation.outer.test_from": 2023}
    ).table["estimate"]
    assert errors["tuned"] <= 1.05 * errors["linear"] < errors["plain"] / 2


def test_on_a_simulated_nonlinear_panel_tuned_anfis_clearly_beats_ols(tmp_path):
    comparison = eps_result(tmp_path).compare()
    assert comparison.winner == "tuned"
    assert {entry["name"]: entry["verdict"] for entry in comparison.ranking}["linear"] == "worse"


def test_the_papers_network_fits_the_real_index(shared_data):
    frame = pd.read_csv(shared_data / "gfdd_index_400.csv")
    network = make_pipeline(MinMaxScaler(), tuner.ANNRegressor(4, 3, activation="sigmoid"))
    folds = KFold(10, shuffle=True, random_state=0)
    assert cross_val_score(network, frame.drop(columns="index"), frame["index"], cv=folds).mean() > 0.99


EACH = {"low": 2, "high": 4, "integer": True, "each": True}


@pytest.mark.parametrize(
    ("file", "target", "model", "data", "search"),
    [
        ("us_bank_failures.xlsx", "Failed during 2010Q2", "tree", {"entity": "Cert Number"}, {}),
        ("taiwan_220.csv", "Bankrupt?", "svm", {}, {}),
        ("gfdd_index_400.csv", "index", "ann", {}, {"space": {"layers": [1, 2, 3], "neurons": EACH}}),
        ("eps_next_138.csv", "eps_next", "anfis", {}, {"space": {"sets": EACH}}),
    ],
)
def test_a_real_table_gives_a_run_per_trial_and_an_export_for_a_new_process(
    tmp_path, shared_data, file, target, model, data, search
):
    from mlflow import MlflowClient

    result = tuner.run(study(target, model, 6, data, search), shared_data / file, store=tmp_path)
    client = MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name("s").experiment_id], "tags.kind = 'trial'")
    assert len(runs) == len(result.trials) == 24

    result.export(tmp_path / "e")
    frame = (
        pd.read_excel(shared_data / file, engine="calamine")
        if "xlsx" in file
        else pd.read_csv(shared_data / file)
    )
    frame.iloc[:, ::-1].to_csv(tmp_path / "new.csv", index=False)
    command = [sys.executable, "-m", "tuner", "predict", tmp_path / "e", tmp_path / "new.csv"]
    printed = pd.read_csv(io.BytesIO(subprocess.run(command, capture_output=True, check=True).stdout))
    assert printed["prediction"].tolist() == pytest.approx(
        np.ravel(result.best_pipeline.predict(frame)).tolist()
    )


@pytest.mark.parametrize(
    ("file", "arguments", "rows"),
    [
        (
            "us_bank_failures.xlsx",
            ["Failed during 2010Q2", "--entity", "Cert Number", "--time", "Quarter"],
            4060,
        ),
        ("us_banks_eps.csv", ["eps_basic", "--entity", "ticker", "--time", "year", "--horizon", 1], 154),
        ("polish_5year.arff", ["class"], 5910),
        ("uci/sonar.csv", ["column_61"], 208),
        ("uci/vehicle.arff", ["Class"], 846),
    ],
)
def test_init_then_run(tuner_command, shared_data, file, arguments, rows):
    tuner_command("init", shared_data / file, "--out", "s.toml", "--target", *arguments)
    quick = ("search.trials=1", "baselines=[]", "validation.outer.kind=none", "validation.search_rows=500")
    result = json.loads(tuner_command("run", "s.toml", "--json", *(f"--set={each}" for each in quick)).out)
    assert result["rows"] == rows
    assert not {"Bank Name", "name", "cik", "period_end"} & set(result["searches"][0]["features"])
