"""How quickly the searches improved: each one by fold, and the optimizers side by side."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from tuner.report.blocks import Block, Chart, Table
from tuner.report.drawing import (
    BLUE,
    COLOURS,
    FAINT,
    ORANGE,
    add_legend,
    line_style,
    panels,
    short,
    shown_of,
    spread,
    whole_ticks,
)
from tuner.report.evidence import Evidence
from tuner.report.tables import TextTable
from tuner.report.wording import number
from tuner.results import Entry
from tuner.trial import FINAL, improvements

MOST_SEARCHES = 6
MOST_FOLDS = 10
MOST_POINTS = 200  # along a band
TABULATED_SHARES = (0.1, 0.25, 0.5, 1.0)  # of the trials
SMOOTH_LOSS = " It can worsen where a search ranks its trials by a smoother loss than the metric."


def convergence_blocks(evidence: Evidence) -> Iterator[Block]:
    if not evidence.searches:
        return
    by_model = defaultdict(list)
    for search in evidence.searches:
        by_model[search.model].append(search)
    rivalries = [rivals for rivals in by_model.values() if len({each.optimizer for each in rivals}) > 1]
    for rivals in rivalries:
        model = rivals[0].model
        yield _bands(evidence, rivals, model, f"Convergence by optimizer for {model.rpartition(':')[2]}")
    if len(evidence.repeats) > 1 and not rivalries:
        yield _bands(evidence, evidence.searches, "repeats", "Convergence over the repeats")
    yield _by_fold(evidence)


def best_so_far(evidence: Evidence, search: Entry, fold: str, trials: int) -> np.ndarray:
    """The best trial's score after 1, 2, ... `trials` trials; NaN until one has finished."""
    curve = improvements(evidence.trials(search, fold))
    scores = np.array([np.nan, *(trial.outcome.score for trial in curve)], dtype=float)
    return scores[np.searchsorted([trial.number for trial in curve], np.arange(trials), side="right")]


def _is_guided(evidence: Evidence, searches: list[Entry]) -> bool:
    return any(evidence.header.entries[search.name].recipe == "guided" for search in searches)


def _bands(evidence: Evidence, searches: list[Entry], about: str, title: str) -> Chart:
    shown = searches[: len(COLOURS)]
    longest = max(count for search in shown for count in search.trials_by_fold.values())
    drawn = spread(longest, MOST_POINTS)
    tabulated = sorted({max(round(share * longest), 1) for share in TABULATED_SHARES})
    figure, (axes,) = panels(height=2.6)
    handles, rows, starts = {}, [], []
    for at, search in enumerate(shown):
        runs = np.array([best_so_far(evidence, search, fold, longest) for fold in search.trials_by_fold])
        mean, (low, high) = runs.mean(axis=0), np.quantile(runs[:, drawn], [0.25, 0.75], axis=0)
        axes.fill_between(drawn + 1, low, high, color=COLOURS[at], alpha=0.13, lw=0)
        label = search.name
        if search.optimizer not in search.name.split("-"):
            label += f" ({search.optimizer})"
        (handles[short(label)],) = axes.plot(drawn + 1, mean[drawn], **line_style(at))
        scores = [number(mean[count - 1]) if np.isfinite(mean[count - 1]) else "" for count in tabulated]
        rows.append([search.name, str(len(runs)), *scores])
        starts.append((low if evidence.sign > 0 else high)[len(drawn) // 6])
    _leave_out_the_start(axes, starts, evidence.sign)
    whole_ticks(axes)
    axes.set(xlabel="trial", ylabel=evidence.inner_axis_label)
    add_legend(figure, handles)
    note = (
        "The inner score of the best trial so far, which is optimistic. A line is the mean over all folds "
        "and repeats, and its band holds the middle half of them."
    )
    if _is_guided(evidence, shown):
        note += SMOOTH_LOSS
    note += shown_of(len(shown), len(searches), "searches, the best")
    name = f"convergence-{about}"
    columns = ["name", "runs", *(f"after {count:,} trials" for count in tabulated)]
    return Chart(name, title, note, figure, Table(name, TextTable(title, columns, rows), note))


def _leave_out_the_start(axes: Axes, early: list[float], sign: int) -> None:
    """The first few trials can be so poor that all the rest would lie in one line."""
    merits = sign * np.array(early)
    if np.isfinite(merits).all():
        worst, best = merits.min(), (sign * axes.dataLim.intervaly).max()
        if worst < best:
            margin = 0.08 * (best - worst)
            axes.set_ylim(*sorted([sign * (worst - margin), sign * (best + margin)]))


def _by_fold(evidence: Evidence) -> Chart:
    searches = evidence.searches[:MOST_SEARCHES]
    figure, axes = panels(len(searches), 3 if len(searches) in (3, 5, 6) else min(len(searches), 2))
    handles, most_folds = {}, 0
    for panel, search in zip(axes, searches, strict=True):
        outer_folds = [fold for fold in search.trials_by_fold if not fold.endswith(FINAL)]
        most_folds = max(most_folds, len(outer_folds))
        for fold in (*outer_folds[:MOST_FOLDS], FINAL):
            if not (curve := improvements(evidence.trials(search, fold))):
                continue
            x = [*(trial.number + 1 for trial in curve), search.trials_by_fold[fold]]
            y = np.array([trial.outcome.score for trial in (*curve, curve[-1])], dtype=float)
            label = "on all rows" if fold == FINAL else "inside an outer fold"
            colour, width = (BLUE, 1.7) if fold == FINAL else (FAINT, 0.9)
            (handles[f"{label} (optimistic)"],) = panel.step(x, y, where="post", c=colour, lw=width)
        if search.estimate:
            handles["estimate"] = panel.axhline(search.estimate.value, color=ORANGE, ls="--", lw=1.1)
        whole_ticks(panel)
        panel.set(title=short(search.name, 30), xlabel="trial")
    axes[0].set_ylabel(short(evidence.metric, 24))
    add_legend(figure, handles)
    note = "The inner score of the best trial so far, which is optimistic."
    if _is_guided(evidence, searches):
        note += SMOOTH_LOSS
    note += shown_of(len(searches), len(evidence.searches), "searches, the best")
    note += shown_of(MOST_FOLDS, most_folds, "outer folds")
    return Chart("convergence", "Convergence", note, figure)
