"""Time and peak memory of ANFIS on simulated tables, and one fit beside anfis-toolbox, on one thread.

Run it as `python benchmarks/anfis_scale.py`, with the `benchmark` extra installed.
"""

import time
import tracemalloc
from functools import partial

import numpy as np
from anfis_toolbox import ANFISRegressor as ToolboxRegressor
from threadpoolctl import threadpool_limits

from tuner.models.anfis import ANFISRegressor

EPOCHS = 20
TOOLBOX_SHAPES = {
    "triangular": "triangular",
    "trapezoidal": "trapezoidal",
    "gaussian": "gaussian",
    "sigmoid": "sigmoidal",
}
SCALES = [  # rows, inputs, settings
    (448, 12, {"sets": 4}),
    (2_000, 12, {"sets": 4}),
    (50_000, 4, {"sets": 2}),
    (50_000, 4, {"sets": 3}),
    (50_000, 12, {"clusters": 16}),
]


def simulated(rows, inputs):
    random = np.random.default_rng(0)
    X = random.random((rows, inputs))
    return X, np.sin(5 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.1 * random.normal(size=rows)


def cpu_seconds(work, repeats=1):
    start = time.process_time()
    for _ in range(repeats):
        work()
    return (time.process_time() - start) / repeats


def peak_megabytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def beside_toolbox():
    X, y = simulated(124, 4)
    print("| Shape, 256 rules, 124 rows | Ours | anfis-toolbox | Ratio |\n|---|---|---|---|")
    for shape, their_shape in TOOLBOX_SHAPES.items():
        ours = cpu_seconds(partial(ANFISRegressor(shape, 4, EPOCHS).fit, X, y), repeats=20)
        theirs = cpu_seconds(partial(ToolboxRegressor(mf_type=their_shape, n_mfs=4, epochs=EPOCHS).fit, X, y))
        print(f"| {shape} | {1000 * ours:.1f} ms | {theirs:.2f} s | {theirs / ours:.0f}x |")


def at_scale():
    print("\n| Rows | Inputs | Rules | Fit | Predict | `rules()` | Peak arrays |\n" + "|---" * 7 + "|")
    for rows, inputs, settings in SCALES:
        X, y = simulated(rows, inputs)
        model = ANFISRegressor(epochs=EPOCHS, **settings)
        steps = [partial(model.fit, X, y), partial(model.predict, X), model.rules]
        times = " | ".join(f"{cpu_seconds(step):.3f} s" for step in steps)
        model.set_params(epochs=3)  # the peak is reached by then
        peak = max(map(peak_megabytes, steps))
        print(f"| {rows:,} | {inputs} | {model.n_rules_:,} | {times} | {peak:.0f} MB |")


if __name__ == "__main__":
    with threadpool_limits(1):
        beside_toolbox()
        at_scale()
