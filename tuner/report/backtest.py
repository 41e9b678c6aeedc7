"""Early warning, walked forward: each period's outcome, what a watchlist catches, and how early."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.ticker import FuncFormatter, MaxNLocator

from tuner.data.periods import Periods
from tuner.evaluation.curves import caught_curve
from tuner.evaluation.metrics import make_metric
from tuner.evaluation.predictions import Predictions
from tuner.evaluation.ranking import rankable
from tuner.report.blocks import Block, Chart, Table
from tuner.report.classes import expected_and_actual
from tuner.report.drawing import (
    BLUE,
    COLOURS,
    FAINT,
    GREY,
    MOST_PERIODS,
    add_legend,
    legend_beside,
    line_style,
    name_periods,
    panels,
    short,
    shown_of,
    square,
)
from tuner.report.evidence import Evidence
from tuner.report.tables import TextTable
from tuner.report.wording import number, one_feature_baseline, percent
from tuner.results import Entry

TABULATED_SHARES = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2)
LONGEST_WARNING = 12  # periods; longer ones share the last bar
UNITS = {"half": "half-years", "step": "periods"}


def backtest_blocks(evidence: Evidence) -> Iterator[Block]:
    periods, dependence = evidence.dataset.periods, evidence.result.validation
    if not (evidence.tested and periods and dependence and dependence.by_period):
        return
    held_out = evidence.held_out(evidence.tested[0])
    if held_out.n_classes != 2 or not (held_out.truth == held_out.positive).any():
        return
    has_lists = rankable(held_out.period) is not None  # a period of a few rows makes no watchlist
    if has_lists:
        yield _by_period(evidence, periods)
    yield _caught(evidence)
    if has_lists and "event_period" in evidence.dataset.about:
        yield _warning_time(evidence, periods)


def _leaders(evidence: Evidence) -> list[Entry]:
    """The best model, and beside it the baseline that uses one feature."""
    best, *others = evidence.tested
    return [best, *(entry for entry in others if entry is one_feature_baseline(evidence.result))]


def _by_period(evidence: Evidence, periods: Periods) -> Chart:
    leaders, top = _leaders(evidence), percent(evidence.top)
    frames = [_outcomes(evidence.held_out(entry), evidence.top) for entry in leaders]
    figure, (counts, shares) = panels(2, 2, 1.9, left=0.6, below=0.35)
    first = frames[0].tail(MOST_PERIODS)
    handles: dict[str, object] = {"actual": counts.bar(first.index, first["actual"], 0.7, color=FAINT)}
    for entry, frame in zip(leaders, frames, strict=True):
        at = min(evidence.tested.index(entry), len(COLOURS) - 1)  # its colour in the other charts
        frame, style = frame.tail(MOST_PERIODS), line_style(at, "o")
        (handles[short(entry.name)],) = counts.plot(frame["expected"], **style)
        shares.plot(frame["caught"], clip_on=False, **style)
    counts.set_title("Positive rows, actual and expected")
    shares.set(title=f"Caught in the top {top}", ylim=(0, 1.04), xlim=counts.get_xlim())
    shares.yaxis.set_major_formatter(FuncFormatter(lambda share, _: percent(share)))
    for axes in (counts, shares):
        name_periods(axes, periods)
    add_legend(figure, handles)

    rows = [
        [periods.label(period), f"{size:.0f}", f"{actual:.0f}", f"{expected:.1f}", *map(_defined, scores)]
        for period, size, actual, expected, *scores in frames[0].itertuples()
    ]
    columns = ["period", "rows", "positive", "expected", "average precision", f"caught in the top {top}"]
    values = Table("backtest", TextTable(f"Backtest of {leaders[0].name}", columns, rows))
    note = (
        "Each period’s rows were scored by a model of earlier periods. Expected rows are the sum of "
        "their probabilities."
    ) + shown_of(len(first), len(frames[0]), "periods, the latest")
    return Chart("backtest", "Backtest by period", note, figure, values)


def _defined(score: float) -> str:
    return number(score) if np.isfinite(score) else ""


def _outcomes(held_out: Predictions, top: float) -> pd.DataFrame:
    """By period: its rows, the actual and expected positive ones, and two scores."""
    metrics = [make_metric("classification", name, top) for name in ("average_precision", "recall_at_top")]
    weighted, outcomes = held_out.at_base_rate(), {}
    for period, rows in pd.DataFrame({"period": held_out.period}).groupby("period").indices.items():
        expected, actual = expected_and_actual(weighted.take(rows))
        own = held_out.take(rows)
        outcomes[period] = [len(rows), actual, expected, *(metric(own) for metric in metrics)]
    columns = ["rows", "actual", "expected", "precision", "caught"]
    return pd.DataFrame.from_dict(outcomes, orient="index", columns=columns).sort_index()


def _caught(evidence: Evidence) -> Chart:
    models = evidence.tested
    first = evidence.held_out(models[0])
    blocks = rankable(first.period, first.year)
    lists, whose = 1, "the"
    if blocks is not None:
        lists = len(np.unique(blocks))
        whose = "each period’s" if blocks is first.period else "each year’s"
    tops = np.geomspace(np.clip(lists / len(first), 0.001, 0.1), 1, 80)  # from one row of each list
    figure, axes = square()
    handles = {}
    for at, entry in enumerate(models[: len(COLOURS)]):
        shares = caught_curve(evidence.held_out(entry), tops)
        (handles[short(entry.name, 24)],) = axes.plot(tops, shares, clip_on=False, **line_style(at))
    (handles["by chance"],) = axes.plot(tops, tops, color=FAINT, lw=0.8)
    axes.axvline(evidence.top, color=GREY, lw=0.6, ls=":")
    axes.set(xscale="log", xlim=(tops[0], 1), ylim=(0, 1), xlabel="share examined", ylabel="share caught")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(FuncFormatter(lambda share, _: percent(share)))
    axes.minorticks_off()
    legend_beside(figure, handles)

    tabulated = np.unique([*TABULATED_SHARES, evidence.top])
    rows = [[e.name, *map(number, caught_curve(evidence.held_out(e), tabulated))] for e in models]
    columns = ["name", *(f"top {percent(top)}" for top in tabulated)]
    values = Table("caught", TextTable("Share of the positive rows caught", columns, rows))
    note = (
        f"The share of the positive rows that is found by examining {whose} rows from the highest risk "
        f"down. The dotted line is at {percent(evidence.top)}."
    ) + shown_of(len(COLOURS), len(models), "models, the best")
    return Chart("caught", "Share caught against share examined", note, figure, values)


def periods_of_warning(
    held_out: Predictions, entities: np.ndarray, event_periods: np.ndarray, top: float
) -> pd.Series:
    """For each entity with a positive row, how long before its event it entered the watchlist for good.

    The watchlist is the `top` share of each period's rows. An entity whose last row is not on it gets 0.
    """
    frame = pd.DataFrame({"entity": entities, "period": held_out.period, "event": event_periods})
    frame["positive"] = held_out.truth == held_out.positive
    risk = pd.Series(held_out.class_scores[:, held_out.positive]).groupby(frame["period"])
    frame["listed"] = risk.rank(ascending=False) <= np.ceil((top * risk.transform("size")).round(9))
    # An entity may meet several events, and each has its own warning.
    episode = ["entity", "event"]
    frame = frame[frame["event"].notna()].sort_values("period", ascending=False)
    frame = frame[frame.groupby(episode)["positive"].transform("any")]
    stayed = frame.groupby(episode)["listed"].cummin()
    frame["warning"] = (frame["event"] - frame["period"]).where(stayed, 0)
    return frame.groupby(episode)["warning"].max().astype(int).droplevel("event")


def _warning_time(evidence: Evidence, periods: Periods) -> Chart:
    best, about = evidence.tested[0], evidence.dataset.about.iloc[evidence.repeats[0].rows]
    entities, events = about["entity"].to_numpy(), about["event_period"].to_numpy(float)
    warnings = periods_of_warning(evidence.held_out(best), entities, events, evidence.top)
    counts = np.bincount(np.minimum(warnings, LONGEST_WARNING))
    labels = ["none", *map(str, range(1, LONGEST_WARNING)), f"{LONGEST_WARNING}+"][: len(counts)]
    unit = UNITS.get(periods.frequency, f"{periods.frequency}s")

    figure, (axes,) = panels(height=1.9, left=0.7)
    axes.bar(range(len(counts)), counts, 0.7, color=[GREY, *[BLUE] * (len(counts) - 1)])
    axes.set_xticks(range(len(counts)), labels)
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.set(xlabel=f"{unit} of warning", ylabel="events")
    warned = warnings[warnings > 0]
    note = (
        f"Of {len(warnings):,} events, {len(warned):,} were in the top {percent(evidence.top)} "
        f"at their last tested period, as {best.name} ranked them."
    )
    if len(warned):
        note += f" The median of their unbroken time on that list, in {unit}, is {warned.median():g}."
    note += " Only tested periods count, so an event soon after the first of them has a short warning."
    rows = [[label, str(count)] for label, count in zip(labels, counts, strict=True)]
    title = f"{unit.capitalize()} of warning"
    return Chart("warning", title, note, figure, Table("warning", TextTable(title, [unit, "events"], rows)))
