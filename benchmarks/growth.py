"""Time and peak memory of each feature, through the command and through Python, on simulated tables.

python benchmarks/growth.py [panels] [features]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import print_table, run_tuner, seconds_of
from scipy.special import expit

import tuner

QUARTERS = 40


def table(rows, features, seed=0):
    random = np.random.default_rng(seed)
    X = random.standard_t(4, (rows, features)).round(4)
    risk = X[:, 0] - X[:, 1] + X[:, 2] * X[:, 3] + np.sin(2 * X[:, 4]) + random.normal(size=rows)
    return pd.DataFrame(X).add_prefix("x").assign(y=(risk > 1) * 1)


def panel(reports):
    """Quarterly reports of 16 persistent ratios, and a list in which about one bank in twenty fails."""
    random, banks = np.random.default_rng(0), reports // QUARTERS
    ratios = random.normal(size=(banks, 1, 16)) + 0.2 * random.normal(size=(banks, QUARTERS, 16)).cumsum(
        axis=1
    )
    fails = random.random((banks, QUARTERS)) < expit(1.2 * ratios[..., 0] - 0.8 * ratios[..., 1] - 8.2)
    last = np.where(fails.any(axis=1), fails.argmax(axis=1), QUARTERS)
    dates = pd.date_range("2005-03-31", periods=QUARTERS + 2, freq="QE")
    bank, quarter = np.divmod(np.arange(banks * QUARTERS), QUARTERS)
    frame = (
        pd.DataFrame(ratios.reshape(-1, 16).round(4))
        .add_prefix("ratio")
        .assign(bank=bank, date=dates[quarter])
    )
    failed = np.flatnonzero(last < QUARTERS)
    return frame[quarter <= last[bank]], pd.DataFrame({"bank": failed, "failed_on": dates[last[failed] + 1]})


def timed(folder, command):
    seconds, megabytes, _ = run_tuner(*command.split(), cwd=folder)
    return f"{seconds:.1f} s, {megabytes:,.0f} MB"


def panels(folder):
    commands = {
        "init": "init reports.parquet --target fails --within 4 --set events.path=failures.csv",
        "run": "run reports.toml",
        "compare": "compare reports",
        "report": "report reports",
        "export": "export reports --out best",
        "predict, every row": "predict best reports.parquet --out all.csv",
        "watchlist with reasons": "predict best reports.parquet --latest --top 50 --reasons 3",
        "evaluate": "evaluate best later.parquet",
    }
    columns = {}
    for size in (100_000, 1_000_000):
        (own := folder / str(size)).mkdir()
        reports, failures = panel(size)
        reports.to_parquet(own / "reports.parquet")
        reports.assign(bank=reports.bank + size).to_parquet(own / "later.parquet")  # as if other banks
        pd.concat([failures, failures.assign(bank=failures.bank + size)]).to_csv(
            own / "failures.csv", index=False
        )
        columns[f"{len(reports):,} reports"] = [timed(own, command) for command in commands.values()]
    print_table(["Command", *columns], zip(commands, *columns.values(), strict=True))


def features(folder):
    """In Python, with the imports already paid for."""
    studies = {
        "default study, with its blend": {"search": "auto"},
        "front of an SVM": {"search": [{"model": "svm", "front": True, "trials": 100}], "baselines": []},
        "five repeats of a tree search": {
            "search": [{"model": "tree", "trials": 100}],
            "baselines": [],
            "repeats": 5,
        },
    }
    columns = {}
    for count in (300, 300, 3000):  # the first pays for the imports
        frame, new, times = table(count, 20, seed=len(columns)), table(10_000, 20, seed=9), {}
        for number, (name, settings) in enumerate(studies.items()):
            study = {"name": f"s{number}", "data": {"target": "y"}, **settings}
            times[name] = seconds_of(lambda s=study, f=frame: tuner.run(s, f, store=folder))
        result = tuner.load("s0", store=folder)
        times["export"] = seconds_of(lambda r=result: r.export(folder / "best", force=True))
        times["predict 10,000 rows"] = seconds_of(lambda r=result, n=new: r.predict(n))
        times["top 50 of them, with reasons"] = seconds_of(
            lambda r=result, n=new: r.predict(n, top=50, reasons=3)
        )
        times["report"] = seconds_of(lambda r=result: r.report(folder / "report.html"))
        columns[f"{count:,} rows"] = [f"{seconds:.1f} s" for seconds in times.values()]
    print_table(["In Python", *columns], zip(times, *columns.values(), strict=True))


if __name__ == "__main__":
    parts = {"panels": panels, "features": features}
    for part in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](Path(scratch))
