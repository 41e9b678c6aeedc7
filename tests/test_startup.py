import subprocess
import sys

SCRIPT = """
import pickle, sys
from tuner.cli.startup import POSTPONED, import_scikit_learn

if sys.argv[1] == "quick":
    import_scikit_learn()
    import sklearn.svm, sklearn.tree, tuner.study.runner
    assert not set(POSTPONED) & set(sys.modules)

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
