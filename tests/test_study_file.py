import contextlib
import tomllib

import pytest
import tomli_w
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import loans, study

from tuner.errors import InputError
from tuner.study.plan import plan_study
from tuner.study.schema import load_study, parse_override

FRAME = loans(60)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("sed=1", "unknown key 'sed'. Did you mean 'seed'?"),
        ("data.entitty=x", "data: unknown key 'entitty'. Did you mean 'entity'?"),
        ("search.0.trails=5", "search[0]: unknown key 'trails'. Did you mean 'trials'?"),
        ("data.target=faild", "data.target: the table has no column 'faild'. Did you mean 'failed'?"),
        ("data.drop=['sise']", "data.drop: the table has no column 'sise'. Did you mean 'size'?"),
        ("search.model=svn", "search[0].model: unknown model 'svn'. Did you mean 'svm'?"),
        ("search.model=sklearn.linear_model:Ridge", "cannot do classification"),
        ("search.keep=['sise']", "search[0].keep: 'sise' is no feature. Did you mean 'size'?"),
        ("search.options.particle=9", "Did you mean 'particles'?"),
        ("search=atuo", 'or search = "auto"'),
        ("repeats=0", "repeats: must be greater than or equal to 1"),
        ("search.model=nowhere:Model", "cannot import nowhere:Model"),
        ("search.optimizer=tep", "Did you mean 'tpe'?"),
        ("search.space.gama=1", "search[0].space: svm has no parameter 'gama'. Did you mean 'gamma'?"),
        ("search.space.C={low=9,high=1}", "search[0].space.C: the range is empty"),
        ("search.space.scaling=ranks", "Did you mean 'rank'?"),
        ("search.trials=0", "search[0].trials: must be greater than or equal to 1; got 0."),
        (
            "validation.outer.kind=kfolds",
            "validation.outer.kind: 'kfolds' is not valid. Did you mean 'kfold'?",
        ),
        ("validation.outer.kind=forward", "needs data.time"),
        ("validation.metric=rmse", "'rmse' is no metric for classification"),
        ("baselines=['liner']", "Did you mean 'linear'?"),
        ("data.horizon=1", "need `time`"),
        ("name=../outside", "cannot be a name"),
    ],
)
def test_a_mistake_is_refused_before_any_work(tuner_command, tmp_path, setting, message):
    FRAME.to_csv("t.csv", index=False)
    (tmp_path / "s.toml").write_text(tomli_w.dumps(study(data={"path": "t.csv"})))
    assert message in tuner_command("run", "s.toml", "--set", setting, status=2).err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["s.toml", "t.csv"]


KEYS = [
    *("seed", "name", "baselines", "base", "data", "search", "validation", "validation.metric"),
    *("blend", "repeats", "search.keep", "search.front", "search.options", "validation.search_rows"),
    *(
        f"data.{key}"
        for key in ("target", "entity", "time", "horizon", "lags", "features", "drop", "task", "index")
    ),
    *(f"data.{key}" for key in ("filter", "rename", "positive", "max_missing", "missing", "exclude_periods")),
    *(
        f"validation.{side}.{key}"
        for side in ("inner", "outer")
        for key in ("kind", "folds", "test_from", "share")
    ),
    *(
        f"search.{key}"
        for key in ("model", "optimizer", "trials", "seconds", "features", "max_features", "space")
    ),
    *("search.min_features", "search.name", "search.space.C", "search.space.scaling", "search.space.base"),
]
words = st.sampled_from(
    ["size", "region", "failed", "holdout", "loo", "none", "tree", "grid", "regression", "\0"]
)
scalars = words | st.integers(-1, 70) | st.floats() | st.booleans()
values = (
    scalars | st.lists(scalars, max_size=2) | st.dictionaries(words | st.just("columns"), scalars, max_size=2)
)


@settings(max_examples=400)
@given(st.lists(st.tuples(st.sampled_from(KEYS), values), min_size=1, max_size=3))
def test_any_edit_gives_a_plan_or_a_clear_error(edits):
    with contextlib.suppress(InputError):
        assert plan_study(load_study(study(), edits), FRAME).version_id


@given(st.text(min_size=1), st.integers(0, 2**31), st.sampled_from(["group", "loo", "none"]))
def test_valid_settings_round_trip_through_toml(target, seed, kind):
    loaded = load_study(study(target, seed=seed, validation={"outer": {"kind": kind}})).settings
    written = tomli_w.dumps(loaded.model_dump(mode="json", exclude_none=True))
    assert load_study(tomllib.loads(written)).settings == loaded


def test_set_reaches_a_search_by_name_by_position_or_all():
    texts = ["search.trials=7", "search.pso-tree.trials=8", "search.0.seconds=2", "data.time="]
    loaded = load_study(
        study() | {"search": [{"model": "svm"}, {"model": "tree"}]}, map(parse_override, texts)
    ).settings
    assert [(search.trials, search.seconds) for search in loaded.search] == [(7, 2), (8, None)]


def test_set_reaches_the_searches_that_auto_chooses():
    edits = [("search.trials", 7), ("search.pso-tree.trials", 8)]
    budgets = plan_study(load_study({"data": {"target": "failed"}, "search": "auto"}, edits), FRAME).budgets
    assert (budgets.pop("pso-tree"), set(budgets.values())) == ((8, None), {(7, None)})


def test_a_users_own_column_names_replace_a_bundled_studys():
    edits = [("data.target", "region"), ("data.entity", None), ("data.time", None)]
    assert plan_study(load_study("bank-failure", edits), FRAME).problem.dataset.target_name == "region"


def test_the_budget_is_not_part_of_a_version_but_the_settings_are():
    def version(**changes):
        return plan_study(load_study(study(**changes)), FRAME).version_id

    assert version() == version(trials=99)
    assert len({version(), version(seed=1), version(search={"max_features": 2}), version(model="tree")}) == 4
