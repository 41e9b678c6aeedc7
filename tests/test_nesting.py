"""One fold's way: what is tested is what would be exported, and nothing is fitted twice or on test rows."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from durability import assert_same, journal_lines, run_here, tree_search, trials_of, write_study
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer, matthews_corrcoef
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tables import loans, study

import tuner
from tuner.search.fitting import Fitter
from tuner.selection.fitted import fit_recipe
from tuner.store.layout import Store
from tuner.store.snapshot import load_predictions
from tuner.study import runner
from tuner.study.plan import plan_study
from tuner.study.progress import Meter, Progress
from tuner.study.schema import load_study

BLENDED = study(
    trials=6, blend=True, baselines=["dummy", "single", "linear"], validation={"outer": {"folds": 4}}
)


@pytest.fixture
def fits(monkeypatch):
    """Every fit that a study asks its workers for."""
    asked, answer = [], Fitter.__call__
    monkeypatch.setattr(Fitter, "__call__", lambda self, fit: asked.append(fit) or answer(self, fit))
    return asked


def found_in_each_fold(plan, store, monkeypatch):
    kept, conclude = {}, runner.conclude
    with monkeypatch.context() as patch:
        patch.setattr(runner, "conclude", lambda *given: kept.update(given[-1]) or conclude(*given))
        return runner.run_study(plan, Store.at(store), Progress(), jobs=1), kept


@pytest.mark.parametrize("target", ["failed", "region", "R&D/Sales"])
def test_an_outer_fold_tests_the_model_that_its_rows_would_export(tmp_path, monkeypatch, target):
    plan = plan_study(load_study(BLENDED, [("data.target", target)]), loans())
    version, found = found_in_each_fold(plan, tmp_path, monkeypatch)
    dataset, (train, test) = plan.problem.dataset, plan.problem.first.outer_folds[0].split
    training = replace(dataset, features=dataset.features.take(train), about=dataset.about.take(train))
    [stored] = load_predictions(version)
    for name in ("blend", "pso-svm", "single"):
        exported = fit_recipe(found[name]["1"].best.recipe, training, 0).outputs(dataset.features.take(test))
        tested = stored.by_name[name].take(slice(len(test)))
        np.testing.assert_allclose(tested.prediction, exported.prediction, atol=1e-9)
        if exported.scores is not None:
            np.testing.assert_allclose(tested.scores, exported.scores, atol=1e-9)


@pytest.mark.parametrize("model", ["svm", "tree", "ann", "lightgbm"])
def test_nothing_in_a_folds_test_rows_changes_its_recipe(tmp_path, monkeypatch, model):
    frame = loans().drop(columns="failed")
    settings = load_study(
        BLENDED, [("data.target", "R&D/Sales"), ("search.model", model), ("search.trials", 3)]
    )
    test = plan_study(settings, frame).problem.first.outer_folds[0].split[1]
    changed = frame.copy()
    changed.iloc[test, :4] = np.random.default_rng(0).normal(0, 50, (len(test), 4))
    before, after = (
        found_in_each_fold(plan_study(settings, each), tmp_path, monkeypatch)[1] for each in (frame, changed)
    )
    assert all(before[name]["1"].best.recipe == after[name]["1"].best.recipe for name in before)
    assert before["blend"]["2"].best.recipe != after["blend"]["2"].best.recipe


def test_the_blend_wins_unless_another_entry_is_clearly_better(tmp_path, monkeypatch):
    summary = tuner.run(BLENDED, loans(), store=tmp_path / "a").summary
    assert (summary["winner"], summary["tested_rows"]) == ("blend", 120)
    assert sum(member["weight"] for member in summary["blend"]["members"]) == pytest.approx(1)

    def hopeless(contenders, goal):
        recipe = tuner.selection.recipe_of_one(contenders[0], goal)
        return recipe.model_copy(update={"class_weights": [1.0, 0.0]})

    monkeypatch.setattr("tuner.study.nesting.recipe_of_blend", hopeless)
    assert tuner.run(BLENDED, loans(), store=tmp_path / "b").winner in ("linear", "pso-svm")


def test_the_dummy_gives_one_label_in_every_fold(tmp_path):
    result = tuner.run(study(baselines=["dummy"], validation={}) | {"search": []}, loans(123), store=tmp_path)
    assert set(result.predictions["dummy.prediction"]) == {"No"}


def test_adding_a_search_or_a_baseline_fits_nothing_else_again(tmp_path, fits):
    first = run_here(write_study(tmp_path, tree_search(trials=8), baselines=["linear"]), jobs=1)
    fits.clear()
    more = (tree_search(trials=8), tree_search("random", 5))
    second = run_here(write_study(tmp_path, *more, baselines=["linear", "dummy"]), jobs=1)
    assert second != first
    assert {fit.search for fit in fits} == {"random-tree", "dummy"}
    assert_same(second, run_here(write_study(tmp_path / "afresh", *more, baselines=["linear", "dummy"])))


def test_idle_workers_take_a_candidates_folds_one_by_one_with_the_same_result(tmp_path, fits):
    space = {"n_estimators": 3, "min_samples_leaf": [-1, 1, 2, 3]}  # the first fails
    search = {"model": "forest", "optimizer": "grid", "space": space}
    alone = run_here(write_study(tmp_path / "alone", search), jobs=1)
    assert all(fit.inner_folds == slice(None) for fit in fits)
    fits.clear()
    assert_same(run_here(write_study(tmp_path / "shared", search), jobs=8), alone)
    assert alone.result().searches[0].failed == 1
    assert {fit.inner_folds.stop for fit in fits if fit.rows == "inner"} == {1, 2}


def test_a_resumed_study_repeats_no_baseline_and_no_outer_fit(tmp_path, fits):
    path = write_study(tmp_path, tree_search(trials=8), baselines=["linear"])
    version = run_here(path, set={"blend": True}, jobs=1)
    (version.folder / "result.json").unlink()
    fits.clear()
    assert run_here(path, set={"blend": True}, jobs=1).result().blend.estimate
    assert fits == []


def test_more_repeats_continue_the_same_version_and_keep_the_first(tmp_path):
    path = write_study(tmp_path, tree_search(trials=5), baselines=["linear"])
    once = run_here(path).result()
    version = run_here(path, set={"repeats": 3})
    [search] = version.result().searches
    assert version.id == once.version
    assert search.repeats[0] == pytest.approx(once.searches[0].estimate.value)
    assert search.estimate.value == pytest.approx(np.mean(search.repeats))
    assert search.recipe == once.searches[0].recipe
    assert journal_lines(path) == 3 * 3 * (5 + 1)
    assert len({tuple(repeat.rows) for repeat in load_predictions(version)}) == 3


def test_a_trial_that_ran_out_of_memory_is_tried_again_by_the_next_run(tmp_path, monkeypatch):
    path, answer, calls = write_study(tmp_path, tree_search(trials=30), outer=0), Fitter.__call__, []

    def short_of_memory(self, fit):
        calls.append(fit)
        if len(calls) == 3:
            raise MemoryError
        return answer(self, fit)

    monkeypatch.setattr(Fitter, "__call__", short_of_memory)
    assert run_here(path, jobs=1).result().searches[0].failed == 1
    retried = run_here(path, jobs=1)
    assert len(calls) <= 30 + 1 + 10  # the trials that had finished were not run again
    assert_same(retried, run_here(write_study(tmp_path / "whole", tree_search(trials=30), outer=0)))


def test_hopeless_candidates_are_dropped_early_and_resume_exactly(tmp_path):
    space = {"n_estimators": 3, "min_samples_leaf": {"low": 1, "high": 150, "integer": True}}
    search = {"model": "forest", "optimizer": "random", "trials": 40, "space": space}
    paths = [write_study(tmp_path / name, search, rows=200, outer=0, target="risk") for name in "ab"]
    folds = {"validation.inner.folds": 5}
    whole = run_here(paths[0], set=folds, jobs=1)
    run_here(paths[1], set=folds | {"search.trials": 19})
    assert_same(run_here(paths[1], set=folds), whole)
    trials = tuner.load("banks", store=whole.store.folder).trials.groupby("status")["min_samples_leaf"]
    assert trials.count()["pruned"] == whole.result().searches[0].pruned >= 5
    assert trials.min()["pruned"] > 2 * whole.result().searches[0].params["min_samples_leaf"]
    assert len(trials_of(whole)["random-forest", "final"]) == 40


@pytest.mark.parametrize("file", ["features.parquet", "about.parquet", "predictions-*.npz", "result.json"])
def test_a_damaged_file_is_named_by_other_commands_and_rebuilt_by_run(tuner_command, tmp_path, file):
    version = run_here(path := write_study(tmp_path, tree_search(trials=3)))
    before = tuner_command("compare", "banks", "--json").out
    [damaged] = version.folder.glob(file)
    damaged.write_bytes(damaged.read_bytes()[:200])
    assert f"{damaged.name} is damaged" in tuner_command("compare", "banks", status=2).err
    tuner_command("run", path)
    after = tuner_command("compare", "banks", "--json").out
    assert json.loads(after)["ranking"][0]["estimate"] == json.loads(before)["ranking"][0]["estimate"]


def test_estimator_objects_local_classes_and_scorers_run_and_export(tuner_command):
    class Sharp(LogisticRegression):
        pass

    searches = [
        {
            "model": make_pipeline(StandardScaler(), LogisticRegression()),
            "space": {"logisticregression__alpha": [0.1, 1]},
        },
        {"model": Sharp, "space": {"C": [0.1, 1]}},
    ]
    validation = {"metric": make_scorer(matthews_corrcoef), "inner": {"folds": 2}, "outer": {"folds": 2}}
    frame = loans().assign(failed=lambda f: (f.failed == "Yes") * 1)
    result = tuner.run(study(blend=True, validation=validation) | {"search": searches}, frame, jobs=1)
    assert result.table["estimate"].min() > 0.5
    result.export("e", "tpe-Sharp")
    frame.to_csv("t.csv", index=False)
    assert "--trust" in tuner_command("predict", "e", "t.csv", status=2).err
    assert len(tuner_command("predict", "e", "t.csv", "--trust").out.splitlines()) == 121
    assert "Call tuner.run again" in tuner_command("export", "s", "--out", "f", status=2).err
    assert not Path("f").exists()


def test_the_meter_weighs_tasks_by_the_time_that_their_kind_has_taken(monkeypatch):
    clock = [1.0]
    monkeypatch.setattr("tuner.study.progress.time.monotonic", lambda: clock[0])
    meter = Meter(at_once=1)
    gauges = [meter.gauge(name) for name in ("quick", "slow", "quick", "slow")]
    assert meter.standing().seconds_left is None
    for gauge, seconds in zip(gauges, (1, 9), strict=False):
        with gauge:
            with gauge.paused():  # as for compiling
                clock[0] += 100
            clock[0] += seconds
    assert meter.standing() == (0.5, 10, [])
    with gauges[2]:
        assert meter.standing().running == ["quick"]
