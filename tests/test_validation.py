"""No split leaks, and nothing is fitted on test rows."""

from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, reject
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from tables import FORECAST, earnings, loans, study

import tuner
from tuner.data.assembly import assemble
from tuner.data.builtin import load_builtin
from tuner.data.settings import DataSettings, ValidationSettings
from tuner.data.validation import plan_validation
from tuner.errors import InputError
from tuner.models.pipeline import Model
from tuner.search.problem import Repeat
from tuner.store.journal import read_journal
from tuner.store.layout import Store
from tuner.study.plan import plan_study
from tuner.study.progress import Progress
from tuner.study.runner import run_study
from tuner.study.schema import load_study


@st.composite
def panels(draw):
    random = np.random.default_rng(draw(st.integers(0, 10**6)))
    frame = earnings(
        draw(st.integers(8, 20)), range(2005, draw(st.integers(2013, 2020))), random.integers(99)
    )
    return frame[random.random(len(frame)) > draw(st.floats(0, 0.3))].sample(frac=1, random_state=0)


def all_splits(frame, data, **validation):
    dataset = assemble(DataSettings(**data), frame).dataset
    plan = plan_validation(dataset, ValidationSettings(**validation), 0)
    trainings = [np.arange(len(dataset)), *(train for train, _ in plan.outer_splits)]
    inner = [(rows, plan.inner_splits(at - 1 if at else None)) for at, rows in enumerate(trainings)]
    assert all(set(train) | set(test) <= set(rows) for rows, splits in inner for train, test in splits)
    return dataset, [*plan.outer_splits, *(split for _, splits in inner for split in splits)]


@given(panels(), st.sampled_from([None, "group", "kfold", "loo", "holdout", "forward"]), st.booleans())
def test_with_an_entity_and_no_horizon_no_split_shares_an_entity(frame, kind, timed):
    data = {"target": "eps", "entity": "bank", "time": "year" if timed or kind == "forward" else None}
    try:
        dataset, splits = all_splits(frame, data, outer={"kind": kind})
    except InputError:
        reject()
    assert all(set(dataset.entities[train]).isdisjoint(dataset.entities[test]) for train, test in splits)


def test_a_number_that_looks_ahead_gets_its_gap_and_keeps_entities_apart_too():
    data = {"target": "eps", "entity": "bank", "time": "year", "known_after": 2}
    dataset, splits = all_splits(earnings(20, range(2000, 2020)), data)
    for train, test in splits:
        assert set(dataset.entities[train]).isdisjoint(dataset.entities[test])
        assert dataset.periods.ordinals[train].max() + 2 <= dataset.periods.ordinals[test].min()


@given(
    panels(), st.integers(1, 2), st.sampled_from([{}, {"kind": "forward", "folds": 2}, {"kind": "holdout"}])
)
def test_no_forward_or_holdout_split_looks_ahead(frame, horizon, outer):
    try:
        dataset, splits = all_splits(frame, {"target": "eps", **FORECAST, "horizon": horizon}, outer=outer)
    except InputError:
        reject()
    period = dataset.periods.ordinals
    for train, test in splits:
        if np.ptp(period[np.r_[train, test]]) >= horizon:  # inner folds of fewer periods go by entity
            assert period[train].max() + horizon <= period[test].min()
    outer_test = splits[0][1]
    assert np.isin(period, period[outer_test]).sum() == len(outer_test)  # whole periods


def test_a_holdout_starts_at_the_features_period():
    outer = {"kind": "holdout", "test_from": 2017}
    dataset, [(train, test), *_] = all_splits(earnings(), {"target": "eps", **FORECAST}, outer=outer)
    assert (dataset.periods.ordinals[train].max(), dataset.periods.ordinals[test].min()) == (2016, 2017)


@pytest.mark.parametrize("outer", [{}, {"kind": "kfold"}, {"kind": "forward"}, {"kind": "holdout"}])
def test_a_target_that_is_constant_per_entity_always_separates_entities(outer):
    frame = earnings(40).assign(failed=lambda f: f.bank.str[-1].isin(list("0123")))
    dataset, splits = all_splits(frame, {"target": "failed", **FORECAST}, outer=outer)
    assert all(set(dataset.entities[train]).isdisjoint(dataset.entities[test]) for train, test in splits)


@pytest.mark.parametrize("model", ["svm", "tree", "ann", "anfis"])
def test_changing_test_rows_changes_nothing_that_was_fitted(tmp_path, model):
    columns = ["ROA", "ROE", "NLTGL"]
    data = {"entity": "country", "time": "year", "features": columns, "index": {"columns": columns}}
    settings = study("index", model, 5, data, {"select_features": True})
    plan = plan_study(load_study(settings), load_builtin("simulated-soundness").head(160))
    dataset, validation = plan.problem.dataset, plan.problem.first.validation
    train, test = validation.outer_splits[0]
    features, about = dataset.features.copy(), dataset.about.copy()
    features.iloc[test] = np.random.default_rng(0).normal(0, 1e4, features.iloc[test].shape)
    about.iloc[test, :3] *= -50

    def fitted(rows, store):
        problem = replace(plan.problem, dataset=rows, repeats=[Repeat.of(rows, validation, 0, 0, None)])
        version = run_study(replace(plan, problem=problem), Store.at(tmp_path / store), Progress(), jobs=1)
        trials = read_journal(version.journal_path)[plan.searches[0].name, "1"]
        model, target = Model(plan.searches[0].family, 0, None), rows.target(train).values[train]
        pipeline = model.fit(trials[0].candidate.params, rows.features.take(train), target)
        return [(trial.candidate.key, trial.outcome.loss) for trial in trials], joblib.hash(pipeline)

    assert fitted(replace(dataset, features=features, about=about), "changed") == fitted(dataset, "as it was")


def test_features_that_only_identify_the_bank_score_at_chance(tmp_path):
    random = np.random.default_rng(0)
    banks = pd.DataFrame(random.normal(size=(200, 5))).add_prefix("x").assign(bank=range(200))
    frame = banks.assign(failed=random.integers(2, size=200)).loc[np.repeat(range(200), 4)]
    frame[["x0", "x1"]] += random.normal(0, 0.01, (len(frame), 2))  # so that rows are no copies
    honest = tuner.run(study(data={"entity": "bank"}, baselines=["forest"]), frame, store=tmp_path).table
    leaky = tuner.run(
        study(data={"entity": False, "drop": ["bank"]}, baselines=["forest"]), frame, store=tmp_path
    ).table
    assert honest["estimate"].between(0.4, 0.6).all()
    assert leaky.loc["forest", "estimate"] > 0.9


@pytest.mark.parametrize(("recipe", "flattery"), [("guided", 0.5), ("plain", 0.6)])
def test_on_pure_noise_the_estimate_is_near_chance_and_the_search_score_is_not(tmp_path, recipe, flattery):
    tables = []
    for seed in range(3):
        noise = pd.DataFrame(np.random.default_rng(seed).normal(size=(220, 30))).add_prefix("x")
        settings = study("y", trials=300, search={"recipe": recipe}, validation={"inner": {"folds": 5}})
        tables.append(tuner.run(settings, noise.assign(y=[0, 1] * 110), store=tmp_path).table)
    mean = pd.concat(tables)[["estimate", "search_score"]].mean()
    assert abs(mean["estimate"] - 0.5) < 0.05
    assert mean["search_score"] > flattery


def test_a_rare_class_lowers_the_default_folds_or_is_named():
    frame = loans().assign(failed=["Yes"] * 4 + ["No"] * 116)
    assert "Outer folds: 4 by row" in " ".join(plan_study(load_study(study(validation={})), frame).notes)
    with pytest.raises(InputError, match="class 'Yes' has only 4 rows to split, too few for 5 folds"):
        plan_study(load_study(study(validation={"outer": {"folds": 5}})), frame)


@pytest.mark.parametrize(
    ("splitter", "groups", "count"),
    [
        (tuner.EntityKFold(4), "bank", 4),
        (tuner.ForwardSplit(3, 1), "year", 3),
        (tuner.HoldoutSplit(2018), "year", 1),
    ],
)
def test_the_splitters_work_in_scikit_learns_tools(splitter, groups, count):
    frame = earnings()
    X, y, groups = frame[["roa", "roe"]], frame["eps"], frame[groups]
    assert len(cross_val_score(Ridge(), X, y, groups=groups, cv=splitter)) == count
    assert GridSearchCV(Ridge(), {"alpha": [1, 2]}, cv=splitter).fit(X, y, groups=groups).n_splits_ == count
    assert all(set(groups[train]).isdisjoint(groups[test]) for train, test in splitter.split(X, y, groups))
