"""The models that people can read: rules, and membership functions."""

from collections.abc import Iterator, Mapping
from typing import Any

from matplotlib.lines import Line2D
from sklearn.pipeline import Pipeline

from tuner.models.readable import rules_of
from tuner.report.blocks import Block, Chart, Listing
from tuner.report.drawing import COLOURS, INK, add_legend, panels, short, shown_of, to_svg
from tuner.report.evidence import Evidence
from tuner.store.layout import Record

MOST_RULES = 16
MOST_INPUTS = 12
MOST_NAMED_SETS = 5
POINTS = 120
TIGHT_LEGEND: Record = {"fontsize": 7, "handlelength": 0.8, "handletextpad": 0.4, "columnspacing": 0.5}
TIGHT_LEGEND |= {"borderaxespad": 0.1, "borderpad": 0.1}


def entries_to_fit(evidence: Evidence) -> list[Record]:
    """The best ANFIS, and an untuned tree if it won. A result already holds a searched tree's rules."""
    fuzzy = [entry for entry in evidence.finished if entry["model"] == "anfis"]
    winning_tree = [e for e in evidence.finished[:1] if e["model"] == "tree" and "rules" not in e]
    return [*fuzzy[:1], *winning_tree]


def model_blocks(evidence: Evidence, pipelines: Mapping[str, Pipeline]) -> Iterator[Block]:
    for entry in evidence.finished:
        name, rules = entry["name"], entry.get("rules", [])
        count = len(rules)
        if name in pipelines:
            rules = rules_of(pipelines[name], evidence.dataset.target_name)
            count = getattr(_estimator(pipelines[name]), "n_rules_", len(rules))
            if entry["model"] == "anfis":
                yield from _memberships(name, pipelines[name])
        if rules:
            note = "Of the model fitted on all rows; those that cover the most rows come first."
            note += shown_of(len(rules[:MOST_RULES]), count, "rules")
            yield Listing(f"Rules of {name}", rules[:MOST_RULES], note)


def _estimator(pipeline: Pipeline) -> Any:
    return getattr(pipeline[-1], "regressor_", pipeline[-1])


def _memberships(name: str, pipeline: Pipeline) -> Iterator[Chart]:
    preparer = pipeline[0]
    inputs = len(preparer.numbers_)  # the flags and categories after them have no curve to show
    if not (shown := _estimator(pipeline).membership_curves(POINTS)[: min(inputs, MOST_INPUTS)]):
        return
    figure, axes = panels(len(shown), 2, 1.2, below=0.55, legend=True)
    names = preparer.get_feature_names_out()
    for column, (panel, curves) in enumerate(zip(axes, shown, strict=True)):
        x = [preparer.original(column, value) for value in curves.x]
        for at, (before, after) in enumerate(zip(curves.before, curves.after, strict=True)):
            colour = COLOURS[at % len(COLOURS)]
            panel.plot(x, before, "--", color=colour, lw=0.8)
            panel.plot(x, after, color=colour, label=curves.labels[at])
        if len(curves.labels) <= MOST_NAMED_SETS:
            panel.legend(ncols=MOST_NAMED_SETS, loc="lower left", bbox_to_anchor=(0, 1), **TIGHT_LEGEND)
        panel.set(xlabel=short(names[column], 32), ylim=(0, 1.04), yticks=[0, 0.5, 1])
    axes[0].set_ylabel("membership")
    before, after = Line2D([], [], color=INK, ls="--", lw=0.8), Line2D([], [], color=INK)
    add_legend(figure, {"before training": before, "after training": after})
    note = "Of the model fitted on all rows, in each input’s own units. A colour is one fuzzy set."
    yield Chart(
        f"Membership functions of {name}", note + shown_of(len(shown), inputs, "inputs"), to_svg(figure)
    )
