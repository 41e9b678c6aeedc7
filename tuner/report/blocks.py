"""What a report is made of. Every string is plain text."""

from dataclasses import dataclass

from matplotlib.figure import Figure

from tuner.report.tables import TextTable


@dataclass(frozen=True)
class Table:
    name: str  # of its exported files
    content: TextTable
    note: str = ""
    folded: bool = False  # shown on the page only when opened


@dataclass(frozen=True)
class Chart:
    name: str  # of its exported files
    title: str
    note: str
    figure: Figure
    values: Table | None = None  # folded away on the page, and exported like any table


@dataclass(frozen=True)
class Listing:
    title: str
    lines: list[str]
    note: str = ""


Block = Table | Chart | Listing
