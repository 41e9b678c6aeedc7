"""Files as people have them open without a setting, and give the clean table."""

import gzip
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal
from scipy.io import savemat

from tuner.errors import InputError
from tuner.tables.options import ReadOptions
from tuner.tables.reading import read_table

TABLE = pd.DataFrame(
    {"bank": ["Crédit A", "Bêta", "Gama"], "year": [2019, 2019, 2020], "roa": [0.5, -1.25, np.nan]}
)
TEXT = TABLE.to_csv(index=False)


def zipped(path, **files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def in_column_a(path, text):
    pd.DataFrame(text.splitlines()).to_excel(path, header=False, index=False)


def with_a_far_formatted_cell(path):
    TABLE.to_excel(path, index=False)
    workbook = openpyxl.load_workbook(path)
    workbook.active["XFD1048576"].number_format = "0.00%"
    workbook.save(path)


def as_xlsx(path):
    with path.open("wb") as file:
        TABLE.to_excel(file, index=False, engine="openpyxl")


WRITERS = {
    "t.ods": lambda path: TABLE.to_excel(path, index=False, engine="odf"),
    "t.dta": lambda path: TABLE.to_stata(path, write_index=False, version=118),
    "t.sav": lambda path: pyreadstat.write_sav(TABLE, str(path)),
    "t.xpt": lambda path: pyreadstat.write_xport(TABLE, str(path)),
    "t.feather": TABLE.to_feather,
    "vectors.mat": lambda path: savemat(path, {name: TABLE[name].to_numpy() for name in TABLE}),
    "struct.mat": lambda path: savemat(path, {"s": {name: TABLE[[name]].to_numpy() for name in TABLE}}),
    "t.csv.gz": lambda path: path.write_bytes(gzip.compress(TEXT.encode("cp1252"))),
    "t.zip": lambda path: zipped(path, **{"a/t.csv": TEXT, "Metadata_t.csv": "a\n", "__MACOSX/._t.csv": ""}),
    "parquet.zip": lambda path: zipped(path, **{"t.parquet": TABLE.to_parquet()}),
    "cp1252.csv": lambda path: path.write_text(TEXT, "cp1252"),
    "utf16.txt": lambda path: path.write_text(TEXT.replace(",", "\t"), "utf-16"),
    "big-endian.csv": lambda path: path.write_text("\ufeff" + TEXT, "utf-16-be"),
    "text.xls": lambda path: path.write_text(TEXT.replace(",", "\t"), "utf-8"),
    "page.xls": lambda path: path.write_text(TABLE.to_html(index=False), "utf-8"),
    "workbook.xls": as_xlsx,
    "pasted.xlsx": lambda path: in_column_a(path, TEXT),
    "european.xlsx": lambda path: in_column_a(path, TABLE.to_csv(index=False, sep=";", decimal=",")),
    "quoted.csv": lambda path: path.write_text("".join(f'"{line}"\n' for line in TEXT.splitlines()), "utf-8"),
    "far.xlsx": with_a_far_formatted_cell,
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_kind_of_file_gives_the_same_table(tmp_path, name):
    WRITERS[name](tmp_path / name)
    table = read_table(tmp_path / name)
    assert_frame_equal(table.frame.astype({"year": int}), TABLE)
    assert not table.problems


def test_polars_frames_are_tables():
    frame = pl.from_pandas(TABLE)
    for source in (frame, frame.lazy(), frame.with_columns(pl.col("roa").cast(pl.Decimal(9, 3)))):
        assert_frame_equal(read_table(source).frame, TABLE)


def test_one_column_of_decimal_commas_or_names_is_not_split(tmp_path):
    in_column_a(tmp_path / "t.xlsx", "roa\n1,5\n2,25\n3,75")
    assert read_table(tmp_path / "t.xlsx").frame["roa"].tolist() == [1.5, 2.25, 3.75]


def test_an_open_document_keeps_merged_cells_and_percentages(tmp_path):
    panel = TABLE.assign(bank=["A", "A", "B"], year=[2018, 2019, 2019])
    panel.set_index(["bank", "year"]).to_excel(tmp_path / "t.ods", engine="odf")
    assert_frame_equal(read_table(tmp_path / "t.ods").frame, panel)
    with zipfile.ZipFile(tmp_path / "t.ods") as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    parts["content.xml"] = parts["content.xml"].replace(b'value-type="float"', b'value-type="percentage"')
    assert read_table(zipped(tmp_path / "p.ods", **parts)).schema.columns["roa"].percent == "format"


def test_value_labels_make_categories_only_where_every_value_has_one(tmp_path):
    frame = pd.DataFrame({"failed": [0.0, 1, 0], "age": [31.0, 99, 45]})
    labels = {"failed": {0: "No", 1: "Yes"}, "age": {99: "refused"}}
    pyreadstat.write_sav(frame, str(tmp_path / "t.sav"), variable_value_labels=labels)
    frame.to_stata(tmp_path / "t.dta", value_labels=labels)
    for name in ("t.sav", "t.dta"):
        assert "'refused' on row 2" in read_table(tmp_path / name).problems["age"]
        read = read_table(tmp_path / name, ReadOptions(missing=["refused"])).frame
        assert (read["failed"].tolist(), read["age"].sum()) == (["No", "Yes", "No"], 76)


def test_matlab_matrices_become_columns(tmp_path):
    matrix, path = np.arange(8.0).reshape(4, 2), tmp_path / "t.mat"
    savemat(path, {"X": matrix, "y": [0, 1, 0, 1], "seed": 3})
    assert read_table(path).frame.iloc[1].to_dict() == {"X_1": 2, "X_2": 3, "y": 1}
    assert list(read_table(path, ReadOptions(sheet="X")).frame) == ["column_1", "column_2"]
    savemat(path, {"data": matrix, "names": np.array(["roa", "npl"], dtype=object)})
    assert read_table(path).frame["npl"].tolist() == [1, 3, 5, 7]


def test_one_of_several_files_in_a_zip_must_be_named(tmp_path):
    path = zipped(tmp_path / "t.zip", **{"2019.csv": "a,b\n1,2\n", "2020.csv": TEXT})
    with pytest.raises(InputError, match=r"2019\.csv, 2020\.csv\. Set sheet"):
        read_table(path)
    assert_frame_equal(read_table(path, ReadOptions(sheet="2020.csv")).frame, TABLE)
