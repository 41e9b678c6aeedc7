"""The range of a column of numbers, and whether new values lie far outside it."""

import math

import numpy as np

from tuner.tables.schema import Range

MOST_SAMPLED = 10_000
OTHER_UNIT = 20  # a median this many times larger or smaller suggests another unit
FEWEST_FOR_A_MEDIAN = 5
FAR = 10  # widths of the range


def range_of(numbers: np.ndarray) -> Range | None:
    """The range of the values that are not missing, if there are any."""
    low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    if np.isnan(low):
        return None
    sizes = np.abs(numbers[:: len(numbers) // MOST_SAMPLED + 1])
    sizes = np.sort(sizes[sizes > 0])
    return Range(low=low, high=high, typical=sizes[len(sizes) // 2] if len(sizes) else 0)


def times_apart(new: Range, known: Range) -> float:
    """How many times larger or smaller the new values typically are."""
    if not new.typical or not known.typical:
        return 1.0
    return max(new.typical / known.typical, known.typical / new.typical)


def lies_within(new: Range, known: Range, widths: float = 0) -> bool:
    margin = widths * (known.high - known.low or math.fabs(known.high))
    return known.low - margin <= new.low and new.high <= known.high + margin


def is_far_outside(numbers: np.ndarray, known: Range) -> bool:
    """Whether some value is far beyond the known range, or the values seem to be in another unit."""
    if (new := range_of(numbers)) is None:
        return False
    if not lies_within(new, known, FAR):
        return True
    enough = np.count_nonzero(np.abs(numbers) > 0) >= FEWEST_FOR_A_MEDIAN
    if times_apart(new, known) >= OTHER_UNIT and (enough or not lies_within(new, known)):
        return True
    width = known.high - known.low
    return new.high < known.low - width or new.low > known.high + width


def describe(values: Range) -> str:
    return f"{values.low:,.6g} to {values.high:,.6g}"
