"""Who won, by how much, and on which metrics."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from tuner.report import tables, wording
from tuner.report.blocks import Block, Chart, Listing, Table
from tuner.report.comparing import Comparison
from tuner.report.drawing import (
    BLUE,
    FAINT,
    GREEN,
    GREY,
    INK,
    ORANGE,
    add_legend,
    name_rows,
    panels,
    room_for,
    short,
)
from tuner.report.evidence import Evidence
from tuner.report.tables import TextTable
from tuner.report.wording import number, spelled
from tuner.results import Estimate

ROW = 0.25  # inches
MOST_OPEN_PAIRS = 21
MARKS = {"search": (BLUE, "o"), "baseline": (GREY, "s"), "blend": (GREEN, "D")}
BARS = ("balanced_accuracy", "auc", "f1", "average_precision", "log_loss", "rmse", "mae", "r2", "pearson_r")


def verdict(evidence: Evidence) -> str:
    if evidence.comparison:
        return evidence.comparison.verdict
    if not evidence.finished:
        return "Nothing finished with a score, so there is no winner."
    winner = evidence.finished[0]
    how = "is preferred" if winner.kind == "blend" else "has the best inner score, which is optimistic"
    return f"Of {len(evidence.finished)}, {winner.name} {how}. {wording.NO_ESTIMATE}"


def headline(evidence: Evidence) -> str:
    """The winner's estimate, as a paper would quote it."""
    if not (comparison := evidence.comparison):
        return ""
    estimate, metric = evidence.result.entry(comparison.winner).estimate, evidence.metric
    if evidence.dataset.scale_target:
        metric += " of the min-max scaled target"
    sentence = f"Its {metric} on held-out rows is {wording.point(estimate)}"
    if comparison.repeats > 1:
        sentence += f", the mean of {comparison.repeats} repeats"
    interval = wording.interval(estimate)
    sentence += f" (95% interval {interval})." if interval else "; they are too few for an interval."
    return f"{sentence} {wording.one_feature_sentence(evidence.result)}".strip()


def ranking_blocks(evidence: Evidence) -> Iterator[Block]:
    if comparison := evidence.comparison:
        yield _intervals(evidence, comparison)
        note = wording.pairing_sentence(comparison) if comparison.pairs else ""
        yield Table("ranking", tables.ranking_table(comparison), note)
        note = f"Every pair, by the {comparison.test}. The p column is not corrected for their number."
        folded = comparison.repeats == 1 or len(comparison.pairs) > MOST_OPEN_PAIRS
        yield Table("pairs", tables.pairs_table(comparison.pairs), note, folded)
        if comparison.repeats > 1:
            yield _repeats(evidence, comparison)
            note = "Each repeat has other seeds and folds, but the same rows, so quote the interval too."
            yield Table("repeats", tables.repeats_table(comparison.entries), note)
    else:
        rows = [[entry.name, number(entry.selection_score)] for entry in evidence.finished]
        content = TextTable("Ranking on inner folds", ["name", evidence.inner_label], rows)
        yield Table("ranking", content, "These folds chose the settings, so do not quote their scores.")
    if failures := [f"{entry.name}: {entry.error}" for entry in evidence.result.entries if entry.error]:
        yield Listing("Failed, and so left out of the ranking", failures)


def metric_blocks(evidence: Evidence) -> Iterator[Block]:
    if not (comparison := evidence.comparison):
        return
    note = wording.classes_sentence(evidence.result)
    if "recall_at_top" in comparison.entries[0].metrics:
        note += f" Recall at top is for the {wording.percent(evidence.top)} of rows with the highest risk."
    yield Table("metrics", tables.metrics_table(comparison.entries), note)
    if len(comparison.entries) > 1:
        yield _metric_bars(comparison)
    note = "Training scores are of the rows that each model was fitted on, and are optimistic."
    yield Table("holdout", tables.holdout_table(comparison.entries), note)
    if classes := evidence.result.classes:
        content = tables.confusion_table(evidence.finished[0], classes)
        note = f"Counts of {evidence.held_out_rows}. {wording.cutoff_sentence(evidence.result)}"
        yield Table("confusion", content, note.strip())


def _score_label(evidence: Evidence) -> str:
    return f"{evidence.metric} ({'higher' if evidence.sign > 0 else 'lower'} is better)"


def _intervals(evidence: Evidence, comparison: Comparison) -> Chart:
    names = [entry.name for entry in comparison.entries]
    count = min(len(names), 2)
    figure, axes = panels(count, count, ROW * (len(names) + 1), left=room_for(names))
    handles = {}
    for row, entry in enumerate(comparison.entries):
        handles[str(entry.kind)] = _interval(axes[0], row, entry.estimate, *MARKS[entry.kind])
        if entry.difference:
            _interval(axes[1], row, entry.difference, *MARKS[entry.kind])
        if entry.search_score is not None:
            (cross,) = axes[0].plot(entry.search_score, row, "x", color=ORANGE, ms=5, mew=1.2)
            handles["search score (optimistic)"] = cross
    axes[0].set(title="Estimate", xlabel=_score_label(evidence))
    name_rows(axes[0], names)
    axes[0].get_yticklabels()[names.index(comparison.winner)].set_fontweight("bold")
    note = "Scores on held-out rows that no search saw, with 95% intervals. The winner is in bold."
    if count == 2:
        axes[1].axvline(0, color=GREY, lw=0.8)
        axes[1].set(title=f"Difference from {short(comparison.winner, 20)}", xlabel="paired difference")
        name_rows(axes[1], names)
        note += " A difference is clear where its simultaneous 95% interval leaves out zero."
    add_legend(figure, dict(sorted(handles.items())))
    return Chart("ranking", "Ranking", note, figure)


def _interval(axes: Axes, row: int, interval: Estimate | None, colour: str, marker: str) -> Line2D:
    assert interval is not None
    axes.plot(np.array([interval.low, interval.high], float), [row, row], color=colour)
    return axes.plot(interval.value, row, marker, color=colour, ms=5.5)[0]


def _repeats(evidence: Evidence, comparison: Comparison) -> Chart:
    shown = {entry.name for entry in evidence.tested}
    entries = [entry for entry in comparison.entries if entry.name in shown]
    names = [entry.name for entry in entries]
    figure, (axes,) = panels(height=ROW * (len(names) + 1), left=room_for(names))
    handles = {}
    for row, entry in enumerate(entries):
        rows = np.full(len(entry.repeats), row)
        (handles["one repeat"],) = axes.plot(entry.repeats, rows, "o", color=BLUE, alpha=0.5, ms=4.5)
        (handles["mean"],) = axes.plot(np.mean(entry.repeats), row, "|", color=INK, ms=11, mew=1.5)
    axes.set_xlabel(_score_label(evidence))
    name_rows(axes, names)
    add_legend(figure, handles)
    return Chart("repeats", "Repeats", "The score on held-out rows, with each seed and its folds.", figure)


def _metric_bars(comparison: Comparison) -> Chart:
    entries = comparison.entries
    names = [entry.name for entry in entries]
    metrics = [name for name in dict.fromkeys([comparison.metric, *BARS]) if name in entries[0].metrics]
    columns = 2 if len(metrics) == 4 else 3
    height = 0.17 * (len(names) + 1)
    figure, axes = panels(len(metrics), columns, height, left=room_for(names), below=0.32, between=0.35)
    colours = [BLUE if name == comparison.winner else FAINT for name in names]
    for panel, metric in zip(axes, metrics, strict=True):
        scores = np.array([entry.metrics.get(metric) for entry in entries], float)
        panel.barh(range(len(names)), scores, 0.68, color=colours)
        panel.set_title(short(spelled(metric)))
        name_rows(panel, names)
    return Chart("metrics", "Metrics side by side", "On held-out rows. The winner’s bars are dark.", figure)
