"""Copies of rows stay together, and nothing that is known only afterwards becomes a feature."""

import numpy as np
import pandas as pd
import pytest
from panels import are_apart, every_split, failing, firms, memory_score, panel, planned

from tuner.data.leaks import BLANKS, CATEGORIES
from tuner.errors import InputError


@pytest.fixture
def random():
    return np.random.default_rng(0)


def oversampled(frame):
    labelled = frame.assign(y=(np.arange(len(frame)) < 40).astype(int))
    return pd.concat([labelled, *[labelled[:40]] * 4], ignore_index=True)


@pytest.mark.parametrize(
    "ids",
    [
        lambda r: None,
        lambda r: np.arange(420),
        lambda r: r.choice(10**7, 420, replace=False),
        lambda r: [f"loan {n}" for n in range(420)],
        lambda r: r.random(420),
    ],
)
def test_copies_stay_in_one_fold_and_are_counted_whatever_their_ids(random, ids):
    assembled, validation = planned(oversampled(firms(random, 260)).assign(key=ids(random)))
    assert "Rows that repeat another row's features stay in its fold: 160." in assembled.notes
    assert are_apart(assembled.dataset.features["r0"].to_numpy(), every_split(validation))
    assert sum(len(test) for _, test in validation.outer_splits) == 420


@pytest.mark.parametrize("columns", [5, 8])
def test_copies_in_a_table_of_categories_do_not_flatter(random, columns):
    frame = oversampled(pd.DataFrame(random.choice(list("abc"), (260, columns))).add_prefix("c"))
    assembled, validation = planned(frame)
    assert memory_score(assembled.dataset, validation.outer_splits) < 0.2


def test_copies_with_a_little_noise_stay_together(random):
    frame = oversampled(firms(random, 260))
    frame.iloc[:, :4] += random.normal(0, 0.01, (420, 4))
    assert are_apart(np.r_[0:260, np.tile(np.arange(40), 4)], planned(frame)[1].outer_splits)


def test_a_few_categorical_columns_repeat_naturally_and_their_signal_survives(random):
    frame = pd.DataFrame(random.choice(list("abc"), (600, 3)), columns=[*"uvw"])
    assembled, validation = planned(frame.assign(y=(frame.u == "a") ^ (frame.v == "b")))
    assert assembled.dataset.groups is None
    assert memory_score(assembled.dataset, validation.outer_splits) == 1


def test_one_bank_under_two_ids_stays_in_one_fold(random):
    frame = panel(random, 40)
    assembled, validation = planned(pd.concat([frame, frame[:60].assign(who=lambda f: f.who + 500)]))
    assert are_apart(assembled.dataset.features["r0"].to_numpy(), validation.outer_splits)


def mistyped(column, cells=4):
    return pd.Series(column).where(np.arange(len(column)) >= cells, np.asarray(column)[::-1])


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda y, r: np.where(mistyped(y), r.lognormal(size=len(y)), np.nan), BLANKS),
        (lambda y, r: np.where(y, np.nan, r.lognormal(size=len(y))), BLANKS),
        (lambda y, r: np.where(y & (r.random(len(y)) < 0.7), r.lognormal(size=len(y)), np.nan), BLANKS),
        (lambda y, r: np.where(y, r.lognormal(size=len(y)), 0), BLANKS),
        (lambda y, r: np.where(mistyped(y, 9), "closed", "open"), CATEGORIES),
        (lambda y, r: mistyped(y, 9), CATEGORIES),
        (lambda y, r: np.where(y, r.choice([2, 5], len(y)), r.choice([1, 3, 9], len(y))), CATEGORIES),
        (
            lambda y, r: np.where(y, r.choice(list("abcdefg"), len(y)), r.choice(list("stuvwxyz"), len(y))),
            CATEGORIES,
        ),
    ],
)
def test_a_column_that_all_but_reproduces_the_target_is_left_out(random, make, reason):
    frame = firms(random)
    assert planned(frame.assign(after=make(frame.y, random)))[0].left_out == {reason: ["after"]}


def test_leaks_are_found_among_many_classes_and_in_bands_of_a_number(random):
    grade = random.integers(0, 8, 400)
    frame = firms(random).assign(
        y=[f"grade {at}" for at in grade],
        letter=mistyped(np.array(list("abcdefgh"))[grade]),
        recovery=np.where(grade == 7, random.random(400), np.nan),
    )
    assert planned(frame)[0].left_out == {CATEGORIES: ["letter"], BLANKS: ["recovery"]}
    frame = firms(random).assign(y=random.normal(size=400), band=lambda f: pd.qcut(f.y, 4, list("abcd")))
    assert planned(frame)[0].left_out == {CATEGORIES: ["band"]}


def test_strong_predictors_are_kept_and_a_numeric_one_is_named(random):
    frame = firms(random)
    frame = frame.assign(
        ratio=frame.y + random.random(400),
        rating=5 * frame.y + random.integers(1, 6, 400),
        sector=np.where(frame.y ^ (random.random(400) < 0.12), "a", "b"),
        patchy=frame.r1.where(random.random(400) < np.where(frame.y, 0.4, 0.9)),
    )
    assembled, _ = planned(frame)
    assert not assembled.left_out
    assert "almost perfectly: ratio, rating." in assembled.notes[0]


def test_a_category_with_a_large_effect_on_a_number_is_kept(random):
    kind = random.choice(["a", "b"], 400)
    assert not planned(firms(random).assign(kind=kind, y=5 * (kind == "a") + random.normal(size=400)))[
        0
    ].left_out


def test_a_listed_feature_is_kept_and_named(random):
    assembled, _ = planned(
        firms(random).assign(after=lambda f: f.r1.where(f.y == 1)), features=["r0", "after"]
    )
    assert assembled.dataset.names == ["r0", "after"]
    assert assembled.notes == [f"Kept because `features` lists them ({BLANKS}): after."]


@pytest.mark.parametrize("window", [1, 2, 4, 8])
def test_a_label_that_looks_ahead_gets_its_gap_and_no_unknown_lag(random, window):
    frame = failing(random, 120, 24, window).sample(frac=0.9, random_state=0)
    assembled, validation = planned(frame, lags={"y": [1, 2, 8]})
    period = assembled.dataset.periods.ordinals
    assert assembled.settings.known_after == assembled.dataset.gap == window
    assert assembled.lags == {"y": [lag for lag in (1, 2, 8) if lag >= window]}
    assert all(period[train].max() + window <= period[test].min() for train, test in validation.outer_splits)


def test_only_the_gap_keeps_a_window_label_at_chance(random):
    frame = failing(random, 400)
    outer = {"kind": "forward", "folds": 16, "separate_entities": False}
    for stated, low, high in (({"known_after": 0}, 0.2, 1), ({}, -0.1, 0.1)):
        assembled, validation = planned(frame, outer, **stated)
        assert low < memory_score(assembled.dataset, validation.outer_splits) < high


def test_shuffled_folds_keep_the_entities_of_a_window_label_apart(random):
    assembled, validation = planned(failing(random), {"kind": "kfold"})
    assert are_apart(assembled.dataset.entities, validation.outer_splits)


def test_a_window_is_recognised_where_entities_carry_on_but_a_lasting_state_is_not_one(random):
    frame = panel(random, 30, 40, period="quarter")
    crises = pd.Series(random.random(len(frame)) < 0.03).groupby(frame.who)
    ahead = sum(crises.shift(-step, fill_value=False) for step in (1, 2, 3)) > 0
    assert planned(frame.assign(y=ahead))[0].settings.known_after == 3
    state = pd.Series(random.random(len(frame)) < 0.15).groupby(frame.who).cumsum() % 2
    assert planned(frame.assign(y=state))[0].settings.known_after is None


def test_the_users_own_lag_of_a_window_label_and_a_cost_of_later_failure_are_left_out(random):
    frame = failing(random)
    banks = frame.groupby("who")["y"]
    frame = frame.assign(before=banks.shift(), cost=frame.r0.where(banks.transform("max") == 1))
    assert planned(frame)[0].dataset.names == ["r0", "r1", "r2", "r3"]


def test_a_stated_delay_also_holds_back_the_last_value(random):
    frame = panel(random, 10, 12, classes=0)
    dataset = planned(frame, horizon=1, known_after=2)[0].dataset
    earlier = frame.groupby("who")["y"].shift(2)[frame.when < 2006]
    assert dataset.gap == 3
    np.testing.assert_array_equal(dataset.about["last"], earlier)
    with pytest.raises(InputError, match="need `time`"):
        planned(firms(random), known_after=2)
