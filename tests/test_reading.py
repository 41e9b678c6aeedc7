import subprocess
import sys
import unicodedata
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from pydantic import ValidationError

from tuner.errors import InputError
from tuner.tables import table
from tuner.tables.options import ReadOptions
from tuner.tables.reading import read_table

CLEAN = "bank,year,assets,roa\nAlfa,2019,1200,0.5\nBeta,2019,1234567,-1.25\nGama,2020,87,\n"
EXPECTED = pd.DataFrame(
    {
        "bank": ["Alfa", "Beta", "Gama"],
        "year": [2019, 2019, 2020],
        "assets": [1200, 1234567, 87],
        "roa": [0.5, -1.25, np.nan],
    }
)
EUROPEAN = "bank;year;assets;roa\nAlfa;2019;1.200;0,5%\nBeta;2019;1.234.567;-1,25%\nGama;2020;87;NI%\n"
MESSY = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace("87,", "87,?").replace(",", "  "),
    "european": EUROPEAN,
    "separator hint": "sep=;\n" + EUROPEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "thousands": CLEAN.replace("1200", '"$1,200"').replace("1234567", "1 234 567"),
    "accounting": CLEAN.replace("-1.25", "(1.25)"),
    "typeset minus": CLEAN.replace("-", "−"),
    "padded": CLEAN.replace(",", " , "),
    "padded quotes": CLEAN.replace("2019", ' "2019"'),
    "titles": "Bank ratios, by year\nSource,IMF\n\n" + CLEAN,
    "padded titles": "Bank ratios,,,\n,,,\n" + CLEAN,
    "units": CLEAN.replace("roa\n", "roa\n,,(EUR m),%\n"),
    "footer": CLEAN + "\nSource: IMF,,,\nAll figures are provisional\n",
    "total": CLEAN + "Total,,1235854,\n",
    "empty rows": CLEAN.replace("Beta", "\n,,,\nBeta") + ",,,\n\n",
    "empty columns": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "repeated header": CLEAN.replace("Gama", "bank,year,assets,roa\nGama"),
    "short last line": CLEAN.replace("87,\n", "87"),
    **{marker: CLEAN.replace("87,", f"87,{marker}") for marker in ("?", "..", "N/A", "#DIV/0!", "-", "inf")},
}


@pytest.fixture
def read(tmp_path):
    def read_text(text, name="table.csv", expect=(), as_text=(), **options):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        settings = ReadOptions(**options)
        return read_table(path, settings, expect=expect, as_text=as_text)

    return read_text


def write_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


@pytest.mark.parametrize("expect", [(), ("bank", "roa")])
@pytest.mark.parametrize("name", MESSY)
def test_messy_files_give_the_clean_result(read, name, expect):
    result = read(MESSY[name], expect=expect)
    assert_frame_equal(result.frame, EXPECTED)
    assert not result.problems


def test_other_formats_give_the_clean_result(tmp_path):
    EXPECTED.to_excel(tmp_path / "t.xlsx", index=False, startrow=3, startcol=2)
    EXPECTED.set_index("bank").to_parquet(tmp_path / "t.parquet")
    for source in (
        tmp_path / "t.xlsx",
        tmp_path / "t.parquet",
        EXPECTED.astype(object),
        EXPECTED.astype(str),
    ):
        assert_frame_equal(read_table(source).frame, EXPECTED)


def test_arff_keeps_nominal_attributes_as_text(read):
    text = "% note\n@relation r\n@attribute 'a b' real\n@ATTRIBUTE c{0,1}\n@attribute d string\n@data\n"
    frame = read(text + "1.5,0,'x, y'\n% skip\n?,1,\"z\"\n", "t.arff").frame
    assert_frame_equal(frame, pd.DataFrame({"a b": [1.5, np.nan], "c": ["0", "1"], "d": ["x, y", "z"]}))
    with pytest.raises(InputError, match="Line 7 does not hold one value for each"):
        read(text + "{0 1.5, 1 0}\n", "t.arff")


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=8))
def test_floats_survive_exactly(tmp_path_factory, values):
    values = [0.5, *values]
    path = tmp_path_factory.getbasetemp() / "floats.csv"
    for separator, mark in (",.", ";,"):
        path.write_text(
            f"id{separator}x\n" + "".join(f"a{separator}{v!r}\n".replace(".", mark) for v in values)
        )
        assert read_table(path).frame["x"].tolist() == values
    assert read_table(pd.DataFrame({"x": values}, dtype=object)).frame["x"].tolist() == values


@given(st.text(alphabet='ab1,;."\n -%(', max_size=40))
def test_any_text_gives_a_table_or_a_clear_error(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(text)
    try:
        frame = read_table(path, expect=["a"]).frame
    except InputError as error:
        assert "any.csv" in str(error)
    else:
        assert len(frame) and frame.columns.is_unique


@pytest.mark.parametrize(
    ("text", "words", "settings", "values"),
    [
        ("x,y\n1,a\nsecret,b\n3,c\n", "'secret' on line 3.*missing", {"missing": ["secret"]}, [1, np.nan, 3]),
        ("x,y\n1,a\nother,b\n3,c\n", "categorical", {"categorical": ["x"]}, ["1", "other", "3"]),
        ("x;y\n1.234;a\n5;b\n", "'1.234' on line 2.*decimal", {"decimal": ","}, [1234, 5]),
        ("x;y\n1,234;a\n5;b\n", "'1,234' on line 2.*decimal", {"decimal": ","}, [1.234, 5]),
        ('x,y\n"1,234",a\n5,b\n', "decimal", {"decimal": "."}, [1234, 5]),
        ("x,y\n01/02/2024,1\n", "day_first", {"day_first": True}, [pd.Timestamp("2024-02-01")]),
    ],
)
def test_doubt_names_the_setting_that_settles_it(read, text, words, settings, values):
    assert pd.Series(read(text).problems)[["x"]].str.contains(words).all()
    settled = read(text, **settings)
    assert not settled.problems
    np.testing.assert_equal(settled.frame["x"].tolist(), values)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x;y\n1.5;a\n2,5;b\n", "decimal comma"),
        ("x,y\n0.12,a\n13%,b\n", "percent sign"),
        ("x,y,x\n1,2,3\n", "both named 'x'"),
    ],
)
def test_inconsistent_columns_are_problems(read, text, words):
    problems = read(text).problems
    assert words in problems["x"]
    assert "y" not in problems


def test_one_column_settles_the_decimal_mark_of_another(read):
    assert read("x;y\n4.727;1,5\n").frame["x"][0] == 4727
    assert read("x\ty\n4.727\t1,5\n").frame["x"][0] == 4727
    assert read("x;y\n4.727;1.5\n").frame["x"][0] == 4.727
    assert read("x,y\n4.727,1\n").frame["x"][0] == 4.727


def test_a_numeric_marker_is_missing(read):
    assert read("x,y\n-999.0,1\n2,1\n", missing=[-999]).frame["x"].isna().tolist() == [True, False]


@pytest.mark.parametrize("first", ["1.5,2,a", "?,?,a", "2008,1950,a", "1.5,,", "NI,7,b"])
def test_a_file_without_a_header_keeps_its_first_row(read, first):
    result = read(f"{first}\n2.5,3,a\n3.5,4,b\n")
    assert result.frame.shape == (3, 3)
    assert list(result.frame) == ["column_1", "column_2", "column_3"]
    assert "header" in result.notes[0]


def test_header_and_footer_can_be_set(read):
    assert list(read("1,2\n3,4\n", header=True).frame) == ["1", "2"]
    assert list(read("a,b\nc,d\n3,4\n", header=2).frame) == ["c", "d"]
    assert len(read("a,b\nc,d\n", header=False).frame) == 2
    assert len(read(MESSY["total"], footer=0).frame) == 4
    assert len(read(CLEAN, footer=1).frame) == 2


def test_headers_of_years_or_with_a_blank_are_headers(read):
    assert list(read("country,2008,2009\nA,1.5,2.5\n").frame) == ["country", "2008", "2009"]
    assert list(read(",a,b\n0,1.5,2\n1,2.5,3\n").frame) == ["column_1", "a", "b"]


def test_expected_names_find_the_header_and_lend_their_spelling(read):
    name = "Rủi ro tín dụng"
    text = f"Capital,Risk\n TIER 1 ratio (%) ,{unicodedata.normalize('NFD', name)}\n1,2\n3,4\n"
    assert list(read(text, expect=["Tier 1 ratio (%)", name, "absent"]).frame) == ["Tier 1 ratio (%)", name]
    assert list(read("roa,ROA\n1,2\n", expect=["roa"]).frame) == ["roa", "ROA"]


@pytest.mark.parametrize("last", ["First National Bank,,,", "Delta", ",,,0.5", "?,?,?,?", "average,2020,1,2"])
def test_a_sparse_last_row_is_data(read, last):
    assert len(read(f"{CLEAN}{last}\n").frame) == 4


def test_one_row_is_a_table_and_blank_rows_are_none(read):
    assert read("bank,a,b\nAlfa,,\n").frame.shape == (1, 3)
    assert read("0.1,0.2,R").frame.shape == (1, 3)
    assert len(read("a,b\n,\n1,2\n\n,\n3,4\n,\n").frame) == 2


def test_labels_and_ids_stay_as_written(read):
    text = "iso,cover,failed,flag,id,long,cert\nNA,None,Yes,TRUE,00123,12345678901234567891,1.50\n"
    frame = read(text + "DE,Full,NA,FALSE,45,12345678901234567892,2\n", as_text=["cert"]).frame
    assert frame.iloc[0].tolist() == ["NA", "None", "Yes", "TRUE", "00123", "12345678901234567891", "1.50"]
    assert pd.isna(frame["failed"][1])


def test_names_that_look_the_same_are_one_name(read):
    assert read("bank,x\nCrédit A,1\nCre\u0301dit\u00a0A ,2\n").frame["bank"].nunique() == 1


def test_a_frame_is_typed_and_left_unchanged():
    frame = pd.DataFrame(
        {
            "id": [160.0, np.nan],
            7: [1.0, np.inf],
            "flag": [True, False],
            "grade": pd.Categorical([1, 2]),
            "count": pd.array([1, None], dtype="Int64"),
            "day": pd.to_datetime(["2020-12-31", None]).tz_localize("Asia/Tokyo"),
        },
        index=[5, 5],
    )
    before = frame.copy()
    result = read_table(frame, as_text=["id"]).frame
    assert result.iloc[0].tolist() == ["160", 1.0, "True", "1", 1.0, pd.Timestamp("2020-12-31")]
    assert result.iloc[1].isna().tolist() == [True, True, False, False, True, True]
    result.iloc[0, 1] = 9.0
    assert_frame_equal(frame, before)


def test_workbook_cells_keep_their_meaning(tmp_path):
    rows = [["id", "x", "flag", "day"], [160, 1.234, True, datetime(2020, 3, 1)], ["007", "2,5", False, None]]
    frame = read_table(write_workbook(tmp_path / "t.xlsx", Data=rows), as_text=["id"]).frame
    assert frame.iloc[0].tolist() == ["160", 1.234, "TRUE", pd.Timestamp("2020-03-01")]
    assert frame.iloc[1, :3].tolist() == ["007", 2.5, "FALSE"]


def test_a_name_merged_over_its_years_is_on_each_row(tmp_path):
    panel = EXPECTED.assign(bank=["Alfa", "Alfa", "Gama"], year=[2018, 2019, 2019])
    panel.set_index(["bank", "year"]).to_excel(tmp_path / "t.xlsx", startrow=2, startcol=1)
    assert_frame_equal(read_table(tmp_path / "t.xlsx").frame, panel)


def test_the_sheet_is_found_or_named(tmp_path):
    small, large = [["a", "b"], [1, 2]], [["c", "d"], [1, 2], [3, 4]]
    path = write_workbook(tmp_path / "t.xlsx", Notes=[["About"]] * 9, Small=small, Large=large)
    assert list(read_table(path).frame) == ["c", "d"]
    assert list(read_table(path, expect=["a"]).frame) == ["a", "b"]
    assert list(read_table(path, ReadOptions(sheet="Small")).frame) == ["a", "b"]
    with pytest.raises(InputError, match="Did you mean 'Small'"):
        read_table(path, ReadOptions(sheet="Smal"))
    with pytest.raises(InputError, match="same columns"):
        read_table(write_workbook(tmp_path / "years.xlsx", Y2019=small, Y2020=small))


@pytest.mark.parametrize(
    ("content", "name", "words"),
    [
        ("", "t.csv", "empty"),
        ("a,b\n", "t.csv", "no rows"),
        ("a,b\n1,2\n1,2,5\n3,4\n", "t.csv", "Line 3 has 3 cells"),
        ('a,b\n1,"x\n2,y\n3,z\n', "t.csv", "Line 2 .* quotes"),
        (b"\x00\x01\x02", "t.bin", "no table of a known kind"),
        (b"PK\x03\x04 cut short", "t.xlsx", "workbook"),
        ("<?xml version='1.0'?><a/>", "t.xls", "Save it as"),
        ("a,b\n", "t.gz", "t.gz"),
        ("a,b\n", "t.zip", "t.zip"),
        ("a,b\n", "t.dta", "Stata"),
        ("a,b\n", "t.sav", "SPSS"),
        ("a,b\n", "t.sas7bdat", "SAS"),
        ("a,b\n", "t.mat", "MATLAB"),
        ("a,b\n", "t.parquet", "t.parquet"),
    ],
)
def test_unreadable_files_name_the_cause(read, content, name, words):
    with pytest.raises(InputError, match=words):
        read(content, name)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_the_encoding_can_be_set(read, encoding):
    assert read("a,b\n1,é\n".encode(encoding), encoding=encoding).frame["b"][0] == "é"


def test_bad_settings_and_absent_files_are_refused(tmp_path):
    for settings in ({"encoding": "klingon"}, {"separator": ";;"}, {"header": 0}):
        with pytest.raises(ValidationError):
            ReadOptions(**settings)
    with pytest.raises(InputError, match="Cannot read"):
        read_table(tmp_path / "absent.csv")


def test_tables_past_the_limits_are_refused(read, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="20,000 columns"):
        read("a," * 20_001)
    with pytest.raises(InputError, match="5,000,000 rows"):
        read("1\n" * 5_000_002)
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["XFD7000"] = 1
    workbook.save(tmp_path / "far.xlsx")
    with pytest.raises(InputError, match="100,000,000 cells"):
        read_table(tmp_path / "far.xlsx")
    monkeypatch.setitem(table.LIMITS, "cells", 11)
    with pytest.raises(InputError, match="11 cells"):
        read_table(EXPECTED)


def test_reading_imports_no_heavy_library():
    heavy = {"sklearn", "scipy", "numba"}
    check = f"import sys, tuner.tables.reading; sys.exit(bool({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


@pytest.mark.parametrize(
    ("name", "shape", "row", "column", "value"),
    [
        ("us_bank_failures.xlsx", (4060, 14), 1, "Texas", 20.86),
        ("polish_5year.arff", (5910, 65), 0, "Attr5", -66.52),
        ("exports/worldbank_gfdd_2019.xlsx", (12412, 122), 1, "year", 1961),
        ("exports/imf_fsi_wide.csv", (41, 448), 0, "2005", 299.947244873689),
        ("exports/worldbank_wdi_wide.csv", (266, 69), 0, "1986", 39.4643250688705),
        ("exports/brazil_ifdata.csv", (1338, 20), 0, "Ativo Total", 1_516_147_949),
        ("exports/brazil_ifdata.csv", (1338, 20), 0, "Índice de Basileia", 19.26),
        ("exports/brazil_ifdata.csv", (1338, 20), 0, "Número de Agências", 4727),
        ("uci/sonar.csv", (208, 61), 0, "column_1", 0.02),
        ("uci/vehicle.arff", (846, 19), 2, "Class", "saab"),
        ("mackey_glass/series.dat", (1201, 2), 1, "column_2", 1.085805),
        ("mackey_glass/matlab_predictions.dat", (1000, 2), 0, "column_2", 1.04822035709949),
    ],
)
def test_real_exports(shared_data, name, shape, row, column, value):
    result = read_table(shared_data / name)
    assert (result.frame.shape, result.frame[column][row], result.problems) == (shape, value, {})


def test_real_clean_files_match_pandas_exactly(shared_data):
    for path in shared_data.glob("*.csv"):
        reference = pd.read_csv(path).replace("\u00a0", " ", regex=True)
        if "period_end" in reference:
            reference["period_end"] = pd.to_datetime(reference["period_end"])
        assert_frame_equal(read_table(path).frame, reference, check_dtype=False, check_exact=True)
