"""Reports on a blend that gives early warning, and on repeats with a front. The tables are simulated."""

import re
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from reports import check_in_a_browser, report_on
from sklearn.metrics import average_precision_score, mean_absolute_error

from tuner.errors import InputError
from tuner.report.comparing import compare
from tuner.report.held_out_rows import predictions_frame
from tuner.study.reporting import write_report


def failing_banks(banks=150, quarters=28):
    """Capital runs down in the two years before a failure."""
    random = np.random.default_rng(0)
    frame = pd.MultiIndex.from_product([range(banks), range(quarters)], names=["bank", "t"]).to_frame(False)
    fails_at = np.where(random.random(banks) < 0.4, random.integers(2, quarters, banks), np.nan)[
        frame["bank"]
    ]
    decline = np.nan_to_num(8 - (fails_at - frame["t"])).clip(0)
    frame = frame.assign(
        capital=10 - decline + random.normal(size=len(frame)), size=random.normal(size=len(frame))
    )
    frame = frame.assign(failed=(frame["t"] == fails_at).astype(int))[~(frame["t"] > fails_at)]
    return frame.assign(quarter=[f"{2010 + t // 4}Q{t % 4 + 1}" for t in frame["t"]]).drop(columns="t")


@pytest.fixture(scope="module")
def warning(tmp_path_factory):
    study = {
        "blend": True,
        "data": {"target": "failed", "within": 4, "entity": "bank", "time": "quarter"},
        "validation": {"top": 0.1, "outer": {"folds": 2}},
        "baselines": ["single"],
        "search": [{"model": "linear", "trials": 3}],
    }
    return report_on(tmp_path_factory.mktemp("warning"), study, failing_banks())


@pytest.fixture(scope="module")
def repeated(tmp_path_factory):
    """Scored by a user's function whose module is gone by the time of the tests."""
    folder, random = tmp_path_factory.mktemp("repeated"), np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(90, 3)), columns=list("abc"))
    frame["y"] = 3 * frame["a"] - 2 * frame["b"] + random.normal(size=90)
    search = {"model": "linear", "trials": 8}
    study = {
        "repeats": 2,
        "data": {"target": "y"},
        "validation": {"metric": "gone_metric:error", "outer": {"folds": 3}},
        "baselines": ["dummy"],
        "search": [{**search, "optimizer": "pso", "front": True}, {**search, "optimizer": "random"}],
    }
    (folder / "gone_metric.py").write_text(
        "def error(y_true, y_pred):\n    return abs(y_true - y_pred).mean()\n"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        page = report_on(folder, study, frame)
    del sys.modules["gone_metric"]
    return page


def test_the_backtest_adds_up_the_held_out_predictions_of_each_period(warning):
    winner, frame = warning.version.result().winner, predictions_frame(warning.version)
    totals = frame.groupby("period")[["truth", f"{winner}.score_1"]].sum()
    rows = warning.table("backtest")[1:]
    assert [row[0] for row in rows] == list(totals.index)
    assert np.array([row[2:4] for row in rows], float) == pytest.approx(totals.to_numpy(), abs=0.06)


def test_the_estimate_can_be_recomputed_from_the_held_out_rows(warning):
    frame = predictions_frame(warning.version)
    years = [year for _, year in frame.groupby(frame["period"].str[:4]) if year["truth"].any()]
    scores = [average_precision_score(year["truth"], year["blend.score_1"]) for year in years]
    expected = np.average(scores, weights=[year["truth"].sum() for year in years])
    assert warning.version.result().blend.estimate.value == pytest.approx(expected)


def test_each_failed_bank_is_counted_once_with_its_warning(warning):
    frame, (header, *rows) = predictions_frame(warning.version), warning.table("warning")
    assert header == ["quarters", "events"]
    assert sum(int(count) for _, count in rows) == frame.loc[frame["truth"] == 1, "entity"].nunique()
    assert 2 <= float(re.search(r"in quarters, is ([\d.]+)\.", warning.text)[1]) <= 8


def test_the_blends_members_and_a_linear_models_signs_are_shown(warning):
    members = warning.version.result().blend.members
    assert [row[0] for row in warning.table("blend")[1:]] == [member.search for member in members]
    term, coefficient, _ = warning.table("coefficients-tpe-linear")[1]
    assert term.startswith("capital") and float(coefficient) < 0


def test_repeats_compare_without_the_users_function(repeated):
    comparison, frame = compare([repeated.version]), predictions_frame(repeated.version)
    by_name = {entry.name: entry for entry in comparison.entries}
    scores = [
        mean_absolute_error(own["truth"], own["pso-linear.prediction"]) for _, own in frame.groupby("repeat")
    ]
    own = by_name["pso-linear"]
    assert (own.estimate.value, own.deviation) == pytest.approx((np.mean(scores), np.std(scores, ddof=1)))
    assert by_name["dummy"].verdict == "worse"
    assert [pair.corrected_p_value for pair in comparison.pairs] == [
        min(3 * pair.p_value, 1) for pair in comparison.pairs
    ]
    assert "also in feature selection" in comparison.notes[0]
    assert "gone_metric" not in sys.modules


def test_the_front_and_the_bands_cover_every_size_and_run(repeated):
    assert [row[0] for row in repeated.table("front-pso-linear")[1:]] == ["1", "2 *", "3"]
    assert [row[1] for row in repeated.table("convergence-linear")[1:]] == ["8", "8"]


def test_figures_are_real_files_that_replace_only_their_own_kind(repeated, tmp_path):
    write_report(repeated.version, tmp_path / "r.html", figures=tmp_path)
    assert (
        len(list(tmp_path.glob("*.pdf")))
        == len(list(tmp_path.glob("*.svg")))
        == repeated.tags.count("svg") / 2
    )
    assert (tmp_path / "study-repeats.pdf").read_bytes().startswith(b"%PDF")
    assert "one repeat" in ElementTree.parse(tmp_path / "study-repeats.svg").getroot().itertext()
    (tmp_path / "study-repeats.pdf").write_text("mine")  # the ranking's files come before it, and may go
    with pytest.raises(InputError, match=r"study-repeats\.pdf"):
        write_report(repeated.version, tmp_path / "new.html", figures=tmp_path)
    assert not (tmp_path / "new.html").exists()


def test_in_a_browser_nothing_is_cut_off(warning, repeated):
    assert "quarters of warning" in check_in_a_browser(warning, repeated)
