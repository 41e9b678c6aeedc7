"""New rows are read under the schema of the training table."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

from tuner.data.assembly import assemble
from tuner.data.new_rows import RowReader
from tuner.data.row_schema import RowSchema, describe_rows
from tuner.data.settings import DataSettings
from tuner.errors import InputError

ROWS = 40
RANDOM = np.random.default_rng(0)
RATES = RANDOM.uniform(2, 9, ROWS).round(2)
OUTCOMES = RANDOM.normal(size=ROWS).round(4)


def learnt(source, **settings):
    """The schema as it comes back from an export."""
    schema = describe_rows(assemble(DataSettings(target="y", **settings), source))
    return RowSchema.model_validate_json(schema.model_dump_json())


@pytest.fixture
def saved(tmp_path):
    def save(text, name="t.csv", encoding="utf-8"):
        (tmp_path / name).write_text(text, encoding)
        return tmp_path / name

    return save


@pytest.fixture
def trained(saved):
    def train(cells, separator=",", encoding="utf-8", **settings):
        cells = np.resize(cells, ROWS)
        lines = [f"{cell}{separator}{round(y * 1e4)}" for cell, y in zip(cells, OUTCOMES, strict=True)]
        path = saved("\n".join([f"x{separator}y", *lines]), "training.csv", encoding)
        return RowReader(learnt(path, features=["x"], **settings))

    return train


def panel():
    frame = pd.DataFrame(
        {"cert": np.repeat(np.arange(10) + 7, 4), "year": np.tile(np.arange(2016, 2020), 10)}
    )
    return frame.assign(name="Bank " + frame.cert.astype(str), x=RATES, y=OUTCOMES)


def test_thousands_stay_thousands_in_rows_under_a_million(trained, saved):
    reader = trained(["1.234.567", "345.678", "12.500"], "\t")
    for text in ("x\ty\n646.456\t1\n", "x\n646.456\n", "x;y\n646.456;1\n"):
        assert reader.read(saved(text)).features["x"].tolist() == [646_456]
    assert reader.features_of(pd.DataFrame({"x": ["646.456"]}))["x"].tolist() == [646_456]
    assert reader.read(saved("x,y\n646456.25,1\n")).features["x"].tolist() == [646_456.25]
    assert reader.read(saved("x,y\n646.456,0.25\n")).features["x"].tolist() == [646.456]
    assert RowReader(reader.schema, {"decimal": "."}).read(saved("x\n646.456\n")).features["x"][0] == 646.456


def test_decimals_stay_decimals_where_the_new_file_is_ambiguous(trained, saved):
    assert trained(["1,25", "2,5"], ";").read(saved("x;y\n1,234;1\n")).features["x"][0] == 1.234
    assert trained(["1.25", "2.5"], ";").read(saved("x;y\n1.234;1\n")).features["x"][0] == 1.234
    with pytest.raises(InputError, match="Set decimal"):  # saved another way, and 1234 would be absurd
        trained(["1.25", "2.5"]).read(saved("x;y\n1,234;1\n"))


def test_a_mark_that_training_never_showed_is_not_assumed(trained, saved):
    with pytest.raises(InputError, match="Set decimal"):
        trained([1_234_567, 345_678], "\t").read(saved("x\ty\n646.456\t1\n"))


def test_a_column_keeps_its_type(trained, saved):
    assert trained(["A1", "7", "B2"]).read(saved("x,y\n7,1\n")).features["x"].tolist() == ["7"]
    assert trained(["01", "12"]).read(saved("x,y\n1,1\n12,1\n,1\n")).features["x"][:2].tolist() == [
        "01",
        "12",
    ]
    assert trained([5, 6, 7]).read(saved("x,y\n007,1\n")).features["x"].tolist() == [7]
    assert trained(["EU", "NA", "AS"]).read(saved("x,y\nNA,1\nOther,2\n")).features["x"][0] == "NA"
    assert pd.isna(trained(["low", "high"]).read(saved("x,y\nNA,1\nLOW,2\n")).features["x"][0])
    with pytest.raises(InputError, match="must hold numbers, not 'high' on line 2"):
        trained(RATES).read(saved("x,y\nhigh,1\n"))


def test_the_currency_and_the_encoding_are_remembered(trained, saved):
    assert trained(["$5", "$6.5"]).read(saved("x,y\nUS$7,1\n8,1\n")).features["x"].tolist() == [7, 8]
    with pytest.raises(InputError, match=r"in €, but the model learnt from amounts in \$"):
        trained(["$5", "$6.5"]).read(saved("x,y\n€7,1\n"))
    path = saved("x,y\n" + "".join(f"{['Юг', 'Запад'][at % 2]},{y}\n" for at, y in enumerate(OUTCOMES)))
    reader = RowReader(learnt(saved(path.read_text("utf-8"), encoding="cp1251"), encoding="cp1251"))
    for encoding in ("cp1251", "utf-8", "utf-16"):
        assert reader.read(saved("x,y\nЮг,1\n", encoding=encoding)).features["x"][0] == "Юг"


def test_the_order_of_day_and_month_is_remembered(saved):
    frame = panel().assign(year=lambda f: "31/03/" + f.year.astype(str))
    reader = RowReader(learnt(saved(frame.to_csv(index=False)), entity="cert", time="year"))
    assert reader.read(saved("cert,year,x\n7,01/04/2020,3\n")).keys["year"][0] == pd.Timestamp("2020-04-01")


def rates_saved_as(kind, rates, path):
    frame = pd.DataFrame({"x": rates, "y": OUTCOMES[: len(rates)]})
    if kind != "workbook":
        written = {"signs": frame.x.map("{}%".format), "points": frame.x, "fractions": frame.x / 100}[kind]
        frame.assign(x=written).to_csv(path.with_suffix(".csv"), index=False)
        return path.with_suffix(".csv")
    workbook = openpyxl.Workbook()
    workbook.active.append([None, "x", "y"])
    for rate, outcome in frame.to_numpy().tolist():
        workbook.active.append([None, round(rate / 100, 6), outcome])
        workbook.active.cell(workbook.active.max_row, 2).number_format = "0.00%"
    workbook.save(path.with_suffix(".xlsx"))
    return path.with_suffix(".xlsx")


@pytest.mark.parametrize("new", ["workbook", "signs"])
@pytest.mark.parametrize(
    ("training", "value"), [("workbook", 0.0425), ("signs", 4.25), ("points", 4.25), ("fractions", 0.0425)]
)
def test_a_percentage_is_the_same_in_a_workbook_and_in_its_csv(tmp_path, training, new, value):
    reader = RowReader(learnt(rates_saved_as(training, RATES, tmp_path / "training")))
    assert reader.read(rates_saved_as(new, [4.25], tmp_path / "new")).features["x"].tolist() == [value]


def test_the_range_tells_percentages_whose_format_was_not_seen(tmp_path):
    reader = RowReader(learnt(rates_saved_as("signs", RATES, tmp_path / "training")))
    workbook = openpyxl.load_workbook(rates_saved_as("workbook", [4.25], tmp_path / "new"))
    workbook.active.insert_rows(2, 300)
    workbook.save(tmp_path / "new.xlsx")
    assert reader.read(tmp_path / "new.xlsx").features["x"].tolist() == [4.25]


def test_an_unusual_percentage_is_not_guessed_at(tmp_path):
    new = rates_saved_as("signs", [0.3, 300], tmp_path / "new")
    reader = RowReader(learnt(rates_saved_as("workbook", RATES, tmp_path / "training")))
    assert reader.read(new).features["x"].tolist() == [0.003, 3]
    assert reader.features_of(pd.DataFrame({"x": ["4.25%", "0.05"]}))["x"].tolist() == [0.0425, 0.05]
    reader = RowReader(learnt(rates_saved_as("points", RATES, tmp_path / "training")))
    with pytest.raises(InputError, match=r"4% may be 4 or 0\.04"):
        reader.read(rates_saved_as("signs", [50], tmp_path / "new"))


def test_a_column_far_outside_its_range_is_named(trained):
    reader = trained(RATES)
    for values in (RATES / 100, RATES * 1000, [0.04], [5, 6, 5000]):
        assert "'x' is far outside its training range" in reader.read(pd.DataFrame({"x": values})).notes[-1]
    for values in (RATES, RATES * 1.5, [1.0], [12.0]):
        assert reader.read(pd.DataFrame({"x": values})).notes == []


def test_a_blank_feature_is_refused_unless_gaps_explain_it(trained, saved):
    with pytest.raises(InputError, match="needs 'x', but no row has a value"):
        trained(RATES).read(saved("x,y\n,1\n"))
    gappy = trained([1.5, "", 2.5])
    assert gappy.read(saved("x,y\n,1\n")).features["x"].isna().all()
    with pytest.raises(InputError, match="needs 'x'"):
        gappy.read(saved("x,y\n" + ",1\n" * 20))


def test_lags_need_the_earlier_periods_and_nothing_else_needs_the_target():
    schema = learnt(panel(), entity="cert", time="year", horizon=1, lags=1)
    with pytest.raises(InputError, match=r"No row has the earlier period that 'x \(t-1\)'.*1 year before"):
        RowReader(schema).read(panel().query("year == 2019"))
    with pytest.raises(InputError, match="lacks 'y'"):
        RowReader(schema).read(panel().drop(columns="y"))
    rows = RowReader(schema.only(["x (t-1)"])).read(panel().drop(columns="y"))
    assert rows.features["x (t-1)"][1:4].tolist() == RATES[:3].tolist()
    assert RowReader(schema.only(["x"])).read(panel()[["x"]]).features["x"].tolist() == RATES.tolist()


def test_changes_and_lags_are_those_of_training_however_the_entity_is_spelled():
    frame = panel().assign(y=np.resize(["sound", "weak", "failed", "sound", "weak"], ROWS))
    stated = {"horizon": 1, "lags": {"y": [0]}, "changes": [1], "merge_classes": {"bad": ["weak", "failed"]}}
    schema = learnt(frame, entity="cert", time="year", **stated)
    new = frame[:3].assign(cert=["7", "007", "7.0"])
    features = RowReader(schema).read(new).features
    assert features["y (t)"].tolist() == ["sound", "bad", "bad"]
    assert features["x (change since t-1)"][1:].tolist() == np.diff(RATES[:3]).tolist()
    with pytest.raises(InputError, match="earlier period"):
        RowReader(schema.only(["x (change since t-1)"])).read(new[["cert", "year", "x"]][:1])


def test_a_model_of_events_needs_neither_them_nor_the_weights(saved):
    events = {"path": str(saved("cert,date\n7,2018-05-01\n9,2019-05-01\n11,2020-02-01\n"))}
    frame = panel().drop(columns="y").assign(size=OUTCOMES + 9)
    schema = learnt(frame, entity="cert", time="year", within=1, events=events, weight="size")
    assert RowReader(schema).features_of(frame[["x"]])["x"].tolist() == RATES.tolist()


def test_the_filter_applies_but_later_periods_stay():
    frame = panel().assign(kind=["bank", "bank", "bank", "bank", "fund"] * 8)
    condition = {"kind": "bank", "year": {"low": 2017, "high": 2018}}
    reader = RowReader(learnt(frame, entity="cert", time="year", filter=condition))
    assert reader.read(frame).features.index.equals(frame.query("kind == 'bank' and year > 2016").index)
    assert (
        len(reader.features_of(frame))
        == len(RowReader(reader.schema, {"filter": {}}).read(frame).keys)
        == ROWS
    )
    assert "filter on it is not applied" in reader.read(frame.drop(columns="kind")).notes[0]
    with pytest.raises(InputError, match="No row is within the study's filter on 'kind'"):
        reader.read(frame.assign(kind="fund"))


def test_blank_rows_and_units_are_skipped_and_ids_carried(saved):
    reader = RowReader(learnt(panel(), entity="cert", time="year", features=["x"]))
    rows = reader.read(
        saved("cert,name,year,x,contact\n,,,%,\n007,Alfa,2020,4.5,Ann\n,,,,\n8,Beta,2020,5,Bo\n")
    )
    assert rows.features["x"].tolist() == [4.5, 5]
    assert rows.keys.iloc[0].to_dict() == {"cert": "007", "name": "Alfa", "contact": "Ann", "year": 2020}
    firms = pd.DataFrame({"ref": np.arange(ROWS) * 3, "sector": ["a", "b"] * 20, "x": RATES, "y": OUTCOMES})
    assert list(RowReader(learnt(firms).only(["x"])).read(firms).keys) == ["ref"]


def test_a_new_period_column_is_read_as_the_earlier_ones(saved):
    lines = "".join(f"B{at};x;1.{at}00.000;2.{at}00.000\nB{at};y;{at};{at * at}\n" for at in range(1, 10))
    layout = {"periods_as_columns": True, "indicator": "series", "entity": "bank", "time": "year"}
    reader = RowReader(learnt(saved("bank;series;2018;2019\n" + lines), **layout))
    assert reader.read(saved("bank;series;2020\nB1;x;950.000\n")).features["x"].tolist() == [950_000]
    assert reader.read(saved("bank;year;x\nB1;2020;950.000\n")).features["x"].tolist() == [950_000]


def test_a_fiscal_year_alone_is_still_a_year():
    frame = panel().assign(year=lambda f: (f.year - 9).map(lambda year: f"{year}-{(year + 1) % 100:02}"))
    reader = RowReader(learnt(frame, entity="cert", time="year", horizon=1))
    assert reader.read(frame[:1].assign(year="2011-12")).keys["target_period"].tolist() == ["2013"]


def test_a_wrong_override_is_named(trained):
    with pytest.raises(InputError, match=r"data\.decimal"):
        RowReader(trained(RATES).schema, {"decimal": ";"})
