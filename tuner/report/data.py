"""The rows themselves: the soundness index, and descriptive statistics."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tuner.data.dataset import Dataset
from tuner.data.periods import Periods
from tuner.report.blocks import Block, Chart, Table
from tuner.report.drawing import (
    BLUE,
    FAINT,
    GREY,
    MOST_PERIODS,
    ORANGE,
    add_legend,
    is_narrow,
    name_periods,
    name_rows,
    panels,
    room_for,
    short,
    shown_of,
    spread,
)
from tuner.report.tables import TextTable
from tuner.report.wording import number

# By pandas' method, its column's name.
STATISTICS = {
    "mean": "mean",
    "median": "median",
    "std": "deviation",
    "skew": "skewness",
    "kurt": "kurtosis",
    "min": "minimum",
    "max": "maximum",
}
ROUNDING = 1e-12
MOST_ENTITIES = 30
ACROSS, NARROW_ACROSS = 5, 2


def index_blocks(dataset: Dataset) -> Iterator[Block]:
    if not dataset.index:
        return
    yield _loadings(dataset)
    if (periods := dataset.periods) and np.ptp(periods.ordinals):
        yield _index_over_time(dataset, periods)


def data_blocks(dataset: Dataset) -> Iterator[Block]:
    numbers = dataset.features.select_dtypes("number")
    if dataset.task == "regression":
        name = dataset.target_name + " (target)"
        numbers = pd.concat([pd.Series(_target(dataset), name=name), numbers], axis=1)
    numbers = numbers.where(np.isfinite(numbers))
    measures = np.column_stack([getattr(numbers, statistic)() for statistic in STATISTICS])
    measures[np.abs(measures[:, 0]) < ROUNDING * numbers.std(), 0] = 0.0  # an index is centred
    rows = [
        [name, f"{count:,}", *(number(value) if np.isfinite(value) else "" for value in values)]
        for (name, count), values in zip(numbers.count().items(), measures, strict=True)
    ]
    content = TextTable("Descriptive statistics", ["column", "values", *STATISTICS.values()], rows)
    note = (
        "Of the numeric columns in use, before scaling and without their gaps. Kurtosis is the excess over 3."
    )
    yield Table("statistics", content, note)


def _target(dataset: Dataset) -> np.ndarray:
    return dataset.target(np.arange(len(dataset))).values


def _loadings(dataset: Dataset) -> Chart:
    index = dataset.fit_index(np.arange(len(dataset)))
    loadings, shares = index.loadings_.sort_values(ascending=False), index.explained_variance_ratio_
    names = list(loadings.index)
    figure, (axes,) = panels(height=0.17 * (len(names) + 1), left=room_for(names))
    axes.barh(range(len(names)), loadings, 0.62, color=[BLUE if each > 0 else ORANGE for each in loadings])
    axes.axvline(0, color=GREY, lw=0.8)
    axes.set_xlabel("weight in the index (higher is sounder)")
    name_rows(axes, names)

    columns = ["indicator", "weight", *(f"component {at + 1}" for at in range(len(shares)))]
    weights = np.vstack([index.weights_, index.components_]).T
    rows = [[name, *map(number, row)] for name, row in zip(index.indicators_, weights, strict=True)]
    rows.append(["variance explained", *(f"{share:.1%}" for share in (shares.sum(), *shares))])
    components = "component explains" if len(shares) == 1 else f"{len(shares)} components explain"
    note = (
        f"Fitted on all rows. The first {components} {shares.sum():.1%} of the scaled indicators’ variance."
    )
    values = Table("index-loadings", TextTable("Index loadings", columns, rows))
    return Chart("index-loadings", "Index loadings", note, figure, values)


def _index_over_time(dataset: Dataset, periods: Periods) -> Chart:
    frame = pd.DataFrame({"index": _target(dataset), "period": periods.ordinals + dataset.horizon})
    frame["entity"] = dataset.about.get("entity", "")
    series = frame.groupby(["entity", "period"])["index"].mean()
    median = frame.groupby("period")["index"].median()
    every = series.index.unique("entity")
    entities, kept = every[spread(len(every), MOST_ENTITIES)], median.index[spread(len(median), MOST_PERIODS)]
    columns = min(len(entities), NARROW_ACROSS if is_narrow() else ACROSS)
    height = 2.2 if columns == 1 else 0.7
    figure, axes = panels(
        len(entities), columns, height, left=0.55, below=0.24, between=0.18, narrow_columns=columns
    )
    handles, margin = {}, 0.05 * np.ptp(series) or 1.0
    for at, (panel, entity) in enumerate(zip(axes, entities, strict=True)):
        own = series.loc[entity].reindex(kept)
        if len(every) > 1:
            (handles["median of all"],) = panel.plot(median.loc[kept], color=FAINT, lw=1.1)
        (handles["index"],) = panel.plot(own, "o-" if own.isna().any() else "-", color=BLUE, lw=1.2, ms=2)
        panel.set_ylim(series.min() - margin, series.max() + margin)
        panel.set_title(short(entity, 22), size=8, pad=2)
        name_periods(panel, periods)
        # Ticks are most of the cost of a panel, and all panels share theirs.
        panel.yaxis.set_visible(at % columns == 0)
        panel.xaxis.set_visible(at >= len(entities) - columns)
    add_legend(figure, handles)
    note = "Fitted on all rows; higher is sounder, and all panels have one scale."
    note += shown_of(len(entities), len(every), "entities, evenly spaced by name")
    note += shown_of(len(kept), len(median), "periods, evenly spaced")
    return Chart("index", "The index over time", note, figure)
