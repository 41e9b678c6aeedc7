"""The dual problem of a support vector machine, as the compiled solver holds it.

One dual serves classes and numbers. With K the kernel matrix, it minimises

    coef' K coef / 2 - target' coef + epsilon |coef|,    lower <= coef <= upper,    sum(coef) = 0.

Classes have targets of 1 and -1, no epsilon, and one bound at zero. The held-out rows follow the training
rows, so that each row of K holds their kernel values too. They and the padding can move neither way.
"""

from typing import Any, NamedTuple

import numpy as np

from tuner.models import jit, lanes
from tuner.models.arrays import Double2D, Int2D, Single2D
from tuner.models.lanes import LANES

LINEAR = 0.0  # the gamma that stands for the linear kernel
CACHE_BYTES = 256 * 2**20  # of kernel rows, for each thread
BATCH = 16  # kernel rows computed in one pass over the points, since reading those is half the work
FLATTEST = 1e-12  # libsvm's floor on curvature

# The lines of `Dual.singles`:
RESIDUAL = 0  # target - K coef
RISE = 1  # residual + rise is the gain from raising a coefficient; -inf at its upper bound
FALL = 2  # residual + fall is the loss from lowering it; inf at its lower bound
DIAGONAL = 3  # of K
MERIT = 4  # of each row as the next to move
# Of `Dual.doubles`:
COEF, LOWER, UPPER = range(3)
FACTOR = 3  # how much of each kernel row to add to SUM
SUM = 4  # its terms are large, and nearly cancel
# Of `Dual.integers`:
ORIGIN = 0  # where each row is gathered from
SLOT = 1  # which line of the cache holds its kernel row, or -1
TENANT = 2  # which row each line of the cache holds, or -1
CHOSEN = 3  # the rows of a part
QUEUE = 4  # the rows of one batch
MISSING = 5  # those of them that are not cached
CLOCK = 6  # one number: the line of the cache to fill next

padded = jit.inlined(lanes.padded)
int64: Any = np.int64  # or Numba would compile a function anew for a literal


class Dual(NamedTuple):
    """Room for one problem. A line has an entry for each row."""

    singles: Single2D
    doubles: Double2D
    integers: Int2D
    points: Single2D  # [tile * columns + column, lane], where a tile is `LANES` rows
    cache: Single2D  # kernel rows, computed when first needed


class Shape(NamedTuple):
    """What the loops need to know of a problem."""

    rows: int  # to train on
    all_rows: int  # with those held out
    columns: int  # an even number
    gamma: float
    epsilon: float


def allocate(n_rows: int, n_columns: int) -> Dual:
    """Room for problems up to this size, held-out rows included."""
    width = lanes.padded(n_rows)
    slots = min(width, max(BATCH, CACHE_BYTES // (4 * width)))
    return Dual(
        singles=lanes.table(MERIT + 1, width),
        doubles=lanes.table(SUM + 1, width, np.float64),
        integers=lanes.table(CLOCK + 1, width, np.int64),
        points=lanes.table(width // LANES * (n_columns + 1), LANES),
        cache=lanes.table(slots, width),
    )


@jit.inlined
def set_coef(singles: np.ndarray, doubles: np.ndarray, row: int, coef: float, epsilon: float) -> None:
    doubles[COEF, row] = coef
    rise, fall = (epsilon if coef < 0 else -epsilon), (-epsilon if coef > 0 else epsilon)
    singles[RISE, row] = rise if coef < doubles[UPPER, row] else -np.inf
    singles[FALL, row] = fall if coef > doubles[LOWER, row] else np.inf


@jit.inlined
def stops(doubles: np.ndarray, row: int) -> tuple[float, float]:
    """How far a coefficient may fall and rise. The objective has a kink at zero, so that stops it too."""
    coef = doubles[COEF, row]
    return (0.0 if coef > 0 else doubles[LOWER, row]), (0.0 if coef < 0 else doubles[UPPER, row])


@jit.inlined
def is_free(doubles: np.ndarray, row: int) -> bool:
    coef = doubles[COEF, row]
    return (coef != 0) & (doubles[LOWER, row] < coef) & (coef < doubles[UPPER, row])
