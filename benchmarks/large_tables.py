"""The default study on wide and long simulated tables: its time, its forecast, and its score on unseen rows.

    python benchmarks/large_tables.py [wide regression long] [--jobs 2]

Beside it is LightGBM with its own defaults, fitted on every row and column.
"""

import argparse
import re
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import print_row
from cpu_time import tuner_cpu_seconds
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.metrics import r2_score, roc_auc_score

import tuner
from tuner.study.starter import write_starter

# name: (rows, features, has classes)
SHAPES = {"wide": (200, 5000, True), "regression": (20_000, 40, False), "long": (300_000, 40, True)}
UNSEEN_CELLS = 4_000_000
COLUMNS = ["Table", "Score", "Default study", "LightGBM", "CPU seconds", "Seconds", "Forecast"]


def simulated(rows, features, has_classes):
    """Ten features tell, alone and in pairs."""
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, features))
    signal = (
        X[:, 0] * X[:, 1]
        + np.sin(2 * X[:, 2])
        + (X[:, 3] > 0) * X[:, 4]
        + X[:, 5:10] @ np.linspace(1.2, 0.4, 5)
    )
    y = signal + random.normal(size=rows)
    return pd.DataFrame(X).add_prefix("x").assign(y=(y > 1).astype(int) if has_classes else y)


def measure(name, jobs):
    rows, features, has_classes = SHAPES[name]
    frame = simulated(rows + UNSEEN_CELLS // features, features, has_classes)
    train, test, truth = frame[:rows], frame[rows:].drop(columns="y"), frame.y[rows:]
    with tempfile.TemporaryDirectory() as folder:
        train.to_parquet(Path(folder) / "table.parquet", index=False)
        notes = write_starter(Path(folder) / "table.parquet", Path(folder) / "table.toml", {"target": "y"})
        forecast = re.search(r"will take about (.*?)\.", notes[-1])[1]
        started = time.perf_counter()
        cpu_seconds = tuner_cpu_seconds("run", "table.toml", "--jobs", jobs, "--store", "store", cwd=folder)
        seconds = time.perf_counter() - started
        answers = tuner.load("table", store=Path(folder) / "store").predict(test)
    peer = (LGBMClassifier if has_classes else LGBMRegressor)(verbose=-1).fit(
        train.drop(columns="y"), train.y
    )
    if has_classes:
        scores = [roc_auc_score(truth, risk) for risk in (answers.score_1, peer.predict_proba(test)[:, 1])]
    else:
        scores = [r2_score(truth, numbers) for numbers in (answers.prediction, peer.predict(test))]
    table, score = f"{rows:,} x {features:,}", "AUC" if has_classes else "R²"
    print_row(
        [table, score, *(f"{value:.3f}" for value in scores), round(cpu_seconds), round(seconds), forecast]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES), help=", ".join(SHAPES))
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    for cells in (COLUMNS, ["---"] * len(COLUMNS)):
        print_row(cells)
    for name in arguments.shapes:
        measure(name, arguments.jobs)


if __name__ == "__main__":
    main()
