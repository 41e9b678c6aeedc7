"""From a file to predictions, as a user would."""

import csv
import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tomli_w
from tables import FORECAST, earnings, loans, study

import tuner
from tuner.cli.ui import _bring_up_to_date
from tuner.store.layout import Store


def table_of(output):
    return pd.read_csv(io.StringIO(output.out))


def write_study(frame, **options):
    frame.to_csv("t.csv", index=False)
    Path("s.toml").write_text(
        tomli_w.dumps(study(**{**options, "data": {"path": "t.csv", **options.get("data", {})}}))
    )


@pytest.mark.parametrize("target", ["failed", "region", "size"])
@pytest.mark.parametrize("model", ["svm", "tree", "ann", "anfis", "linear", "forest", "boosting"])
def test_an_export_reproduces_the_fitted_model_whatever_the_column_order(tuner_command, model, target):
    if model == "anfis" and target != "size":
        target = "R&D/Sales" if target == "failed" else "Rủi ro tín dụng"
    frame = loans()
    write_study(
        frame,
        target=target,
        model=model,
        trials=1,
        validation={"inner": {"folds": 2}, "outer": {"kind": "none"}},
    )
    expected = tuner.run("s.toml", jobs=1).best_pipeline.predict(frame)
    tuner_command("export", "s", "--out", "e")
    frame.drop(columns=target).iloc[:, ::-1].to_csv("new.csv", index=False, sep=";", decimal=",")
    predicted = table_of(tuner_command("predict", "e", "new.csv"))["prediction"]
    assert predicted.tolist() == pytest.approx(expected.tolist(), abs=1e-12)


@pytest.mark.parametrize("optimizer", ["pso", "tpe", "random", "grid"])
@pytest.mark.parametrize("model", ["svm", "tree", "ann", "anfis"])
def test_any_optimizer_tunes_any_model(tmp_path, optimizer, model):
    settings = study("eps", model, 4, FORECAST, {"optimizer": optimizer, "select_features": True})
    result = tuner.run(settings, earnings(), store=tmp_path)
    assert (result.trials["status"] == "finished").sum() == 4 * 4
    assert result.table["estimate"].notna().all()


def test_run_show_trials_and_list(tuner_command):
    write_study(loans(), baselines=["dummy", "linear"])
    ran = tuner_command("run", "s.toml", "--json")
    result = json.loads(ran.out)
    assert "Using 120 rows and 5 features" in ran.err
    assert result == json.loads(tuner_command("show", "s", "--json").out)
    [search] = result["searches"]
    assert (result["rows"], search["name"], search["trials"]) == (120, "pso-svm", 12)
    assert 0.5 < search["estimate"]["low"] < search["estimate"]["value"] < search["estimate"]["high"] <= 1
    assert "optimistic" in tuner_command("show", "s").out
    trials = table_of(tuner_command("trials", "s"))
    assert trials["fold"].value_counts().to_dict() == {"1": 12, "2": 12, "3": 12, "final": 12}
    final = trials[trials["fold"] == "final"]
    assert json.loads(final.loc[final["loss"].idxmin(), "features"]) == search["features"]
    assert {"german-credit", "s"} <= set(tuner_command("list").out.split())


def test_a_damaged_study_hides_no_other_from_the_list_or_the_ui(tuner_command, monkeypatch):
    monkeypatch.setattr("tuner.tracking.ui.silence_mlflow", lambda: None)
    for name in ("sound", "damaged"):
        tuner.minimize(lambda x: x, {"x": [1, 2]}, name=name)
    next(Path("mlruns/studies/damaged").glob("*/study.json")).write_text("{")
    listed = tuner_command("list")
    assert ("sound" in listed.out, "cannot be read" in listed.out, "study.json" in listed.err) == (True,) * 3
    assert list(_bring_up_to_date(Store.at(None), ["damaged", "sound"])[1]) == ["sound"]


def test_when_every_trial_fails_the_user_is_told_why(tuner_command):
    write_study(loans(), search={"space": {"C": [-1, -2]}, "select_features": False})
    assert "all 2 trials failed" in (said := tuner_command("run", "s.toml", status=1).err)
    assert "'C' parameter of SVC" in said


def test_a_forecast_is_for_the_period_after_the_data_ends(tuner_command):
    frame = earnings()
    data = {**FORECAST, "lags": {"eps": [0], "roa": [1]}}
    write_study(frame, target="eps", model="linear", data=data, baselines=["last-value"])
    result = json.loads(tuner_command("run", "s.toml", "--json").out)
    assert result["baselines"][0]["metrics"]["theils_u"] == 1
    assert result["searches"][0]["metrics"]["theils_u"] < 0.2
    tuner_command("export", "s", "--out", "e")
    answers = table_of(tuner_command("predict", "e", "t.csv"))
    assert answers[["bank", "year"]].equals(frame[["bank", "year"]])
    assert (answers["target_period"] == frame["year"] + 1).all()
    np.testing.assert_allclose(answers["prediction"], 2 * frame["roa"], atol=0.4)


@pytest.fixture
def exported(tuner_command):
    write_study(loans(), model="tree", search={"select_features": False})
    tuner_command("run", "s.toml")
    tuner_command("export", "s", "--out", "e")


def test_an_export_is_runnable_and_works_in_mlflow_in_a_new_process_after_a_move(tuner_command, exported):
    answers = table_of(tuner_command("predict", "e", "t.csv"))
    assert list(answers) == ["prediction", "score_No", "score_Yes"]
    config = json.loads(Path("e/config.json").read_text())
    again = json.loads(tuner_command("run", "e/study.toml", "--json").out)["searches"][0]
    assert (again["params"], again["features"]) == (config["params"], config["features"])
    assert "Tier 1 ratio (%) " in Path("e/rules.txt").read_text()
    shutil.move("e", "moved")
    shutil.rmtree("mlruns")
    load = "import mlflow, pandas; model = mlflow.pyfunc.load_model('moved/model'); "
    load += "print(*model.predict(pandas.read_csv('t.csv')))"
    loaded = subprocess.run([sys.executable, "-c", load], capture_output=True, text=True, check=True)
    assert loaded.stdout.split() == answers["prediction"].tolist()


def test_predict_names_a_missing_column_or_a_stray_word(tuner_command, exported):
    loans().rename(columns={"size": "sise"}).to_csv("new.csv", index=False)
    assert "lacks 'size'. Did you mean 'sise'?" in tuner_command("predict", "e", "new.csv", status=2).err
    loans().astype({"size": object}).assign(size=lambda f: f["size"].mask(f.index == 3, "tbd")).to_csv(
        "new.csv"
    )
    assert "tbd" in tuner_command("predict", "e", "new.csv", status=2).err


def test_a_users_own_class_needs_trust(tuner_command):
    Path("own_models.py").write_text(
        "from sklearn.neighbors import NearestCentroid\n\nclass Centroid(NearestCentroid):\n    pass\n"
    )
    write_study(
        loans(), model="own_models:Centroid", search={"space": {"metric": ["euclidean", "manhattan"]}}
    )
    tuner_command("run", "s.toml", "--jobs", 1)
    tuner_command("export", "s", "--out", "e")
    assert "own_models.Centroid" in tuner_command("predict", "e", "t.csv", status=2).err
    assert len(table_of(tuner_command("predict", "e", "t.csv", "--trust"))) == 120


def test_a_module_beside_the_study_file_is_found_by_python_and_by_export(tuner_command):
    (folder := Path("studies")).mkdir()
    (folder / "beside.py").write_text("from sklearn.linear_model import Ridge\nclass Mine(Ridge): pass\n")
    loans(40).to_csv(folder / "t.csv", index=False)
    (folder / "s.toml").write_text(tomli_w.dumps(study("R&D/Sales", "beside:Mine", 1, {"path": "t.csv"})))
    path = [*sys.path]
    tuner.run(folder / "s.toml", jobs=1)
    sys.path[:] = path
    del sys.modules["beside"]
    assert "name the study file" in tuner_command("export", "s", "--out", "best", status=2).err
    tuner_command("report", "s")
    tuner_command("export", folder / "s.toml", "--out", "best")
    assert Path("best/model/code/beside.py").is_file()


def test_a_table_in_place_of_a_study_and_a_key_outside_data_get_advice(tuner_command):
    loans(40).to_csv("t.csv", index=False)
    assert "tuner init" in tuner_command("run", "t.csv", status=2).err
    refused = tuner_command("init", "t.csv", "--target", "y", "--set", "validation.metric=mae", status=2)
    assert "Write validation.metric in the study file" in refused.err


def test_an_anfis_export_has_a_fis_file_in_original_units(tuner_command):
    frame = earnings().assign(roa=lambda f: 50 + 10 * f.roa)
    space = {"sets": {"choices": [2, 3], "each": True}, "target_scaling": "minmax", "shape": "gaussian"}
    write_study(frame, target="eps", model="anfis", data=FORECAST, search={"space": space})
    tuner_command("run", "s.toml")
    tuner_command("export", "s", "--out", "e")
    inside = frame["roa"].between(40, 60) & frame["roe"].between(-1, 1)
    from_fis = tuner.ANFISRegressor.from_fis("e/model.fis").predict(
        frame.loc[inside, ["roa", "roe"]].to_numpy()
    )
    np.testing.assert_allclose(
        from_fis, table_of(tuner_command("predict", "e", "t.csv"))["prediction"][inside], atol=1e-8
    )


def test_csv_output_keeps_users_text_from_being_formulas(tuner_command):
    frame = loans().replace({"Yes": "=1+1", "No": "sound"}).assign(bank=[f"@bank{n}" for n in range(120)])
    write_study(frame, data={"entity": "bank"})
    tuner_command("run", "s.toml")
    tuner_command("export", "s", "--out", "e")
    rows = list(csv.DictReader(io.StringIO(tuner_command("predict", "e", "t.csv").out)))
    assert {row["prediction"] for row in rows} == {"'=1+1", "sound"}
    assert rows[0]["bank"] == "'@bank0"


def test_init_writes_a_study_that_runs_and_overwrites_nothing(tuner_command):
    earnings().assign(**{'odd "name"\nx': 1}).to_csv("t.csv", index=False)
    arguments = ("init", "t.csv", "--target", "eps", "--entity", "bank", "--time", "year", "--horizon", 1)
    assert "1 year ahead" in tuner_command(*arguments).err
    result = json.loads(tuner_command("run", "t.toml", "--json", "--set", "search.trials=2").out)
    assert [b["name"] for b in result["baselines"]] == ["dummy", "single", "linear", "last-value"]
    assert "exists already" in tuner_command(*arguments, status=2).err
