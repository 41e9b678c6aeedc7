"""Roles come from values: no panel flatters, and no ordinary table gets a role it does not have."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from panels import ID_STYLES, PERIOD_STYLES, are_apart, every_split, firms, memory_score, panel, planned

from tuner.data.assembly import assemble
from tuner.data.builtin import load_builtin
from tuner.data.entities import unify_entities
from tuner.data.settings import DataSettings
from tuner.errors import InputError

CHANCE = 0.3  # of `memory_score`, which is about 0.9 on folds by row


@pytest.fixture
def random():
    return np.random.default_rng(0)


def has_no_roles(assembled):
    dataset = assembled.dataset
    return dataset.groups is None and dataset.periods is None and not assembled.left_out


@settings(max_examples=30)
@given(
    st.integers(0, 10**6),
    st.sampled_from([(12, 14), (30, 8), (60, 3), (100, 2)]),
    st.sampled_from(list(ID_STYLES)),
    st.sampled_from([*PERIOD_STYLES, None]),
    st.sampled_from([0, 2, 3]),
    st.sets(st.sampled_from(["gaps", "blanks", "repeats", "shuffled", "row ids"])),
)
def test_no_generated_panel_has_an_entity_on_both_sides(seed, size, ids, period, classes, flaws):
    random = np.random.default_rng(seed)
    frame = panel(random, *size, ids, period, classes)
    frame["truth"] = np.repeat(np.arange(size[0]), size[1])
    if "gaps" in flaws:
        frame = frame[random.random(len(frame)) > 0.2]
    if "blanks" in flaws:
        frame["who"] = frame["who"].where(random.random(len(frame)) > 0.02)
    if "repeats" in flaws:
        frame = pd.concat([frame, frame[::4]])
    if "shuffled" in flaws:
        frame = frame.sample(frac=1, random_state=seed)
    if "row ids" in flaws:
        frame["line"] = np.arange(len(frame))
    owner = frame.drop_duplicates("r0").set_index("r0")["truth"]
    columns = random.permutation([name for name in frame if name != "truth"])
    names = {name: f"c{at}" for at, name in enumerate(columns) if name not in ("y", "r0")}

    assembled, validation = planned(frame[columns].rename(columns=names).reset_index(drop=True))
    assert assembled.settings.entity == names["who"]
    assert not {names["who"], names.get("line")} & set(assembled.dataset.names)
    assert are_apart(owner[assembled.dataset.features["r0"]].to_numpy(), every_split(validation))


def test_the_memoriser_is_fooled_by_folds_by_row_and_not_by_the_default(random):
    frame = panel(random, 150, 5)
    for stated, low, high in (
        ({"entity": False, "time": False, "drop": ["who", "when"]}, 0.8, 1),
        ({}, -0.2, 0.2),
    ):
        assembled, validation = planned(frame, **stated)
        assert low < memory_score(assembled.dataset, validation.outer_splits) <= high


@pytest.mark.parametrize("period", ["year", "quarter", "date", "compact", "step"])
def test_found_roles_are_told_and_give_the_same_study_when_stated(random, period):
    frame = panel(random, period=period, ids="sparse").assign(name=lambda f: "Banco " + f.who.astype(str))
    found, validation = planned(frame)
    assert (found.settings.entity, found.settings.time) == ("who", "when")
    assert (found.dataset.names, found.name_columns) == (["r0", "r1", "r2", "r3"], ["name"])
    assert "Taking 'who' as the entity" in found.notes[0]
    assert "Tested: 480 of 480 rows, with 240 of 240 positives." in validation.describe()[-1]
    stated = assemble(found.settings, frame)
    assert stated.dataset.fingerprint == found.dataset.fingerprint
    assert stated.notes[:2] == ["The entity is 'who'.", "The period is 'when'."]


def test_a_panel_with_one_clashing_row_still_gets_its_roles_but_no_lags(random):
    frame = panel(random)
    frame = pd.concat([frame, frame[:1].assign(r0=9.0)], ignore_index=True)
    assembled, _ = planned(frame)
    assert (assembled.settings.entity, assembled.settings.time) == ("who", None)
    assert assembled.dataset.frequency == "year"
    with pytest.raises(InputError, match="1995"):
        planned(frame, lags=1)


def test_an_id_that_is_listed_as_a_feature_still_keeps_its_rows_together(random):
    assembled, validation = planned(panel(random), features=["r0", "who"])
    assert assembled.dataset.names == ["r0", "who"]
    assert are_apart(assembled.dataset.features["who"].to_numpy(), validation.outer_splits)


def test_a_stated_entity_that_is_blank_throughout_is_refused(random):
    with pytest.raises(InputError, match="Dropped 480 rows with no who"):
        planned(panel(random).assign(who=None), entity="who")


def test_spellings_of_an_id_are_one_entity():
    written = pd.Series(["001", "1", "1.0", "1", "First  Bank", "FIRST BANK", "FIRST BANK", "10", None])
    assert unify_entities(written).fillna("").tolist() == [*"1111", *["FIRST BANK"] * 3, "10", ""]


@pytest.mark.parametrize("classes", [0, 2])
@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda f, r: f.assign(who=f.who.where(r.random(len(f)) > 0.45)), id="many blank ids"),
        pytest.param(lambda f, r: f.assign(who=f.who + 0.5), id="ids with decimals"),
        pytest.param(
            lambda f, r: f.assign(who=f.who * 10 + f.when // 4, when=2010 + f.when % 4), id="new ids"
        ),
        pytest.param(
            lambda f, r: f.assign(branch=f.who * 10 + f.when // 2, when=2010 + f.when % 2), id="parent"
        ),
        pytest.param(lambda f, r: f.assign(q=f.when % 4 + 1, when=2010 + f.when // 4), id="year and quarter"),
        pytest.param(lambda f, r: f.drop(columns=["who", "when"]), id="no id at all"),
    ],
)
def test_rows_of_one_owner_stay_together_without_a_clean_key(random, spoil, classes):
    frame = panel(random, 90, 8, period="step", classes=classes).assign(when=lambda f: f.when - 1)
    assembled, validation = planned(spoil(frame, random))
    assert memory_score(assembled.dataset, validation.outer_splits) < CHANCE


def test_an_id_that_alone_remembers_the_target_is_the_entity(random):
    frame = panel(random, period=None).assign(r0=random.normal(size=480), y=lambda f: f.who < 30)
    assert planned(frame[["r0", "who", "y"]])[0].settings.entity == "who"


STEPS = np.arange(120)


@pytest.mark.parametrize(
    "columns",
    [
        {"t": pd.period_range("1984Q1", periods=120, freq="Q").astype(str)},
        {"t": pd.bdate_range("2020", periods=120)},
        {"t": STEPS},
        {"t": 1984 + STEPS / 4},
        {"t": [f"week {step}" for step in STEPS]},
        {"t": 2000 + STEPS // 12, "month": STEPS % 12 + 1},
    ],
)
def test_a_series_gets_forward_folds_in_any_row_order(random, columns):
    walks = pd.DataFrame(random.normal(size=(120, 4)).cumsum(axis=0), columns=[*"abcy"])
    assembled, validation = planned(walks.assign(**columns).sample(frac=1, random_state=0))
    step = pd.Series(STEPS, walks["a"])[assembled.dataset.features["a"]].to_numpy()
    assert assembled.dataset.entities is None
    assert "t" not in assembled.dataset.names
    assert all(step[train].max() < step[test].min() for train, test in validation.outer_splits)


def test_a_series_without_periods_goes_by_row_order_unless_the_study_says_otherwise(random):
    walks = pd.DataFrame(random.normal(size=(200, 4)).cumsum(axis=0), columns=[*"abcy"])
    assert planned(walks)[1].by_period
    assert not planned(walks, time=False)[1].by_period


@pytest.mark.parametrize("has_entity", [True, False])
@pytest.mark.parametrize("period", ["year", "quarter", "step", None])
@pytest.mark.parametrize("is_number", [True, False])
def test_a_target_that_follows_shocks_keeps_periods_apart(random, is_number, period, has_entity):
    frame, when = panel(random, 15, 24, "text", period), np.tile(np.arange(24), 15)
    level = random.normal(size=24)[when] + random.normal(0, 0.7, len(when))
    frame[["r0", "r1", "r2", "r3"]] = random.normal(size=(len(when), 4))
    frame = frame.assign(growth=random.normal(size=24)[when], y=level if is_number else level > 0)
    assembled, validation = planned(frame if has_entity else frame.drop(columns="who"))
    assert are_apart(assembled.dataset.features["growth"].to_numpy(), validation.outer_splits)


def test_a_feature_that_is_constant_within_periods_keeps_them_apart(random):
    frame = panel(random, 40, 9, classes=0)
    assert not planned(frame)[1].by_period
    _, validation = planned(frame.assign(rate=random.normal(size=9)[frame.when - 1995]))
    assert validation.by_period
    assert validation.describe()[0].startswith("'rate' is the same for all entities in a period")


@pytest.mark.parametrize("is_number", [True, False])
@pytest.mark.parametrize("kind", ["born", "born, U-shaped", "count", "score", "category", "code"])
def test_an_ordinary_column_with_a_real_effect_stays_a_feature(random, kind, is_number):
    born, group, count = (
        random.integers(1940, 2002, 800),
        random.integers(0, 35, 800),
        random.poisson(12, 800),
    )
    score = random.integers(300, 850, 800)
    column, effect = {
        "born": (born, born),
        "born, U-shaped": (born, abs(born - 1970)),
        "count": (count, count),
        "score": (score, score),
        "category": ([f"sector {at}" for at in group], random.normal(size=35)[group]),
        "code": (group, random.normal(size=35)[group]),
    }[kind]
    level = (effect - effect.mean()) / effect.std() + random.normal(0, 0.5, 800)
    frame = firms(random, 800).assign(x=column, age=2024 - born, y=level if is_number else level > 0.5)
    assert has_no_roles(planned(frame)[0])


@pytest.mark.parametrize("by", ["y", "r0"])
def test_a_sorted_table_is_no_series(random, by):
    frame = firms(random).assign(r1=lambda f: f.r0 + 0.2 * f.r1, y=lambda f: f.r0 + 0.3 * f.r2)
    assert planned(frame.sort_values(by).assign(line=range(400)))[0].dataset.periods is None


def test_german_credit_has_no_roles():
    assert has_no_roles(planned(load_builtin("german-credit"), target="credit_risk")[0])


@pytest.mark.parametrize("name", ["balance", "credit", "diabetes", "eps", "hmeq", "poland5", "taiwan"])
def test_real_cross_sections_keep_their_columns_and_folds_by_row(shared_data, name):
    frame = pd.read_parquet(shared_data.parent / "peers" / "tables" / f"{name}.parquet")
    assembled, validation = planned(frame)
    assert set(assembled.left_out) <= {"empty or constant"}
    assert "Outer folds: 5 by row" in validation.describe()[-1]
    groups = assembled.dataset.groups
    assert groups is None or groups.max() + 1 == len(frame.drop(columns="y").drop_duplicates())


def test_the_real_panel_of_failures_needs_only_its_target(shared_data):
    found = assemble(DataSettings(target="Failed during 2010Q2"), shared_data / "us_bank_failures.xlsx")
    assert (found.settings.entity, found.settings.time) == ("Cert Number", "Quarter")
    assert found.name_columns == ["Bank Name"]


def test_the_roles_are_found_among_hundreds_of_counts(random):
    counts = pd.DataFrame(random.poisson(20, (240, 150))).add_prefix("n")
    found, _ = planned(pd.concat([counts, panel(random, 60, 4, period="step")], axis=1))
    assert (found.settings.entity, found.settings.time, len(found.dataset.names)) == ("who", "when", 154)
