"""Which features the searches chose, and what more of them bought."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from matplotlib.ticker import PercentFormatter

from tuner.report import tables, wording
from tuner.report.blocks import Block, Chart, Listing, Table
from tuner.report.drawing import (
    BLUE,
    ORANGE,
    add_legend,
    name_rows,
    panels,
    room_for,
    short,
    shown_of,
    whole_ticks,
)
from tuner.report.evidence import Evidence
from tuner.report.searches import plot_scores
from tuner.results import Entry

MOST_FEATURES = 25
MOST_SEARCHES = 3  # side by side


def feature_blocks(evidence: Evidence) -> Iterator[Block]:
    selecting = [search for search in evidence.searches if evidence.header.entries[search.name].mask]
    if not selecting:
        return
    for search in (search for search in selecting if search.front):
        if any(each.estimate for each in search.front):
            yield _front(evidence, search)
        note = f"The lists were chosen on all rows. {wording.front_sentence(search)}"
        yield Table(f"front-{search.name}", tables.front_table(search), note)
    if repeated := [search for search in selecting if len(search.folds) > 1 and search.feature_frequency]:
        yield _stability(repeated)
    yield _score_by_count(evidence, selecting)
    chosen = [f"{search.name}: {', '.join(search.features)}" for search in selecting]
    yield Listing("Features chosen on all rows", chosen)


def _front(evidence: Evidence, search: Entry) -> Chart:
    estimates = {each.size: each.estimate for each in search.front if each.estimate}
    sizes = list(estimates)
    value, low, high = np.array([(e.value, e.low, e.high) for e in estimates.values()], dtype=float).T
    figure, (axes,) = panels(height=2.2)
    handles: dict[str, object] = {}
    (handles["estimate"],) = axes.plot(sizes, value, "o-", color=BLUE, ms=4.5)
    handles["95% interval"] = axes.fill_between(sizes, low, high, color=BLUE, alpha=0.13, lw=0)
    if search.smallest_size in estimates:
        at = sizes.index(search.smallest_size)
        (handles["smallest not clearly worse"],) = axes.plot(sizes[at], value[at], "D", color=ORANGE, ms=7)
    axes.set(xlabel="features", ylabel=short(evidence.metric, 30))
    whole_ticks(axes)
    add_legend(figure, handles)
    note = "Each outer fold chose its own list of each size, so the estimates cover the choice of features."
    return Chart(f"front-{search.name}", f"The best model of each size in {search.name}", note, figure)


def _stability(searches: list[Entry]) -> Chart:
    table, shown = tables.stability_table(searches), searches[:MOST_SEARCHES]
    names = [row[0] for row in table.rows[:MOST_FEATURES]]
    height = 0.17 * (len(names) + 1)
    figure, axes = panels(len(shown), len(shown), height, left=room_for(names), between=0.45)
    for panel, search in zip(axes, shown, strict=True):
        shares = [search.feature_frequency.get(name, 0) for name in names]
        panel.barh(range(len(names)), shares, 0.62, color=BLUE)
        panel.set(title=short(search.name, 24), xlim=(0, 1), xlabel="outer folds that chose it")
        panel.xaxis.set_major_formatter(PercentFormatter(1))
        name_rows(panel, names)
    note = "The search is repeated in each outer fold. A feature that few folds choose may be chance."
    note += shown_of(len(names), len(table.rows), "features, the most chosen")
    note += shown_of(len(shown), len(searches), "searches, the best")
    return Chart("feature-stability", "Feature stability", note, figure, Table("feature-stability", table))


def _score_by_count(evidence: Evidence, searches: list[Entry]) -> Chart:
    shown = searches[:MOST_SEARCHES]
    figure, axes = panels(len(shown), len(shown), 1.8)
    note = "Inner scores of the search on all rows, which are optimistic."
    remarked = defaultdict(list)
    for panel, search in zip(axes, shown, strict=True):
        trials = evidence.trials(search)
        counts = [int(trial.candidate.mask.sum()) for trial in trials if trial.candidate.mask is not None]
        handles, remarks = plot_scores([panel], trials, [counts], evidence.sign)
        panel.set(title=short(search.name, 30), xlabel="features")
        if remarks:
            remarked[remarks].append(search.name)
    note += "".join(f" ({', '.join(names)}:{remarks})" for remarks, names in remarked.items())
    axes[0].set_ylabel(evidence.inner_axis_label)
    add_legend(figure, handles)
    note += shown_of(len(shown), len(searches), "searches, the best")
    return Chart("feature-count", "Score against feature count", note, figure)
