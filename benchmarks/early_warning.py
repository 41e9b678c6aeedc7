"""The study that `init` writes, on panels with rare failures, beside the one best ratio.

    python benchmarks/early_warning.py real [--known 2013Q4] [--panels FOLDER]
    python benchmarks/early_warning.py crisis [--seeds 0 1 2]

The study sees the reports and the failures up to a quarter. Its winner scores every later report, for a
failure in the next four quarters. `real` is US call reports with the FDIC's list. `crisis` is simulated:
capital always tells, and the ratios that tell too in one wave of failures stop telling in the next.
"""

import argparse
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from common import DATA, print_row, run_tuner
from cpu_time import tuner_cpu_seconds
from scipy.special import expit
from sklearn.metrics import average_precision_score

import tuner

WITHIN = 4
COLUMNS = ["Panel", "Winner", "Average precision", "Of the one ratio", "Expected", "Happened", "CPU seconds"]


def real_panel(folder):
    failures = pd.read_csv(folder / "fdic_failures.csv").query("RESTYPE == 'FAILURE'").dropna(subset="CERT")
    failures = failures[["CERT", "FAILDATE"]].astype({"CERT": int})
    return pd.read_parquet(folder / "us_call_reports.parquet"), failures


def crisis_panel(seed, banks=2500, quarters=48, ratios=12):
    """Three waves of failures, each with three ratios of its own beside capital."""
    random = np.random.default_rng(seed)
    dates = pd.period_range("2004Q1", periods=quarters + 1, freq="Q").end_time.normalize()
    peaks = np.array([8, 22, 40])
    state, alive = random.normal(size=(banks, ratios)), np.ones(banks, dtype=bool)
    reports, failures = [], []
    for quarter in range(quarters):
        state = 0.95 * state + np.sqrt(1 - 0.95**2) * random.normal(size=state.shape)
        report = pd.DataFrame(np.exp(state / 2)).add_prefix("ratio_").rename(columns={"ratio_0": "capital"})
        reports.append(report.assign(CERT=np.arange(banks), REPDTE=dates[quarter])[alive])
        stress = np.exp(-(((quarter - peaks) / 4) ** 2))
        passing = state[:, 1:10].reshape(banks, 3, 3).sum(axis=2) @ stress
        margin = -14 - 4.5 * state[:, 0] + 2 * stress.sum() + 0.7 * passing
        fails = alive & (random.uniform(size=banks) < expit(margin))
        failures.append(pd.DataFrame({"CERT": np.flatnonzero(fails), "FAILDATE": dates[quarter + 1]}))
        alive &= ~fails
    return pd.concat(reports, ignore_index=True), pd.concat(failures, ignore_index=True)


def quarters_of(dates):
    return pd.PeriodIndex(pd.to_datetime(dates), freq="Q").asi8


def average_precision(fails, risk, quarter):
    """Within each year, weighted by its failures."""
    years = [quarter // 4 == year for year in np.unique(quarter[fails] // 4)]
    precisions = [average_precision_score(fails[year], risk[year]) for year in years]
    return np.average(precisions, weights=[fails[year].sum() for year in years])


def backtest(name, reports, failures, known, ratio):
    """`ratio` is the column that is low before a failure."""
    quarter, failed, last = (
        quarters_of(reports.REPDTE),
        quarters_of(failures.FAILDATE),
        pd.Period(known).ordinal,
    )
    failed_in = pd.Series(failed, failures.CERT).groupby(level=0).max()
    fails = (reports.CERT.map(failed_in) - quarter).between(1, WITHIN).to_numpy()
    later = quarter > last
    with tempfile.TemporaryDirectory() as folder:
        reports[~later].to_parquet(Path(folder) / "panel.parquet", index=False)
        failures[failed <= last].to_csv(Path(folder) / "failures.csv", index=False)
        events = 'data.events={ path = "failures.csv", entity = "CERT", date = "FAILDATE" }'
        run_tuner(
            "init", "panel.parquet", "--target", "fails", "--within", WITHIN, "--set", events, cwd=folder
        )
        seconds = tuner_cpu_seconds("run", "panel.toml", "--jobs", 1, "--store", "store", cwd=folder)
        result = tuner.load("panel", store=Path(folder) / "store")
        with warnings.catch_warnings(action="ignore"):
            risk = result.predict(reports[later]).score_1.reindex(reports.index[later]).to_numpy()
    alone = -reports[ratio][later].fillna(reports[ratio].median()).to_numpy()
    precisions = [f"{average_precision(fails[later], each, quarter[later]):.3f}" for each in (risk, alone)]
    print_row([name, result.winner, *precisions, round(risk.sum()), fails[later].sum(), round(seconds)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("panel", choices=["real", "crisis"])
    parser.add_argument("--known", default="2013Q4", help="the real panel's last quarter that the study sees")
    parser.add_argument("--panels", type=Path, default=DATA / "panels")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    for cells in (COLUMNS, ["---"] * len(COLUMNS)):
        print_row(cells)
    if arguments.panel == "real":
        backtest("US call reports", *real_panel(arguments.panels), arguments.known, "RBC1AAJ")
    else:
        for seed in arguments.seeds:
            backtest(f"simulated, seed {seed}", *crisis_panel(seed), "2011Q4", "capital")


if __name__ == "__main__":
    main()
