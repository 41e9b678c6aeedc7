"""What was predicted for the held-out rows, beside what happened."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tuner.data.periods import Periods
from tuner.evaluation.metrics import Predictions
from tuner.report.blocks import Block, Chart
from tuner.report.drawing import (
    BLUE,
    COLOURS,
    DASHES,
    FAINT,
    GREY,
    INK,
    ORANGE,
    WIDTH,
    add_legend,
    name_periods,
    panels,
    sample,
    short,
    shown_of,
    spread,
    to_svg,
)
from tuner.report.evidence import Evidence
from tuner.report.tables import number
from tuner.store.layout import Record
from tuner.store.snapshot import OuterPredictions

FALSE_POSITIVE_RATES = np.linspace(0, 1, 401)
MOST_SCATTERS = 6
MOST_ROWS = 500
MOST_ENTITIES = 9
MOST_PERIODS = 200


def prediction_blocks(evidence: Evidence) -> Iterator[Block]:
    tested = [entry for entry in evidence.finished if entry["estimate"]]
    if not (tested and (outer := evidence.outer)):
        return
    models = [entry for entry in tested if entry["model"] != "dummy"] or tested
    if evidence.dataset.classes:
        yield _roc(evidence, outer, models)
        return
    yield _scatters(evidence, outer, models)
    if (periods := evidence.dataset.periods) and np.ptp(periods.ordinals):
        yield _over_time(evidence, outer, periods, models)


def roc_curve(held_out: Predictions, code: int) -> np.ndarray | None:
    """True positive rates for one class. Folds are weighted as in `metrics.auc`, which is thus its area."""
    member, score = held_out.truth == code, held_out.class_scores[:, code]
    for fold in (held_out.fold, np.zeros_like(held_out.fold)):
        pairs = np.bincount(fold, member) * np.bincount(fold, ~member)
        if pairs.any():
            curves = [_one_roc(member[fold == at], score[fold == at]) for at in np.flatnonzero(pairs)]
            return np.average(curves, axis=0, weights=pairs[pairs > 0])
    return None


def _one_roc(member: np.ndarray, score: np.ndarray) -> np.ndarray:
    threshold = np.unique(-score, return_inverse=True)[1]
    false, true = (np.append(0, np.bincount(threshold, rows).cumsum()) for rows in (~member, member))
    return np.interp(FALSE_POSITIVE_RATES, false / false[-1], true / true[-1])


def _roc(evidence: Evidence, outer: OuterPredictions, models: list[Record]) -> Chart:
    dataset, classes = evidence.dataset, evidence.result["classes"]
    if dataset.n_classes == 2:
        title = f"ROC curves for class {classes[dataset.positive]}"
        left_out = shown_of(
            len(COLOURS), len(models), f"models, the best on {evidence.result['winner_chosen_on']}"
        )
        curves = [
            (
                f"{short(entry['name'])}, AUC {number(entry['metrics']['auc'])}",
                roc_curve(outer.by_name[entry["name"]], dataset.positive),
            )
            for entry in models[: len(COLOURS)]
        ]
    else:
        held_out = outer.by_name[models[0]["name"]]
        title = f"ROC curves of {models[0]['name']}, each class against the rest"
        left_out = shown_of(len(COLOURS), len(classes), "classes, the commonest")
        commonest = np.argsort(-np.bincount(held_out.truth), kind="stable")[: len(COLOURS)]
        curves = [(short(classes[code]), roc_curve(held_out, code)) for code in commonest]

    figure, (axes,) = panels(height=3.1, left=1.6, right=WIDTH - 1.6 - 3.1)
    axes.plot([0, 1], [0, 1], color=FAINT, lw=0.8)
    lines, labels = [], []
    for at, (label, rates) in enumerate(curves):
        if rates is not None:
            x, y = np.append(0, FALSE_POSITIVE_RATES), np.append(0, rates)
            lines += axes.plot(x, y, color=COLOURS[at], ls=DASHES[at % len(DASHES)], lw=1.2, clip_on=False)
            labels.append(label)
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="false positive rate", ylabel="true positive rate")
    axes.legend(lines, labels, loc="center left", bbox_to_anchor=(1.05, 0.5))
    note = "On held-out rows. Each fold’s model has its own scale, so the folds’ curves are averaged."
    return Chart(title, note + left_out, to_svg(figure))


def _units(evidence: Evidence) -> str:
    dataset = evidence.dataset
    if dataset.scale_target:
        return " The target is min-max scaled on each fold’s training rows."
    return " The index is fitted on each fold’s training rows." if dataset.index else ""


def _scatters(evidence: Evidence, outer: OuterPredictions, models: list[Record]) -> Chart:
    shown, rows = models[:MOST_SCATTERS], sample(len(outer.rows), MOST_ROWS)
    figure, axes = panels(len(shown), 3, 1.95, between=0.7)
    for panel, entry in zip(axes, shown, strict=True):
        held_out = outer.by_name[entry["name"]].take(rows)
        ends = [min(held_out.truth.min(), held_out.prediction.min())]
        ends += [max(held_out.truth.max(), held_out.prediction.max())]
        panel.plot(ends, ends, color=GREY, lw=0.8)
        panel.plot(held_out.truth, held_out.prediction, "o", color=BLUE, alpha=0.45)
        panel.set(title=short(entry["name"], 30), xlabel="actual", ylabel="predicted")
        if (r2 := entry["metrics"]["r2"]) is not None:
            panel.text(0.04, 0.97, f"R² {number(r2)}", va="top", transform=panel.transAxes)
    note = "Held-out rows; a perfect prediction lies on the line." + _units(evidence)
    note += shown_of(len(rows), len(outer.rows), "rows, drawn at random")
    note += shown_of(len(shown), len(models), f"models, the best on {evidence.result['winner_chosen_on']}")
    return Chart(f"Predicted against actual {evidence.dataset.target_name}", note, to_svg(figure))


def _over_time(evidence: Evidence, outer: OuterPredictions, periods: Periods, models: list[Record]) -> Chart:
    """The best model, and the best search if that is another."""
    dataset = evidence.dataset
    searches = [entry["name"] for entry in models if entry["kind"] == "search"]
    names = list(dict.fromkeys([models[0]["name"], *searches[:1]]))
    frame = _series(evidence, outer, periods, names)
    lengths = frame[0].groupby("entity").count()
    well_covered = lengths.index[lengths >= lengths[lengths > 0].median()]
    entities = well_covered[spread(len(well_covered), MOST_ENTITIES)]

    columns = min(len(entities), 3)
    figure, axes = panels(len(entities), columns, 2.2 if columns == 1 else 1.2, below=0.32, legend=True)
    handles, longest = {}, 0
    for panel, entity in zip(axes, entities, strict=True):
        series = frame.loc[entity].loc[: frame.loc[entity][0].last_valid_index()]
        longest, series = max(longest, len(series)), series.tail(MOST_PERIODS)
        dotted = len(series) <= 40 or series[0].count() == 1
        (handles["actual"],) = panel.plot(series["actual"], "o-" if dotted else "-", color=INK, lw=1, ms=2.5)
        for at, name in enumerate(names):
            style = ("s--", "^:")[at][not dotted :]
            (handles[f"predicted by {short(name)}"],) = panel.plot(
                series[at], style, color=(BLUE, ORANGE)[at], lw=1.1, ms=3.6
            )
        panel.set_title(short(entity, 30))
        name_periods(panel, periods)
    add_legend(figure, handles)
    note = "Predictions are for held-out rows, and stand at the period they are about." + _units(evidence)
    if dataset.about.filter(["entity", "period"]).duplicated().any():
        note += " Rows that share a period are averaged."
    note += shown_of(len(entities), int((lengths > 0).sum()), "entities, chosen without regard to fit")
    note += shown_of(MOST_PERIODS, longest, "periods, the latest")
    return Chart(f"Predicted and actual {dataset.target_name} over time", note, to_svg(figure))


def _is_refitted(evidence: Evidence) -> bool:
    return bool(evidence.dataset.index or evidence.dataset.scale_target)


def _series(evidence: Evidence, outer: OuterPredictions, periods: Periods, names: list[str]) -> pd.DataFrame:
    """By entity and the target's period: the actual value, and a numbered column for each of `names`."""
    dataset = evidence.dataset
    held_out = [outer.by_name[name] for name in names]
    frame = pd.DataFrame({at: each.prediction for at, each in enumerate(held_out)}, index=outer.rows)
    if _is_refitted(evidence):  # its units hold only within a fold, so training rows have no place
        frame["actual"] = held_out[0].truth
    else:
        frame = frame.reindex(range(len(dataset))).assign(actual=dataset.about["target"])
    frame["entity"] = dataset.about.get("entity", "")
    frame["period"] = periods.ordinals[frame.index] + dataset.horizon
    return frame.groupby(["entity", "period"]).mean()
