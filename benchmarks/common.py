"""What the benchmarks share."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# The public tables, which docs/performance.md says how to get.
SHARED = Path(os.environ.get("BANK_TUNER_TABLES") or Path(__file__).resolve().parents[2] / "shared")
DATA = SHARED / "data"


def print_table(columns, rows):
    """As Markdown, ready for the docs."""
    for cells in (columns, ["---"] * len(columns)):
        print_row(cells)
    for row in rows:
        print_row(row)
    print()


def print_row(cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def seconds_of(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def run_process(*command, **options):
    """Its seconds, its peak memory in MB and its standard output."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        started = time.perf_counter()
        process = subprocess.Popen([sys.executable, *map(str, command)], stdout=out, stderr=err, **options)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        out.seek(0)
        err.seek(0)
        if status:
            raise RuntimeError(err.read())
        return seconds, usage.ru_maxrss / 1024, out.read()


def run_tuner(*arguments, **options):
    return run_process("-m", "tuner", *arguments, **options)
