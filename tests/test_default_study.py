"""The searches that suit a table, the file that `init` writes, and a space's starting points."""

import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tuner
from tuner.data.dataset import Dataset
from tuner.errors import InputError
from tuner.models.families import FAMILIES
from tuner.study.auto import auto_study
from tuner.study.costs import wall_seconds
from tuner.study.plan import plan_study
from tuner.study.schema import load_study
from tuner.study.searches import line_up
from tuner.study.starter import write_starter


def shaped(rows, columns, n_classes=2):
    features = pd.DataFrame(np.zeros((rows, columns), np.float32)).add_prefix("x")
    target = np.arange(rows) % n_classes if n_classes else np.zeros(rows)
    return Dataset(features, pd.DataFrame({"target": target}), "y", list(range(n_classes)) or None)


def trials_of(auto):
    return {search.model: search.trials for search in auto.searches}


def noise(rows=150):
    random = np.random.default_rng(0)
    return pd.DataFrame(random.normal(size=(rows, 6))).add_prefix("x").assign(y=random.permutation(rows) % 2)


def planned_starts(space):
    study = {"data": {"target": "y"}, "search": [{"name": "s", "model": "svm", "space": space}]}
    return plan_study(load_study(study), noise(40)).header.entries["s"].starts


@pytest.mark.parametrize(
    ("shape", "seconds"),
    [
        ((92, 4, 0), 60),
        ((5000, 90, 2), 60),
        ((2000, 60, 10), 60),
        ((200, 5000, 2), 120),
        ((300_000, 40, 0), 120),
    ],
)
def test_any_shape_gets_valid_searches_that_fit_the_time_on_any_machine(shape, seconds):
    dataset = shaped(*shape)
    auto = auto_study(dataset, cores=2)
    assert auto == auto_study(dataset, cores=64)
    assert wall_seconds(auto.cpu_seconds, 2) < seconds
    study = load_study({"search": "auto", "data": {"target": "y"}})
    lineup = line_up(study, dataset)
    assert lineup.blend and {"lightgbm", "linear"} <= {search.planned.model for search in lineup.searches}


def test_rare_events_in_a_long_table_are_costed_by_their_sample():
    dataset = shaped(200_000, 5)
    dataset.about["target"] = (np.arange(len(dataset)) % 1000 == 0).astype(int)
    auto = auto_study(dataset)
    assert auto.search_rows is None and auto.cpu_seconds < 20
    assert line_up(load_study({"search": "auto", "data": {"target": "y"}}), dataset).searches


def test_seconds_buy_trials_or_give_up_families():
    dataset = shaped(2000, 30)
    short, usual, long = (auto_study(dataset, 2, seconds) for seconds in (5, None, 600))
    assert len(short.searches) < len(usual.searches) and "Left out to save time" in short.notes[0]
    assert all(trials_of(long)[model] > trials for model, trials in trials_of(usual).items())
    assert 400 < wall_seconds(long.cpu_seconds, 2) <= 600


@pytest.mark.parametrize("seconds", [0, -1, float("nan"), float("inf")])
def test_senseless_seconds_are_refused(seconds):
    with pytest.raises(InputError, match="--seconds must be above 0"):
        auto_study(shaped(50, 2), 2, seconds)


def test_without_lightgbm_the_study_says_how_to_get_it(monkeypatch):
    monkeypatch.setattr(type(FAMILIES["lightgbm"]), "unavailable", lambda self: "Install it.")
    auto = auto_study(shaped(200, 5))
    assert "lightgbm" not in trials_of(auto) and auto.notes == [
        "The study runs without lightgbm. Install it."
    ]


def test_no_time_goes_to_models_that_cannot_keep_the_directions():
    auto = auto_study(replace(shaped(200, 5), directions={"x0": 1}))
    assert set(trials_of(auto)) == {"lightgbm", "linear", "extra-trees", "tree"}


@pytest.mark.parametrize(
    ("shape", "smooth"),
    [
        ((300, 10, 0), {"gaussian-process"}),
        ((2000, 10, 0), {"ann"}),
        ((300, 10, 2), set()),
        ((300, 10, 4), {"ann"}),
    ],
)
def test_the_smooth_model_suits_the_table_and_one_trial_looks_for_pairs(shape, smooth):
    trials = trials_of(auto_study(shaped(*shape)))
    assert trials.keys() & {"gaussian-process", "ann"} == smooth and trials["lightgbm"] == 3


def test_a_base_hands_down_its_starts_without_the_values_that_were_replaced():
    assert planned_starts({"base": "svm-blend", "C": 7, "gamma": 0.1})[:2] == [{}, {}]
    assert planned_starts({"base": "svm-blend", "C": 7})[1] == {"gamma_factor": 1}


@pytest.mark.parametrize(
    ("starts", "message"),
    [
        ([{"C": 1e6}], r"starts\[0\].C: .* not in the range"),
        ([{"c": 1}], "has no 'c'"),
        (3, "must be a list"),
    ],
)
def test_a_start_outside_the_space_is_refused(starts, message):
    with pytest.raises(InputError, match=message):
        planned_starts({"base": "svm", "starts": starts})


def test_init_writes_the_study_that_auto_runs_with_the_roles_that_it_found(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(1)
    index = pd.MultiIndex.from_product(
        [[f"bank {n}" for n in range(60)], range(2005, 2020)], names=["bank", "year"]
    )
    pd.DataFrame({"ratio": random.normal(size=len(index))}, index).to_csv("reports.csv")
    pd.DataFrame({"bank": index.levels[0][:42], "failed": [*range(2007, 2021)] * 3}).to_csv(
        "list.csv", index=False
    )
    data = {
        "target": "fails",
        "within": 1,
        "events": {"path": "list.csv", "entity": "bank", "date": "failed"},
    }
    out = Path("studies/own.toml")
    notes = write_starter(Path("reports.csv"), out, data)

    written = tomllib.loads(out.read_text())
    assert (written["data"]["entity"], written["data"]["time"]) == ("bank", "year")
    assert written["validation"]["metric"] == "average_precision" and "will take about" in notes[-1]
    auto = load_study({"search": "auto", "data": {"path": "reports.csv", **data}})
    assert plan_study(load_study(out)).version_id == plan_study(auto).version_id


def test_on_noise_the_blend_is_at_chance_and_its_probabilities_stay_near_the_base_rate(tmp_path):
    study = {"search": "auto", "data": {"target": "y"}, "validation": {"metric": "auc"}}
    result = tuner.run(study, noise(), store=tmp_path, jobs=1, set={"search.trials": 4})
    blend = result.table.loc["blend"]
    assert blend["low"] < 0.5 < blend["high"]
    assert result.predict(noise(400), "blend").score_1.std() < 0.12
