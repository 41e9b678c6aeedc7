"""The sections in their order, and the page that holds them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from sklearn.pipeline import Pipeline

from tuner.report.backtest import backtest_blocks
from tuner.report.blocks import Block, Chart, Listing, Table
from tuner.report.classes import class_blocks
from tuner.report.data import data_blocks, index_blocks
from tuner.report.drawing import NARROW, WIDE, styled
from tuner.report.evidence import Evidence
from tuner.report.features import feature_blocks
from tuner.report.images import inline_svg
from tuner.report.models import model_blocks
from tuner.report.numbers import number_blocks
from tuner.report.ranking import headline, metric_blocks, ranking_blocks, verdict
from tuner.report.searches import search_blocks

MARK = "<!doctype html>\n<!-- A bank-tuner report. -->"
MOST_ROWS = 100  # of a table on the page; its files hold them all

Sections = dict[str, list[Block]]


class Report(NamedTuple):
    html: str
    tables: list[Table]
    charts: list[Chart]


def build_report(evidence: Evidence, pipelines: Mapping[str, Pipeline]) -> Report:
    """`pipelines` are the fitted models of `models.entries_to_fit`, by name."""
    # A chart that is shrunk to a phone cannot be read, so each is also laid out for one.
    with styled(NARROW):
        narrow = _images(_findings(evidence, pipelines))
    with styled(WIDE):
        sections: Sections = {"Study": [Listing("", evidence.result.notes)]}
        sections |= _findings(evidence, pipelines)
        sections["Data"] = _with_content(data_blocks(evidence.dataset))
        wide = _images(sections)
    environment = Environment(
        loader=PackageLoader("tuner.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests |= {"chart": lambda b: isinstance(b, Chart), "table": lambda b: isinstance(b, Table)}
    html = environment.get_template("page.html").render(
        version=evidence.version,
        header=evidence.header,
        simulated=evidence.is_simulated,
        verdict=verdict(evidence),
        headline=headline(evidence),
        sections={title: blocks for title, blocks in sections.items() if blocks},
        wide=wide,
        narrow=narrow,
        most_rows=MOST_ROWS,
    )
    held = (b.values if isinstance(b, Chart) else b for blocks in sections.values() for b in blocks)
    tables = [table for table in held if isinstance(table, Table)]
    if evidence.is_simulated:
        tables = [_as_simulated(table) for table in tables]
    return Report(f"{MARK}\n{html}\n", tables, _charts(sections))


def _findings(evidence: Evidence, pipelines: Mapping[str, Pipeline]) -> Sections:
    contents: dict[str, Iterable[Block]] = {
        "Ranking": ranking_blocks(evidence),
        "Backtest": backtest_blocks(evidence),
        "Metrics": metric_blocks(evidence),
        "Predictions": [*class_blocks(evidence), *number_blocks(evidence)],
        "Models": model_blocks(evidence, pipelines),
        "Features": feature_blocks(evidence),
        "Searches": search_blocks(evidence),
        "Index": index_blocks(evidence.dataset),
    }
    return {title: _with_content(blocks) for title, blocks in contents.items()}


def _with_content(blocks: Iterable[Block]) -> list[Block]:
    return [block for block in blocks if not isinstance(block, Table) or block.content.rows]


def _charts(sections: Sections) -> list[Chart]:
    return [block for blocks in sections.values() for block in blocks if isinstance(block, Chart)]


def _images(sections: Sections) -> dict[str, str]:
    return {chart.name: inline_svg(chart.figure) for chart in _charts(sections)}


def _as_simulated(table: Table) -> Table:
    """An exported table travels without the page's banner."""
    return replace(table, name=f"{table.name}-simulated", note=f"{table.note} Simulated data.")
