"""A family's two main parameters as a grid, such as layers by neurons, or shape by sets."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Rectangle

from tuner.report.blocks import Chart, Table
from tuner.report.drawing import LETTER, ORANGE, panels, sheet_width, short, shown_of
from tuner.report.evidence import Evidence, bundled_family
from tuner.report.tables import TextTable
from tuner.report.wording import number
from tuner.results import Entry
from tuner.space.dimensions import DEPTH
from tuner.trial import FINAL, Trial, best_trial

MOST_LINES = 15  # rows, or columns
SHADES = LinearSegmentedColormap.from_list("better", ["#f5f9fc", "#7db8dc"])
Cells = dict[tuple[Any, Any], Trial]


def value_text(value: Any) -> str:
    return "-".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def grid_charts(evidence: Evidence, search: Entry) -> Iterator[Chart]:
    if not ((family := bundled_family(search)) and family.grid):
        return
    down, across = family.grid
    # With a hold-out, the choice that was tested is the one made without it.
    fold, searched = ("1", "the training rows") if search.training_metrics else (FINAL, "all rows")
    cells = _best_in_each_cell(evidence.trials(search, fold), down, across)
    if len(cells) < 2:
        return
    best_first = sorted(cells, key=lambda cell: cells[cell].outcome.loss)
    rows, columns = (
        sorted(list(dict.fromkeys(cell[side] for cell in best_first))[:MOST_LINES], key=_order)
        for side in (0, 1)
    )
    trials = [[cells.get((row, column)) for column in columns] for row in rows]
    scores = [[trial.outcome.score if trial else None for trial in line] for line in trials]
    chosen = best_trial(cells.values())

    sheet = sheet_width()
    width = min(0.9 * len(columns), sheet - 1.35)
    margin = max(1.1, (sheet - width) / 2)
    figure, (axes,) = panels(height=0.34 * len(rows), left=margin, right=sheet - width - margin)
    merit = evidence.sign * np.array(scores, float)
    ranks = np.where(np.isnan(merit), np.nan, np.searchsorted(np.sort(merit, axis=None), merit))
    axes.pcolormesh(ranks, cmap=SHADES, edgecolors="white", lw=1)
    texts = [list(map(number, line)) for line in scores]
    widest = LETTER * max(len(text) for line in texts for text in line)
    size = 8.5 * min(1, 0.9 * width / len(columns) / widest)
    for row, column in np.argwhere(np.isfinite(merit)):
        axes.text(column + 0.5, row + 0.5, texts[row][column], ha="center", va="center", size=size)
        if trials[row][column] is chosen:
            axes.add_patch(Rectangle((column, row), 1, 1, fill=False, ec=ORANGE, lw=1.6, clip_on=False))
    labels = [value_text(column) for column in columns]
    axes.set_xticks(
        np.arange(len(columns)) + 0.5,
        [short(label, max(3, int(width / LETTER) // len(labels))) for label in labels],
    )
    axes.set_yticks(np.arange(len(rows)) + 0.5, map(value_text, rows))
    axes.set(xlabel=across, ylabel=down, title=evidence.inner_label, ylim=(len(rows), 0))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)

    title = f"{down.capitalize()} by {across} in {search.name}"
    lines = [[value_text(row), *line] for row, line in zip(rows, texts, strict=True)]
    header = [f"{down}: {evidence.inner_label}", *(f"{label} {across}" for label in labels)]
    note = (
        f"The inner score of each cell’s best trial on {searched}, which is optimistic. Darker is better, "
        "the chosen cell is outlined, and an empty one was not tried or failed."
    ) + shown_of(int(np.isfinite(merit).sum()), len(cells), "cells, the best")
    name = f"grid-{search.name}"
    yield Chart(name, title, note, figure, Table(name, TextTable(title, header, lines)))


def _best_in_each_cell(trials: list[Trial], down: str, across: str) -> Cells:
    found: dict[tuple[Any, Any], list[Trial]] = {}
    for trial in trials:
        row, column = trial.candidate.params.get(down), trial.candidate.params.get(across)
        if isinstance(column, list):  # a count per layer, or per input
            column = tuple(column)
            if down == DEPTH:
                row = len(column)
        if row is not None and column is not None:
            found.setdefault((row, column), []).append(trial)
    return {cell: best for cell, tried in found.items() if (best := best_trial(tried))}


def _order(value: Any) -> tuple[Any, ...]:
    return (len(value), *value) if isinstance(value, tuple) else (0, value)
