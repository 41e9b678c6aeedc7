"""The compiled kernel that fits every fold's machines and lets them vote on its held-out rows."""

from typing import NamedTuple

from tuner.models import jit
from tuner.models.arrays import Double1D, Double2D, Int1D, Int2D, Single2D, Single3D
from tuner.models.svm.dual import (
    COEF,
    FACTOR,
    LOWER,
    ORIGIN,
    RESIDUAL,
    SUM,
    UPPER,
    Dual,
    Shape,
    padded,
    set_coef,
)
from tuner.models.svm.newton import Newton
from tuner.models.svm.parts import FEWEST_ROWS, solve_in_parts
from tuner.models.svm.rows import add_to_sum, gather
from tuner.models.svm.smo import Stop, intercept, solve


class Tables(NamedTuple):
    """Every fold's rows, padded to one shape. Regression has two classes, of which the second is empty."""

    # A pair of classes may start at any row, and its last tile is read whole, so `values` has one to spare.
    values: Single3D  # [fold, column, row]: training rows sorted by class, then held-out rows
    targets: Single2D  # [fold, row]; with no rows for classes
    class_starts: Int2D  # [fold, class]; after the last class, where the held-out rows start
    test_starts: Int1D  # [fold]: where its answers start, and after the last fold, where they end


class Candidate(NamedTuple):
    """What to fit."""

    scales: Single2D  # [fold, column]: 0 leaves a column out
    n_columns: Int1D  # [fold]: how many are left in, rounded up to an even number
    gammas: Double1D  # [fold]
    weights: Double2D  # [fold, row]
    C: float
    epsilon: float
    stop: Stop


@jit.Kernel
def fit_and_vote(
    tables: Tables,
    candidate: Candidate,
    dual: Dual,
    part: Dual,
    newton: Newton,
    votes: Double2D,
    margins: Double2D,
) -> None:
    """Fit a machine per fold and pair of classes, adding to each held-out row's `votes` and `margins`.

    A regression's predictions are its first class's margins.
    """
    singles, doubles, origins = dual.singles, dual.doubles, dual.integers[ORIGIN]
    is_regression = tables.targets.size > 0
    for fold in range(len(tables.values)):
        starts, first_answer = tables.class_starts[fold], tables.test_starts[fold]
        n_held = tables.test_starts[fold + 1] - first_answer
        for a in range(len(starts) - 1):
            for b in range(a + 1, len(starts) - 1):
                n_a, n_b = starts[a + 1] - starts[a], starts[b + 1] - starts[b]
                if not (is_regression or (n_a and n_b)):
                    continue
                n_rows, gamma = n_a + n_b, candidate.gammas[fold]
                shape = Shape(n_rows, n_rows + n_held, candidate.n_columns[fold], gamma, candidate.epsilon)
                for row in range(padded(shape.all_rows)):
                    origin, target, lower, upper = starts[-1] + row - n_rows, 0.0, 0.0, 0.0
                    if row < n_a:
                        origin, target = starts[a] + row, 1.0
                        upper = candidate.C * candidate.weights[fold, origin]
                        if is_regression:
                            target, lower = tables.targets[fold, row], -upper
                    elif row < n_rows:
                        origin, target = starts[b] + row - n_a, -1.0
                        lower = -candidate.C * candidate.weights[fold, origin]
                    origins[row], singles[RESIDUAL, row] = origin, target
                    doubles[LOWER, row], doubles[UPPER, row] = lower, upper
                    set_coef(singles, doubles, row, 0.0, shape.epsilon)
                values, scales = tables.values[fold], candidate.scales[fold]
                gather(dual, shape, values, scales)
                if candidate.stop.may_shortcut and n_rows >= FEWEST_ROWS:
                    solve_in_parts(dual, part, newton, shape, values, scales, candidate.stop)
                solve(dual, newton, shape, candidate.stop)

                level = intercept(singles, doubles, n_rows)
                for row in range(n_rows, shape.all_rows):
                    doubles[SUM, row] = level
                for row in range(n_rows):
                    doubles[FACTOR, row] = doubles[COEF, row]
                add_to_sum(dual, shape, n_rows, shape.all_rows)
                for held in range(n_held):
                    decision = doubles[SUM, n_rows + held]
                    votes[first_answer + held, a if decision > 0 else b] += 1
                    margins[first_answer + held, a] += decision
                    margins[first_answer + held, b] -= decision
