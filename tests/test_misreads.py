"""Cells and headers that are easy to misread give the right value, or a message that names the cause."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from tuner.data.assembly import assemble
from tuner.data.options import TableOptions
from tuner.data.periods import parse_periods
from tuner.data.reshape import reshape
from tuner.data.settings import DataSettings
from tuner.tables.reading import read_table

PANEL = pd.DataFrame(
    {"Bank": list("AABB"), "year": [2019, 2020] * 2, "ROA": [1.5, 2.5, 5.5, 6.5], "NPL": [3.0, 4, 7, 8]}
)
BY_YEAR, BY_NAME = "A,1.5,3,2.5,4\nB,5.5,7,6.5,8\n", "A,1.5,2.5,3,4\nB,5.5,6.5,7,8\n"
HEADERS = {
    "years above": ",2019,,2020,\nBank,ROA,NPL,ROA,NPL\n" + BY_YEAR,
    "key above": "Bank,2019,,2020,\n,ROA,NPL,ROA,NPL\n" + BY_YEAR,
    "years repeated": "Ratios\nBank,2019,2019,2020,2020\n,ROA,NPL,ROA,NPL\n,%,%,%,%\n" + BY_YEAR,
    "names above": ",ROA,,NPL,\nBank,2019,2020,2019,2020\n" + BY_NAME,
    "names merged": "Bank,ROA,,NPL,\n,2019,2020,2019,2020\n" + BY_NAME,
    "names repeated": "Bank,ROA,ROA,NPL,NPL\n,2019,2020,2019,2020\n" + BY_NAME,
    "field codes": "Bank,ROA,ROA,NPL,NPL\n100,132,132,145,145\n,2019,2020,2019,2020\n,As filed,,As filed,\n"
    + BY_NAME,
    "one line": "Bank,ROA_2019,ROA_2020,NPL (2019),NPL (2020)\n" + BY_NAME,
    "pandas": PANEL.pivot(index="Bank", columns="year").to_csv(),
}


@pytest.fixture
def read(tmp_path):
    def read_text(text, expect=(), **options):
        (tmp_path / "t.csv").write_text(text, "utf-8")
        return read_table(tmp_path / "t.csv", TableOptions(**options), expect=expect)

    return read_text


@pytest.mark.parametrize("expect", [(), ("Bank", "year", "ROA")])
@pytest.mark.parametrize("name", HEADERS)
def test_names_repeated_per_period_make_a_panel(read, name, expect):
    panel = reshape(read(HEADERS[name], expect), TableOptions(), entity="Bank", time="year")
    assert_frame_equal(panel.frame, PANEL)


def test_groups_of_columns_lend_their_names(read):
    text = ",Loans,,Deposits,,\nBank,total,foreign,total,foreign,failed\nA,1,2,3,4,0\nB,5,6,7,8,1\n"
    names = ["Bank", "Loans total", "Loans foreign", "Deposits total", "Deposits foreign", "failed"]
    assert list(read(text).frame) == names


@pytest.mark.parametrize(
    "lines",
    [
        "Description,Return on assets,Bad loans\nFrequency,Yearly,Yearly\nSeries ID,B1ROA,B1NPL\n",
        "Unit:,Percent,Percent\nMultiplier:,1,1\nCurrency:,NA,NA\n",
        ",%,\n",
        "int,float,float\n",
    ],
)
def test_metadata_under_the_header_is_left_out(read, lines):
    table = read("year,ROA,NPL\n" + lines + "2019,1.5,3\n2020,2.5,4\n")
    assert table.frame.to_dict("list") == {"year": [2019, 2020], "ROA": [1.5, 2.5], "NPL": [3, 4]}
    assert "descriptions on line 2" in table.notes[0]


def test_units_do_not_join_the_names_and_markers_are_no_metadata(read):
    assert list(read("bank,roa,npl,\n,%,%,\nA,1.5,2,\n").frame) == ["bank", "roa", "npl"]
    assert len(read("bank,roa,npl\nA,secret,secret\nB,1.5,2\n", missing=["secret"]).frame) == 2


def test_a_first_row_of_words_that_recur_is_data(read):
    assert len(read("doors,seats\n" + "many,more\n2,4\n3,2\n" * 10).frame) == 30


@pytest.mark.parametrize("codes", [["1,2", "3", "2,4"], ["1,2,3", "3", "2,4"], ["10,12", "0,1", "7"]])
def test_a_column_of_codes_says_nothing_about_its_neighbour(read, codes):
    rows = [f'"{code}",{value}\n' for code, value in zip(codes, ["1.113", "2.250", "3.007"], strict=True)]
    table = read("codes,x\n" + "".join(rows * 4))
    assert table.frame[:3].to_dict("list") == {"codes": codes, "x": [1.113, 2.25, 3.007]}


def test_decimal_commas_that_could_be_codes_leave_a_neighbour_in_doubt(read):
    assert "Set decimal" in read("codes\tx\n" + '"1,2"\t1.113\n3\t2.250\n' * 5).problems["x"]
    assert read('roa,assets\n"0,25",1.113\n"-1,5",2.250\n').frame["assets"].tolist() == [1113, 2250]


def test_mixed_currencies_are_named(read):
    table = read("x,y\n$5,€1\n€6,2 €\n¥700,3\n")
    assert "'$5' on line 2 and '€6' on line 3 are in different currencies" in table.problems["x"]
    assert table.frame["y"].tolist() == [1, 2, 3]


def test_an_absurdly_large_cell_is_named(read):
    for table in (read("x,y\n1.5,1\n-1e300,2\n"), read_table(pd.DataFrame({"x": [1.5, 2, -1e300]}))):
        assert "-1e+300 on" in table.problems["x"]
    assert read("x,y\n1.5,1\n1e300,2\n", missing=[1e300]).frame["x"].isna().tolist() == [False, True]


@pytest.mark.parametrize(
    ("texts", "frequency", "labels"),
    [
        (["2007-08", "2008-09", "2010-11"], "year", ["2008", "2009", "2011"]),
        (["1999/00", "FY2011/12", "2012-13"], "year", ["2000", "2012", "2013"]),
        (["2007/2008", "2008–2009"], "year", ["2008", "2009"]),
        (["2007-08", "2007-09", "2008-09"], "month", ["2007-08", "2007-09", "2008-09"]),
    ],
)
def test_fiscal_years_are_years(texts, frequency, labels):
    periods = parse_periods(pd.Series(texts))
    assert (periods.frequency, list(map(periods.label, periods.ordinals))) == (frequency, labels)
    assert periods.span(texts[0]) == (periods.ordinals[0],) * 2


def test_fiscal_years_may_be_columns(read):
    options = TableOptions(periods_as_columns=True)
    panel = reshape(read("bank,2011-12,2012-13\nA,1.5,2.5\n"), options, entity="bank", time="year")
    assert panel.frame["value"].tolist() == [1.5, 2.5]


def imf_recipe():
    return tomllib.loads((Path(__file__).parents[1] / "experiments/soundness-index.toml").read_text())["data"]


@pytest.mark.parametrize("layout", ["old", "old with flags", "new", "new, long"])
def test_the_imf_recipe_reads_both_portals(tmp_path, layout):
    recipe = imf_recipe()
    is_old = layout.startswith("old")
    codes = {
        new: old
        for old, new in recipe["rename"].items()
        if old.endswith("_PT") and is_old != any(part in old for part in ("_CFSI", "_LIQ"))
    }
    values = np.random.default_rng(0).normal(10, 2, (4, 12, 3)).round(3)  # simulated
    rows = []
    for at, country in enumerate(["BRA", "FRA", "JPN", "PRY"]):
        for name, series in zip(recipe["features"], values[at], strict=True):
            years = dict(zip(["2019", "2020", "2021"], series, strict=True))
            if is_old:
                keys = {"Country Name": country, "Indicator Code": codes[name], "Attribute": "Value"}
                rows.append(keys | years | {"2019Q1": 1.5})
                if layout == "old with flags":
                    rows.append(keys | {"Attribute": "Status", "2020": "K"})
                    recipe["filter"] = {"Attribute": "Value"}
            else:
                key, keys = f"{country}.S12CFSI.{codes[name]}", {"COUNTRY": country, "INDICATOR": name * 2}
                rows += [{"SERIES_CODE": f"{key}.A", **keys, **years}]
                rows += [{"SERIES_CODE": f"{key}.Q", **keys, "2019-Q1": 1.5}]
    export = pd.DataFrame(rows)
    if layout == "new, long":
        export = export.melt(list(export)[:3], var_name="TIME_PERIOD", value_name="OBS_VALUE").dropna()
        recipe["frequency"] = "year"
    export.to_csv(tmp_path / "imf.csv", index=False)
    features = assemble(DataSettings(**recipe), tmp_path / "imf.csv").dataset.features
    assert sorted(features.to_numpy().tolist()) == sorted(values.transpose(0, 2, 1).reshape(12, 12).tolist())


def test_the_imf_recipe_reads_a_real_export_with_half_of_the_indicators(shared_data):
    present = ["LASTL", "TCRWA", "NLNPC", "NLTGL", "ROA"]
    settings = DataSettings(**imf_recipe() | {"features": present, "index": {"columns": present}})
    features = assemble(settings, shared_data / "exports/imf_fsi_wide.csv").dataset.features
    assert 308.549603472828 in features["LASTL"].tolist()


@pytest.mark.parametrize(("others", "is_code"), [(["EU", "01", "A1"], True), (["01", "A1"], False)])
def test_na_is_one_more_code_beside_codes_of_letters(read, others, is_code):
    column = pd.DataFrame({"region": ["NA", *others], "x": range(len(others) + 1)})
    assert read(column.to_csv(index=False)).frame["region"].notna().all() == is_code
