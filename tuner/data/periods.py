"""Years, quarters, months and dates as whole numbers that count calendar periods."""

import re
from calendar import monthrange
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd

from tuner.data.options import PeriodParts
from tuner.errors import InputError, suggest
from tuner.tables.dates import settle_day_first
from tuner.tables.spellings import MONTHS_IN, Stretch, are_fiscal_years, fiscal_year, read_period

FEWEST_DAYS_APART = {"year": 350, "half": 170, "quarter": 80, "month": 25, "week": 5, "day": 0}
FREQUENCIES = (*FEWEST_DAYS_APART, "step")

SPREADSHEET_DATE = re.compile(r"[345]\d{4}")  # days since the epoch below: 1982 to 2064
SPREADSHEET_EPOCH = date(1899, 12, 30)
WHOLE_NUMBER = re.compile(r"[-+]?\d{1,18}")
NUMBERED_LABEL = re.compile(r"(\D*)(\d{1,6})(\D*)")  # such as "wave 3", "T7" or "第3期"


@dataclass(frozen=True)
class Periods:
    """One ordinal per row. Consecutive calendar periods differ by 1."""

    ordinals: np.ndarray
    frequency: str
    day_first: bool | None = None

    def label(self, ordinal: int) -> str:
        """The period's name, in a spelling that `parse_periods` and `span` read back."""
        ordinal = int(ordinal)
        match self.frequency:
            case "half":
                return f"{ordinal // 2}H{ordinal % 2 + 1}"
            case "quarter":
                return f"{ordinal // 4}Q{ordinal % 4 + 1}"
            case "month":
                return f"{ordinal // 12}-{ordinal % 12 + 1:02}"
            case "week":
                return date.fromordinal(ordinal * 7 + 1).isoformat()
            case "day":
                return date.fromordinal(ordinal).isoformat()
        return str(ordinal)

    def span(self, value: object) -> tuple[int, int]:
        """The first and last ordinal that a value such as 2020, "2009Q3" or a date covers."""
        text = _written(value)
        if self.frequency == "step":
            return _step(text), _step(text)
        stretch = _stretch(text, settle_day_first([text], self.day_first), fiscal=self.frequency == "year")
        return _ordinal(stretch.first, self.frequency), _ordinal(stretch.last, self.frequency)


def parse_periods(
    values: pd.Series,
    *,
    day_first: bool | None = None,
    frequency: str | None = None,
    entities: pd.Series | np.ndarray | None = None,
) -> Periods:
    """Number the periods in a column that has no missing values.

    The frequency of dates follows from their spacing. Given `entities`, that is the spacing within
    each one, so that banks whose fiscal years end in different months still make a yearly panel.
    """
    if frequency is not None and frequency not in FREQUENCIES:
        raise InputError(f"Unknown frequency {frequency!r}. {suggest(frequency, FREQUENCIES)}")
    try:
        return _parse_periods(values, day_first, frequency, entities)
    except InputError as error:
        if values.name is None:
            raise
        raise InputError(f"Column {values.name!r}: {error}") from None


def joined_periods(frame: pd.DataFrame, parts: PeriodParts) -> pd.Series:
    """Text such as 2008Q1 or 2008M3 from the two columns; blank where either is."""
    pairs = frame[parts.columns].dropna().groupby(parts.columns)
    letter = "Q" if parts.quarter else "M"
    written = [(_written(year), _written(part)) for year, part in pairs.size().index]
    texts = pd.Index(
        [f"{year}{letter}{int(part)}" if part.isdecimal() else f"{year} {part}" for year, part in written],
        dtype="str",
    )
    codes = pairs.ngroup()
    return pd.Series(texts.take(codes), codes.index).reindex(frame.index)


def _parse_periods(
    values: pd.Series, day_first: bool | None, frequency: str | None, entities: pd.Series | np.ndarray | None
) -> Periods:
    codes, distinct = pd.factorize(values.dt.normalize() if values.dtype.kind == "M" else values)
    if (codes < 0).any():
        raise InputError("some rows have no period.")
    texts = [_written(value) for value in distinct]
    if frequency == "step" or not texts or (frequency is None and _are_steps(texts)):
        return Periods(np.array([_step(text) for text in texts], dtype=np.int64)[codes], frequency or "step")

    day_first = settle_day_first(texts, day_first)
    fiscal = are_fiscal_years(texts, frequency)
    stretches = [_stretch(text, day_first, fiscal) for text in texts]
    written = _common_frequency(texts, stretches)
    days = [stretch.last for stretch in stretches]
    if frequency is None:
        quarter_ends = written == "month" and len(days) > 1 and all(day.month % 3 == 0 for day in days)
        frequency = _spacing(days, codes, entities) if written == "day" or quarter_ends else written
    elif FREQUENCIES.index(frequency) > FREQUENCIES.index(written):
        raise InputError(f"{texts[0]!r} is a whole {written}, which does not fit frequency = {frequency!r}.")
    if written == "day" and frequency in MONTHS_IN:
        days = _pull_back_overruns(days)
    ordinals = np.array([_ordinal(day, frequency) for day in days], dtype=np.int64)
    return Periods(ordinals[codes], frequency, day_first)


def _written(value: object) -> str:
    if isinstance(value, date):
        return value.isoformat()[:10]
    return str(value).strip().removesuffix(".0")


def _are_steps(texts: list[str]) -> bool:
    in_calendar = all(map(read_period, texts)) or all(map(SPREADSHEET_DATE.fullmatch, texts))
    return not in_calendar and (all(map(WHOLE_NUMBER.fullmatch, texts)) or are_numbered_labels(texts))


def are_numbered_labels(texts: Iterable[str]) -> bool:
    """Whether the labels are the same words around numbers that skip few, unlike FY99 and FY00."""
    words, numbers = set(), set()
    for text in texts:
        if not (label := NUMBERED_LABEL.fullmatch(text)):
            return False
        words.add("".join((label[1] + label[3]).casefold().split()))
        numbers.add(int(label[2]))
    return len(words) == 1 and len(numbers) > (max(numbers) - min(numbers)) / 2


def _step(text: str) -> int:
    if WHOLE_NUMBER.fullmatch(text):
        return int(text)
    if label := NUMBERED_LABEL.fullmatch(text):
        return int(label[2])
    raise InputError(f"{text!r} is not a whole number, and the periods are numbered steps.")


def _stretch(text: str, day_first: bool | None, fiscal: bool) -> Stretch:
    if fiscal and (year := fiscal_year(text)):
        return year
    if SPREADSHEET_DATE.fullmatch(text):
        text = (SPREADSHEET_EPOCH + timedelta(days=int(text))).isoformat()
    if stretch := read_period(text, day_first):
        return stretch
    order = "" if day_first is None else f" with day_first = {str(day_first).lower()}"
    raise InputError(f"{text!r} is not a period{order}. Write it as 2008, 2008Q1, 2008-03 or 2008-03-31.")


def _common_frequency(texts: list[str], stretches: list[Stretch]) -> str:
    for text, stretch in zip(texts, stretches, strict=True):
        if stretch.frequency != stretches[0].frequency:
            raise InputError(
                f"{texts[0]!r} and {text!r} are different kinds of period. "
                f"Set frequency = {stretches[0].frequency!r} or {stretch.frequency!r} to keep one kind."
            )
    return stretches[0].frequency


def _spacing(days: list[date], codes: np.ndarray, entities: pd.Series | np.ndarray | None) -> str:
    numbers = np.array([day.toordinal() for day in days], dtype=np.int64)
    gaps = np.diff(np.unique(numbers))
    if entities is not None:
        stride = 2 * date.max.toordinal()
        within = np.diff(np.sort(pd.factorize(entities)[0] * stride + numbers[codes]))
        within = within[(within > 0) & (within < stride // 2)]
        gaps = within if len(within) else gaps
    if not len(gaps):
        return _frequency_ending_on(days[0])
    # The lower quartile is moved neither by skipped periods nor by one change of fiscal year.
    usual = np.quantile(gaps, 0.25, method="lower")
    return next(name for name, fewest in FEWEST_DAYS_APART.items() if usual >= fewest)


def _frequency_ending_on(day: date) -> str:
    if day.day < monthrange(day.year, day.month)[1]:
        return "day"
    if day.month == 12:
        return "year"
    return "quarter" if day.month % 3 == 0 else "month"


def _pull_back_overruns(days: list[date]) -> list[date]:
    """Books closed on a fixed weekday may end on 2 January, which belongs to the year before."""
    if any(day.day > 24 for day in days) and all(day.day > 24 or day.day < 7 for day in days):
        return [day - timedelta(days=6) for day in days]
    return days


def _ordinal(day: date, frequency: str) -> int:
    if frequency in MONTHS_IN:
        return (day.year * 12 + day.month - 1) // MONTHS_IN[frequency]
    return (day.toordinal() - 1) // 7 if frequency == "week" else day.toordinal()
