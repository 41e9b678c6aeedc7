"""Tables as analysts save them: periods and ids in two columns, oversampled rows, partial leaks."""

import numpy as np
import pandas as pd
import pytest
from panels import are_apart, failing, firms, memory_score, panel, planned

from tuner.data.assembly import assemble
from tuner.data.new_rows import RowReader
from tuner.data.row_schema import describe_rows
from tuner.data.settings import DataSettings
from tuner.errors import InputError


@pytest.fixture
def random():
    return np.random.default_rng(0)


def in_two_columns(frame, spell):
    year, quarter = frame["when"].str[:4].astype(int), frame["when"].str[-1].astype(int)
    return frame.drop(columns="when").assign(Año=year, part=quarter.map(spell))


@pytest.mark.parametrize(
    "spell",
    [int, "Q{}".format, lambda quarter: 3 * quarter, {1: "Mar", 2: "Jun", 3: "Sep", 4: "Dec"}],
    ids=["number", "text", "month", "month name"],
)
def test_a_period_in_two_columns_gives_the_dataset_of_one_column(random, spell):
    frame = failing(random, 100)
    whole, _ = planned(frame, lags=1)
    split, _ = planned(in_two_columns(frame, spell), lags=1)
    assert split.settings.time_from.columns == ["Año", "part"]
    assert split.dataset.known_after == 4
    pd.testing.assert_frame_equal(split.dataset.about, whole.dataset.about)
    pd.testing.assert_frame_equal(split.dataset.features[whole.dataset.names], whole.dataset.features)
    assert "Año" not in split.dataset.names


def test_new_rows_get_their_period_from_the_same_two_columns(random):
    frame = in_two_columns(failing(random, 100), int)
    assembled, _ = planned(frame, lags=1)
    assert assemble(assembled.settings, frame).dataset.fingerprint == assembled.dataset.fingerprint
    reader = RowReader(describe_rows(assembled).only(["r0 (t-1)"]))
    np.testing.assert_array_equal(
        reader.read(frame).features["r0 (t-1)"], assembled.dataset.features["r0 (t-1)"]
    )
    with pytest.raises(InputError, match="lacks 'Año'"):
        reader.read(frame.drop(columns="Año"))
    with pytest.raises(InputError, match="time_from: the table has no column 'Año'"):
        assemble(assembled.settings, frame.drop(columns="Año"))


def test_a_shuffled_series_by_year_and_month_is_walked_forward(random):
    frame = pd.DataFrame(random.normal(size=(120, 3)).cumsum(axis=0), columns=["a", "b", "y"])
    frame = frame.assign(year=2000 + frame.index // 12, month=frame.index % 12 + 1)
    assembled, validation = planned(frame.sample(frac=1, random_state=0))
    assert validation.by_period
    assert assembled.dataset.frequency == "month"


def test_a_rating_from_1_to_4_beside_years_is_no_quarter(random):
    frame = panel(random).assign(rating=lambda frame: random.integers(1, 5, len(frame)))
    assert planned(frame)[0].settings.time == "when"


def test_a_label_that_looks_ahead_is_recognised_despite_restated_reports(random):
    frame = failing(random)
    restated = frame[::500].assign(r0=9.0)
    assert planned(pd.concat([frame, restated], ignore_index=True))[0].dataset.gap == 4


@pytest.mark.parametrize(
    "hide",
    [
        lambda who, when: {"country": "C" + (who // 15).astype(str), "number": who % 15, "year": when},
        lambda who, when: {"country": "C" + (who // 15).astype(str), "number": who % 15},
        lambda who, when: {"key": "B" + who.astype(str) + "_" + when.astype(str)},
        lambda who, when: {"key": when.astype(str) + "/" + who.astype(str) + "x"},
    ],
    ids=["two columns and a year", "two columns", "start of a key", "end of a key"],
)
def test_an_id_that_no_one_column_holds_keeps_its_rows_together(random, hide):
    frame = panel(random, 120, 5)
    frame[["r0", "r1", "r2", "r3"]] += random.normal(0, 0.4, (600, 4))
    who = frame["who"] - 1
    _, validation = planned(frame.drop(columns=["who", "when"]).assign(**hide(who, frame["when"])))
    assert are_apart(who.to_numpy(), validation.outer_splits)


@pytest.mark.parametrize("decimals", [1, 6])
def test_a_country_s_growth_in_a_panel_of_banks_keeps_periods_apart(random, decimals):
    frame = panel(random, 120, 12)
    cell = (frame["who"] % 10, pd.factorize(frame["when"])[0])
    in_crisis = random.permuted(np.tile(np.arange(10) < 4, (12, 1)), axis=1).T  # as many in each year
    frame["y"] = (random.random(len(frame)) < np.where(in_crisis, 0.8, 0.05)[cell]).astype(int)
    assert not planned(frame)[1].by_period
    assert planned(frame.assign(growth=random.normal(size=(10, 12)).round(decimals)[cell]))[1].by_period


def test_two_categories_that_act_together_are_no_id(random):
    one, other = random.integers(0, 8, (2, 800))
    frame = firms(random, 800).assign(one=one, other=other, y=(one + other) % 2)
    assert planned(frame)[0].dataset.groups is None


def test_rows_made_up_between_others_are_dropped(random):
    real = pd.DataFrame(random.normal(size=(260, 5))).add_prefix("r").assign(y=(np.arange(260) < 40) * 1)
    rare = real.to_numpy()[:40]
    closest = np.linalg.norm(rare[:, None] - rare, axis=2).argsort(axis=1)
    start, share = random.integers(0, 40, 180), random.uniform(0.05, 0.95, (180, 1))
    made = share * rare[start] + (1 - share) * rare[closest[start, random.integers(1, 6, 180)]]
    frame = pd.concat([real, pd.DataFrame(made, columns=real.columns)], ignore_index=True).round(6)
    assembled, validation = planned(frame)
    kept = assembled.dataset.features
    pd.testing.assert_frame_equal(kept[:260], real.drop(columns="y").round(6))
    assert len(kept) < 265
    assert memory_score(assembled.dataset, validation.outer_splits) < 0.2
    assert len(planned(frame, entity=False)[0].dataset) == len(frame)


def test_dormant_accounts_of_one_class_are_not_made_up(random):
    frame = firms(random).assign(y=np.arange(400) % 2)
    frame.loc[(frame["y"] == 1) & (frame.index < 200), ["r1", "r2", "r3"]] = 0
    assert len(planned(frame)[0].dataset) == 400


@pytest.mark.parametrize(
    ("covered", "values", "filler"),
    [
        (0.8, np.linspace(1, 9, 999), np.nan),
        (1.0, [f"Acquirer {number}" for number in range(70)], "none of them"),
        (1.0, range(2008, 2014), 9999),
    ],
    ids=["most failures have a cost", "acquirer", "year of closing"],
)
def test_a_column_that_is_filled_after_the_event_is_left_out(random, covered, values, filler):
    frame = firms(random)
    filled = (frame["y"] == 1) & (random.random(400) < covered)
    filled[frame.index[frame["y"] == 0][:3]] = True
    frame["after"] = np.where(filled, random.choice(values, 400), filler)
    assert planned(frame)[0].dataset.names == ["r0", "r1", "r2", "r3"]


def test_blanks_that_say_whether_there_was_a_loss_are_left_out(random):
    frame = firms(random)
    frame["y"] = frame["y"] * random.lognormal(size=400)
    frame["recovered"] = np.where(frame["y"] > 0, random.random(400), np.nan)
    assert "recovered" not in planned(frame)[0].dataset.names


def test_many_amounts_that_look_like_ids_are_not_selected_by_the_target(random):
    frame = pd.DataFrame(100_000 + random.choice(800_000, (100, 60), replace=False)).add_prefix("amount")
    assembled = assemble(DataSettings(target="y"), frame.assign(y=random.integers(0, 2, 100)))
    assert assembled.dataset.names == list(frame)


@pytest.mark.parametrize(("event", "other"), [("failed", "ok"), ("Bankrupt", "Non-bankrupt"), ("yes", "no")])
def test_a_matched_sample_has_its_event_as_the_positive_class(random, event, other):
    assert planned(firms(random).assign(y=[event, other] * 200))[0].dataset.classes == [other, event]


def test_an_id_that_is_said_to_be_no_entity_does_not_become_the_period(random):
    frame = panel(random, period=None)
    frame["r0"] = frame.groupby("who")["r0"].transform("first")
    assert planned(frame, entity=False)[0].dataset.periods is None
