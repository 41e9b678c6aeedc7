"""A multilayer perceptron in float32, trained by full-batch Rprop (the variant iRprop-).

Tables are columns by rows (see `lanes.table`). A block of rows at a time passes through `units`, which
has a column for each input and neuron, and a column of ones after each layer. `weights` holds layer after
layer, neuron after neuron: one weight per input, then the bias.

The loops take neurons in pairs, so that one load serves two products. An odd one out pairs with itself.
"""

from typing import Any

import numpy as np
from numba import uint64

from tuner.models import jit
from tuner.models.arrays import Int1D, Single1D, Single2D
from tuner.models.lanes import LANES, at_least, at_most, load, spread, store, table, total, where_positive

BLOCK = 384  # rows in the network at once, few enough for its layers to stay in cache

# A smooth unit gives gain * tanh(gain * z). At a gain of 1/2 that is the sigmoid less 1/2, a shift that the
# next layer's biases absorb. Centring the units so is what lets deep, narrow sigmoid networks train.
SIGMOID, TANH, RELU = 0.5, 1.0, 0.0

FIRST_STEP, LEAST_STEP, MOST_STEP = np.float32(0.01), np.float32(1e-6), np.float32(1.0)
GROW, SHRINK = np.float32(1.2), np.float32(0.5)
NEGLIGIBLE = 1e-15
INPUT_SCALE = 0.1  # small first weights start the network nearly linear, even on outlying rows
MOST_ORTHOGONAL = 16  # neurons made orthogonal to each other; in wider layers chance does nearly as well


def workspace(widths: np.ndarray, rows: int) -> np.ndarray:
    """The `units` for a network with these widths, inputs and outputs included."""
    units = table(int(widths.sum()) + len(widths), min(rows, BLOCK))
    units[np.cumsum(widths + 1) - 1] = 1.0
    return units


@jit.inner
def _tanh(x: Any, gain: float) -> Any:
    """gain * tanh(gain * x) within 1e-5, by a minimax rational fit on [-6.5, 6.5]. It never reaches gain."""
    x = at_least(at_most(x * gain, 6.5), -6.5)
    square = x * x
    above = ((square * 4.21178691e-6 + 2.33467206e-3) * square + 0.123658834) * square + 0.999997535
    below = ((square * 1.48710356e-4 + 2.13385543e-2) * square + 0.456983262) * square + 1.0
    return x * gain * above / below


@jit.inner
def _flush(x: Any) -> Any:
    """Round the tiniest values to zero, before they shrink into denormals, which are very slow."""
    return x + NEGLIGIBLE - NEGLIGIBLE


@jit.inner
def _forward(
    inputs: np.ndarray,
    start: int,
    rows: int,
    widths: np.ndarray,
    gain: float,
    weights: np.ndarray,
    units: np.ndarray,
) -> None:
    """Pass `rows` rows from `start` through the network. The output layer stays linear."""
    for column in range(widths[0]):
        for row in range(0, rows, LANES):
            store(units, column, row, load(inputs, column, start + row))
    source = offset = 0
    for layer in range(1, len(widths)):
        fan_in, width = widths[layer - 1], widths[layer]
        first = source + fan_in + 1
        for a in range(0, width, 2):
            b = min(a + 1, width - 1)
            of_a, of_b = offset + a * (fan_in + 1), offset + b * (fan_in + 1)
            for row in range(0, rows, LANES):
                sum_a, sum_b = spread(weights[uint64(of_a + fan_in)]), spread(weights[uint64(of_b + fan_in)])
                for i in range(fan_in):
                    x = load(units, source + i, row)
                    sum_a += x * weights[uint64(of_a + i)]
                    sum_b += x * weights[uint64(of_b + i)]
                store(units, first + a, row, sum_a)
                store(units, first + b, row, sum_b)
        if layer < len(widths) - 1:
            for unit in range(first, first + width):
                for row in range(0, rows, LANES):
                    x = load(units, unit, row)
                    store(units, unit, row, at_least(x, 0.0) if gain == RELU else _tanh(x, gain))
        source, offset = first, offset + width * (fan_in + 1)


@jit.inner
def _set_errors(
    targets: np.ndarray, row_weights: np.ndarray, start: int, rows: int, units: np.ndarray
) -> None:
    """Replace the outputs by the loss's slope: squared error for one output, else softmax cross-entropy."""
    outputs = len(targets)
    first = len(units) - outputs - 1
    for row in range(0, rows, LANES):
        scale = spread(1.0)
        if outputs > 1:
            largest, odds_sum = load(units, first, row), spread(0.0)
            for unit in range(first + 1, first + outputs):
                largest = at_least(largest, load(units, unit, row))
            for unit in range(first, first + outputs):
                t = _tanh((load(units, unit, row) - largest) * 0.25, TANH)
                root = (t + 1.0) / (spread(1.0) - t)  # exp(x / 2), from tanh(x / 4)
                store(units, unit, row, root * root)
                odds_sum += root * root
            scale = scale / odds_sum
        for output in range(outputs):
            error = load(units, first + output, row) * scale - load(targets, output, start + row)
            store(units, first + output, row, _flush(error * load(row_weights, 0, start + row)))


@jit.inner
def _add_gradient(
    units: np.ndarray, rows: int, source: int, first: int, width: int, offset: int, gradient: np.ndarray
) -> None:
    """For one layer, sum each neuron's error times each of its inputs."""
    span = first - source
    for a in range(0, width, 2):
        b = min(a + 1, width - 1)
        for i in range(0, span, 2):
            j = min(i + 1, span - 1)
            ai = aj = bi = bj = spread(0.0)
            for row in range(0, rows, LANES):
                error_a, error_b = load(units, first + a, row), load(units, first + b, row)
                x_i, x_j = load(units, source + i, row), load(units, source + j, row)
                ai += error_a * x_i
                aj += error_a * x_j
                bi += error_b * x_i
                bj += error_b * x_j
            of_a, of_b = offset + a * span, offset + b * span
            gradient[uint64(of_a + i)] = total(ai)
            gradient[uint64(of_a + j)] = total(aj)
            gradient[uint64(of_b + i)] = total(bi)
            gradient[uint64(of_b + j)] = total(bj)


@jit.inner
def _through_unit(error: Any, output: Any, gain: float) -> Any:
    """The error at a unit's input, from the error at its output."""
    if gain == RELU:
        return _flush(where_positive(error, output))
    return _flush(error * (spread(gain * gain) - output * output))


@jit.inner
def _backward(
    rows: int, widths: np.ndarray, gain: float, weights: np.ndarray, units: np.ndarray, gradient: np.ndarray
) -> None:
    """Set `gradient` to this block's. Going down, each hidden layer's outputs give way to its errors."""
    first, offset = len(units) - widths[-1] - 1, len(weights)
    for layer in range(len(widths) - 1, 0, -1):
        fan_in, width = widths[layer - 1], widths[layer]
        source, offset = first - fan_in - 1, offset - width * (fan_in + 1)
        _add_gradient(units, rows, source, first, width, offset, gradient)
        for i in range(0, fan_in if layer > 1 else 0, 2):
            j = min(i + 1, fan_in - 1)
            for row in range(0, rows, LANES):
                sum_i = sum_j = spread(0.0)
                for a in range(width):
                    error, of_a = load(units, first + a, row), offset + a * (fan_in + 1)
                    sum_i += error * weights[uint64(of_a + i)]
                    sum_j += error * weights[uint64(of_a + j)]
                x_i, x_j = load(units, source + i, row), load(units, source + j, row)
                store(units, source + i, row, _through_unit(sum_i, x_i, gain))
                store(units, source + j, row, _through_unit(sum_j, x_j, gain))
        first = source


@jit.inner
def _initialise(
    widths: np.ndarray, gain: float, alpha: float, weights: np.ndarray, penalties: np.ndarray
) -> None:
    """Turn noise into orthogonal neurons, which pass a signal through many layers at a steady size."""
    start = 0
    for layer in range(1, len(widths)):
        fan_in = widths[layer - 1]
        length = INPUT_SCALE if layer == 1 else np.sqrt(2.0) if gain == RELU else 1.0 / (gain * gain)
        for neuron in range(widths[layer]):
            for back in range(neuron % min(fan_in, MOST_ORTHOGONAL), -1, -1):
                other, overlap = start - back * (fan_in + 1), NEGLIGIBLE
                for i in range(fan_in):
                    overlap += weights[start + i] * weights[other + i]
                # Take away an earlier neuron's direction or, last of all, its own excess length.
                excess = overlap / (length * length) if back else 1.0 - length / np.sqrt(overlap)
                for i in range(fan_in):
                    weights[start + i] -= excess * weights[other + i]
            for i in range(fan_in):
                penalties[start + i] = alpha
            weights[start + fan_in] = penalties[start + fan_in] = 0.0
            start += fan_in + 1


@jit.Kernel
def train(
    inputs: Single2D,
    targets: Single2D,
    row_weights: Single2D,
    widths: Int1D,
    gain: float,
    alpha: float,
    epochs: int,
    weights: Single1D,
    units: Single2D,
    memory: Single2D,
) -> None:
    """Minimise the rows' weighted loss plus alpha / 2 times the squared weights, which come in as noise.

    `memory` is room for five numbers per weight.
    """
    size, zero = len(weights), np.float32(0.0)
    gradient, block_gradient, previous, steps = memory[0], memory[1], memory[2], memory[3]
    penalties = memory[4]
    _initialise(widths, gain, alpha, weights, penalties)
    for i in range(size):
        previous[i], steps[i] = zero, FIRST_STEP
    for _ in range(epochs):
        for i in range(size):
            gradient[i] = penalties[i] * weights[i]
        for start in range(0, inputs.shape[1], BLOCK):
            rows = min(BLOCK, inputs.shape[1] - start)
            _forward(inputs, start, rows, widths, gain, weights, units)
            _set_errors(targets, row_weights, start, rows, units)
            _backward(rows, widths, gain, weights, units, block_gradient)
            for i in range(size):
                gradient[i] += block_gradient[i]
        for i in range(size):
            sign = np.float32(gradient[i] > zero) - np.float32(gradient[i] < zero)
            agreement, step = sign * previous[i], steps[i]
            step = step * GROW if agreement > zero else step * SHRINK if agreement < zero else step
            steps[i] = step = min(max(step, LEAST_STEP), MOST_STEP)
            previous[i] = sign = zero if agreement < zero else sign
            weights[i] -= sign * step


@jit.Kernel
def predict(
    inputs: Single2D,
    widths: Int1D,
    gain: float,
    weights: Single1D,
    units: Single2D,
    out: Single2D,
) -> None:
    """Fill the table `out` with the output layer."""
    first = len(units) - len(out) - 1
    for start in range(0, inputs.shape[1], BLOCK):
        rows = min(BLOCK, inputs.shape[1] - start)
        _forward(inputs, start, rows, widths, gain, weights, units)
        for output in range(len(out)):
            for row in range(0, rows, LANES):
                store(out, output, start + row, load(units, first + output, row))
