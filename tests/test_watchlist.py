"""The watchlist, its reasons, and a frozen model on next period's outcomes. The banks are simulated."""

import io
import json
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.metrics import matthews_corrcoef, roc_auc_score
from tables import study

import tuner
from tuner.serving.profile import spread_of
from tuner.serving.reasons import contributions

EFFECTS = {"npl": 2.0, "capital": -1.5, "noise": 0.0}


def reports(years, seed=0, banks=300):
    """The log odds of distress are linear in the ratios."""
    random = np.random.default_rng(seed)
    frame = pd.MultiIndex.from_product([range(1000, 1000 + banks), years], names=["id", "year"]).to_frame(
        False
    )
    frame["name"] = "=Bank " + frame["id"].astype(str)
    frame[list(EFFECTS)] = random.normal(size=(len(frame), 3))
    risk = expit(frame[list(EFFECTS)] @ pd.Series(EFFECTS) - 2)
    return frame.assign(distress=(random.random(len(frame)) < risk).astype(int))


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    folder = tmp_path_factory.mktemp("watch")
    settings = study("distress", "linear", 1, {"entity": "id", "time": "year"}, {"space": {"C": 100}})
    settings["validation"]["metric"] = "auc"
    tuner.run(settings, reports(range(2010, 2015)), store=folder).export(folder / "best")
    return folder / "best"


def test_contributions_are_shapley_values_where_features_interact_in_pairs():
    rows, peers = (pd.DataFrame(each) for each in np.random.default_rng(0).normal(size=(2, 3, 5)))

    def measure(frame, origin=None):
        return (3 * frame[0] + frame[1] * frame[2] + np.maximum(frame[2], frame[3])).to_numpy()

    exact = np.zeros(rows.shape)
    for order in permutations(range(5)):
        mixed = peers.copy()
        for feature in order:
            before = measure(mixed)
            mixed[feature] = rows[feature]
            exact[:, feature] += (measure(mixed) - before) / 120
    np.testing.assert_allclose(contributions(measure, rows, peers), exact, atol=1e-12)


def test_the_watchlist_ranks_the_last_period_and_gives_the_models_own_reasons(tuner_command, export):
    (frame := reports([2015, 2016], seed=1)).drop(columns="distress").to_parquet("new.parquet")
    printed = tuner_command("predict", export, "new.parquet", "--latest", "--top", 20, "--reasons", 3).out
    listed, everyone = (
        pd.read_csv(io.StringIO(text))
        for text in (printed, tuner_command("predict", export, "new.parquet").out)
    )
    latest = frame[frame.year == 2016].set_index("id")
    assert listed["rank"].tolist() == list(range(1, 21))
    assert listed["id"].tolist() == everyone[everyone.year == 2016].nlargest(20, "score_1")["id"].tolist()
    assert listed["name"].tolist() == [f"'=Bank {number}" for number in listed["id"]]

    # The model is linear in the log odds, so each feature's true effect follows from its coefficient.
    design = np.column_stack([frame[list(EFFECTS)], np.ones(len(frame))])
    slopes = np.linalg.lstsq(design, logit(everyone["score_1"]))[0][:3]
    medians = latest[list(EFFECTS)].median()
    effects = (latest.loc[listed["id"], list(EFFECTS)] - medians) * slopes
    assert listed["reason_1"].tolist() == effects.idxmax(axis=1).tolist()
    np.testing.assert_allclose(listed["reason_1_effect"], effects.max(axis=1), rtol=0.1)
    np.testing.assert_allclose(listed["reason_1_peers"], medians[listed["reason_1"]])
    assert listed["reason_1_value"].tolist() == pytest.approx(
        [latest.loc[bank, name] for bank, name in zip(listed["id"], listed["reason_1"], strict=True)]
    )
    assert listed["reason_3"].isna().tolist() == (effects.min(axis=1) <= 0).tolist()  # only what raises it


def test_latest_says_when_only_a_few_have_filed(tuner_command, export):
    pd.concat([reports([2015]), reports([2016], banks=2)]).to_csv("new.csv", index=False)
    ran = tuner_command("predict", export, "new.csv", "--latest")
    assert len(ran.out.splitlines()) == 3
    assert "only 2 rows, and the one before has 300" in ran.err


def test_evaluate_scores_unseen_rows_alone_and_finds_the_feature_that_drifted(tuner_command, export):
    new = reports([2015, 2016], seed=1).assign(noise=lambda f: f.noise + 1)
    pd.concat([reports(range(2010, 2015)), new]).to_csv("all.csv", index=False)
    new.to_csv("new.csv", index=False)
    scores = pd.read_csv(io.StringIO(tuner_command("predict", export, "new.csv").out))["score_1"]
    ran = tuner_command("evaluate", export, "all.csv", "--json")
    found = json.loads(ran.out)
    assert "Left out 1,500 rows that the model learnt from" in ran.err
    assert found["score"]["value"] == pytest.approx(roc_auc_score(new.distress, scores))
    assert found["estimate"] == json.loads((export / "config.json").read_text())["estimate"]
    assert (found["expected_events"], found["actual_events"]) == pytest.approx(
        (scores.sum(), new.distress.sum())
    )
    assert [period["period"] for period in found["periods"]] == ["2015", "2016"]
    assert found["drift"][0]["feature"] == "noise"
    assert found["drift"][1]["stability_index"] < 0.1 < found["drift"][0]["stability_index"]
    assert "large" in tuner_command("evaluate", export, "all.csv").out


def test_evaluate_refuses_the_training_rows_and_a_table_without_outcomes(tuner_command, export):
    reports(range(2010, 2015)).to_csv("old.csv", index=False)
    assert "learnt from all 1,500" in tuner_command("evaluate", export, "old.csv", status=2).err
    reports([2015]).drop(columns="distress").to_csv("new.csv", index=False)
    assert "distress" in tuner_command("evaluate", export, "new.csv", status=2).err


@pytest.mark.parametrize("absent", ["id", "year"])
def test_evaluate_knows_the_training_rows_without_their_entity_or_period(tuner_command, export, absent):
    pd.concat([reports(range(2010, 2015)), reports([2015], seed=1)]).drop(columns=absent).to_parquet(
        "all.parquet"
    )
    assert json.loads(tuner_command("evaluate", export, "all.parquet", "--json").out)["rows"] == 300


def test_evaluate_scores_new_rows_of_old_periods_where_there_is_no_entity(tuner_command, tmp_path):
    loans = reports(range(2010, 2015), banks=60).drop(columns=["id", "name"])
    settings = study("distress", "linear", 1, {"time": "year"})
    tuner.run(settings, loans[::2], store=tmp_path).export("best")
    loans.to_parquet("all.parquet")
    assert json.loads(tuner_command("evaluate", "best", "all.parquet", "--json").out)["rows"] == 150


def test_evaluate_scores_by_the_studys_costs_and_show_gives_their_cutoff(tuner_command):
    settings = study("distress", "linear", 1, {"entity": "id", "time": "year"})
    settings["validation"] |= {"metric": "cost", "costs": {"miss": 4, "false_alarm": 1}}
    result, new = tuner.run(settings, reports(range(2010, 2015), banks=60)), reports([2015], seed=1)
    flagged = result.predict(new)["prediction"]
    cost = (4 * (new.distress > flagged) + (new.distress < flagged)).mean()
    result.export("best")
    new.to_parquet("new.parquet")
    found = json.loads(tuner_command("evaluate", "best", "new.parquet", "--json").out)
    assert (found["metric"], found["score"]["value"]) == ("cost", pytest.approx(cost))
    assert result.evaluate(new).score.value == pytest.approx(cost)
    assert "predicts class 1 where its probability is above 0.200" in tuner_command("show", "s").out


def test_a_result_is_evaluated_by_the_function_that_its_study_was_given(tmp_path):
    settings = study("distress", "linear", 1, {"entity": "id", "time": "year"})
    settings["validation"]["metric"] = matthews_corrcoef
    result = tuner.run(settings, reports(range(2010, 2015), banks=60), store=tmp_path)
    new = reports([2015], seed=1, banks=60)
    expected = matthews_corrcoef(new.distress, result.predict(new)["prediction"])
    assert result.evaluate(new).score.value == pytest.approx(expected)


def test_a_column_of_the_table_does_not_pass_for_one_of_the_lists_own(tuner_command, export):
    reports([2015]).assign(rank=range(300, 0, -1)).to_csv("new.csv", index=False)
    tuner_command("predict", export, "new.csv", "--top", 3, "--out", "top.parquet")
    listed = pd.read_parquet("top.parquet")
    assert listed["rank"].tolist() == [1, 2, 3]
    assert listed["rank (given)"].astype(int).tolist() == [1300 - int(number) for number in listed["id"]]


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_out_replaces_earlier_predictions_and_no_other_table(tuner_command, export, name):
    (new := reports([2015])).to_csv("new.csv", index=False)
    for _ in range(2):
        tuner_command("predict", export, "new.csv", "--out", name)
    (new.to_csv if name.endswith("csv") else new.to_parquet)(name)
    before = Path(name).read_bytes()
    assert "holds no predictions" in tuner_command("predict", export, "new.csv", "--out", name, status=2).err
    assert Path(name).read_bytes() == before


def test_the_gaps_of_a_tables_first_period_are_no_drift():
    known = pd.Series(np.random.default_rng(0).normal(size=5000))
    spread = spread_of(known.mask(known.index < 1000))
    assert spread.drift(known, count_gaps=False) < 0.01 < 0.25 < spread.drift(known)


def test_drift_is_the_population_stability_index():
    spread = spread_of(pd.Series(list("aab") * 100, dtype="category"))
    expected = (0.5 - 2 / 3) * np.log(0.5 / (2 / 3)) + (0.5 - 1 / 3) * np.log(0.5 / (1 / 3))
    assert spread.drift(pd.Series(list("Ab") * 5000)) == pytest.approx(expected, rel=0.01)
