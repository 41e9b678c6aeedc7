"""How each search went. Every score of a trial is an inner one, and is labelled optimistic."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator

from tuner.report import tables
from tuner.report.blocks import Block, Chart, Listing, Table
from tuner.report.convergence import convergence_blocks
from tuner.report.drawing import (
    BLUE,
    INK,
    ORANGE,
    add_legend,
    panels,
    sample,
    sheet_width,
    short,
    shown_of,
    starts_row,
    whole_ticks,
)
from tuner.report.evidence import Evidence
from tuner.report.grids import grid_charts, value_text
from tuner.report.tables import TextTable
from tuner.report.wording import OPTIMISM, number, settings_text, tested_search_score
from tuner.results import Entry
from tuner.trial import Trial, best_trial

MOST_SEARCHES = 6
MOST_PARAMETERS = 8
FEWEST_TRIALS = 8  # fewer show nothing of a parameter's effect
MOST_TRIALS = 250  # dots in a panel
MOST_LEVELS = 8
LOG_RATIO = 30  # values that span more get a log axis
FENCE = 3  # interquartile ranges beyond the quartiles


def search_blocks(evidence: Evidence) -> Iterator[Block]:
    yield _settings(evidence)
    if comparison := evidence.comparison:
        note = "Optimism is the search score’s lead over the estimate; below 0, the search looked worse."
        yield Table("optimism", tables.optimism_table(comparison), note)
        if comparison.notes:
            yield Listing("What the searches differ in", comparison.notes)
    yield from convergence_blocks(evidence)
    for search in evidence.searches:
        yield from grid_charts(evidence, search)
    for search in evidence.searches[:MOST_SEARCHES]:
        yield from _effects(evidence, search)


def _settings(evidence: Evidence) -> Table:
    rows, note = [], OPTIMISM
    searches = [entry for entry in evidence.finished if entry.kind == "search"]
    for search in searches:
        settings = settings_text(search.params) or "defaults"
        if len(search.folds) == 1 and search.folds[0].params != search.params:
            settings += f"; tested on the hold-out: {settings_text(search.folds[0].params)}"
        counts = [f"{count:,}" for count in (search.trials, search.failed, len(search.features))]
        rows.append([search.name, *counts, number(tested_search_score(search)), settings])
    if any(search.training_metrics for search in searches):
        note += " It is that of the search on the training rows, whose choice the hold-out tested."
    columns = ["name", "trials", "failed", "features", "search score (optimistic)", "settings"]
    return Table("settings", TextTable("Settings chosen on all rows", columns, rows), note)


def _effects(evidence: Evidence, search: Entry) -> Iterator[Chart]:
    trials = evidence.trials(search)
    tried: dict[str, list[Any]] = {}
    for trial in trials:
        for name, value in trial.candidate.params.items():
            tried.setdefault(name, []).append(value)
    varied = [name for name, values in tried.items() if values.count(values[0]) < len(values)]
    if not varied or len(trials) < FEWEST_TRIALS:
        return
    shown = varied[:MOST_PARAMETERS]
    worded = not all(_are_numbers(tried[name]) for name in shown)
    columns = 4 if len(shown) in (4, 7, 8) else min(len(shown), 3)
    below = 0.65 if worded else 0.35
    figure, axes = panels(len(shown), columns, 1.7, below=below, between=0.2, narrow_columns=2)
    settings = [[trial.candidate.params.get(name) for trial in trials] for name in shown]
    handles, note = plot_scores(axes, trials, settings, evidence.sign)
    for panel, name in zip(axes, shown, strict=True):
        panel.set_title(short(name, 20))
        panel.tick_params(labelleft=starts_row(panel))
    axes[0].set_ylabel(evidence.inner_axis_label)
    add_legend(figure, handles)
    note += shown_of(len(shown), len(varied), "parameters")
    opening = "Inner scores of the search on all rows, which are optimistic. The other parameters vary too."
    yield Chart(f"effects-{search.name}", f"Parameter effects in {search.name}", opening + note, figure)


def plot_scores(
    axes: Sequence[Axes], trials: list[Trial], settings: Sequence[list[Any]], sign: int
) -> tuple[dict[str, Any], str]:
    """Trials' scores against one setting per panel, None where inactive. Returns a legend and remarks."""
    scores, dots = _scores(trials), sample(len(trials), MOST_TRIALS)
    best = best_trial(trials)
    chosen = next(at for at, trial in enumerate(trials) if trial is best)
    # A few diverged trials would squeeze all the others into a line.
    lower, upper = np.quantile(sign * scores, [0.25, 0.75])
    fence = min(lower - FENCE * (upper - lower), sign * scores[chosen]) if upper > lower else -np.inf
    drawn = sign * np.maximum(sign * scores, fence)
    handles, note = {}, shown_of(len(dots), len(trials), "trials, drawn at random; medians are of all")
    crowded = False
    for panel, values in zip(axes, settings, strict=True):
        x, ordered = _place(panel, values)
        (handles["trial"],) = panel.plot(x[dots], drawn[dots], "o", color=BLUE, alpha=0.45)
        style = "-" if ordered else "_"
        (handles["median"],) = panel.plot(*_medians(x, drawn), style, color=INK, lw=1.1, ms=14, mew=1.2)
        (handles["chosen"],) = panel.plot(x[chosen], drawn[chosen], "D", color=ORANGE, ms=5.5)
        panel.update_datalim([(x[np.isfinite(x)][0], end) for end in (drawn.min(), drawn.max())])
        crowded |= np.isnan(x).sum() > values.count(None)
    if crowded:
        note += f" A panel shows at most its {MOST_LEVELS} commonest choices."
    if sign * scores[chosen] < max(sign * scores):
        note += " The search’s own loss chose a trial that does not have the top score."
    if beyond := np.count_nonzero(drawn != scores):
        note += f" Scores worse than {number(sign * fence)} ({beyond:,} of them) are drawn at that value."
    return handles, note


def _scores(trials: Sequence[Trial]) -> np.ndarray:
    return np.array([trial.outcome.score for trial in trials], float)


def _are_numbers(values: Sequence[Any]) -> bool:
    return all(type(value) in (int, float) for value in values if value is not None)


def _place(axes: Axes, values: list[Any]) -> tuple[np.ndarray, bool]:
    """Set up the x axis. Returns each value's place on it, and whether the values have an order."""
    if _are_numbers(values):
        x = np.array(values, float)
        if 0 < np.nanmin(x) < np.nanmax(x) / LOG_RATIO:
            axes.set_xscale("log")
            axes.minorticks_off()
            axes.xaxis.set_major_locator(
                LogLocator(numticks=3 if axes.get_position().width * sheet_width() < 2 else 5)
            )
            axes.xaxis.set_major_formatter("{x:g}")
        elif not np.nansum(x % 1):
            whole_ticks(axes)
        return x, True
    texts = [None if value is None else value_text(value) for value in values]
    levels = sorted(text for text, _ in Counter(filter(None, texts)).most_common(MOST_LEVELS))
    slant: dict[str, Any] = (
        {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if len(levels) > 2 else {}
    )
    axes.set_xticks(range(len(levels)), [short(level, 13) for level in levels], **slant)
    axes.set_xlim(-0.6, len(levels) - 0.4)
    return np.array([levels.index(text) if text in levels else np.nan for text in texts], float), False


def _medians(x: np.ndarray, scores: np.ndarray) -> tuple[list[float], list[float]]:
    """At each value of x; or, where it has many, in bins that hold equally many trials."""
    x, scores = x[np.isfinite(x)], scores[np.isfinite(x)]
    edges = np.unique(x)
    if len(edges) > MOST_LEVELS:
        edges = np.quantile(x, np.linspace(0, 1, min(MOST_LEVELS, len(x) // 4), endpoint=False))
    bins = np.searchsorted(edges, x, side="right")
    members = [bins == each for each in np.unique(bins)]
    return [np.median(x[rows]) for rows in members], [np.median(scores[rows]) for rows in members]
