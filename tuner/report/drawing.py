"""The look and the layout of every chart."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, ScalarFormatter

from tuner.data.periods import Periods

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE, ORANGE, GREEN = "#0072b2", "#d55e00", "#009e73"
COLOURS = (BLUE, ORANGE, GREEN, "#cc79a7", "#e69f00", "#56b4e9", "#000000")
DASHES = ("-", "--", "-.", ":")
INK, GREY, FAINT = "#22262b", "#747c85", "#c9ced4"

WIDE, NARROW = 8.4, 3.9  # a page and a phone. These and all other lengths are inches
SQUARE = 3.0
LEGEND_ROW = 0.19
LETTER = 0.068
LONGEST_LABEL = {WIDE: 36, NARROW: 22}
MOST_PERIODS = 200  # along an axis
STEPS = (1, 2, 5, 10)  # between ticks
STYLE: dict[str, Any] = {
    "svg.fonttype": "none",  # the browser sets the text, so any script shows and can be copied
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "text.parse_math": False,  # a $ in a name is a $
    "font.family": "DejaVu Sans",
    "font.size": 8.5,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # spares measuring each panel
    "axes.linewidth": 0.6,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 5),
    "grid.color": "#e8eaed",
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.4,
    "lines.markersize": 3.2,
    "lines.markeredgewidth": 0,
    "legend.frameon": False,
    **{f"{axis}tick.color": GREY for axis in "xy"},
    **{f"{axis}tick.labelsize": 8 for axis in "xy"},
    **{f"{axis}tick.major.size": 2.5 for axis in "xy"},
    **{f"{axis}tick.major.width": 0.6 for axis in "xy"},
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
}


class _Ticks(ScalarFormatter):
    """Writes a shared power of ten on each tick, since its usual corner is where the title is."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        label, power = super().__call__(x, pos), super().get_offset().removeprefix("1")
        return "0" if power and not x else label + power

    def get_offset(self) -> str:
        return ""


@contextmanager
def styled(width: float = WIDE) -> Iterator[None]:
    """Charts are drawn inside this. The user's matplotlib settings are set aside, then put back."""
    own = {"figure.figsize": (width, 1), "svg.hashsalt": f"bank-tuner {width}"}
    with matplotlib.style.context(["default", STYLE, own]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # the browser has its own fonts
        yield


def sheet_width() -> float:
    """`WIDE` or `NARROW`, as `styled` set it."""
    return matplotlib.rcParams["figure.figsize"][0]


def is_narrow() -> bool:
    return sheet_width() == NARROW


def panels(
    count: int = 1,
    columns: int = 1,
    height: float = 1.6,
    *,
    left: float = 0.95,
    right: float = 0.25,
    below: float = 0.5,
    between: float = 0.55,
    narrow_columns: int = 1,
) -> tuple[Figure, list[Axes]]:
    """Axes in rows, with fixed margins: a layout engine would draw everything twice."""
    if is_narrow():
        columns, right = min(columns, narrow_columns), 0.25
    rows, title, sheet = math.ceil(count / columns), 0.26, sheet_width()
    pitch, width = title + height + below, (sheet - left - right - between * (columns - 1)) / columns
    total = rows * pitch
    figure = Figure((sheet, total))
    for row, column in (divmod(at, columns) for at in range(count)):
        x, y = left + column * (width + between), (rows - 1 - row) * pitch + below
        axes = figure.add_axes((x / sheet, y / total, width / sheet, height / total))
        for axis, bins in ((axes.xaxis, max(3, round(width * 2))), (axes.yaxis, 5)):
            axis.set_major_locator(MaxNLocator(bins, steps=STEPS))
            axis.set_major_formatter(_Ticks())
    return figure, figure.axes


def square() -> tuple[Figure, Axes]:
    """One square panel, with room for `legend_beside`."""
    left = 0.65 if is_narrow() else 1.6
    figure, (axes,) = panels(height=SQUARE, left=left, right=WIDE - left - SQUARE)
    return figure, axes


def starts_row(axes: Axes) -> bool:
    return axes.get_position().x0 == axes.figure.axes[0].get_position().x0


def line_style(at: int, marker: str = "") -> dict[str, Any]:
    """Lines differ in their dashes too, for print in grey."""
    return {"color": COLOURS[at], "ls": DASHES[at % len(DASHES)], "lw": 1.2, "marker": marker}


def add_legend(figure: Figure, handles: dict[str, Any]) -> None:
    """Above the panels, in as many rows as it needs. The figure grows to hold it."""
    if not handles:
        return
    width, height = figure.get_size_inches()
    widths = [0.6 + LETTER * len(label) for label in handles]
    columns = len(handles) if sum(widths) <= width else max(1, int(width / max(widths)))
    taller = height + 0.06 + LEGEND_ROW * math.ceil(len(handles) / columns)
    for axes in figure.axes:
        x, y, across, up = axes.get_position().bounds
        axes.set_position((x, y * height / taller, across, up * height / taller))
    figure.set_size_inches(width, taller)
    options: dict[str, Any] = {"ncols": columns, "borderaxespad": 0.1, "columnspacing": 1.2}
    figure.legend(handles.values(), list(handles), loc="upper right", **options)


def legend_beside(figure: Figure, handles: dict[str, Any]) -> None:
    """To the right of a square panel, or above it on a phone."""
    if is_narrow():
        add_legend(figure, handles)
    else:
        figure.axes[0].legend(handles.values(), list(handles), loc="center left", bbox_to_anchor=(1.05, 0.5))


def short(text: object, most: int = LONGEST_LABEL[WIDE]) -> str:
    """One line. The middle gives way, since long names often differ only at an end."""
    line = " ".join(str(text).split())
    return line if len(line) <= most else f"{line[: most - most // 3 - 1]}…{line[-(most // 3) :]}"


def _row_labels(names: Sequence[object]) -> list[str]:
    return [short(name, LONGEST_LABEL[sheet_width()]) for name in names]


def room_for(names: Sequence[object]) -> float:
    """The left margin that `name_rows` needs."""
    return 0.3 + LETTER * max(map(len, _row_labels(names)))


def name_rows(axes: Axes, names: Sequence[object]) -> None:
    """Row 0 is at the top. Panels side by side share the first one's labels."""
    labels = _row_labels(names) if starts_row(axes) else []
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")


def whole_ticks(axes: Axes) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=STEPS, integer=True, min_n_ticks=1))


def name_periods(axes: Axes, periods: Periods) -> None:
    each = 0.2 + LETTER * len(periods.label(periods.ordinals[0]))
    fitting = max(2, min(8, int(axes.get_position().width * sheet_width() / each)))
    axes.xaxis.set_major_locator(MaxNLocator(fitting, integer=True, min_n_ticks=1))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda ordinal, _: periods.label(round(ordinal))))


def spread(count: int, most: int) -> np.ndarray:
    """At most `most` of `count` positions, evenly spaced."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def sample(count: int, most: int) -> np.ndarray:
    """At most `most` of `count` positions. At random, since every nth could fall in step with a grid."""
    return np.random.default_rng(0).permutation(count)[:most]


def shown_of(shown: int, count: int, what: str) -> str:
    """A sentence for a caption, if anything was left out."""
    return f" Shown: {shown:,} of {count:,} {what}." if shown < count else ""
