"""Percentages and currencies: a column has one unit, and a later table's column gets the same."""

import numpy as np
import pyarrow.compute as pc

from tuner.errors import InputError
from tuner.tables.cells import Cells, Places
from tuner.tables.numbers import CURRENCY, as_mask
from tuner.tables.ranges import describe, lies_within, range_of, times_apart
from tuner.tables.schema import ColumnSchema, Percent, Range

CLEARLY_NEARER = 6  # times; the two readings of a percentage are 100 times apart


def currency_of(cells: Cells, places: Places, stored: ColumnSchema | None) -> str | None:
    """The column's one currency sign, if it has any."""
    if not pc.any(pc.match_substring_regex(cells.text, CURRENCY)).as_py():
        return None
    signs = pc.extract_regex(cells.text, f"(?P<sign>{CURRENCY})").field("sign")
    signs = pc.replace_substring(signs, "US$", "$")
    first, *others = (sign for sign in pc.unique(signs).to_pylist() if sign)
    quoted = [places.quote(cells, pc.index(signs, sign).as_py()) for sign in (first, *others[:1])]
    if others:
        raise InputError(f"{' and '.join(quoted)} are in different currencies. Convert them to one.")
    if stored and stored.currency not in (None, first):
        raise InputError(
            f"{quoted[0]} is in {first}, but the model learnt from amounts in {stored.currency}."
        )
    return first


def percent_of(
    cells: Cells, numbers: np.ndarray, places: Places, stored: ColumnSchema | None
) -> tuple[np.ndarray, Percent | None]:
    """How the column shows percentages, and its numbers with every cell on that scale."""
    signed = as_mask(pc.match_substring(cells.text, "%")) & ~np.isnan(numbers)
    # A workbook's column, or the CSV saved from one: cells without the format keep their value there.
    if cells.percent_format or (stored and stored.percent == "format" and signed.any()):
        return np.where(signed, _as_fractions(numbers), numbers), "format"
    if not signed.any():
        return numbers, None
    if (bare := ~signed & (np.abs(numbers) > 0)).any():
        raise InputError(
            f"{places.quote(cells, int(signed.argmax()))} has a percent sign and "
            f"{places.quote(cells, int(bare.argmax()))} has none. Write them one way."
        )
    return numbers, "sign"


def on_stored_scale(
    numbers: np.ndarray, percent: Percent | None, formats_known: bool, stored: ColumnSchema
) -> tuple[np.ndarray, Percent | None]:
    """Percentages as the training table had them: as 4.25 ("sign") or as 0.0425 ("format")."""
    if percent is None and (formats_known or stored.percent != "sign"):
        return numbers, None
    points = numbers if percent == "sign" else np.round(numbers * 100, 12)
    fractions = _as_fractions(numbers) if percent == "sign" else numbers
    if percent is None:  # 0.0425 in a workbook whose formats cannot be read may be shown as 4.25%
        are_fractions = _nearer(points, numbers, stored.range) is points
        return (points if are_fractions else numbers), "sign"
    if stored.percent:
        return (points if stored.percent == "sign" else fractions), stored.percent
    nearer = _nearer(points, fractions, stored.range)
    if nearer is None:
        known = f" from {describe(stored.range)}" if stored.range else ""
        raise InputError(
            f"it holds percentages, but the model learnt from plain numbers{known}, so 4% may be 4 or 0.04. "
            "Write them as the training table did."
        )
    return nearer, "sign" if nearer is points else "format"


def _as_fractions(points: np.ndarray) -> np.ndarray:
    return np.round(points / 100, 14)  # rounded, to be the very number that a workbook holds


def _nearer(one: np.ndarray, other: np.ndarray, known: Range | None) -> np.ndarray | None:
    """The reading that is clearly more like the training values, if either is."""
    first, second = range_of(one), range_of(other)
    if known is None or first is None or second is None or first == second:
        return one
    first_apart, second_apart = times_apart(first, known), times_apart(second, known)
    if max(first_apart, second_apart) >= CLEARLY_NEARER * min(first_apart, second_apart):
        return one if first_apart < second_apart else other
    if lies_within(first, known) != lies_within(second, known):
        return one if lies_within(first, known) else other
    return None
