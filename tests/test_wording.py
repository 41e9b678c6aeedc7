"""What is said about a result, from results that are written out by hand."""

import pytest

from tuner.cli.display import print_summary, print_table
from tuner.report import tables, wording
from tuner.report.fairness import Setup, fairness_notes
from tuner.results import Entry, Estimate, FrontPoint, Member, Planned, Recipe, Result


def entry(name, kind, value, features="abc", **rest):
    estimate = Estimate(value=value, low=value - 0.05, high=value + 0.05)
    fields = {"estimate": estimate, "selection_score": value, "features": list(features)}
    return Entry(name=name, kind=kind, model=name, **fields, **rest)


def result(winner, searches, **rest):
    fixed = {"study": "s", "version": "1", "task": "classification", "metric": "auc"}
    return Result(**fixed, winner=winner, winner_chosen_on="outer folds", searches=searches, **rest)


def test_a_winning_single_feature_is_named():
    searches, baselines = [entry("svm", "search", 0.7)], [entry("single", "baseline", 0.8, ["leverage"])]
    assert (
        "One feature alone, leverage," in wording.remarks(result("single", searches, baselines=baselines))[1]
    )
    assert wording.remarks(result("svm", searches, baselines=baselines))[1].endswith("(single) is leverage.")


def test_without_outer_folds_a_baseline_shows_the_score_that_it_was_ranked_by():
    linear = entry("linear", "baseline", 0.8).model_copy(update={"estimate": None})
    table = tables.result_table(result("linear", [], baselines=[linear]))
    assert table.rows[0][table.columns.index("search score")] == "0.800"


def test_the_rounding_of_floats_is_no_deviation():
    table = tables.repeats_table([entry("dummy", "baseline", 0.6, repeats=[0.6, 0.6], deviation=1.6e-16)])
    assert table.rows[0][table.columns.index("deviation")] == "0.000"


def test_the_summary_gives_the_blends_shares_and_ends_with_the_next_command(capsys):
    weights = [("svm", 0.2), ("linear", 0.3), ("svm", 0.5)]
    members = [Member(search=name, model=name, params={}, features=["a"], weight=w) for name, w in weights]
    blend = entry("blend", "blend", 0.8, members=members)
    print_summary(result("blend", [entry("svm", "search", 0.7)], blend=blend), " --store mine")
    lines = capsys.readouterr().out.splitlines()
    assert "Blend: svm 70%, linear 30%." in lines
    assert lines[-1] == "Next: tuner report s --store mine"


def test_a_table_that_is_too_wide_is_split_between_columns_and_never_inside_a_cell(capsys):
    cells = [f"[0.{at:03}, 0.999]" for at in range(15)]
    print_table(tables.TextTable("Wide", ["name", *["95% interval"] * 15], [["blend", *cells]]))
    printed = capsys.readouterr().out
    assert printed.count("blend") == 2
    assert all(cell in printed for cell in cells)


def test_a_front_shows_what_each_size_adds_drops_and_gains():
    lists = [("a", 0.7), ("bc", 0.8), ("abc", 0.79)]
    front = [
        FrontPoint(
            size=len(names),
            features=list(names),
            params={},
            estimate=Estimate(value=value),
            recipe=Recipe(members=[]),
        )
        for names, value in lists
    ]
    search = entry("svm", "search", 0.8, front=front, smallest_size=2)
    table = tables.front_table(search)
    assert table.columns == ["size", "estimate", "change", "adds", "drops"]
    assert table.rows[1:] == [["2 *", "0.800", "+0.100", "b, c", "a"], ["3", "0.790", "-0.010", "a", ""]]
    assert wording.front_sentence(search).endswith(": b, c.")


def setup(optimizer, model="svm", trials=50, **planned):
    fixed = Planned(kind="search", model=model, optimizer=optimizer, **planned)
    return Setup(f"{optimizer}-{model}", fixed, (trials, None), 0)


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (setup("pso", options={"particles": 9}), "differ in their optimizer alone"),
        (setup("pso", mask=(1, 5)), "also in feature selection. Features are selected only in pso-svm"),
        (setup("pso", trials=500, space="wider"), "also in the space, the budget."),
        (setup("pso", "tree"), "differ in their model too"),
    ],
)
def test_searches_that_differ_in_more_than_the_optimizer_are_pointed_out(other, expected):
    (note,) = fairness_notes([setup("tpe"), other])
    assert expected in note


def test_one_optimizer_needs_no_note():
    assert fairness_notes([setup("tpe"), setup("tpe", "tree")]) == []
