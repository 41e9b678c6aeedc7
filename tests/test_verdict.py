import json

import numpy as np
import pandas as pd
from tables import FORECAST, earnings, loans, study

import tuner


def test_compare_tells_a_clear_difference_from_none(tuner_command):
    tuner.run(study(baselines=["dummy", "linear", "svm"]), loans(200))
    verdict = json.loads(tuner_command("compare", "s", "--json").out)
    verdicts = {entry["name"]: entry["verdict"] for entry in verdict["ranking"]}
    assert verdicts.pop("dummy") == "worse"
    assert sorted(verdicts.values()) == ["no clear difference", "no clear difference", "winner"]
    assert "Tier 1 ratio (%)" in tuner_command("compare", "s").out


def test_studies_are_paired_only_on_the_same_data_and_folds(tuner_command):
    first = tuner.run(study(name="a", baselines=["linear"]), loans())
    second = tuner.run(study(name="b", model="tree", baselines=["linear"]), loans())
    assert {entry["name"] for entry in first.compare(second).ranking} == {"a/pso-svm", "b/pso-tree", "linear"}
    tuner.run(study(name="reseeded", seed=1), loans())
    tuner.run(study(name="other"), loans(seed=1))
    assert "outer folds differ" in tuner_command("compare", "a", "reseeded", status=2).err
    assert "data differ" in tuner_command("compare", "a", "other", status=2).err


def test_a_holdout_has_no_say_in_the_winner(tmp_path):
    outer = {"kind": "holdout", "test_from": 2017}
    settings = study(
        "eps", "linear", 3, FORECAST, baselines=["dummy", "last-value"], validation={"outer": outer}
    )
    frame = earnings()
    reversed_later = frame.assign(eps=frame.eps.where(frame.year <= 2017, -frame.eps))
    result = tuner.run(settings, reversed_later, store=tmp_path)
    assert result.table["estimate"].idxmin() == "dummy"
    assert result.winner == tuner.run(settings, frame, store=tmp_path).winner == "tpe-linear"


def test_arima_follows_a_trend_and_a_short_history_gets_its_last_value(tmp_path):
    random = np.random.default_rng(0)
    swings = pd.DataFrame({"bank": "long", "year": range(1980, 2020), "eps": (-1.0) ** np.arange(40)})
    short = pd.DataFrame({"bank": "short", "year": range(2015, 2020), "eps": 3.0})
    frame = pd.concat([swings, short]).assign(
        roa=random.normal(size=45), eps=lambda f: f.eps + random.normal(0, 0.05, 45)
    )
    outer = {"kind": "holdout", "test_from": 2016}
    settings = study(
        "eps",
        data=FORECAST,
        baselines=["last-value", "arima"],
        validation={"inner": {"folds": 2}, "outer": outer},
    )
    errors = tuner.run({**settings, "search": []}, frame, store=tmp_path).table["estimate"]
    assert errors["arima"] < 0.3 < 1 < errors["last-value"]
