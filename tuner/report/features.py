"""Which features the searches chose, and what more of them bought."""

from collections.abc import Iterator

from matplotlib.ticker import PercentFormatter

from tuner.report import tables
from tuner.report.blocks import Block, Chart, Listing, Table
from tuner.report.drawing import (
    BLUE,
    add_legend,
    name_rows,
    panels,
    room_for,
    short,
    shown_of,
    to_svg,
)
from tuner.report.evidence import Evidence
from tuner.report.searches import plot_scores
from tuner.store.layout import Record

MOST_FEATURES = 25
MOST_SEARCHES = 3  # side by side


def feature_blocks(evidence: Evidence) -> Iterator[Block]:
    planned = evidence.version.header["entries"]
    selecting = [search for search in evidence.searches if planned[search["name"]]["mask"]]
    if not selecting:
        return
    if repeated := [search for search in selecting if len(search.get("folds", ())) > 1]:
        yield _stability(repeated)
    yield _score_by_count(evidence, selecting)
    chosen = [f"{search['name']}: {', '.join(search['features'])}" for search in selecting]
    yield Listing("Features chosen on all rows", chosen)


def _stability(searches: list[Record]) -> Chart:
    table, shown = tables.stability_table(searches), searches[:MOST_SEARCHES]
    names = [row[0] for row in table.rows[:MOST_FEATURES]]
    height = 0.17 * (len(names) + 1)
    figure, axes = panels(len(shown), len(shown), height, left=room_for(names), between=0.45)
    for panel, search in zip(axes, shown, strict=True):
        shares = [search["feature_frequency"].get(name, 0) for name in names]
        panel.barh(range(len(names)), shares, 0.62, color=BLUE)
        panel.set(title=short(search["name"], 24), xlim=(0, 1), xlabel="outer folds that chose it")
        panel.xaxis.set_major_formatter(PercentFormatter(1))
        name_rows(panel, names, labelled=panel is axes[0])
    note = "The search is repeated in each outer fold. A feature that few folds choose may be chance."
    note += shown_of(len(names), len(table.rows), "features, the most chosen")
    note += shown_of(len(shown), len(searches), "searches, the best")
    return Chart("Feature stability", note, to_svg(figure), Table("feature-stability", table))


def _score_by_count(evidence: Evidence, searches: list[Record]) -> Chart:
    shown = searches[:MOST_SEARCHES]
    figure, axes = panels(len(shown), len(shown), 1.8, legend=True)
    note = "Inner scores of the search on all rows, which are optimistic."
    for panel, search in zip(axes, shown, strict=True):
        trials = evidence.trials(search)
        counts = [int(trial.candidate.mask.sum()) for trial in trials if trial.candidate.mask is not None]
        handles, remarks = plot_scores([panel], trials, [counts], evidence.metric.sign)
        panel.set(title=short(search["name"], 30), xlabel="features")
        note += remarks and f" ({search['name']}:{remarks})"
    axes[0].set_ylabel(evidence.inner_label.replace(" (", "\n("))
    add_legend(figure, handles)
    note += shown_of(len(shown), len(searches), "searches, the best")
    return Chart("Score against feature count", note, to_svg(figure))
