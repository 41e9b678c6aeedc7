"""The models that people can read: a blend's members, coefficients, rules and membership functions."""

from collections.abc import Iterator, Mapping
from typing import Any

from matplotlib.lines import Line2D
from sklearn.pipeline import Pipeline

from tuner.models.family import Coefficient, Family
from tuner.models.fitted import unwrapped
from tuner.report import tables
from tuner.report.blocks import Block, Chart, Listing, Table
from tuner.report.drawing import (
    BLUE,
    COLOURS,
    GREY,
    INK,
    ORANGE,
    add_legend,
    name_rows,
    panels,
    room_for,
    short,
    shown_of,
)
from tuner.report.evidence import Evidence, bundled_family
from tuner.report.tables import TextTable
from tuner.report.wording import number
from tuner.results import Entry

MOST_RULES = 16
MOST_TERMS = 15
MOST_INPUTS = 12
MOST_NAMED_SETS = 5
POINTS = 120
TIGHT_LEGEND: dict[str, Any] = {
    "fontsize": 7,
    "handlelength": 0.8,
    "handletextpad": 0.4,
    "columnspacing": 0.5,
    "borderaxespad": 0.1,
    "borderpad": 0.1,
}


def entries_to_fit(evidence: Evidence) -> list[Entry]:
    """The best linear model, the best fuzzy one, and the winner if it has rules that the result lacks."""
    entries = evidence.finished
    linear = [entry for entry in entries if _offers(entry, "coefficients")]
    fuzzy = [entry for entry in entries if _offers(entry, "memberships")]
    winner = [entry for entry in entries[:1] if _offers(entry, "rules") and not entry.rules]
    return list({entry.name: entry for entry in (*linear[:1], *fuzzy[:1], *winner)}.values())


def _offers(entry: Entry, method: str) -> bool:
    """Whether the entry's family has its own answer, where `Family` has none to give."""
    family = bundled_family(entry)
    return family is not None and getattr(type(family), method) is not getattr(Family, method)


def model_blocks(evidence: Evidence, pipelines: Mapping[str, Pipeline]) -> Iterator[Block]:
    """`pipelines` are the fitted models of `entries_to_fit`, by name."""
    if evidence.result.blend:
        what = "log odds" if evidence.dataset.classes else "prediction"
        note = (
            f"Chosen on all rows. The blend’s {what} is the weighted sum of its members’. "
            "Each outer fold chose its own members, so the estimate covers this choice too."
        )
        yield Table("blend", tables.members_table(evidence.result), note)
    for entry in evidence.finished:
        rules, count = entry.rules, len(entry.rules)
        if (pipeline := pipelines.get(entry.name)) is not None and (family := bundled_family(entry)):
            yield from _coefficients(evidence, entry, family.coefficients(pipeline))
            yield from _memberships(evidence, entry, family, pipeline)
            rules = rules or family.rules(pipeline, evidence.dataset.target_name, evidence.dataset.classes)
            count = getattr(unwrapped(pipeline[-1]).estimator, "n_rules_", len(rules))
        if rules:
            note = "Of the model fitted on all rows."
            if len(rules) > 1:
                note += " Those that cover the most rows come first."
            note += shown_of(len(rules[:MOST_RULES]), count, "rules")
            yield Listing(f"Rules of {entry.name}", rules[:MOST_RULES], note)


def _coefficients(evidence: Evidence, entry: Entry, terms: list[Coefficient]) -> Iterator[Chart]:
    if not terms:
        return
    dataset, classes = evidence.dataset, evidence.dataset.classes or []
    names = [t.column if t.class_code is None else f"{t.column}, for {classes[t.class_code]}" for t in terms]
    shown = terms[:MOST_TERMS]
    sizes = [term.importance if term.value > 0 else -term.importance for term in shown]
    figure, (axes,) = panels(height=0.19 * (len(shown) + 1), left=room_for(names[:MOST_TERMS]))
    axes.barh(range(len(shown)), sizes, 0.62, color=[BLUE if size > 0 else ORANGE for size in sizes])
    axes.axvline(0, color=GREY, lw=0.8)
    axes.set_xlabel("effect of one standard deviation")
    name_rows(axes, names[:MOST_TERMS])

    outcome = dataset.target_name
    if classes:
        about = f"{outcome} = {classes[dataset.positive]}" if len(classes) == 2 else "each class"
        outcome = f"the log odds of {about}"
    title = f"Coefficients of {entry.name}"
    rows = [
        {"term": name, "coefficient": number(term.value, "+"), "unit": term.unit}
        for name, term in zip(names, terms, strict=True)
    ]
    note = f"Effects on {outcome}, with the other columns held fixed, in the model fitted on all rows."
    if classes:
        note += " They are taken before calibration."
    values = Table(f"coefficients-{entry.name}", TextTable.of(title, rows), note)
    note += shown_of(len(shown), len(terms), "terms, the strongest")
    yield Chart(values.name, title, note, figure, values)


def _memberships(evidence: Evidence, entry: Entry, family: Family, pipeline: Pipeline) -> Iterator[Chart]:
    inputs = list(family.memberships(pipeline, POINTS).items())
    if not (shown := inputs[:MOST_INPUTS]):
        return
    figure, axes = panels(len(shown), 2, 1.2, left=0.65, below=0.55)
    for panel, (name, curves) in zip(axes, shown, strict=True):
        for at, (before, after) in enumerate(zip(curves.before, curves.after, strict=True)):
            colour = COLOURS[at % len(COLOURS)]
            panel.plot(curves.x, before, "--", color=colour, lw=0.8)
            panel.plot(curves.x, after, color=colour, label=curves.labels[at])
        if len(curves.labels) <= MOST_NAMED_SETS:
            panel.legend(ncols=MOST_NAMED_SETS, loc="lower left", bbox_to_anchor=(0, 1), **TIGHT_LEGEND)
        panel.set(xlabel=short(name, 32), ylim=(0, 1.04), yticks=[0, 0.5, 1])
    axes[0].set_ylabel("membership")
    before, after = Line2D([], [], color=INK, ls="--", lw=0.8), Line2D([], [], color=INK)
    add_legend(figure, {"before training": before, "after training": after})
    note = "Of the model fitted on all rows, in each input’s own units. A colour is one fuzzy set."
    if (classes := evidence.dataset.classes) and len(classes) > 2:
        note += f" Each class has its own sets; these are for {classes[-1]}."
    note += shown_of(len(shown), len(inputs), "inputs")
    yield Chart(f"memberships-{entry.name}", f"Membership functions of {entry.name}", note, figure)
