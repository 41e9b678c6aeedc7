"""Time and peak memory of each command as a simulated table or a search grows tenfold.

python benchmarks/growth.py
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import tomli_w
from common import print_table, run_tuner

# rows, features, trials
SIZES = [(500, 20, 100), (5000, 20, 100), (500, 200, 100), (500, 20, 1000)]
LARGE = (100_000, 20, 20)  # trees only


def measure(model, rows, features, trials):
    random = np.random.default_rng(0)
    X = random.standard_t(4, (rows, features)).round(4)
    failed = X[:, 0] - X[:, 1] + X[:, 2] * X[:, 3] + random.normal(size=rows) > 1
    study = {
        "baselines": ["linear"],
        "data": {"path": "t.csv", "target": "failed"},
        "validation": {"inner": {"folds": 5}},
        "search": [{"name": "it", "model": model, "trials": trials}],
    }
    commands = ["run s.toml", "compare s", "report s", "export s --search it --out e", "predict e t.csv"]
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(X).add_prefix("x").assign(failed=failed).to_csv(Path(folder, "t.csv"), index=False)
        Path(folder, "s.toml").write_text(tomli_w.dumps(study))
        measured = [run_tuner(*command.split(), cwd=folder) for command in commands]
    return [
        model,
        f"{rows:,}",
        features,
        f"{trials:,}",
        *(f"{s:.1f} s, {mb:.0f} MB" for s, mb, _ in measured),
    ]


if __name__ == "__main__":
    cases = [*(("svm", *size) for size in SIZES), *(("tree", *size) for size in (*SIZES, LARGE))]
    columns = ["Model", "Rows", "Features", "Trials", "run", "compare", "report", "export", "predict"]
    print_table(columns, (measure(*case) for case in cases))
