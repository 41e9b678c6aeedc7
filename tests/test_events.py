"""The label that events make, and that nothing after a fold's date reaches what it fits."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from panels import every_split, panel, planned

from tuner.data import sampling
from tuner.data.assembly import assemble
from tuner.data.builtin import load_builtin
from tuner.data.settings import DataSettings
from tuner.data.validation import default_metric
from tuner.errors import InputError

LABEL = {"target": "fails", "within": 2}
# Bank 1 fails in its seventh quarter and reports on; 2 merges; 3 fails too late for a closed window.
FAILURES = {1: "2002-08-15", 3: "2003-05-02", 4: "2001-05-20"}
POSITIVE = {("1", "2002Q1"), ("1", "2002Q2"), ("4", "2001Q1"), ("3", "2002Q4")}


@pytest.fixture
def reports():
    """Six banks from 2001Q1 to 2003Q2."""
    frame = panel(np.random.default_rng(0), 6, 10, period="date").drop(columns="y")
    return frame[(frame.who != 2) | (frame.when < "2002")]


def listed(tmp_path, failures):
    lines = [f"{bank:04},{day},FAILURE" for bank, day in failures.items()]
    (tmp_path / "list.csv").write_text("\n".join(["id,closed,kind", *lines, "0005,2002-02-01,ASSISTANCE"]))
    return {"path": str(tmp_path / "list.csv"), "entity": "id", "filter": {"kind": "FAILURE"}}


def positives(dataset):
    rows = dataset.about[dataset.strata == 1]
    return set(zip(rows["entity"], map(dataset.periods.label, rows["period"]), strict=True))


@pytest.mark.parametrize("source", ["list", "dates", "flag", "words"])
def test_a_list_a_column_of_dates_and_a_flag_give_the_same_label(tmp_path, reports, source):
    day = pd.to_datetime(reports.who.map(FAILURES))
    flag = day.dt.to_period("Q") == reports.when.dt.to_period("Q")
    columns = {"dates": day, "flag": flag.astype(int), "words": flag.map({True: "closed"})}
    if source == "list":
        dataset = planned(reports, **LABEL, events=listed(tmp_path, FAILURES))[0].dataset
    else:
        dataset = planned(reports.assign(fails=columns[source]), **LABEL)[0].dataset
    assert positives(dataset) == POSITIVE
    assert dataset.about.groupby("entity").size().tolist() == [6, 4, 8, 1, 8, 8]
    assert dataset.about["event_period"].notna().sum() == 15
    assert (dataset.names, dataset.gap) == (["r0", "r1", "r2", "r3"], 2)
    assert default_metric(dataset) == "average_precision"


def test_events_leavers_and_open_windows_are_told(tmp_path, reports):
    events = listed(tmp_path, FAILURES | {77: "2002-01-10", 78: "1988-01-10"}) | {"path": "list.csv"}
    assembled = assemble(DataSettings(**LABEL, events=events), reports, tmp_path)
    told = " ".join(assembled.notes)
    assert "3 matched an entity, and 1 did not (0077). 1 more are earlier or later" in told
    assert "Dropped 14 rows from their entity's event on" in told
    assert "open for 5 rows from 2003Q1 on" in told
    assert "as in a merger: 1." in told
    assert assembled.settings.events.date == "closed"


def test_a_list_that_runs_later_closes_more_windows_unless_the_study_stops_it(tmp_path, reports):
    events = listed(tmp_path, FAILURES | {6: "2003-11-07"})
    assert positives(planned(reports, **LABEL, events=events)[0].dataset) == {
        *POSITIVE,
        ("3", "2003Q1"),
        ("6", "2003Q2"),
    }
    assert positives(planned(reports, **LABEL, events=events, known_through="2003Q2")[0].dataset) == POSITIVE
    events["filter"]["closed"] = {"high": "2002-12-31"}
    dataset = planned(reports, **LABEL, events=events)[0].dataset
    assert dataset.periods.label(dataset.periods.ordinals.max()) == "2002Q2"


def test_a_flag_on_a_row_that_a_filter_drops_still_counts(reports):
    flag = (reports.who == 1) & (reports.when == "2002-09-30")
    frame = reports.assign(fails=flag, r0=reports.r0.mask(flag))
    assert positives(planned(frame, **LABEL, complete_rows=True)[0].dataset) == {
        ("1", "2002Q1"),
        ("1", "2002Q2"),
    }


@pytest.mark.parametrize(
    ("failures", "more", "message"),
    [
        ({77: "2002-01-10"}, {}, "name 0077; the table has 1, 2, 3"),
        ({1: "2002-08-15", 3: ""}, {"date": "closed"}, "'closed' is blank for 0003"),
        ({1: "2002"}, {"date": "closed"}, "'2002' does not say in which quarter"),
        ({1: "1999-01-10"}, {}, "no row has an event in its next 2 quarters"),
        (FAILURES, {"entity": "idd"}, "data.events: entity: the table has no column 'idd'"),
        (FAILURES, {"path": "absent.csv"}, "data.events: Cannot read"),
    ],
)
def test_a_list_that_cannot_label_the_table_is_refused(tmp_path, reports, failures, more, message):
    with pytest.raises(InputError, match=message):
        planned(reports, **LABEL, events=listed(tmp_path, failures) | more)


def test_a_flag_that_never_changes_is_refused(reports):
    with pytest.raises(InputError, match="does not say when the event came"):
        planned(reports.assign(fails=reports.who < 3), **LABEL)


@settings(max_examples=8)
@given(st.integers(0, 10**6), st.integers(1, 4), st.integers(10, 14))
def test_nothing_after_a_folds_date_changes_what_it_fits(seed, within, start):
    random = np.random.default_rng(seed)
    frame = panel(random, 80, 20, period="step").drop(columns="y")
    failed_in = random.geometric(0.04, 81) + 1
    later = frame.assign(r0=frame.r0.where(frame.when <= start, 50.0))
    later = later[(later.when <= start) | (random.random(len(later)) < 0.7)]
    moved = np.where(failed_in > start, start + random.geometric(0.1, 81), failed_in)

    def fitted_on(reports, failed_in):
        stated = {"target": "fails", "within": within, "changes": [1], "lags": 1, "known_through": 20}
        assembled, validation = planned(
            reports.assign(fails=failed_in[reports.who]), {"kind": "holdout", "test_from": start}, **stated
        )
        dataset, [(train, _)] = assembled.dataset, validation.outer_splits
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sampling, "LONG_TABLE", 100)
            patch.setattr(sampling, "FEWEST_NEGATIVES", 50)
            patch.setattr(sampling, "NEGATIVES_PER_POSITIVE", 1)
            sample = sampling.thinned(dataset, train, 0)
        rows = np.column_stack([dataset.features, dataset.strata, sample.weights])
        return [
            rows[part] for part in (sample.rows, *(p for split in validation.inner_splits(0) for p in split))
        ]

    for first, second in zip(fitted_on(frame, failed_in), fitted_on(later, moved), strict=True):
        np.testing.assert_array_equal(first, second)


def test_the_simulated_crisis_has_a_wave_of_failures_and_forward_folds_with_the_gap():
    events = {"builtin": "simulated-failure-list", "filter": {"RESTYPE": "FAILURE"}}
    assembled, validation = planned(
        load_builtin("simulated-call-reports"), target="fails", within=4, events=events
    )
    period = assembled.dataset.periods.ordinals
    assert load_builtin("simulated-failure-list")["FAILDATE"].dt.year.between(2009, 2011).mean() > 0.7
    assert "with a gap of 4 quarters, entities recur" in validation.describe()[-1]
    assert all(period[train].max() + 4 <= period[test].min() for train, test in every_split(validation))


def real_study(shared_data, reports, **more):
    path = str(shared_data / "panels" / "fdic_failures.csv")
    events = {"path": path, "entity": "CERT", "date": "FAILDATE", "filter": {"RESTYPE": "FAILURE"}}
    return planned(reports, target="fails", within=4, events=events, **more)


def test_the_real_files_give_508_positive_reports_of_162_banks(shared_data):
    dataset = real_study(shared_data, shared_data / "panels" / "us_call_reports.parquet")[0].dataset
    banks = dataset.about["entity"][dataset.strata == 1]
    assert (len(dataset), len(dataset.names), len(banks), banks.nunique()) == (236_125, 17, 508, 162)


def test_what_was_known_at_the_end_of_2013_makes_a_study(shared_data):
    reports = pd.read_parquet(shared_data / "panels" / "us_call_reports.parquet")
    assembled, validation = real_study(shared_data, reports[reports.REPDTE < "2014"], known_through="2013Q4")
    dataset = assembled.dataset
    assert (dataset.periods.label(dataset.periods.ordinals.max()), dataset.strata.sum()) == ("2012Q4", 291)
    assert [dataset.strata[test].sum() for _, test in validation.outer_splits] == [36, 30, 24]
    assert min(dataset.strata[rows].sum() for split in every_split(validation) for rows in split) >= 10
