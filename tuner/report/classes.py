"""How well held-out class scores rank the rows, and whether they are probabilities."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.ticker import FuncFormatter

from tuner.evaluation.curves import RATES, precision_curve, reliability, roc_curve
from tuner.evaluation.predictions import Predictions
from tuner.evaluation.ranking import rankable
from tuner.report.blocks import Block, Chart, Table
from tuner.report.drawing import COLOURS, FAINT, legend_beside, line_style, short, shown_of, square
from tuner.report.evidence import Evidence
from tuner.report.tables import TextTable
from tuner.report.wording import number, percent

MOST_RELIABILITY_LINES = 4
RARE = 0.1  # a class below this share gets axes that spread out small probabilities
ROOT_TICKS = (0, 0.01, 0.05, 0.1, 0.25, 0.5, 1)


class _Line(NamedTuple):
    """One model for the positive class, or one class of many for the best model."""

    label: str
    held_out: Predictions
    code: int
    scores: dict[str, float | None]  # the model's metrics, where they are about this line alone


def class_blocks(evidence: Evidence) -> Iterator[Block]:
    if not (evidence.tested and evidence.dataset.classes):
        return
    yield _roc(evidence)
    yield _precision_recall(evidence)
    yield _reliability(evidence)


def _lines(evidence: Evidence, most: int = len(COLOURS)) -> tuple[list[_Line], str, str]:
    """The lines to draw, the end of their title, and a sentence on any that are left out."""
    classes, models = evidence.dataset.classes or [], evidence.tested
    if len(classes) == 2:
        code, single_run = evidence.dataset.positive, len(evidence.repeats) == 1
        lines = [
            _Line(short(entry.name, 24), evidence.held_out(entry), code, entry.metrics if single_run else {})
            for entry in models[:most]
        ]
        ending = f"for {evidence.dataset.target_name} = {classes[code]}"
        return lines, ending, shown_of(most, len(models), "models, the best")
    held_out = evidence.held_out(models[0])
    commonest = np.argsort(-np.bincount(held_out.truth), kind="stable")[:most]
    lines = [_Line(short(classes[code], 24), held_out, code, {}) for code in commonest]
    ending = f"of {models[0].name}, each class against the rest"
    return lines, ending, shown_of(most, len(classes), "classes, the commonest")


def _labelled(line: _Line, metric: str, name: str) -> str:
    score = line.scores.get(metric)
    return line.label if score is None else f"{line.label}, {name} {number(score)}"


def _roc(evidence: Evidence) -> Chart:
    lines, ending, left_out = _lines(evidence)
    figure, axes = square()
    axes.plot([0, 1], [0, 1], color=FAINT, lw=0.8)
    handles = {}
    for at, line in enumerate(lines):
        if (rates := roc_curve(line.held_out, line.code)) is not None:
            (drawn,) = axes.plot(np.append(0, RATES), np.append(0, rates), clip_on=False, **line_style(at))
            handles[_labelled(line, "auc", "AUC")] = drawn
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="false positive rate", ylabel="true positive rate")
    legend_beside(figure, handles)
    note = f"On {evidence.held_out_rows}. Each fold has its own model, so the folds’ curves are averaged."
    return Chart("roc", f"ROC curves {ending}", note + left_out, figure)


def _precision_recall(evidence: Evidence) -> Chart:
    lines, ending, left_out = _lines(evidence)
    figure, axes = square()
    handles, first = {}, lines[0].held_out
    for at, line in enumerate(lines):
        if (precisions := precision_curve(line.held_out, line.code)) is not None:
            (drawn,) = axes.plot(RATES, precisions, clip_on=False, **line_style(at))
            handles[_labelled(line, "average_precision", "AP")] = drawn
    if first.n_classes == 2:
        chance = np.average(first.truth == first.positive, weights=first.weights)
        handles["by chance"] = axes.axhline(float(chance), color=FAINT, lw=0.8)
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="recall", ylabel="precision")
    legend_beside(figure, handles)
    note = f"On {evidence.held_out_rows}. The area under a curve is its average precision (AP)."
    if (blocks := rankable(first.year, first.period)) is not None:
        note += f" The curves of each {'year' if blocks is first.year else 'period'} are averaged."
    return Chart("precision-recall", f"Precision and recall {ending}", note + left_out, figure)


def _reliability(evidence: Evidence) -> Chart:
    lines, ending, left_out = _lines(evidence, MOST_RELIABILITY_LINES)
    figure, axes = square()
    handles = {"perfect": axes.plot([0, 1], [0, 1], color=FAINT, lw=0.8)[0]}
    for at, line in enumerate(lines):
        bins = reliability(line.held_out, line.code)
        (handles[line.label],) = axes.plot(
            bins.predicted, bins.observed, clip_on=False, **line_style(at, "o")
        )
    note = (
        f"On {evidence.held_out_rows}, in bins of similar probability. Where the points follow the diagonal, "
        "the scores can be read as probabilities."
    )
    first = lines[0].held_out.at_base_rate()
    if first.n_classes == 2 and np.average(first.truth == first.positive, weights=first.weights) < RARE:
        root = (lambda share: np.sqrt(np.abs(share)), np.square)
        axes.set_xscale("function", functions=root)
        axes.set_yscale("function", functions=root)
        axes.set(xticks=ROOT_TICKS, yticks=ROOT_TICKS)
        note += " The axes are square roots, to spread out small probabilities."
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(FuncFormatter(lambda share, _: percent(share)))
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="predicted probability", ylabel="observed share")
    legend_beside(figure, handles)
    if evidence.dataset.base_rate:
        note += f" The classes are weighted to the base rate of {percent(evidence.dataset.base_rate)}."
    return Chart("reliability", f"Reliability {ending}", note + left_out, figure, _totals(evidence))


def _totals(evidence: Evidence) -> Table | None:
    if evidence.dataset.n_classes != 2:
        return None
    rows = []
    for entry in evidence.tested:
        expected, actual = expected_and_actual(evidence.held_out(entry).at_base_rate())
        rows.append([entry.name, f"{expected:.1f}", f"{actual:.0f}"])
    return Table("expected", TextTable("Positive rows", ["name", "expected", "actual"], rows))


def expected_and_actual(held_out: Predictions) -> tuple[float, float]:
    """The sum of the positive class's probabilities, and its rows; both weighted where rows are."""
    weights = held_out.row_weights
    chances, happened = held_out.class_scores[:, held_out.positive], held_out.truth == held_out.positive
    return float(weights @ chances), float(weights @ happened)
