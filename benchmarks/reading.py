"""CPU time and peak memory of reading a simulated panel, each case in a new process.

Run: python benchmarks/reading.py [ROWS...]
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from tuner.tables.reading import read_table

RATIOS = 10
BYTES_PER_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


def write_files(rows, folder):
    """One panel of 12 columns: as a clean file, and with a title, decimal commas and a footer."""
    random = np.random.default_rng(0)
    columns = {"bank": [f"Bank {row // 10}" for row in range(rows)], "year": 2010 + np.arange(rows) % 10}
    for ratio in range(RATIOS):
        values = random.lognormal(2, 1, rows).round(4)
        columns[f"ratio_{ratio}"] = pa.array(values, mask=random.random(rows) < 0.02)
    pyarrow.csv.write_csv(pa.table(columns), folder / "clean.csv")
    european = (folder / "clean.csv").read_text().replace(",", ";").replace(".", ",")
    (folder / "messy.csv").write_text(f"Simulated ratios\n\n{european}\nSource: simulated\n")


def measure(reader, path):
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    result = reader(path)
    seconds = time.process_time() - start
    growth = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    return len(getattr(result, "frame", result)), seconds, growth * BYTES_PER_RSS_UNIT


def in_new_process(function, *arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def main():
    print(f"{'rows':>10} {'file':10} {'MB':>6} {'reader':11} {'seconds':>8} {'added MB':>9}")
    for rows in map(int, sys.argv[1:] or (10_000, 100_000, 1_000_000)):
        with tempfile.TemporaryDirectory() as folder:
            in_new_process(write_files, rows, Path(folder))
            for reader, name in ((pd.read_csv, "clean"), (read_table, "clean"), (read_table, "messy")):
                path = Path(folder, f"{name}.csv")
                read, seconds, memory = in_new_process(measure, reader, path)
                print(
                    f"{read:10,} {path.name:10} {path.stat().st_size / 1e6:6.1f} "
                    f"{reader.__name__:11} {seconds:8.3f} {memory / 1e6:9.0f}"
                )


if __name__ == "__main__":
    main()
