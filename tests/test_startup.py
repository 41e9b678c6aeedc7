import subprocess
import sys
import tomllib
from pathlib import Path

import tuner

SCRIPT = """
import pickle, sys
from tuner.cli.startup import postpone_heavy_imports

if sys.argv[1] == "quick":
    postpone_heavy_imports()
    import sklearn.svm, sklearn.tree, tuner.study.runner
    assert not {"scipy.stats", "scipy.integrate", "scipy.optimize"} & set(sys.modules)

import numpy as np
from sklearn import covariance, metrics, preprocessing

X = np.random.default_rng(0).lognormal(size=(40, 2))
print(metrics.roc_auc_score(X[:, 0] > 1, X.sum(axis=1)))
print(covariance.MinCovDet(random_state=0).fit(X).location_)
print(metrics.label_ranking_average_precision_score(X > 1, X[::-1]))
for step in (
    preprocessing.PowerTransformer("box-cox"),
    preprocessing.QuantileTransformer(n_quantiles=9, output_distribution="normal"),
    preprocessing.SplineTransformer(),
):
    saved = pickle.dumps(step.fit(X))
    assert b"tuner" not in saved
    print(pickle.loads(saved).transform(X[:2]))
"""


def test_scikit_learn_starts_without_the_postponed_modules_and_gives_the_same_numbers():
    quick, usual = (
        subprocess.run([sys.executable, "-c", SCRIPT, way], capture_output=True, text=True)
        for way in ("quick", "usual")
    )
    assert quick.returncode == 0, quick.stderr
    assert quick.stdout == usual.stdout


def test_the_wheel_lists_every_package():
    root = Path(tuner.__file__).parents[1]
    listed = tomllib.loads((root / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {file.parent.relative_to(root) for file in (root / "tuner").rglob("*.py")}
    assert {".".join(folder.parts) for folder in folders} <= set(listed)
