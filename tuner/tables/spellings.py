"""Periods as people write them: 2008, 2008Q1, Mar 2008, 2007/08."""

import re
from calendar import monthrange
from collections.abc import Iterable
from datetime import date
from typing import NamedTuple

from tuner.tables.dates import YEAR, full_year, month_number, parse_date

MONTHS_IN = {"year": 12, "half": 6, "quarter": 3, "month": 1}
_FULL_YEAR = r"(?:FY ?)?(?P<year>(?:1[89]|2[01])\d\d)"
_GAP = r"[-/ _.:']?"
SPELLINGS = [
    (frequency, re.compile(pattern, re.IGNORECASE))
    for frequency, pattern in (
        ("year", rf"(?:YR|CY|Y|X)?{_FULL_YEAR}(?: ?F?Y| \[YR\d{{4}}\])?"),
        ("half", rf"{_FULL_YEAR}{_GAP}[HS](?P<part>[12])"),
        ("half", rf"[HS](?P<part>[12]){_GAP}{_FULL_YEAR}"),
        ("half", rf"(?P<part>[12])H{_GAP}{YEAR}"),
        ("quarter", rf"{_FULL_YEAR}{_GAP}Q0?(?P<part>[1-4])(?: \[YR\w+\])?"),
        ("quarter", rf"{_FULL_YEAR}(?P<part>[1-4])"),
        ("quarter", rf"Q(?P<part>[1-4]){_GAP}(?:FY)?{YEAR}"),
        ("quarter", rf"(?P<part>[1-4])Q{_GAP}{YEAR}"),
        ("month", rf"{_FULL_YEAR}(?:{_GAP}M|[-/])(?P<part>\d\d?)(?: \[YR\w+\])?"),
        ("month", rf"{_FULL_YEAR}{_GAP}(?P<part>[a-z]{{3,9}})"),
        ("month", rf"{_FULL_YEAR}(?P<part>\d\d)"),
        ("month", rf"(?P<part>\d\d?)[-/.]{_FULL_YEAR}"),
        ("month", rf"(?P<part>[a-z]{{3,9}})\.?{_GAP}{YEAR}"),
    )
]
COMPACT_DATE = re.compile(r"((?:1[89]|2[01])\d\d)(\d\d)(\d\d)")
FISCAL_YEAR = re.compile(rf"{_FULL_YEAR} ?[-/–] ?(?P<end>\d\d|\d{{4}})", re.IGNORECASE)
NAME_AND_PERIOD = re.compile(r"[ _.|(\[]+")


class Stretch(NamedTuple):
    """The days that one written period covers."""

    frequency: str
    first: date
    last: date


def read_period(text: str, day_first: bool | None = None) -> Stretch | None:
    """The days that `text` covers, or None if it names no calendar period."""
    for frequency, pattern in SPELLINGS:
        if match := pattern.fullmatch(text):
            year, months = full_year(match["year"]), MONTHS_IN[frequency]
            end = months * month_number(match.groupdict().get("part", "1"))
            if year and 1 <= end <= 12:
                last = date(year, end, monthrange(year, end)[1])
                return Stretch(frequency, date(year, end - months + 1, 1), last)
    if fiscal := fiscal_year(text):
        return fiscal
    if match := COMPACT_DATE.fullmatch(text):
        text = "-".join(match.groups())
    day = parse_date(text, day_first)
    return Stretch("day", day, day) if day else None


def read_either_way(text: str) -> Stretch | None:
    """The period that `text` names, whichever of day and month comes first."""
    return read_period(text, day_first=True) or read_period(text, day_first=False)


def written_frequency(text: str) -> str | None:
    stretch = read_either_way(text)
    return stretch.frequency if stretch else None


def fiscal_year(text: str) -> Stretch | None:
    """The calendar year in which a fiscal year such as 2007-08 or 2007/2008 ends."""
    if match := FISCAL_YEAR.fullmatch(text):
        year = int(match["year"]) + 1
        if str(year).endswith(match["end"]):
            return Stretch("year", date(year, 1, 1), date(year, 12, 31))
    return None


def are_fiscal_years(texts: Iterable[str], frequency: str | None) -> bool:
    """Whether 2007-08 is a fiscal year among these periods, and not August. Alone, `frequency` decides."""
    alike = {text for text in texts if FISCAL_YEAR.fullmatch(text)}
    return all(map(fiscal_year, alike)) and (len(alike) > 1 or frequency == "year")


def written_frequencies(texts: Iterable[str], frequency: str | None = None) -> dict[str, str]:
    """The kind of period of each text that names one, judged together."""
    kinds = {text: kind for text in texts if (kind := written_frequency(text))}
    if are_fiscal_years(kinds, frequency):
        kinds |= {text: "year" for text in kinds if fiscal_year(text)}
    return kinds


def split_period(name: str) -> tuple[str, str] | None:
    """The indicator and the period in a column's name, such as "ROA 2019", "2019Q1 ROA" or "roa_2019"."""
    gaps = list(NAME_AND_PERIOD.finditer(name))
    period_last = [(name[: gap.start()], name[gap.end() :].rstrip(")]")) for gap in gaps]
    period_first = [(name[gap.end() :], name[: gap.start()]) for gap in reversed(gaps)]
    parts = (pair for pair in (*period_last, *period_first) if pair[0] and written_frequency(pair[1]))
    return None if written_frequency(name) else next(parts, None)
