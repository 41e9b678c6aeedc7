"""How often the 95% interval holds the true score, and how often a paired test cries wolf. All is simulated.

    python benchmarks/interval_coverage.py [--runs 200] [--only blend] [--jobs 2]

The true score is that of the exported model on many fresh rows of the same process: new entities, or
for forecasts the same entities in later periods.
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from common import print_table
from joblib import Parallel, delayed
from sklearn import metrics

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


def twins(random, rows):
    """Two features that say equally much, so that a model of either is as good as one of the other."""
    X = random.normal(size=(rows, 2))
    return table(X, y=(X.sum(axis=1) + random.normal(size=rows) > 0).astype(int))


class Scenario(NamedTuple):
    simulate: Callable
    size: int  # of the study's table
    fresh_size: int
    metric: str
    study: dict
    data: dict = {}


SVM = {"search": [{"model": "svm", "trials": 40}]}
TREE = {"search": [{"model": "tree", "trials": 40}]}
BLEND = {"blend": True, "search": [{"model": model, "trials": 6} for model in ("linear", "svm", "tree")]}
BANKS = {"entity": "bank"}
FORECAST = {"entity": "bank", "time": "year", "horizon": 1, "drop": ["next"]}
noise, rare = partial(firms, signal=0), partial(firms, cut=2.7)
SCENARIOS = {
    "150 firms": Scenario(firms, 150, 5000, "balanced_accuracy", SVM),
    "150 firms, pure noise": Scenario(noise, 150, 5000, "balanced_accuracy", SVM),
    "200 firms, 12% failures": Scenario(rare, 200, 10000, "balanced_accuracy", TREE),
    "60 banks x 5, one label each": Scenario(bank_panel, 60, 2000, "balanced_accuracy", SVM, BANKS),
    "30 countries x 8, a number": Scenario(country_panel, 30, 1000, "rmse", SVM, BANKS),
    "20 banks x 12 years, forecast": Scenario(forecast_panel, 12, 500, "rmse", SVM, FORECAST),
    "blend: 150 firms": Scenario(firms, 150, 5000, "balanced_accuracy", BLEND),
    "blend: 150 firms, pure noise": Scenario(noise, 150, 5000, "auc", BLEND),
    "blend: 200 firms, 12% failures": Scenario(rare, 200, 10000, "average_precision", BLEND),
    "blend: 60 banks x 5": Scenario(bank_panel, 60, 2000, "log_loss", BLEND, BANKS),
    "blend: 30 countries x 8": Scenario(country_panel, 30, 1000, "rmse", BLEND, BANKS),
}
OF_PREDICTIONS = {
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "rmse": metrics.root_mean_squared_error,
}
OF_PROBABILITIES = {
    "auc": metrics.roc_auc_score,
    "average_precision": metrics.average_precision_score,
    "log_loss": metrics.log_loss,
}
REPEATS = {"equal models, one run": 1, "equal models, 5 repeats": 5}


def true_score(metric, model, fresh):
    truth = fresh.get("next", fresh["y"])
    if metric in OF_PREDICTIONS:
        return OF_PREDICTIONS[metric](truth, model.predict(fresh))
    return OF_PROBABILITIES[metric](truth, model.predict_proba(fresh)[:, 1])


def one_interval(name, seed):
    scenario, random = SCENARIOS[name], np.random.default_rng(seed)
    study = {
        **scenario.study,
        "seed": seed,
        "baselines": [],
        "data": {"target": "y", **scenario.data},
        "validation": {"metric": scenario.metric},
    }
    with tempfile.TemporaryDirectory() as store:
        result = tuner.run(study, scenario.simulate(random, scenario.size), store=store, jobs=1)
        entry = result.summary["blend"] or result.summary["searches"][0]
        fresh = scenario.simulate(random, scenario.fresh_size)
        truth = true_score(scenario.metric, result.pipeline(entry["name"]), fresh)
    low, value, high = (entry["estimate"][key] for key in ("low", "value", "high"))
    return low <= truth <= high, high - low, value, truth


def one_test(repeats, seed):
    searches = [{"name": name, "model": "linear", "trials": 2, "features": [name]} for name in ("x0", "x1")]
    study = {"seed": seed, "repeats": repeats, "baselines": [], "data": {"target": "y"}, "search": searches}
    with tempfile.TemporaryDirectory() as store:
        result = tuner.run(study, twins(np.random.default_rng(seed), 150), store=store, jobs=1)
        return result.compare().pairs[0].p_value < 0.05


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--only", default="", help="the rows whose name holds this text")
    parser.add_argument("--jobs", type=int, default=-1)
    arguments = parser.parse_args()

    def mean_over_seeds(function, case):
        tasks = (delayed(function)(case, seed) for seed in range(arguments.runs))
        return np.mean(Parallel(arguments.jobs)(tasks), axis=0)

    def coverage(name):
        covered, *means = mean_over_seeds(one_interval, name)
        return [
            name,
            SCENARIOS[name].metric,
            arguments.runs,
            f"{covered:.1%}",
            *(f"{mean:.3f}" for mean in means),
        ]

    columns = [
        "Simulated table",
        "Metric",
        "Studies",
        "Coverage",
        "Mean width",
        "Mean estimate",
        "Mean true score",
    ]
    print_table(columns, (coverage(name) for name in SCENARIOS if arguments.only in name))
    names = [name for name in REPEATS if arguments.only in name]
    alarms = ([name, f"{mean_over_seeds(one_test, REPEATS[name]):.1%}"] for name in names)
    print_table(["Simulated comparison", "Share with p < 0.05"], alarms)


if __name__ == "__main__":
    main()
