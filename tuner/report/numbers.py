"""The numbers that were predicted for the held-out rows, beside what happened."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tuner.data.periods import Periods
from tuner.report.blocks import Block, Chart
from tuner.report.drawing import (
    BLUE,
    GREY,
    INK,
    MOST_PERIODS,
    ORANGE,
    add_legend,
    name_periods,
    panels,
    sample,
    short,
    shown_of,
    spread,
)
from tuner.report.evidence import Evidence
from tuner.report.wording import number
from tuner.results import Entry
from tuner.store.snapshot import OuterPredictions

MOST_SCATTERS = 6
MOST_ROWS = 500
MOST_ENTITIES = 9
PREDICTED = (("s", "--", BLUE), ("^", ":", ORANGE))


def number_blocks(evidence: Evidence) -> Iterator[Block]:
    if not evidence.tested or evidence.dataset.classes:
        return
    yield _scatters(evidence, evidence.repeats[0], evidence.tested)
    if (periods := evidence.dataset.periods) and np.ptp(periods.ordinals):
        yield _over_time(evidence, evidence.repeats[0], periods, evidence.tested)


def _units(evidence: Evidence) -> str:
    dataset = evidence.dataset
    if dataset.scale_target:
        return " The target is min-max scaled on each fold’s training rows."
    return " The index is fitted on each fold’s training rows." if dataset.index else ""


def _scatters(evidence: Evidence, outer: OuterPredictions, models: list[Entry]) -> Chart:
    shown, rows = models[:MOST_SCATTERS], sample(len(outer.rows), MOST_ROWS)
    figure, axes = panels(len(shown), 3, 1.95, between=0.7)
    for panel, entry in zip(axes, shown, strict=True):
        held_out = outer.by_name[entry.name].take(rows)
        ends = [min(held_out.truth.min(), held_out.prediction.min())]
        ends += [max(held_out.truth.max(), held_out.prediction.max())]
        panel.plot(ends, ends, color=GREY, lw=0.8)
        panel.plot(held_out.truth, held_out.prediction, "o", color=BLUE, alpha=0.45)
        panel.set(title=short(entry.name, 30), xlabel="actual", ylabel="predicted")
        if (r2 := entry.metrics.get("r2")) is not None:
            panel.text(0.04, 0.97, f"R² {number(r2)}", va="top", transform=panel.transAxes)
    note = f"On {evidence.held_out_rows}. A perfect prediction lies on the line." + _units(evidence)
    note += shown_of(len(rows), len(outer.rows), "rows, drawn at random")
    note += shown_of(len(shown), len(models), "models, the best")
    return Chart("predicted", f"Predicted against actual {evidence.dataset.target_name}", note, figure)


def _over_time(evidence: Evidence, outer: OuterPredictions, periods: Periods, models: list[Entry]) -> Chart:
    """The best model, and the best search if that is another."""
    dataset = evidence.dataset
    searches = [entry.name for entry in models if entry.kind == "search"]
    names = list(dict.fromkeys([models[0].name, *searches[:1]]))
    frame = _series(evidence, outer, periods, names)
    lengths = frame[0].groupby("entity").count()
    well_covered = lengths.index[lengths >= lengths[lengths > 0].median()]
    entities = well_covered[spread(len(well_covered), MOST_ENTITIES)]

    columns = min(len(entities), 3)
    figure, axes = panels(len(entities), columns, 2.2 if columns == 1 else 1.2, below=0.32)
    handles, longest = {}, 0
    for panel, entity in zip(axes, entities, strict=True):
        series = frame.loc[entity].loc[: frame.loc[entity][0].last_valid_index()]
        longest, series = max(longest, len(series)), series.tail(MOST_PERIODS)
        dotted = len(series) <= 40 or series[0].count() == 1
        (handles["actual"],) = panel.plot(series["actual"], "o-" if dotted else "-", color=INK, lw=1, ms=2.5)
        for at, name in enumerate(names):
            marker, dashes, colour = PREDICTED[at]
            (handles[f"predicted by {short(name)}"],) = panel.plot(
                series[at], marker=marker if dotted else "", ls=dashes, color=colour, lw=1.1, ms=3.6
            )
        panel.set_title(short(entity, 30))
        name_periods(panel, periods)
    add_legend(figure, handles)
    note = f"Predictions are for {evidence.held_out_rows}, and stand at the period they are about."
    note += _units(evidence)
    if dataset.about.filter(["entity", "period"]).duplicated().any():
        note += " Rows that share a period are averaged."
    note += shown_of(len(entities), int((lengths > 0).sum()), "entities, chosen without regard to fit")
    note += shown_of(MOST_PERIODS, longest, "periods, the latest")
    return Chart("over-time", f"Predicted and actual {dataset.target_name} over time", note, figure)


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
