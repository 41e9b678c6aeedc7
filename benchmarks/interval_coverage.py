"""How often the 95% interval holds the true score, on simulated tables.

    python benchmarks/interval_coverage.py [--runs 200]

The true score is that of the exported model on many fresh rows of the same process: new entities, or
for forecasts the same entities in later periods.
"""

import argparse
import tempfile

import numpy as np
import pandas as pd
from common import print_table
from joblib import Parallel, delayed
from sklearn.metrics import balanced_accuracy_score, root_mean_squared_error

import tuner


def table(X, **columns):
    return pd.DataFrame(X).add_prefix("x").assign(**columns)


def firms(random, rows, signal=1.0, cut=0.0):
    X = random.standard_t(4, (rows, 10))
    risk = signal * (X[:, 0] - X[:, 1] + 0.5 * X[:, 2] * X[:, 3]) + random.normal(size=rows)
    return table(X, y=(risk > cut).astype(int))


def bank_panel(random, banks):
    frame = firms(random, banks, cut=1.0).assign(bank=range(banks)).loc[np.repeat(range(banks), 5)]
    return frame.assign(**{f"x{n}": frame[f"x{n}"] + random.normal(0, 0.3, len(frame)) for n in range(10)})


def country_panel(random, countries):
    X = random.normal(size=(countries, 5)).repeat(8, axis=0) + random.normal(0, 0.5, (countries * 8, 5))
    noise = random.normal(0, 0.5, countries).repeat(8) + random.normal(0, 0.5, countries * 8)
    return table(X, y=X[:, 0] + np.tanh(2 * X[:, 1]) + noise, bank=np.arange(countries).repeat(8))


def forecast_panel(random, years, banks=20):
    """Each year has a shock that all banks share. `next` is the following year's target."""
    X = random.normal(size=(years * banks, 4))
    shocks = random.normal(0, 0.4, years).repeat(banks) + random.normal(0, 0.5, len(X))
    frame = table(
        X, bank=np.tile(range(banks), years), year=np.arange(years).repeat(banks), next=X[:, 0] + shocks
    )
    return frame.assign(y=frame.groupby("bank")["next"].shift())


FORECAST = {"entity": "bank", "time": "year", "horizon": 1, "drop": ["next"]}
# name: (simulate, size of the study's table, size of the fresh one, [data], model)
SCENARIOS = {
    "150 firms": (firms, 150, 5000, {}, "svm"),
    "150 firms, pure noise": (lambda random, rows: firms(random, rows, signal=0), 150, 5000, {}, "svm"),
    "200 firms, 12% failures": (lambda random, rows: firms(random, rows, cut=2.7), 200, 10000, {}, "tree"),
    "60 banks x 5, one label each": (bank_panel, 60, 2000, {"entity": "bank"}, "svm"),
    "30 countries x 8, a number": (country_panel, 30, 1000, {"entity": "bank"}, "svm"),
    "20 banks x 12 years, forecast": (forecast_panel, 12, 500, FORECAST, "svm"),
}


def one_run(name, seed):
    simulate, size, fresh_size, data, model = SCENARIOS[name]
    random = np.random.default_rng(seed)
    study = {
        "seed": seed,
        "baselines": [],
        "data": {"target": "y", **data},
        "validation": {"inner": {"folds": 3}},
        "search": [{"model": model, "trials": 40}],
    }
    with tempfile.TemporaryDirectory() as store:
        result = tuner.run(study, simulate(random, size), store=store, jobs=1)
        fresh = simulate(random, fresh_size)
        score = balanced_accuracy_score if result.summary["classes"] else root_mean_squared_error
        truth = score(fresh.get("next", fresh["y"]), result.best_pipeline.predict(fresh))
    estimate = result.summary["searches"][0]["estimate"]
    return (
        estimate["low"] <= truth <= estimate["high"],
        estimate["high"] - estimate["low"],
        estimate["value"],
        truth,
    )


def row(name, runs):
    covered, width, estimate, truth = np.mean(
        Parallel(-1)(delayed(one_run)(name, s) for s in range(runs)), axis=0
    )
    return [name, f"{covered:.1%}", f"{width:.3f}", f"{estimate:.3f}", f"{truth:.3f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    runs = parser.parse_args().runs
    columns = ["Simulated table", "Coverage", "Mean width", "Mean estimate", "Mean true score"]
    print_table(columns, (row(name, runs) for name in SCENARIOS))
