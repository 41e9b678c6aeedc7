"""Periods, entities, windows and copies of the target that nothing in the study names."""

import numpy as np
import pandas as pd
import pytest
from panels import are_apart, firms, memory_score, panel, planned

from tuner.data.leaks import BLANKS, CATEGORIES, COPY
from tuner.data.new_rows import RowReader
from tuner.data.periods import parse_periods
from tuner.data.row_schema import describe_rows
from tuner.errors import InputError


@pytest.fixture
def random():
    return np.random.default_rng(0)


def loans(random, waves=18):
    """Defaults follow a shock in each wave. Growth is unrelated, but gives the wave away."""
    wave = random.permutation(np.arange(30 * waves) % waves)
    rate = random.permutation(np.resize([0.05, 0.8], waves))
    growth, defaults = random.normal(size=waves).round(3), random.random(len(wave)) < rate[wave]
    return firms(random, len(wave)).assign(growth=growth[wave], y=defaults.astype(int)), wave


@pytest.mark.parametrize(
    "spell", ["Periodo {}".format, "第{}期".format, lambda at: f"ronda {at % 3} de {2001 + at // 3}", int]
)
def test_numbered_waves_that_growth_gives_away_are_walked_forward(random, spell):
    frame, wave = loans(random)
    assembled, validation = planned(frame.assign(w=[spell(at) for at in wave]))
    assert "w" not in assembled.dataset.names
    assert assembled.dataset.groups is None
    assert all(wave[train].max() < wave[test].min() for train, test in validation.outer_splits)


@pytest.mark.parametrize(
    "more",
    [
        lambda wave, random: {},
        lambda wave, random: {"w": [chr(65 + at) for at in wave]},
        lambda wave, random: {"bank": [f"B{at}" for at in random.integers(0, 60, len(wave))]},
    ],
    ids=["no label", "no numbers", "beside an entity"],
)
def test_waves_without_an_order_are_kept_apart(random, more):
    frame, wave = loans(random, 12)
    columns = more(wave, random)
    _, validation = planned(frame.assign(**columns), entity="bank" if "bank" in columns else None)
    assert are_apart(wave, validation.outer_splits)


def test_grades_with_a_rate_and_numbered_sectors_stay_categories(random):
    grade, sector = random.integers(0, 9, (2, 900))
    risk = grade / 16 + random.choice([0, 0.45], 9)[sector]
    frame = firms(random, 900).assign(
        grade=[f"G{at}" for at in grade], rate=2.5 + 0.7 * grade, sector=[f"sector {at}" for at in sector]
    )
    dataset = planned(frame.assign(y=random.random(900) < risk))[0].dataset
    assert dataset.names[-3:] == ["grade", "rate", "sector"]
    assert dataset.groups is None
    assert dataset.periods is None


def test_numbered_labels_are_steps_unless_their_numbers_jump():
    assert list(parse_periods(pd.Series(["ola 10", "Ola 9", "ola 8"])).ordinals) == [10, 9, 8]
    with pytest.raises(InputError, match="not a period"):
        parse_periods(pd.Series(["ola 99", "ola 00", "ola 01"]))


@pytest.mark.parametrize("rows", [40, 600])
def test_any_monotone_function_of_the_target_is_a_copy_and_a_strong_predictor_is_kept(random, rows):
    level = random.normal(size=rows)
    copies = {"log": level, "coarse": level.round(), "inverse": np.exp(-level).round(2)}
    frame = firms(random, rows).assign(y=np.exp(level).round(3), real=level + random.normal(0, 0.05, rows))
    assembled, _ = planned(frame.assign(**copies))
    assert assembled.left_out == {COPY: list(copies)}
    assert "almost perfectly: real." in assembled.notes[1]


def test_a_count_that_nearly_fixes_the_target_and_another_trend_are_no_copies(random):
    count = random.integers(0, 15, 400)
    frame = firms(random).assign(count=count, y=3 * count + random.normal(0, 0.3, 400))
    assert not planned(frame)[0].left_out
    trends = pd.DataFrame(random.uniform(0.5, 2, (80, 2)).cumsum(axis=0), columns=["prices", "y"])
    assert planned(trends.assign(year=range(1940, 2020), log=np.log(trends.y)))[0].left_out == {COPY: ["log"]}


@pytest.mark.parametrize(
    ("rows", "positives", "wrong", "is_leak"),
    [(60, 20, 3, True), (60, 8, 3, True), (40, 12, 2, True), (60, 24, 6, False), (600, 240, 36, False)],
)
def test_a_status_may_have_a_few_slips_in_a_small_table(random, rows, positives, wrong, is_leak):
    label = np.arange(rows) < positives
    status = np.where(label ^ (np.arange(rows) >= rows - wrong), "closed", "open")
    left_out = planned(firms(random, rows).assign(y=label, status=status))[0].left_out
    assert left_out == ({CATEGORIES: ["status"]} if is_leak else {})


def flows(random, count=40, periods=24, carried=0.0):
    """A panel with a quarterly flow `now`, which carries on a share of the last."""
    frame = panel(random, count, periods, period="quarter")
    values = random.normal(size=(periods, count))
    for at in range(1, periods):
        values[at] += carried * values[at - 1]
    return frame.assign(now=values.T.ravel())


def summed(frame, steps):
    return sum(frame.groupby("who")["now"].shift(-step) for step in steps)


@pytest.mark.parametrize(("window", "carried", "count"), [(2, 0, 40), (4, 0, 40), (4, 0.9, 40), (8, 0, 40)])
def test_a_sum_over_later_periods_gets_its_gap_and_no_unknown_lag(random, window, carried, count):
    frame = flows(random, count, 30, carried)
    frame = frame.assign(y=summed(frame, range(1, window + 1))).dropna()
    frame = frame.assign(before=frame.groupby("who")["y"].shift()).sample(frac=0.95, random_state=0)
    assembled, _ = planned(frame, lags={"y": [1, 8]})
    assert assembled.settings.known_after == window
    assert assembled.lags == {"y": [8]}
    assert "before" not in assembled.dataset.names


def test_a_later_value_of_a_column_is_known_later(random):
    frame = flows(random, carried=0.8)
    dataset = planned(frame.assign(y=summed(frame, [4])), lags=1)[0].dataset
    assert dataset.known_after == 4
    assert "now" in dataset.names


def test_a_window_keeps_its_lags_only_where_something_shows_that_it_trails(random):
    frame = flows(random)
    frame = frame.assign(y=summed(frame, range(-3, 1)))
    bare = frame.drop(columns="now")
    assert planned(frame.dropna(), lags=1)[0].lags["y"] == [1]  # it sums a column
    assert planned(bare, lags=1)[0].lags["y"] == [1]  # it starts blank
    assert planned(bare.dropna(), horizon=1)[0].dataset.gap == 1
    assert planned(bare.dropna(), lags=1, known_after=0)[0].lags["y"] == [1]
    assert planned(bare.dropna(), lags=1)[0].dataset.known_after == 4


@pytest.mark.parametrize(("carried", "season"), [(0.4, 0), (0.9, 0), (1, 0), (0.5, 2)])
def test_persistence_and_seasons_are_no_window(random, carried, season):
    frame = flows(random, carried=carried)
    seasons = random.normal(0, season, (40, 4))[frame.who - 1, frame.index % 4]
    assert planned(frame.assign(y=frame.pop("now") + seasons), lags=1)[0].lags["y"] == [1]


@pytest.mark.parametrize(
    ("noise", "order"), [(0.15, "shuffled"), (0.25, "shuffled"), (0.5, "who"), (0.5, "when")]
)
def test_a_noisy_panel_without_ids_does_not_flatter_and_its_signal_survives(random, noise, order):
    frame = panel(random, 150, 5).assign(shuffled=random.random(750))
    frame["r4"] = random.normal(size=150)[frame.who - 1]
    frame[["r0", "r1", "r2", "r3", "r4"]] += random.normal(0, noise, (750, 5))
    real = frame.groupby("who")["r0"].transform("mean") > 0
    for label, low, high in ((frame.y, -0.15, 0.15), (real, 0.4, 1)):
        rows = (
            frame.assign(y=label).sort_values(order, kind="stable").drop(columns=["who", "when", "shuffled"])
        )
        assembled, validation = planned(rows)
        assert low < memory_score(assembled.dataset, validation.outer_splits) < high


def test_independent_rows_get_no_blocks_however_the_target_winds(random):
    frame = firms(random, 600)
    for target in (frame.r0 * frame.r1 > 0, np.sin(3 * frame.r0)):
        assert planned(frame.assign(y=target).sort_values("r0"))[0].dataset.groups is None


def test_new_rows_carry_ids_and_names_but_no_amounts(random):
    frame = firms(random).assign(
        number=range(7000, 7400),
        name=[f"Firm {at}" for at in range(400)],
        assets=random.lognormal(14, 1.5, 400).round(),
    )
    reader = RowReader(describe_rows(planned(frame, features=["r0"])[0]))
    new = frame[:30].assign(loans=random.lognormal(12, 1.5, 30).round(), ticket=range(30))
    assert list(reader.read(new).keys) == ["number", "name", "ticket"]


def test_columns_of_pure_noise_do_not_hide_a_panel_without_ids(random):
    frame = panel(random, 120, 5).sample(frac=1, random_state=0)
    frame[["n0", "n1"]] = random.normal(size=(600, 2))
    assembled, validation = planned(frame.drop(columns=["who", "when"]))
    assert memory_score(assembled.dataset, validation.outer_splits) < 0.15


@pytest.mark.parametrize(
    "spell",
    [lambda at: f"{1980 + at // 4}-{['I', 'II', 'III', 'IV'][at % 4]}", lambda at: 15 * 10**8 + at**2 + at],
    ids=["year and word", "time stamp"],
)
def test_a_shuffled_series_whose_labels_no_calendar_reads_is_walked_forward(random, spell):
    frame = pd.DataFrame(random.normal(size=(160, 4)).cumsum(axis=0), columns=[*"abcy"])
    assert planned(frame.assign(at=frame.index.map(spell)).sample(frac=1, random_state=0))[1].by_period


@pytest.mark.parametrize(
    ("label", "known_after"),
    [
        (lambda left, who: np.where(left > 4, "alive", np.where(who % 2, "failed", "merged")), 4),
        (lambda left, who: np.where(left > 4, 0, who / 7), 4),
        (lambda left, who: left.clip(max=12), 11),
    ],
    ids=["kind of exit", "loss", "countdown"],
)
def test_other_labels_of_a_coming_exit_look_ahead_too(random, label, known_after):
    frame = panel(random, 100, 20, period="quarter")
    left = random.geometric(0.03, 100)[frame.who - 1] - np.arange(2000) % 20
    assembled, _ = planned(frame.assign(y=label(left, frame.who))[left > 0], lags=1)
    assert assembled.dataset.known_after == known_after
    assert "y" not in assembled.lags


def test_a_status_with_blanks_and_the_sign_of_the_target_are_left_out(random):
    frame = firms(random)
    status = np.where(frame.y ^ (frame.index < 3), "closed", "open")
    assert planned(frame.assign(status=pd.Series(status).where(frame.r1 < 0.5)))[0].left_out
    assert planned(frame.assign(y=frame.pop("r1"), loss=lambda f: 1 * (f.y < 0)))[0].left_out == {
        CATEGORIES: ["loss"]
    }


def test_an_amount_that_repeats_only_in_the_common_class_is_no_entity(random):
    label = np.arange(600) < 60
    amount = np.where(label, random.integers(10**3, 10**6, 600), random.integers(0, 900, 600))
    assert planned(firms(random, 600).assign(y=label, amount=amount))[0].settings.entity is None


def test_a_series_gets_no_blocks():
    for seed in range(4):
        walks = np.random.default_rng(seed).normal(size=(160, 5)).cumsum(axis=0)
        frame = pd.DataFrame(walks, columns=[*"abcdy"]).assign(step=range(160))
        assert planned(frame)[0].dataset.groups is None


def test_a_quarters_growth_beside_daily_dates_keeps_quarters_apart(random):
    frame, wave = loans(random, 24)
    days = pd.Timestamp("2010-01-01") + pd.to_timedelta(91 * wave + random.integers(0, 91, len(wave)), "D")
    assert are_apart(wave, planned(frame.assign(issued=days))[1].outer_splits)


def test_years_with_several_figures_each_are_no_ids(random):
    frame = panel(random, 30, 30)[["who", "when", "r0", "y"]]
    frame[["growth", "inflation", "rate"]] = random.normal(size=(30, 3))[frame.when - 1995]
    settings = planned(frame)[0].settings
    assert (settings.entity, settings.time) == ("who", "when")


def test_a_ratio_that_some_failures_omit_is_kept_and_a_figure_that_only_some_have_is_not(random):
    failed = np.arange(400) < 120
    some = failed & (np.arange(400) % 3 == 0)
    growth, cost = random.normal(size=(2, 400))
    frame = firms(random, 400).assign(
        growth=np.where(some, np.nan, growth), cost=np.where(some, cost, np.nan), y=failed.astype(int)
    )
    assert planned(frame.sample(frac=1, random_state=0))[0].left_out == {BLANKS: ["cost"]}
