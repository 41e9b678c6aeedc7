import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from tuner.data.options import TableOptions
from tuner.data.reshape import relayout, reshape
from tuner.errors import InputError
from tuner.tables.reading import Table, read_table

PANEL = pd.DataFrame(
    {
        "bank": ["A", "A", "B", "B"],
        "year": [2008, 2009, 2008, 2009],
        "roa": [1.0, 2.0, 3.0, np.nan],
        "npl": [5.0, 6.0, 7.0, 8.0],
    }
)
LONG = PANEL.melt(["bank", "year"], var_name="code")
WIDE = LONG.pivot(index=["bank", "code"], columns="year", values="value").reset_index()


def shaped(frame, columns=None, step=None, **settings):
    table, options = read_table(frame), TableOptions(**settings)
    if step:
        return step(table, options, entity="bank", time="year")
    return reshape(table, options, entity="bank", time="year", columns=columns)


@pytest.mark.parametrize("step", [None, relayout])
@pytest.mark.parametrize("frame", [PANEL, LONG, WIDE], ids=["panel", "long", "wide"])
def test_every_layout_gives_the_panel(frame, step):
    result = shaped(frame, step=step, periods_as_columns=True, indicator="code")
    assert_frame_equal(result.frame, PANEL, check_like=True)


def test_one_series_with_years_as_columns():
    frame = WIDE[WIDE["code"] == "roa"].drop(columns="code")
    assert_frame_equal(shaped(frame, periods_as_columns=True, value="roa").frame, PANEL.drop(columns="npl"))


def test_nothing_asked_changes_nothing():
    table = Table(PANEL)
    assert reshape(table, TableOptions(), entity="bank", time="year", columns=None) is table


def test_columns_of_the_entity_stay_and_those_of_the_series_go():
    frame = LONG.assign(failed=LONG["bank"].map({"A": "No", "B": "Yes"}), title=LONG["code"].str.upper())
    result = shaped(frame, indicator="code")
    assert result.frame["failed"].tolist() == ["No", "No", "Yes", "Yes"]
    assert "title" not in result.frame
    assert "'title'" in result.notes[-1]


@pytest.mark.parametrize("step", [None, relayout])
def test_a_filter_chooses_between_clashing_series(step):
    frame = pd.concat([LONG.assign(unit="percent"), LONG.assign(unit="euro", value=0.0)])
    with pytest.raises(InputError, match=r"A, 2008, roa \(value: 1.0, 0.0; unit: percent, euro\)"):
        shaped(frame, step=step, indicator="code")
    result = shaped(frame, step=step, indicator="code", filter={"unit": "percent"})
    assert_frame_equal(result.frame[list(PANEL)], PANEL)


def test_frequency_chooses_among_mixed_periods():
    frame = pd.concat([LONG.astype({"year": str}), LONG.assign(year=LONG["year"].astype(str) + "Q4")])
    result = shaped(frame, indicator="code", frequency="quarter")
    assert result.frame["year"].tolist() == ["2008Q4", "2009Q4"] * 2


def test_two_generations_of_codes_share_a_name():
    rename = {"roa": "ROA", "roa_new": "ROA", "Bank Name": "bank"}
    both = LONG.assign(code=LONG["code"].mask((LONG["code"] == "roa") & (LONG["year"] == 2009), "roa_new"))
    for frame in (LONG, both.rename(columns={"bank": "Bank Name"})):
        assert shaped(frame, indicator="code", rename=rename).frame["ROA"].tolist()[:3] == [1, 2, 3]


@pytest.mark.parametrize(
    ("settings", "npl"),
    [
        ({"filter": {"bank": "B"}}, [7, 8]),
        ({"filter": {"bank": ["A", "Z"], "year": 2009}}, [6]),
        ({"filter": {"roa": {"low": 2}}}, [6, 7]),
        ({"filter": {"npl": [5, 8]}}, [5, 8]),
        ({"filter": {"year": {"high": "2008-12-31"}}}, [5, 7]),
        ({"exclude_periods": [2008, 2020]}, [6, 8]),
        ({"max_missing": 0.2}, [5, 6]),
        ({"complete_rows": True}, [5, 6, 7]),
    ],
)
def test_dropped_rows_are_counted(settings, npl):
    result = shaped(PANEL, **settings)
    assert result.frame["npl"].tolist() == npl
    assert sum(int(note.split()[1]) for note in result.notes if note.startswith("Dropped")) == 4 - len(npl)
    assert result.frame.index.tolist() == list(range(len(npl)))
    assert len(shaped(PANEL, step=relayout, **settings).frame) == 4


def test_only_the_given_columns_count_as_missing():
    assert len(shaped(PANEL, ["npl"], max_missing=0, complete_rows=True).frame) == 4
    assert len(shaped(PANEL, max_missing=0.25).frame) == 4


def test_a_year_excludes_its_quarters():
    frame = PANEL.assign(year=["2008Q4", "2009Q1", "2008Q1", "2009Q2"])
    assert shaped(frame, exclude_periods=[2008, "2009Q2"]).frame["year"].tolist() == ["2009Q1"]


def test_copies_are_dropped_and_conflicts_refused():
    result = shaped(pd.concat([PANEL, PANEL.tail(1)]))
    assert_frame_equal(result.frame, PANEL)
    assert "1 row" in result.notes[0]
    with pytest.raises(InputError, match=r"A, 2008Q1 \(roa: 1.0, 2.0"):
        shaped(PANEL.assign(year=["2008Q1", "Q1 2008", "2008Q1", "2008Q2"]))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"rename": {"rao": "ROA"}}, "Did you mean 'roa'"),
        ({"rename": {"roa": "npl"}}, "values differ"),
        ({"filter": {"bnk": "A"}}, "Did you mean 'bank'"),
        ({"filter": {"bank": "Z"}}, "no row has 'Z'"),
        ({"filter": {"roa": "high"}}, "holds numbers"),
        ({"filter": {"bank": {"low": 1}}}, "holds text"),
        ({"exclude_periods": [2008, 2009]}, "No rows are left"),
        ({"indicator": "bank", "value": "amount"}, "no column 'amount'"),
    ],
)
def test_refusals(settings, words):
    with pytest.raises(InputError, match=words):
        shaped(PANEL, **settings)


def test_a_stray_word_is_not_lost_in_the_layout():
    frame = pd.DataFrame({"bank": list("ABC"), "2008": [1, 2, "secret"], "2009": [1, 2, 3]})
    with pytest.raises(InputError, match="'secret' on row 3"):
        shaped(frame, periods_as_columns=True)


def real_panel(path, entity, columns=None, **settings):
    table = reshape(read_table(path), TableOptions(**settings), entity=entity, time="year", columns=columns)
    return table.frame.set_index([entity, "year"])


def test_the_imf_portal(shared_data):
    path = shared_data / "exports/imf_fsi_wide.csv"
    layout = {"periods_as_columns": True, "indicator": "Indicator Code", "rename": {"FSLS_PT": "LASTL"}}
    years = real_panel(path, "Country Name", **layout)
    quarters = real_panel(path, "Country Name", **layout, frequency="quarter")
    assert years.loc[("Brazil", 2005), "LASTL"] == 299.947244873689
    assert quarters.loc[("Brazil", "2005Q1"), "LASTL"] == 305.088004988324


def test_the_world_bank(shared_data):
    path = shared_data / "exports/worldbank_wdi_wide.csv"
    panel = real_panel(path, "Country Code", periods_as_columns=True, indicator="Indicator Code")
    assert panel.loc[("ABW", 1986), "FS.AST.PRVT.GD.ZS"] == 39.4643250688705

    columns = [f"gfddsi0{n}" for n in "123567"] + [f"gfddei0{n}" for n in "13567"]
    rows = {"region": "Europe & Central Asia", "year": {"low": 2008, "high": 2017}}
    path = shared_data / "exports/worldbank_gfdd_2019.xlsx"
    assert len(real_panel(path, "iso3", columns, filter=rows, max_missing=0)) == 24 * 10
