"""Kills a study at random moments, runs it again, and compares it with an unbroken run.

python benchmarks/kill_points.py [--kills 50] [--seed 0]

The table is simulated. A fifth of the kills are aimed at start-up, three fifths at the trials, and a fifth
at the result and the last writes to MLflow.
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

from tuner.optimizers import OPTIMIZERS

TRIALS = 100
LINES = 3 * (TRIALS + 1)  # of the search and a baseline, in two outer folds and on all rows


def wait_for_lines(study, lines, process):
    folder = checks.store_of(study).folder
    checks.wait_until(lambda: folder.exists() and checks.journal_lines(study) >= lines, process, pause=0.001)
    return time.monotonic()


def run_unbroken(study):
    """The seconds from the store's creation to the first trial, and from the last trial to the exit."""
    with checks.running(study) as process:
        opened, first, last = (wait_for_lines(study, lines, process) for lines in (0, 1, LINES))
        checks.finish(process)
    return first - opened, time.monotonic() - last


def kill(study, lines, delay):
    """False if the command had ended by then."""
    with checks.running(study) as process:
        wait_for_lines(study, lines, process)
        time.sleep(delay)
        process.kill()
        return process.wait() != 0


def stage(study):
    if any(study.parent.glob("mlruns/studies/*/*/result.json")):
        return "after the result"
    return {0: "before any trial", LINES: "after the trials"}.get(checks.journal_lines(study), "among them")


def try_optimizer(optimizer, kills, chance, folder):
    search = checks.tree_search(optimizer, TRIALS)
    unbroken = checks.write_study(folder / optimizer, search, baselines=["linear"], blend=True)
    start_up, ending = run_unbroken(unbroken)
    stages, faults, attempt = Counter(), 0, 0
    while stages.total() < kills:
        attempt += 1
        study = checks.write_study(
            folder / f"{optimizer}-{attempt}", search, baselines=["linear"], blend=True
        )
        among_trials = [(chance.randrange(1, LINES), 0.002)] * 3
        lines, longest = chance.choice([(0, start_up), *among_trials, (LINES, ending)])
        delay = chance.uniform(0, longest)
        if not kill(study, lines, delay):
            continue
        stages[stage(study)] += 1
        version = checks.run_here(study)
        try:
            checks.assert_same(version, checks.version_of(unbroken))
            checks.assert_mirrored(version)
        except AssertionError:
            faults += 1
            print(f"{optimizer}: different after a kill {delay:.3f} s after line {lines}", file=sys.stderr)
    print(f"{optimizer:7} {kills} kills, {faults} different: {dict(stages)}", flush=True)
    return faults


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    chance, optimizers = random.Random(arguments.seed), list(OPTIMIZERS)
    shares = Counter(optimizers[turn % len(optimizers)] for turn in range(arguments.kills))
    with tempfile.TemporaryDirectory() as folder:
        faults = sum(try_optimizer(name, kills, chance, Path(folder)) for name, kills in shares.items())
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
