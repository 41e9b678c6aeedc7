"""What a report is made of. Every string is plain text, except a chart's `svg`."""

from dataclasses import dataclass

from tuner.report.tables import TextTable


@dataclass(frozen=True)
class Table:
    name: str  # of its exported files
    content: TextTable
    note: str = ""
    words: tuple[int, ...] = (0,)  # the columns that hold words; the rest hold numbers


@dataclass(frozen=True)
class Chart:
    title: str
    note: str
    svg: str
    values: Table | None = None  # folded away on the page, and exported like any table


@dataclass(frozen=True)
class Listing:
    title: str
    lines: list[str]
    note: str = ""


Block = Table | Chart | Listing
