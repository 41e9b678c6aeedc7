"""Past a limit the refusal is clear, and comes before the memory is spent."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import tomli_w
from tables import study

CAPPED = """
import os, resource, sys
os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "system"  # its usual one reserves a gigabyte that it never uses
resource.setrlimit(resource.RLIMIT_DATA, (1_500_000_000,) * 2)
from tuner.cli.main import main
sys.exit(main(["run", "s.toml", "--jobs", "1"]))
"""


def numbers(rows, columns):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, columns)).round(3)).add_prefix("x")
    return frame.rename(columns={"x0": "y"}).to_csv(index=False)


ANFIS = {"model": "anfis", "search": {"space": {"sets": 4}}}
CASES = {
    "rows": (lambda: "y,x\n" + "1,2\n" * 5_000_100, {}, 2, "more than 5,000,000 rows"),
    "columns": (lambda: numbers(12, 20_001), {}, 2, "more than 20,000 columns"),
    "grid": (
        lambda: numbers(30, 40),
        {"search": {"optimizer": "grid", "select_features": True}},
        2,
        "200,000 points",
    ),
    "folds": (lambda: numbers(2100, 3), {"validation": {"outer": {"kind": "loo"}}}, 2, "the limit is 2,000"),
    "rules": (lambda: numbers(30_000, 13), ANFIS, 1, "clusters"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory with Linux's RLIMIT_DATA")
@pytest.mark.parametrize("limit", CASES)
def test_a_limit_is_refused_under_a_memory_cap(tmp_path, limit):
    table, options, status, message = CASES[limit]
    (tmp_path / "t.csv").write_text(table())
    (tmp_path / "s.toml").write_text(tomli_w.dumps(study("y", data={"path": "t.csv"}, **options)))
    ended = subprocess.run(
        [sys.executable, "-c", CAPPED], cwd=tmp_path, capture_output=True, text=True, timeout=120
    )
    assert (ended.returncode, message in ended.stderr, "Traceback" in ended.stderr) == (
        status,
        True,
        False,
    ), ended.stderr
