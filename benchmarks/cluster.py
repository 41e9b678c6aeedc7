"""How much of a Dask cluster a study keeps busy, and what Dask costs. The tables are simulated.

python benchmarks/cluster.py [busy] [overhead] [--workers 32]

`busy` starts workers on loopback and tunes a model that only sleeps, so it needs few cores. `overhead` runs
one study on local threads and on as many loopback workers.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import print_table
from distributed import Client
from joblib import cpu_count

from tuner.environment import variables

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
import durability as checks

OUTER_FOLDS = 5
SLEEPER = """
import time
from sklearn.base import BaseEstimator, RegressorMixin

class Sleeper(RegressorMixin, BaseEstimator):
    def __init__(self, alpha=1.0):
        self.alpha = alpha

    def predict(self, X):
        return X[:, 0] / self.alpha

    def fit(self, X, y):
        started = time.time()
        time.sleep(0.5)
        with open("naps.txt", "a") as naps:
            print(started, time.time(), file=naps)
        self.n_features_in_ = X.shape[1]
        return self
"""
# With many workers on a few cores, Dask's watch over itself takes more of them than the study does.
QUIET_DASK = {
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL": "5s",
}


def timed_run(study, *arguments):
    started = time.perf_counter()
    with checks.running(study, "--set", "validation.inner.folds=3", *arguments) as process:
        _, errors = process.communicate()
    if process.returncode:
        sys.exit(errors)
    return time.perf_counter() - started


def load_libraries():
    import tuner.study.runner  # noqa: F401


def busy(folder, workers):
    """The workers' sleeping time, as a share of all of their time from the first fit to the last."""
    (folder / "sleeper.py").write_text(SLEEPER)
    space = {"alpha": {"low": 0.01, "high": 100, "log": True}}
    sleeper = {"model": "sleeper:Sleeper", "space": space, "select_features": False}
    studies = {
        "one PSO search of 120 trials": [{**sleeper, "optimizer": "pso", "trials": 120}],
        "one TPE search of 120 trials": [{**sleeper, "optimizer": "tpe", "trials": 120}],
        "three searches of 40 trials": [
            {**sleeper, "optimizer": name, "trials": 40} for name in ("pso", "tpe", "random")
        ],
    }
    rows = []
    with variables(QUIET_DASK), checks.dask_cluster(folder, workers) as (address, *_):
        with Client(address) as client:  # all these imports share this machine's few cores
            client.run(load_libraries)
        for number, (name, searches) in enumerate(studies.items()):
            (folder / "naps.txt").unlink(missing_ok=True)
            study = checks.write_study(
                folder, *searches, name=f"study-{number}", target="risk", outer=OUTER_FOLDS
            )
            seconds = timed_run(study, "--cluster", address)
            starts, ends = np.loadtxt(folder / "naps.txt")[:-1].T  # the last is the winner's, on this machine
            share = (ends - starts).sum() / workers / (ends.max() - starts.min())
            rows.append([name, workers, f"{len(starts):,}", f"{seconds:.0f} s", f"{share:.0%}"])
    print_table(["Study", "Workers", "Fits", "Whole command", "Busy"], rows)


def overhead(folder, workers):
    rows = []
    with checks.dask_cluster(folder, cpu_count()) as (address, *_):
        for size in (100, 200, 2000):  # the first pays for the workers' imports
            search = {"model": "svm", "trials": 100}
            local, remote = (
                checks.write_study(folder / f"{way}-{size}", search, rows=size, outer=OUTER_FOLDS)
                for way in "lr"
            )
            seconds = timed_run(local), timed_run(remote, "--cluster", address)
            same = checks.trials_of(checks.version_of(local)) == checks.trials_of(checks.version_of(remote))
            rows.append([f"{size:,}", *(f"{each:.1f} s" for each in seconds), "yes" if same else "NO"])
    print_table(["Rows", "Local", "Cluster", "Same trials"], rows[1:])


if __name__ == "__main__":
    parts = {"busy": busy, "overhead": overhead}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--workers", type=int, default=32)
    arguments = parser.parse_args()
    for part in arguments.parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](Path(scratch), arguments.workers)
