"""A user's script may have lazy imports, and annotations that only a type checker can resolve."""

import subprocess
import sys

SCRIPT = """
from typing import TYPE_CHECKING
lazy import helper
lazy from helper import bowl
lazy import numpy as np
if TYPE_CHECKING:
    from decimal import Decimal

from sklearn.base import BaseEstimator, RegressorMixin
import tuner
from tuner.data.builtin import load_builtin
from tuner.execution.fingerprint import fingerprint_of

def twice(x: Decimal) -> Decimal:
    return helper.bowl(x) + bowl(x)

def gap(y_true: Decimal, y_pred):
    return float(abs(y_true - y_pred).mean())

class Mean(RegressorMixin, BaseEstimator):
    def __init__(self, share=1.0):
        self.share = share

    def fit(self, X: Decimal, y, *, at=1):
        self.level_ = self.share * np.median(y) + helper.flat(at)
        return self

    def predict(self, X):
        return np.full(len(X), self.level_)

study = {
    "baselines": [],
    "data": {"target": "age_years"},
    "validation": {"metric": gap, "outer": {"kind": "none"}},
    "search": [{"model": Mean, "optimizer": "grid", "space": {"share": [0.5, 1]}}],
}
assert tuner.run(study, load_builtin("german-credit")[:60], jobs=1).best_params == {"share": 1}

unused = fingerprint_of(twice)
assert tuner.minimize(twice, {"x": [0, 1, 2]}, "grid").best_params == {"x": 1}
assert fingerprint_of(twice) == unused
"""


def test_they_work_in_a_function_a_metric_and_a_class(tmp_path):
    (tmp_path / "helper.py").write_text("def bowl(x): return (x - 1) ** 2\ndef flat(x): return 0")
    (tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Warning" not in done.stderr
