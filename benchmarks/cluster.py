"""The same study on local threads and on a Dask cluster, at three sizes of a simulated table.

python benchmarks/cluster.py [--address tcp://HOST:8786] [--workers N] [--rows 200 1000 4000] [--trials 200]

Without an address it starts a cluster on loopback with as many workers as the local run has threads,
which measures what Dask costs. What more machines gain needs a real cluster's address.
"""

import argparse
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from joblib import cpu_count

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
import durability as checks

OUTER_FOLDS = 5


def timed_run(folder, rows, trials, *arguments):
    """The whole process's seconds, and the version it stored."""
    study = checks.write_study(folder, {"model": "svm", "trials": trials}, rows=rows, outer=OUTER_FOLDS)
    started = time.perf_counter()
    with checks.running(study, "--set", "validation.inner.folds=5", *arguments) as process:
        _, errors = process.communicate()
    if process.returncode:
        sys.exit(errors)
    return time.perf_counter() - started, checks.version_of(study)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--address", help="a running scheduler (default: start one on loopback)")
    parser.add_argument("--workers", type=int, default=cpu_count(), help="local threads, and workers started")
    parser.add_argument("--rows", type=int, nargs="+", default=[200, 1000, 4000])
    parser.add_argument("--trials", type=int, default=200, help="in each fold")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        address = arguments.address or stack.enter_context(checks.dask_cluster(folder, arguments.workers))[0]
        ways = {"local": ("--jobs", arguments.workers), "cluster": ("--cluster", address)}
        for way, options in ways.items():  # so that neither pays for compiling, or for a worker's imports
            timed_run(folder / f"warm-{way}", 200, 40, *options)

        print(f"PSO-SVM, {OUTER_FOLDS + 1} folds of {arguments.trials} trials, simulated tables\n")
        print("| rows | local, s | cluster, s | local / cluster | same trials |\n|---:|---:|---:|---:|---|")
        for rows in arguments.rows:
            (local, ours), (cluster, theirs) = (
                timed_run(folder / f"{way}-{rows}", rows, arguments.trials, *options)
                for way, options in ways.items()
            )
            same = "yes" if checks.trials_of(ours) == checks.trials_of(theirs) else "NO"
            print(f"| {rows:,} | {local:.1f} | {cluster:.1f} | {local / cluster:.2f} | {same} |", flush=True)


if __name__ == "__main__":
    main()
