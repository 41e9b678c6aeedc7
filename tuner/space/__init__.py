"""Search spaces: what may vary, and how a point of the unit cube becomes a candidate."""

from tuner.space.cube import Space
from tuner.space.dimensions import Choice, Dimension, Range
from tuner.space.mask import Mask
from tuner.space.parsing import as_fixed, parse_dimensions

__all__ = ["Choice", "Dimension", "Mask", "Range", "Space", "as_fixed", "parse_dimensions"]
