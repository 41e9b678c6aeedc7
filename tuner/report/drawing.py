"""The look of every chart, and its way into the page."""

import io
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, ScalarFormatter

from tuner.data.periods import Periods

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE, ORANGE = "#0072b2", "#d55e00"
COLOURS = (BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
DASHES = ("-", "--", "-.", ":")
INK, GREY, FAINT = "#22262b", "#747c85", "#c9ced4"

WIDTH = 8.4  # this and all other lengths are inches
LETTER = 0.068
LONGEST_LABEL = 36
STEPS = (1, 2, 5, 10)  # between ticks
STYLE: dict[str, Any] = {
    "svg.fonttype": "none",  # the browser sets the text, so any script shows and can be copied
    "svg.hashsalt": "bank-tuner",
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
TAG = re.compile(r"\s*(<[^>]*>)")
NEEDLESS = re.compile(r'(?<=\.\d\d)\d+|(?<=<g) id="[^"]*"|\n')


class _Ticks(ScalarFormatter):
    """Writes a shared power of ten on each tick, since its usual corner is where the title is."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        label, power = super().__call__(x, pos), super().get_offset().removeprefix("1")
        return "0" if power and not x else label + power

    def get_offset(self) -> str:
        return ""


@contextmanager
def styled() -> Iterator[None]:
    """Charts are drawn inside this. The user's matplotlib settings are set aside, then put back."""
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # the browser has its own fonts
        yield


def panels(
    count: int = 1,
    columns: int = 1,
    height: float = 1.6,
    *,
    left: float = 0.95,
    right: float = 0.25,
    below: float = 0.5,
    between: float = 0.55,
    legend: bool = False,
) -> tuple[Figure, list[Axes]]:
    """Axes in rows, with fixed margins: a layout engine would draw everything twice."""
    rows, title = math.ceil(count / columns), 0.26
    pitch, width = title + height + below, (WIDTH - left - right - between * (columns - 1)) / columns
    total = rows * pitch + 0.28 * legend
    figure = Figure((WIDTH, total))
    for row, column in (divmod(at, columns) for at in range(count)):
        x, y = left + column * (width + between), (rows - 1 - row) * pitch + below
        axes = figure.add_axes((x / WIDTH, y / total, width / WIDTH, height / total))
        for axis, bins in ((axes.xaxis, max(4, round(width * 2))), (axes.yaxis, 5)):
            axis.set_major_locator(MaxNLocator(bins, steps=STEPS))
            axis.set_major_formatter(_Ticks())
    return figure, figure.axes


def add_legend(figure: Figure, handles: dict[str, Any]) -> None:
    figure.legend(handles.values(), list(handles), loc="upper right", ncols=len(handles), borderaxespad=0.1)


def short(text: object, most: int = LONGEST_LABEL) -> str:
    """One line. The middle gives way, since long names often differ only at an end."""
    line = " ".join(str(text).split())
    return line if len(line) <= most else f"{line[: most - most // 3 - 1]}…{line[-(most // 3) :]}"


def room_for(names: Sequence[object]) -> float:
    return 0.3 + LETTER * max(len(short(name)) for name in names)


def name_rows(axes: Axes, names: Sequence[object], labelled: bool = True) -> None:
    """Row 0 is at the top."""
    shown = names if labelled else ()
    axes.set_yticks(range(len(shown)), [short(name) for name in shown])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")


def whole_ticks(axes: Axes) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=STEPS, integer=True, min_n_ticks=1))


def name_periods(axes: Axes, periods: Periods) -> None:
    each = 0.2 + LETTER * len(periods.label(periods.ordinals[0]))
    fitting = max(2, min(8, int(axes.get_position().width * WIDTH / each)))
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


def to_svg(figure: Figure) -> str:
    """matplotlib escapes all text, so only its own tags match `TAG`."""
    stream = io.StringIO()
    figure.savefig(stream, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    document = stream.getvalue()
    return TAG.sub(lambda tag: NEEDLESS.sub("", tag[1]), document[document.index("<svg") :])
