"""Who won, by how much, and on which metrics."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from tuner.report import tables
from tuner.report.blocks import Block, Chart, Listing, Table
from tuner.report.comparing import Comparison
from tuner.report.drawing import (
    BLUE,
    FAINT,
    GREY,
    ORANGE,
    add_legend,
    name_rows,
    panels,
    room_for,
    short,
    to_svg,
)
from tuner.report.evidence import Evidence, spelled
from tuner.report.tables import TextTable, number
from tuner.store.layout import Record, entries

ROW = 0.25  # inches


def verdict(evidence: Evidence) -> str:
    if evidence.comparison:
        return evidence.comparison.verdict
    if not evidence.finished:
        return "Nothing finished with a score, so there is no winner."
    return (
        f"Of {len(evidence.finished)}, {evidence.result['winner']} has the best inner score, which is "
        "optimistic. Without outer folds there is no honest estimate."
    )


def headline(evidence: Evidence) -> str:
    """The winner's estimate, as a paper would quote it."""
    if not (comparison := evidence.comparison):
        return ""
    estimate = next(entry["estimate"] for entry in comparison.ranking if entry["name"] == comparison.winner)
    interval = tables.interval(estimate)
    metric = spelled(comparison.metric) + " of the min-max scaled target" * evidence.dataset.scale_target
    return f"Its {metric} on held-out rows is {number(estimate['value'])}" + (
        f" (95% interval {interval})." if interval else "; they are too few for an interval."
    )


def ranking_blocks(evidence: Evidence) -> Iterator[Block]:
    if comparison := evidence.comparison:
        yield _intervals(evidence, comparison)
        note = (
            f"Differences are from {comparison.winner}, paired by row, and corrected for all pairs. "
            "Optimism is how much better the search score looked than the estimate."
        )
        content = tables.ranking_table(comparison.ranking, spelled(comparison.metric))
        yield Table("ranking", content, note, words=(0, 5))
    else:
        rows = [[entry["name"], number(entry["selection_score"])] for entry in evidence.finished]
        content = TextTable("Ranking on inner folds", ["name", evidence.inner_label], rows)
        yield Table("ranking", content, "These folds chose the settings, so do not quote their scores.")
    if failures := [f"{e['name']}: {e['error']}" for e in entries(evidence.result) if e["error"]]:
        yield Listing("Failed, and so left out of the ranking", failures)


def metric_blocks(evidence: Evidence) -> Iterator[Block]:
    if not (comparison := evidence.comparison):
        return
    result, ranking = evidence.result, comparison.ranking
    note = ""
    if result["positive"] is not None:
        note = f"Precision, recall and F1 are for class {result['positive']}."
    elif result["classes"]:
        note = "AUC, precision, recall and F1 are means over the classes."
    elif "theils_u" in ranking[0]["metrics"]:
        note = "Theil’s U below 1 beats repeating the last value."
    content = tables.metrics_table(ranking)
    columns = ["name", *map(spelled, ranking[0]["metrics"])]
    yield Table("metrics", content._replace(title="Metrics on held-out rows", columns=columns), note)
    if len(ranking) > 1:
        yield _metric_bars(comparison)
    note = "Training scores are of the rows that each model was fitted on, and are optimistic."
    yield Table("holdout", tables.holdout_table(ranking), note)
    if "confusion" in (winner := evidence.finished[0]):
        content = tables.confusion_table(winner, result["classes"])
        yield Table("confusion", content, "Counts of held-out rows.")


def _intervals(evidence: Evidence, comparison: Comparison) -> Chart:
    ranking, names = comparison.ranking, [entry["name"] for entry in comparison.ranking]
    count = min(len(ranking), 2)
    figure, axes = panels(count, count, ROW * (len(names) + 1), left=room_for(names), legend=True)
    handles = {}
    for row, entry in enumerate(ranking):
        is_search = entry["kind"] == "search"
        colour, marker = (BLUE, "o") if is_search else (GREY, "s")
        handles[entry["kind"]] = _interval(axes[0], row, entry["estimate"], colour, marker)
        if entry["difference"]:
            _interval(axes[1], row, entry["difference"], colour, marker)
        if is_search:
            (cross,) = axes[0].plot(entry["search_score"], row, "x", color=ORANGE, ms=5, mew=1.2)
            handles["search score (optimistic)"] = cross
    direction = "higher" if evidence.metric.sign > 0 else "lower"
    axes[0].set(title="Estimate", xlabel=f"{spelled(comparison.metric)} ({direction} is better)")
    name_rows(axes[0], names)
    axes[0].get_yticklabels()[names.index(comparison.winner)].set_fontweight("bold")
    note = "Scores on held-out rows that no search saw, with 95% intervals. The winner is in bold."
    if count == 2:
        axes[1].axvline(0, color=GREY, lw=0.8)
        axes[1].set(title=f"Difference from {short(comparison.winner, 24)}", xlabel="paired difference")
        name_rows(axes[1], names, labelled=False)
        note += " A difference is clear where its simultaneous 95% interval leaves out zero."
    add_legend(figure, dict(sorted(handles.items())))
    return Chart("Ranking", note, to_svg(figure))


def _interval(axes: Axes, row: int, interval: Record, colour: str, marker: str) -> object:
    axes.plot(np.array([interval["low"], interval["high"]], float), [row, row], color=colour)
    return axes.plot(interval["value"], row, marker, color=colour, ms=5.5)[0]


def _metric_bars(comparison: Comparison) -> Chart:
    ranking = comparison.ranking
    names, metrics = [entry["name"] for entry in ranking], list(ranking[0]["metrics"])
    columns = 2 if len(metrics) == 4 else 3
    height = 0.17 * (len(names) + 1)
    figure, axes = panels(len(metrics), columns, height, left=room_for(names), below=0.32, between=0.35)
    colours = [BLUE if name == comparison.winner else FAINT for name in names]
    for at, (panel, metric) in enumerate(zip(axes, metrics, strict=True)):
        scores = np.array([entry["metrics"].get(metric) for entry in ranking], float)
        panel.barh(range(len(names)), scores, 0.68, color=colours)
        panel.set_title(spelled(metric))
        name_rows(panel, names, labelled=at % columns == 0)
    return Chart("Metrics side by side", "On held-out rows. The winner’s bars are dark.", to_svg(figure))
