"""A model reads new rows as it read its training rows."""

import numpy as np
import pandas as pd
import pytest
from tables import FORECAST, earnings, loans, study

import tuner


def fitted(store, source, target="y", model="linear", search=None, **data):
    return tuner.run(study(target, model, 1, data, search), source, store=store)


@pytest.mark.parametrize(
    ("column", "data", "later"),
    [
        ([1.0, 2.0, 3.0], {"categorical": ["0"]}, [1, 2, 3]),
        (["a ", " b", "c"], {}, ["A", "b", "c"]),
        ([1, -999, 3], {"missing": [-999]}, [1, None, 3]),
        ([False, True, True], {}, [0, 1, 1]),
    ],
)
def test_the_pipeline_cleans_a_frame_as_the_study_did(tmp_path, column, data, later):
    truth = [10, 25, 25] if column[0] is False else [10, 20, 30]
    frame = pd.DataFrame({0: column * 30, "y": truth * 30 + np.random.default_rng(0).normal(0, 0.01, 90)})
    pipeline = fitted(tmp_path, frame, task="regression", features=["0"], **data).best_pipeline
    assert pipeline.predict(frame[:3]) == pytest.approx(truth, abs=1)
    assert pipeline.predict(pd.DataFrame({0: later})) == pytest.approx(truth, abs=1)
    with pytest.raises(tuner.InputError, match="needs a DataFrame"):
        pipeline.predict(np.zeros((2, 1)))


@pytest.mark.parametrize("dtype", [bool, "boolean", "category", float, str])
def test_typed_labels_come_back_as_they_were(tmp_path, dtype):
    frame = loans()
    failed = frame.pop("failed") == "Yes"
    frame["y"] = {"category": failed * 8 + 2, float: failed / 2, str: failed * 1}.get(dtype, failed).astype(
        dtype
    )
    result = fitted(
        tmp_path, frame, model="forest", search={"space": {"class_weight": "balanced", "n_estimators": 5}}
    )
    assert (result.predict(frame)["prediction"] == frame["y"].to_numpy()).mean() > 0.8


def test_class_weights_go_by_label(tmp_path):
    frame = loans().assign(failed=lambda f: f.failed.map({"Yes": 1, "No": 2}))
    result = fitted(
        tmp_path, frame, "failed", search={"recipe": "plain", "space": {"class_weight": [{"1": 1e4, "2": 1}]}}
    )
    assert result.summary["searches"][0]["metrics"]["recall"] == 1
    assert (result.best_pipeline.predict(frame) == 1).mean() > 0.6


def test_the_studys_decimal_mark_is_tried_first(tmp_path):
    frame = pd.DataFrame({"assets": np.arange(100_100, 900_100, 10_000)}).assign(y=lambda f: f.assets > 5e5)
    frame.assign(assets=frame.assets.map("{:,}".format).str.replace(",", ".")).to_csv(
        tmp_path / "t.tsv", sep="\t", index=False
    )
    frame.assign(assets=frame.assets + 0.25).to_csv(tmp_path / "plain.csv", index=False)
    result = fitted(tmp_path, tmp_path / "t.tsv", decimal=",", features=["assets"])
    for file in ("t.tsv", "plain.csv"):
        assert (result.predict(tmp_path / file)["prediction"] == frame.y.astype(str)).mean() > 0.9


def test_lags_survive_a_repeated_row_and_another_letter_case(tmp_path):
    frame = earnings()
    result = fitted(tmp_path, frame, "eps", **FORECAST, lags=1)
    messy = pd.concat([frame.assign(bank=frame.bank.mask(frame.index == 2, "b00")), frame[:1]])
    assert result.predict(messy)["prediction"][:-1].tolist() == result.predict(frame)["prediction"].tolist()


def test_an_unknown_category_is_reported(tuner_command):
    fitted("mlruns", loans(), "failed").export("e")
    loans().replace("east", "west").to_csv("t.csv", index=False)
    assert "no category 'west' of 'region'" in tuner_command("predict", "e", "t.csv").err


def test_a_result_stays_as_it_was_when_the_study_goes_on(tmp_path):
    first = tuner.run(study(trials=1), loans(), store=tmp_path)
    tuner.run(study(trials=30), loans(), store=tmp_path)
    assert (len(first.trials), first.best_params) == (4, first.table["params"].iloc[0])
