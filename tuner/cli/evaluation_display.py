"""`tuner evaluate` in the terminal."""

from tuner.cli.display import print_table
from tuner.errors import counted
from tuner.report.tables import TextTable
from tuner.report.wording import interval, number, point
from tuner.serving.monitoring import Drift, Evaluation
from tuner.serving.profile import BINS

PERIODS_SHOWN = 12
FEATURES_SHOWN = 20
SOME_DRIFT, LARGE_DRIFT = 0.1, 0.25


def print_evaluation(evaluation: Evaluation) -> None:
    scores = [
        [
            f"on {counted(evaluation.rows, 'new row')}",
            point(evaluation.score) or "undefined",
            interval(evaluation.score),
        ],
        ["the study's estimate", point(evaluation.estimate) or "none", interval(evaluation.estimate)],
    ]
    title = f"{evaluation.search} of {evaluation.study}, not refitted"
    print_table(TextTable(title, ["", evaluation.metric, "95% interval"], scores))
    if evaluation.interval_coverage is not None:
        print(f"{evaluation.interval_coverage:.0%} of the outcomes fell within their 90% interval.")
    if evaluation.expected_events is not None:
        expected, actual = evaluation.expected_events, evaluation.actual_events
        print(f"It expected {expected:,.1f} positive rows, and there were {actual:,}.")
        rows = [
            [each.period, f"{each.rows:,}", f"{each.expected_events:,.1f}", f"{each.actual_events:,}"]
            for each in evaluation.periods[-PERIODS_SHOWN:]
        ]
        print_table(TextTable("The latest periods", ["period", "rows", "expected", "actual"], rows))
    shown = evaluation.drift[:FEATURES_SHOWN]
    cut = f" (top {len(shown)} of {len(evaluation.drift):,})" if len(shown) < len(evaluation.drift) else ""
    columns = [
        "feature",
        "stability index",
        "drift",
        "median then",
        "median now",
        "missing then",
        "missing now",
    ]
    rows = [_drift_row(drift, evaluation.rows) for drift in shown]
    print_table(TextTable(f"Drift since training{cut}", columns, rows))


def _drift_row(drift: Drift, rows: int) -> list[str]:
    index = drift.stability_index
    beyond_chance = index - 2 * BINS / rows  # few rows differ by that much without any drift
    size = "large" if beyond_chance > LARGE_DRIFT else "some" if beyond_chance > SOME_DRIFT else ""
    middles = (
        each if isinstance(each, str) else number(each) for each in (drift.training_middle, drift.middle)
    )
    return [
        drift.feature,
        f"{index:.2f}",
        size,
        *middles,
        f"{drift.training_missing:.0%}",
        f"{drift.missing:.0%}",
    ]
