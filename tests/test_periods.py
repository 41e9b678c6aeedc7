from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tuner.data.periods import parse_periods
from tuner.errors import InputError


def labels(values, **settings):
    periods = parse_periods(pd.Series(values), **settings)
    return [periods.label(ordinal) for ordinal in periods.ordinals]


@pytest.mark.parametrize(
    ("label", "spellings"),
    [
        ("2008", [2008, 2008.0, "FY2008", "2008 [YR2008]", "2008-12-31", "31 Dec 2008", 20081231, 39813]),
        ("2008H2", ["2008H2", "2008-S2", "H2 2008", "2H08"]),
        ("2008Q1", ["2008Q1", "2008-q1", "2008 Q1", "Q1 2008", "Q1/08", "1Q08", 20081, "3/31/2008"]),
        ("2008-03", ["2008M3", "2008M03", "2008-M03", "2008-03", "03/2008", "Mar 2008", "Mar-08", 200803]),
        (
            "2008-03-14",
            ["14.03.2008", "3/14/08", "March 14, 2008", "2008-03-14T10:00:00Z", date(2008, 3, 14)],
        ),
    ],
)
def test_spellings(label, spellings):
    assert [labels([spelling])[0] for spelling in spellings] == [label] * len(spellings)


@pytest.mark.parametrize(
    ("rule", "frequency"),
    [
        ("YE", "year"),
        ("YS", "year"),
        ("YE-JUN", "year"),
        ("2QE", "half"),
        ("QE", "quarter"),
        ("BQE", "quarter"),
        ("QS", "quarter"),
        ("ME", "month"),
        ("BMS", "month"),
        ("W-FRI", "week"),
        ("D", "day"),
    ],
)
def test_dates_count_by_their_spacing_and_keep_their_gaps(rule, frequency):
    kept = [5, 0, 1, 2, 3, 8, 9]
    periods = parse_periods(pd.Series(pd.date_range("2015-01-01", periods=10, freq=rule)[kept]))
    assert periods.frequency == frequency
    assert (periods.ordinals - periods.ordinals.min()).tolist() == kept
    assert periods.ordinals.dtype == np.int64


def test_fiscal_years_that_differ_between_banks_are_years():
    days = ["2019-06-30", "2020-06-30", "2019-09-30", "2020-09-30", "2019-12-28", "2021-01-02"]
    assert labels(days, entities=pd.Series(list("aabbcc"))) == ["2019", "2020"] * 3


def test_months_that_end_quarters_are_quarters():
    assert labels(["12/2018", "03/2019"]) == ["2018Q4", "2019Q1"]
    assert labels(["12/2018", "03/2019"], frequency="month") == ["2018-12", "2019-03"]


def test_other_whole_numbers_are_steps():
    periods = parse_periods(pd.Series([1, 2, 2008]))
    assert (periods.frequency, periods.ordinals.tolist(), periods.span("2")) == ("step", [1, 2, 2008], (2, 2))


def test_day_and_month_are_never_guessed():
    with pytest.raises(InputError, match=r"'day'.*day_first"):
        parse_periods(pd.Series(["01/02/2020", "01/03/2020"], name="day"))
    assert labels(["01/02/2020", "01/03/2020"], day_first=True) == ["2020-02", "2020-03"]
    assert labels(["01/02/2020", "13/02/2020"], frequency="day") == ["2020-02-01", "2020-02-13"]


@pytest.mark.parametrize(
    ("values", "settings", "words"),
    [
        (["2008", "2008Q1"], {}, "different kinds"),
        (["2008Q5"], {}, "not a period"),
        (["2008-02-30"], {}, "not a period"),
        (["13/02/2020", "02/13/2020"], {}, "not a period"),
        ([2008, None], {}, "no period"),
        ([2008], {"frequency": "quarter"}, "whole year"),
        ([2008], {"frequency": "yearly"}, "Did you mean 'year'"),
    ],
)
def test_refusals(values, settings, words):
    with pytest.raises(InputError, match=words):
        labels(values, **settings)


def test_spans():
    quarters = parse_periods(pd.Series(["2009Q1"]))
    assert [quarters.label(end) for end in quarters.span(2020)] == ["2020Q1", "2020Q4"]
    assert quarters.span("2009Q3") == quarters.span(date(2009, 8, 1)) == (quarters.ordinals[0] + 2,) * 2
    assert parse_periods(pd.Series([2009])).span("2020-12-31") == (2020, 2020)


@given(
    st.dates(date(1900, 1, 1), date(2100, 1, 1)),
    st.sampled_from(["year", "half", "quarter", "month", "week", "day"]),
)
def test_labels_read_back(day, frequency):
    periods = parse_periods(pd.Series([day]), frequency=frequency)
    following = periods.ordinals[0] + 1
    assert periods.span(periods.label(following)) == (following, following)
