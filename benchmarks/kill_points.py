"""Kills a study at random moments, runs it again, and compares it with an unbroken run.

python benchmarks/kill_points.py [--kills 50] [--seed 0]

The table is simulated. The moments are uniform from the store's creation to the process's end, so they
fall in start-up, in searches, between them, and in the last writes to MLflow.
"""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
import durability as checks

TRIALS = 100


def run_until(study, seconds):
    """How long the command ran from the moment it made its store."""
    with checks.running(study) as process:
        checks.wait_until(checks.store_of(study).folder.exists, process, pause=0.001)
        started = time.monotonic()
        while process.poll() is None and time.monotonic() - started < seconds:
            time.sleep(0.001)
        killed = process.poll() is None
        process.kill()
        return time.monotonic() - started, killed


def stage(study):
    if any(study.parent.glob("mlruns/studies/*/*/result.json")):
        return "after the result"
    return "among the trials" if checks.journal_lines(study) else "before any trial"


def try_optimizer(optimizer, kills, chance, folder):
    search = checks.tree_search(optimizer, TRIALS)
    unbroken = checks.write_study(folder / optimizer, search, baselines=["dummy"])
    span, _ = run_until(unbroken, float("inf"))
    stages, faults, attempt = Counter(), 0, 0
    while stages.total() < kills:
        attempt += 1
        study = checks.write_study(folder / f"{optimizer}-{attempt}", search, baselines=["dummy"])
        moment = chance.uniform(0, span)
        lasted, killed = run_until(study, moment)
        if not killed:  # it ended first, so that was no kill point
            span = lasted
            continue
        stages[stage(study)] += 1
        version = checks.run_here(study)
        try:
            checks.assert_same(version, checks.version_of(unbroken))
            checks.assert_mirrored(version)
        except AssertionError:
            faults += 1
            print(f"{optimizer}: different after a kill at {moment:.3f} s", file=sys.stderr)
    print(f"{optimizer:7} {kills} kills, {faults} different: {dict(stages)}", flush=True)
    return faults


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    chance, optimizers = random.Random(arguments.seed), checks.OPTIMIZERS
    shares = Counter(optimizers[kill % len(optimizers)] for kill in range(arguments.kills))
    with tempfile.TemporaryDirectory() as folder:
        faults = sum(try_optimizer(name, kills, chance, Path(folder)) for name, kills in shares.items())
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
