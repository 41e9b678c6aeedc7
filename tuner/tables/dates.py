"""Dates as people write them. The order of day and month is settled for a whole column, never guessed."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime

from tuner.errors import InputError

MONTH_NAMES = "january february march april may june july august september october november december"
MONTHS = {
    spelling: number
    for number, name in enumerate(MONTH_NAMES.split(), start=1)
    for spelling in (name, name[:3], name[:4])
}
YEAR = r"(?P<year>\d{4}|\d\d)"
CLOCK = r"(?:[ T]\d\d?:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[AP]M|Z|[+-]\d\d:?\d\d)?)?"
YEAR_LAST = re.compile(rf"(?P<first>\d\d?)([-/.]) ?(?P<second>\d\d?)\2 ?{YEAR}{CLOCK}", re.IGNORECASE)
UNAMBIGUOUS = [
    re.compile(pattern + CLOCK, re.IGNORECASE)
    for pattern in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
        rf"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?(?P<month>[a-z]{{3,9}})\.?,?[-/ ]?{YEAR}",
        rf"(?P<month>[a-z]{{3,9}})\.? (?P<day>\d\d?)(?:st|nd|rd|th)?,? {YEAR}",
    )
]


def full_year(digits: str) -> int:
    return datetime.strptime(digits, "%y").year if len(digits) == 2 else int(digits)


def month_number(text: str) -> int:
    """The month that a name or number stands for, or 0."""
    return int(text) if text.isdecimal() else MONTHS.get(text.lower(), 0)


def settle_day_first(texts: Iterable[str], day_first: bool | None, stored: bool | None = None) -> bool | None:
    """Whether 01/02/2024 starts with the day: as set, as a day past the 12th shows, or else as stored."""
    if day_first is not None:
        return day_first
    open_to_doubt = None
    for match in filter(None, map(YEAR_LAST.fullmatch, texts)):
        first, second = int(match["first"]), int(match["second"])
        if max(first, second) > 12:
            return first > 12
        if first != second:
            open_to_doubt = open_to_doubt or match[0]
    if open_to_doubt and stored is None:
        raise InputError(
            f"{open_to_doubt!r} may start with the day or with the month. Set day_first = true or false."
        )
    return stored


def parse_date(text: str, day_first: bool | None) -> date | None:
    """The calendar day that `text` names, or None. A time of day is ignored."""
    with suppress(ValueError):  # no such day
        if match := YEAR_LAST.fullmatch(text):
            day, month = match.group("first", "second") if day_first else match.group("second", "first")
            return date(full_year(match["year"]), int(month), int(day))
        for pattern in UNAMBIGUOUS:
            if match := pattern.fullmatch(text):
                return date(full_year(match["year"]), month_number(match["month"]), int(match["day"]))
    return None
