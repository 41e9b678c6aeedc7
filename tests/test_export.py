"""An export replaces nothing but an export, deploys as an MLflow model, and outlives its libraries."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
import yaml
from mlflow.pyfunc import scoring_server
from tables import FORECAST, earnings, loans, study

import tuner
from tuner.serving.requirements import needs_of

pytestmark = pytest.mark.filterwarnings("ignore:Percentages in share")


def coded_loans():
    """Codes that lose their zeros as numbers decide the outcome. Counts are integers, and shares text."""
    frame = loans(150)
    code = np.random.default_rng(1).choice(["01", "02", "10"], len(frame))
    return frame.assign(
        code=code,
        count=np.arange(150) % 7,
        share=[f"{number / 7:.2f}%" for number in np.random.default_rng(2).permutation(150)],
        failed=np.where(code == "01", "Yes", frame.failed),
    )


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """The folder of a study of a file, with a blend's export in `best`."""
    folder = tmp_path_factory.mktemp("author")
    coded_loans().to_csv(folder / "t.csv", index=False)
    settings = study(trials=2, blend=True, baselines=["linear", "lightgbm", "extra-trees", "ann"])
    tuner.run(settings, folder / "t.csv", store=folder / "mlruns").export(folder / "best")
    return folder


@pytest.fixture
def here(exported, tuner_command, tmp_path):
    shutil.copytree(exported, tmp_path, dirs_exist_ok=True)
    return tuner_command


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def served(model, payload, kind="application/json"):
    answer = scoring_server.invocations(payload, kind, model, model.metadata.get_input_schema())
    return json.loads(answer.response)["predictions"]


@pytest.mark.parametrize("own", ["model/weights.bin", "config.json", "study.toml", "model"])
def test_force_does_not_replace_what_no_export_wrote(here, own):
    (path := Path("mine", own)).parent.mkdir(parents=True)
    path.write_text("mine")
    assert "no export wrote" in here("export", "s", "--out", "mine", "--force", status=2).err
    assert contents("mine") == {path: b"mine"}


def test_force_replaces_an_export_and_keeps_what_was_added_or_changed(here):
    for own in ("best/notes.txt", "best/model/notes.txt"):
        Path(own).write_text("mine")
    assert "--force" in here("export", "s", "--out", "best", status=2).err
    here("export", "s", "--search", "linear", "--out", "best", "--force")
    assert json.loads(Path("best/config.json").read_text())["search"] == "linear"
    assert Path("best/notes.txt").read_text() == Path("best/model/notes.txt").read_text() == "mine"
    Path("best/study.toml").write_text("# edited")
    before = contents("best")
    assert "study.toml" in here("export", "s", "--out", "best", "--force", status=2).err
    assert contents("best") == before


def test_an_export_holds_no_path_of_its_author_and_its_study_says_that_it_refits(exported, here):
    assert not [path for path, held in contents("best").items() if str(exported).encode() in held]
    assert "refits" in Path("best/study.toml").read_text()
    again = json.loads(here("run", "best/study.toml", "--json").out)
    assert len(again["searches"]) == len(
        json.loads(Path("best/config.json").read_text())["recipe"]["members"]
    )


def test_every_standard_payload_gets_the_commands_answers(exported):
    frame, model = coded_loans(), mlflow.pyfunc.load_model(str(exported / "best/model"))
    expected = tuner.load("s", store=exported / "mlruns").predict(frame)
    split = json.loads(frame.to_json(orient="split", index=False))
    records = json.loads(frame.to_json(orient="records"))
    columns = {name: [record[name] for record in records] for name in frame}
    payloads = [{"dataframe_split": split}, {"dataframe_records": records}, {"inputs": columns}]
    for payload in (*payloads, {"inputs": records}, {"instances": records}):
        assert served(model, json.dumps(payload)) == expected["prediction"].tolist(), list(payload)
    assert served(model, frame.to_csv(index=False), "text/csv") == expected["prediction"].tolist()
    assert model.predict(frame).tolist() == expected["prediction"].tolist()
    details = pd.DataFrame(served(model, json.dumps({"dataframe_split": split, "params": {"details": True}})))
    np.testing.assert_allclose(details["score_Yes"], expected["score_Yes"], atol=1e-9)
    assert len(served(model, (exported / "best/model/serving_input_example.json").read_text())) == 3


@pytest.mark.parametrize("words", [["NA", "EU", "APAC"], ["None", "House", "Car"]])
def test_a_served_csv_keeps_a_category_that_pandas_takes_for_a_gap(tmp_path, words):
    frame = loans(90).assign(kind=np.random.default_rng(1).choice(words, 90))
    frame["failed"] = np.where(frame.kind == words[0], "Yes", frame.failed)
    result = tuner.run(study(model="linear", trials=1), frame, store=tmp_path)
    result.export(tmp_path / "best")
    model = mlflow.pyfunc.load_model(str(tmp_path / "best" / "model"))
    for rows in (frame, frame[frame.kind == words[0]]):
        assert served(model, rows.to_csv(index=False), "text/csv") == list(result.predict(rows)["prediction"])


def test_a_refused_registry_name_leaves_no_export_in_the_way(here):
    assert "cannot name" in here("export", "s", "--out", "new", "--register", "a/b", status=2).err
    assert not Path("new").exists()


@pytest.mark.parametrize(("origin", "is_shipped"), [({"dir_info": {}}, True), ({"archive_info": {}}, False)])
def test_a_package_that_was_installed_from_a_folder_is_shipped(tmp_path, monkeypatch, origin, is_shipped):
    (about := tmp_path / "site-packages" / "in_house-1.0.dist-info").mkdir(parents=True)
    (about / "METADATA").write_text("Name: in_house\nVersion: 1.0\n")
    (about / "WHEEL").write_text("Root-Is-Purelib: true\n")
    (about / "direct_url.json").write_text(json.dumps(origin))
    (module := about.with_name("in_house.py")).write_text("")
    monkeypatch.syspath_prepend(about.parent)
    monkeypatch.setattr("tuner.serving.requirements._distributions", lambda: {"in_house": ["in_house"]})
    needs = needs_of([compile("import in_house", "", "exec")], [], by_users=True)
    assert (needs.own_code, "in_house" in needs.libraries) == ([module] if is_shipped else [], not is_shipped)


def test_a_forecast_serves_its_interval_and_its_own_example(tmp_path):
    frame, data = earnings(), {**FORECAST, "lags": {"eps": [0], "roa": [1]}}
    result = tuner.run(study("eps", "linear", 1, data), frame, store=tmp_path)
    result.export(tmp_path / "e")
    model = mlflow.pyfunc.load_model(str(tmp_path / "e/model"))
    details = pd.DataFrame(served(model, frame.to_csv(index=False), "text/csv"), columns=["prediction"])
    np.testing.assert_allclose(details["prediction"], result.predict(frame)["prediction"])
    assert list(model.predict(frame, params={"details": True})) == ["prediction", "low", "high"]
    assert np.isfinite(model.predict(model.input_example)).all()
    with pytest.raises(mlflow.MlflowException, match="No row has the earlier period"):
        served(model, frame[:1].to_csv(index=False), "text/csv")


WITHOUT_BANK_TUNER = """
import sys
sys.meta_path[:] = [finder for finder in sys.meta_path if "editable" not in repr(finder).lower()]
import mlflow.pyfunc, pandas
before = set(sys.modules)
model = mlflow.pyfunc.load_model("best/model")
print(*model.predict(pandas.read_csv("t.csv", dtype={"code": str})))
print(sys.modules["tuner"].__file__)
print(*{name.split(".")[0] for name in set(sys.modules) - before})
"""


def test_the_model_runs_on_the_code_that_it_carries_and_pins_what_it_imports(exported):
    ran = subprocess.run(
        [sys.executable, "-P", "-c", WITHOUT_BANK_TUNER], cwd=exported, capture_output=True, text=True
    )
    labels, source, imported = ran.stdout.splitlines() or pytest.fail(ran.stderr)
    expected = tuner.load("s", store=exported / "mlruns").predict(coded_loans())["prediction"]
    assert labels.split() == expected.tolist()
    assert "bank-tuner-" in source or "site-packages" in source
    pins = (exported / "best/model/requirements.txt").read_text()
    assert "bank-tuner" not in pins
    assert all(re.fullmatch(r"[\w-]+==[\w.]+", pin) for pin in pins.split())
    assert not {"optuna", "pyswarms", "statsmodels", "tomli_w"} & set(imported.split())
    assert all(name in pins for name in {"lightgbm", "numba", "skops"} & set(imported.split()))


def test_a_users_module_travels_with_its_helpers_and_their_libraries(tuner_command):
    Path("own_helper.py").write_text("from own_tools.constants import SHARE\n")
    Path("own_tools").mkdir()  # without an __init__.py
    Path("own_tools/constants.py").write_text(
        "SHARE = 0.5\n\ndef never_called():\n    import statsmodels.api\n"
    )
    Path("own_ridge.py").write_text(
        "from sklearn.linear_model import Ridge\n\nclass Own(Ridge):\n"
        "    def predict(self, X):\n        import own_helper\n        return super().predict(X)\n"
    )
    loans().to_csv("t.csv", index=False)
    Path("s.toml").write_text(
        'baselines = []\n[data]\npath = "t.csv"\ntarget = "size"\n[validation]\nouter = { kind = "none" }\n'
        '[[search]]\nmodel = "own_ridge:Own"\n'
    )
    tuner_command("run", "s.toml", "--jobs", 1)
    tuner_command("export", "s", "--out", "e")
    assert {"own_ridge.py", "own_helper.py"} <= {path.name for path in Path("e/model/code").iterdir()}
    assert Path("e/model/code/own_tools/constants.py").is_file()
    assert "statsmodels==" in Path("e/model/requirements.txt").read_text()
    assert yaml.safe_load(Path("e/model/MLmodel").read_text())["flavors"]["python_function"]["code"] == "code"

    Path("own_ridge.py").write_text(Path("own_ridge.py").read_text().replace("return", "return 2 *"))
    assert "has changed since" in tuner_command("export", "s", "--out", "edited", status=2).err


def test_a_notebooks_class_pins_what_it_imports_late_and_what_our_estimator_in_it_needs():
    class Wrapping:
        inner = tuner.ANNRegressor()

        def predict(self, X):
            import statsmodels

            return statsmodels

    assert {"numba", "statsmodels"} <= needs_of([Wrapping()], [], by_users=True).libraries.keys()


def test_a_winning_blend_gives_the_parameters_of_its_heaviest_member(exported):
    result = tuner.load("s", store=exported / "mlruns")
    heaviest = max(result.summary["blend"]["members"], key=lambda member: member["weight"])
    assert result.winner == "blend"
    assert result.best_params == heaviest["params"] != {}


def made_with_other_libraries(change):
    path = Path("best/model/data/fitted/config.json")
    record = json.loads(path.read_text())
    record["config"]["libraries"]["scikit-learn"] = "0.1"
    change(record)
    path.write_text(json.dumps(record))


def test_after_an_upgrade_it_answers_the_same_or_names_the_release_that_made_it(here, monkeypatch):
    before = here("predict", "best", "t.csv").out
    made_with_other_libraries(lambda record: None)
    assert here("predict", "best", "t.csv").out == before

    with monkeypatch.context() as patch:  # a class that scikit-learn has since moved
        patch.setattr("skops.io.get_untrusted_types", lambda file: ["sklearn._loss.Moved"])
        moved = here("predict", "best", "t.csv", status=2).err
    made_with_other_libraries(lambda record: record["check"].reverse())
    for said in (moved, here("predict", "best", "t.csv", status=2).err):
        assert "made with scikit-learn 0.1" in said
        assert "tuner export s@" in said
        assert "--trust" not in said


def test_a_long_table_is_answered_in_parts_as_it_would_be_whole(here, monkeypatch):
    here("predict", "best", "t.csv", "--out", "whole.csv")
    monkeypatch.setattr("tuner.serving.model.MOST_CELLS_AT_ONCE", 100)
    here("predict", "best", "t.csv", "--out", "parts.csv")
    pd.testing.assert_frame_equal(pd.read_csv("parts.csv"), pd.read_csv("whole.csv"))


def test_output_is_utf_8_whatever_the_code_page(here):
    coded_loans().assign(name=[f"Ngân hàng Việt {n}" for n in range(150)]).to_csv("new.csv", index=False)
    command = ["env", "PYTHONIOENCODING=cp1252", sys.executable, "-m", "tuner", "predict", "best", "new.csv"]
    assert "Ngân hàng Việt 149" in subprocess.run(command, capture_output=True, check=True).stdout.decode()


def test_out_writes_csv_or_parquet_and_never_over_the_table(here):
    printed = here("predict", "best", "t.csv").out
    for name in ("p.csv", "p.parquet"):
        assert here("predict", "best", "t.csv", "--out", name).out == ""
    assert Path("p.csv").read_text() == printed
    pd.testing.assert_frame_equal(pd.read_parquet("p.parquet"), pd.read_csv("p.csv"))
    assert "is the table to predict" in here("predict", "best", "t.csv", "--out", "t.csv", status=2).err
    assert "not .xlsx" in here("predict", "best", "t.csv", "--out", "p.xlsx", status=2).err
