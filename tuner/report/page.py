"""The sections in their order, and the page that holds them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from sklearn.pipeline import Pipeline

from tuner.report.blocks import Block, Chart, Listing, Table
from tuner.report.data import data_blocks, index_blocks
from tuner.report.drawing import styled
from tuner.report.evidence import Evidence
from tuner.report.features import feature_blocks
from tuner.report.models import model_blocks
from tuner.report.predictions import prediction_blocks
from tuner.report.ranking import headline, metric_blocks, ranking_blocks, verdict
from tuner.report.searches import search_blocks

MARK = "<!doctype html>\n<!-- A bank-tuner report. -->"
MOST_ROWS = 100  # of a table on the page; its files hold them all


class Report(NamedTuple):
    html: str
    tables: list[Table]


def build_report(evidence: Evidence, pipelines: Mapping[str, Pipeline]) -> Report:
    """`pipelines` are the fitted models of `models.entries_to_fit`, by name."""
    contents: dict[str, Iterable[Block]] = {
        "Study": [Listing("", evidence.result["notes"])],
        "Ranking": ranking_blocks(evidence),
        "Metrics": metric_blocks(evidence),
        "Predictions": prediction_blocks(evidence),
        "Searches": search_blocks(evidence),
        "Features": feature_blocks(evidence),
        "Models": model_blocks(evidence, pipelines),
        "Index": index_blocks(evidence.dataset),
        "Data": data_blocks(evidence.dataset),
    }
    with styled():
        sections = {title: list(filter(_has_content, blocks)) for title, blocks in contents.items()}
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
        simulated=evidence.is_simulated,
        verdict=verdict(evidence),
        headline=headline(evidence),
        sections={title: blocks for title, blocks in sections.items() if blocks},
        most_rows=MOST_ROWS,
    )
    held = (b.values if isinstance(b, Chart) else b for blocks in sections.values() for b in blocks)
    tables = [table for table in held if isinstance(table, Table)]
    return Report(
        f"{MARK}\n{html}\n", [_as_simulated(t) for t in tables] if evidence.is_simulated else tables
    )


def _has_content(block: Block) -> bool:
    return not isinstance(block, Table) or bool(block.content.rows)


def _as_simulated(table: Table) -> Table:
    """An exported table travels without the page's banner."""
    return replace(table, name=f"{table.name}-simulated", note=f"{table.note} Simulated data.")
