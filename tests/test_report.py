import re
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from reports import Page, check_in_a_browser, report_on
from scipy import stats

import tuner
from tuner.data.builtin import load_builtin
from tuner.errors import InputError
from tuner.report import latex, models, numbers, searches
from tuner.report.blocks import Table
from tuner.report.drawing import panels, styled
from tuner.report.evidence import Evidence
from tuner.report.images import inline_svg
from tuner.report.tables import TextTable
from tuner.report.wording import number
from tuner.store.layout import Store
from tuner.study import reporting
from tuner.study.reporting import write_report

AWKWARD = ["<img src=x onerror=alert(1)>", "</text></svg><b>&amp;", "$a^{$ 'b' \"c\"", "Tỷ lệ nợ xấu", "=1+1"]
AWKWARD += ["資本", 'a\\b id="c" 1.23456']
TWO_FOLDS = {"inner": {"folds": 2}, "outer": {"folds": 2}}
INDICATORS = ["RCRWA", "NLTGL", "ROA", "LATA"]


def loans(names=("a", "b", "c"), labels=("no", "yes"), rows=120):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(rows, len(names))), columns=list(names))
    risk = frame.iloc[:, 0] + random.normal(0, 0.5, rows)
    return frame.assign(y=pd.qcut(risk, len(labels), labels=list(labels)).astype(str))


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    study = {"data": {"target": "y"}, "validation": TWO_FOLDS, "baselines": ["dummy", "linear"]}
    study["search"] = [{"name": "_tree", "model": "tree", "trials": 24}]
    return report_on(tmp_path_factory.mktemp("classes"), study, loans(AWKWARD, ("$1 <i>", "$2 & more")))


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    data = {"builtin": "simulated-soundness", "target": "soundness", "entity": "country", "time": "year"}
    data |= {"features": INDICATORS, "index": {"columns": INDICATORS}}
    data |= {"filter": {"country": [f"Simulated country 0{at}" for at in range(1, 5)]}}
    search = {
        "model": "ann",
        "optimizer": "grid",
        "space": {"layers": [1, 2], "neurons": [2, 3], "epochs": 20},
    }
    study = {"data": data, "validation": TWO_FOLDS, "baselines": ["linear"], "search": [search]}
    return report_on(tmp_path_factory.mktemp("index"), study)


@pytest.fixture(scope="module")
def banks():
    frame = load_builtin("simulated-eps").rename(columns={"roa": AWKWARD[2]})
    names = dict(zip(frame["bank"].unique(), AWKWARD[:4], strict=False))
    return frame.assign(bank=frame["bank"].map(names)).dropna()


@pytest.fixture(scope="module")
def forecast(tmp_path_factory, banks):
    space = {"shape": ["bell", "gaussian"], "sets": [2, 3], "epochs": 3, "scaling": "rank"}
    study = {
        "data": {"target": "eps", "entity": "bank", "time": "year", "horizon": 1},
        "validation": {"inner": {"folds": 2}, "outer": {"kind": "holdout", "test_from": 2020}},
        "baselines": ["last-value"],
        "search": [{"model": "anfis", "optimizer": "grid", "space": space}],
    }
    return report_on(tmp_path_factory.mktemp("forecast"), study, banks)


@pytest.fixture
def plain(tmp_path):
    """The quickest study to report on."""
    study = {
        "data": {"target": "y"},
        "validation": {"outer": {"kind": "none"}},
        "baselines": ["dummy", "tree"],
    }
    return report_on(tmp_path, study, loans())


@pytest.fixture
def drawn():
    with styled():
        yield


def test_a_classification_report_gives_the_verdict_and_the_results_own_numbers(classes):
    comparison = Evidence.of(classes.version).comparison
    assert comparison.verdict in classes.text
    assert [row[:2] for row in classes.table("ranking")[1:]] == [
        [entry["name"], number(entry["estimate"]["value"])] for entry in comparison.ranking
    ]
    assert sum(int(cell) for row in classes.table("confusion")[1:] for cell in row[1:]) == 120
    for title in (
        "ROC curves",
        "Precision and recall",
        "Reliability",
        "Convergence",
        "Parameter effects",
        "Feature stability",
        "feature count",
    ):
        assert title in classes.text
    assert "Rules of _tree" in classes.within("h3")
    assert any(label.startswith("_tree, AUC") for label in classes.within("text"))
    assert "Simulated" not in classes.text
    assert "Index" not in classes.within("h2")


def test_names_stay_text_in_figures_and_tables(classes, forecast):
    assert set(AWKWARD) <= set(classes.within("text")) & set(classes.within("td"))
    assert set(AWKWARD[:4]) <= set(forecast.within("text"))
    assert not {"img", "i", "script"} & {*classes.tags, *forecast.tags}
    assert {row[0] for row in classes.table("statistics")[1:]} == {*AWKWARD, "'=1+1"} - {"=1+1"}


def test_descriptive_statistics_agree_with_scipy(classes):
    values = loans(AWKWARD)[AWKWARD[0]]
    expected = [values.mean(), np.median(values), np.std(values, ddof=1)]
    expected += [stats.skew(values, bias=False), stats.kurtosis(values, bias=False)]
    assert list(map(float, classes.table("statistics")[1][2:7])) == pytest.approx(expected, abs=5e-4)


def test_an_index_report_shows_the_grid_and_loadings_and_says_it_is_simulated(index):
    trials = tuner.load("study", store=index.version.store.folder).trials
    scores = trials[trials["fold"] == "final"].filter(regex="layers|neurons|^score$")
    grid = scores.groupby([scores.filter(like=name).squeeze() for name in ("layers", "neurons")])[
        "score"
    ].min()
    header, *rows = index.table("grid-grid-ann-simulated")
    assert "optimistic" in header[0]
    assert [cell for row in rows for cell in row[1:]] == list(map(number, grid))

    *loadings, explained = index.table("index-loadings-simulated")[1:]
    assert sum(float(row[1]) ** 2 for row in loadings) == pytest.approx(1, abs=5e-3)
    assert f"explains {explained[1]}" in index.text
    assert "The index over time" in index.text
    assert "nothing about early warning" in index.text
    assert index.within("em").count("Simulated data.") >= index.tags.count("figcaption")
    assert all("Simulated data" in file.read_text(encoding="utf-8") for file in index.folder.glob("*.tex"))


def test_a_forecast_stands_at_the_period_it_is_about(forecast, banks, drawn):
    assert "Shape by sets in grid-anfis" in forecast.text
    assert forecast.table("holdout")[0][1] == "training rmse"
    *_, chart = numbers.number_blocks(Evidence.of(forecast.version))
    for panel in chart.figure.axes:
        eps = banks[banks["bank"] == panel.get_title("left")].set_index("year")["eps"]
        actual, predicted = (pd.Series(line.get_ydata(), line.get_xdata()) for line in panel.lines[:2])
        assert actual.to_numpy() == pytest.approx(eps[actual.index].to_numpy())
        assert predicted.dropna().index.min() >= 2021


def test_membership_functions_are_in_the_columns_own_units(forecast, drawn):
    evidence = Evidence.of(forecast.version)
    chart = next(models.model_blocks(evidence, reporting._fit_models(evidence)[0]))
    assert [panel.get_xlabel() for panel in chart.figure.axes] == evidence.dataset.names
    for panel in chart.figure.axes:
        x, column = panel.lines[0].get_xdata(), evidence.dataset.features[panel.get_xlabel()]
        assert (x[0], x[-1]) == pytest.approx((column.min(), column.max()))


def test_thinning_is_stated_and_keeps_the_chosen_trial(classes, index, monkeypatch, drawn):
    monkeypatch.setattr(searches, "MOST_TRIALS", 5)
    monkeypatch.setattr(numbers, "MOST_ROWS", 7)
    evidence = Evidence.of(classes.version)
    *_, chart = searches.search_blocks(evidence)
    assert "5 of 24 trials" in chart.note
    dots, _, chosen = chart.figure.axes[0].lines
    assert len(dots.get_xdata()) == 5
    assert chosen.get_ydata() == pytest.approx([evidence.searches[0].search_score])
    assert "Shown: 7 of" in next(numbers.number_blocks(Evidence.of(index.version))).note


def test_without_outer_folds_no_score_is_called_an_estimate(plain):
    assert "there is no honest estimate" in plain.text
    assert plain.table("ranking")[0] == ["name", "inner balanced accuracy (optimistic)"]
    assert plain.within("h2") == ["Study", "Ranking", "Models", "Data"]


def test_many_classes_a_users_class_and_a_failed_search(tmp_path):
    neighbours = {"model": "sklearn.neighbors:KNeighborsClassifier", "optimizer": "grid"}
    study = {"data": {"target": "y"}, "validation": TWO_FOLDS, "baselines": []}
    study["search"] = [
        {**neighbours, "name": "near", "space": {"n_neighbors": [1, 3, 5000]}},
        {**neighbours, "name": "broken", "space": {"n_neighbors": [5000]}},
    ]
    with pytest.warns(RuntimeWarning, match="broken"):
        page = report_on(tmp_path, study, loans(labels="ABCDEFGHIJKL"))
    assert "7 of 12 classes" in page.text
    assert len(page.table("confusion")) == 13
    assert page.table("settings")[1][:3] == ["near", "3", "1"]
    assert any(line.startswith("broken: ") for line in page.within("li"))


def test_a_study_in_which_everything_failed_has_a_report(tmp_path):
    search = {"model": "anfis", "optimizer": "grid", "space": {"sets": [[2, 2]]}}
    study = {"data": {"target": "c"}, "validation": TWO_FOLDS, "baselines": [], "search": [search]}
    with pytest.raises(tuner.errors.TunerError):
        tuner.run(study, loans(), store=tmp_path, jobs=1)
    assert "there is no winner" in Page(Store.at(tmp_path).find("study"), tmp_path).text


def test_a_minimized_function_is_refused(tmp_path):
    tuner.minimize(lambda x: x, {"x": [1, 2]}, "grid", name="study", store=tmp_path)
    with pytest.raises(InputError, match="tuned a function"):
        Page(Store.at(tmp_path).find("study"), tmp_path)
    assert not (tmp_path / "report.html").exists()


@pytest.mark.parametrize("name", ["mine.html", "new/study-ranking.csv", "new/study-ranking.tex", "new"])
def test_a_users_file_is_never_replaced(plain, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=re.escape(Path(name).name)):
        write_report(plain.version, tmp_path / "mine.html", tmp_path / "new")
    assert (tmp_path / name).read_text() == "mine"


def test_writing_again_gives_the_same_page_whatever_the_users_matplotlib_settings(classes):
    before = classes.path.read_bytes()
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        own = dict(matplotlib.rcParams.copy())
        write_report(classes.version, classes.path, classes.folder)
        assert dict(matplotlib.rcParams.copy()) == own
    assert classes.path.read_bytes() == before


def test_the_report_is_attached_in_mlflow(classes):
    attached = list(classes.version.store.folder.glob("artifacts/study/*/artifacts/report.html"))
    assert attached
    assert all(file.read_bytes() == classes.path.read_bytes() for file in attached)


def test_a_busy_or_unwritable_store_is_a_note(plain, tmp_path):
    with plain.version.store.locked("study"):
        assert "Another process" in write_report(plain.version, tmp_path / "busy.html")[0]
    plain.version.report_path.unlink()
    plain.version.report_path.mkdir()
    assert "not attached" in write_report(plain.version, tmp_path / "stuck.html")[0]
    assert (tmp_path / "busy.html").read_bytes() == (tmp_path / "stuck.html").read_bytes()


def test_a_pdf_is_refused_with_the_way_to_one(classes, tmp_path):
    with pytest.raises(InputError, match="print it"):
        write_report(classes.version, tmp_path / "report.PDF")
    assert not list(tmp_path.iterdir())


def test_beside_a_holdout_the_optimism_is_the_shown_search_score_against_the_estimate(forecast):
    ((_, claimed, estimate, optimism),) = forecast.table("optimism")[1:]
    assert float(optimism) == pytest.approx(float(estimate) - float(claimed), abs=2e-3)
    assert forecast.table("settings")[1][4] == claimed
    trials = tuner.load("study", store=forecast.version.store.folder).trials
    assert claimed in map(number, trials.loc[trials["fold"] == "1", "score"])


def test_the_command_writes_beside_the_user(plain, tuner_command):
    output = tuner_command("report", "study", "--store", "store", "--tables", "paper")
    assert "study-report.html" in output.err
    assert Path("study-report.html").read_bytes() == plain.path.read_bytes()
    assert Path("paper/study-ranking.tex").is_file()


def test_large_values_keep_their_power_of_ten_on_each_tick():
    with styled():
        figure, (axes,) = panels()
        axes.plot([0, 1], [0, 4e6])
        labels = re.findall(r">([^<>]+)</text>", inline_svg(figure))
    assert {"0", "2e6", "4e6"} <= set(labels)


def test_latex_holds_text_as_text():
    rows = [["[a] 5% & $_#", "-0.5 to +1"], ["\\input{x} <~^> a--b\n\nTỷ-1", "1e-05"]]
    lines = latex.to_latex(Table("t", TextTable("R&D", ["name", "x_1"], rows))).splitlines()
    assert r"\caption{R\&D.}" in lines
    assert r"name & x\_1 \\" in lines
    assert r"{[}a{]} 5\% \& \$\_\# & $-$0.5 to +1 \\" in lines
    assert (
        r"\textbackslash{}input\{x\} \textless{}\textasciitilde{}\textasciicircum{}\textgreater{} "
        r"a-{}-b Tỷ-1 & 1e-05 \\"
    ) in lines


def test_in_a_browser_nothing_is_cut_off_and_names_stay_text(classes, index, forecast):
    assert set(AWKWARD) <= check_in_a_browser(index, forecast, classes)
