"""A drawn chart as SVG for the page, and as SVG and PDF files for a paper. Call these inside `styled`."""

import io
import re

from matplotlib.figure import Figure

from tuner.report.drawing import GREY

MARK = "Drawn by bank-tuner"  # in each file's metadata
TAG = re.compile(r"\s*(<[^>]*>)")
NEEDLESS = re.compile(r'(?<=\.\d\d)\d+|(?<=<g) id="[^"]*"|\n')


def inline_svg(figure: Figure) -> str:
    """matplotlib escapes all text, so only its own tags match `TAG`."""
    stream = io.StringIO()
    figure.savefig(stream, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    document = stream.getvalue()
    return TAG.sub(lambda tag: NEEDLESS.sub("", tag[1]), document[document.index("<svg") :])


def image_files(figure: Figure, simulated: bool) -> dict[str, bytes]:
    """By suffix. They hold no date, so the same chart gives the same bytes."""
    if simulated:  # the file travels without the page's banner
        figure.text(
            figure.axes[-1].get_position().x1, 0, "Simulated data", ha="right", va="top", size=7, color=GREY
        )
    files = {}
    for kind, date in (("svg", "Date"), ("pdf", "CreationDate")):
        stream = io.BytesIO()
        figure.savefig(stream, format=kind, bbox_inches="tight", metadata={"Creator": MARK, date: None})
        files[f".{kind}"] = stream.getvalue()
    return files
