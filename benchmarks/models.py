"""Our extra trees and landmark SVM beside scikit-learn's, on simulated tables (Friedman's first function).

python benchmarks/models.py
"""

import time

from sklearn.datasets import make_friedman1
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.svm import SVR
from threadpoolctl import threadpool_limits

from tuner.models.forest import extra_trees
from tuner.models.svm.landmarks import LandmarkSVR

UNSEEN = 2000
FOREST = {"n_estimators": 100, "min_samples_leaf": 2, "max_features": 0.3, "random_state": 0}


def measured(estimator, rows, columns):
    """CPU seconds to fit, and R² on unseen rows."""
    X, y = make_friedman1(UNSEEN + rows, columns, noise=1.0, random_state=0)
    X, y = (X - X.mean(axis=0)) / X.std(axis=0), (y - y.mean()) / y.std()
    started = time.process_time()
    estimator.fit(X[UNSEEN:], y[UNSEEN:])
    seconds = time.process_time() - started
    return f"{seconds:.3f} s, {estimator.score(X[:UNSEEN], y[:UNSEEN]):.3f}"


def main():
    measured(extra_trees.ExtraTreesRegressor(1), 10, 10)  # compiles
    print("| Model | Rows | Columns | scikit-learn: fit, R² | Ours: fit, R² |\n|---|---|---|---|---|")
    for rows in (200, 2000):
        both = ExtraTreesRegressor(**FOREST), extra_trees.ExtraTreesRegressor(**FOREST)
        theirs, ours = (measured(estimator, rows, 40) for estimator in both)
        print(f"| extra trees | {rows:,} | 40 | {theirs} | {ours} |")
    for rows, columns in ((10_000, 10), (10_000, 40), (1_000_000, 40)):
        theirs = measured(SVR(gamma=1 / columns), rows, columns) if rows <= 10_000 else "not run"
        ours = measured(LandmarkSVR(gamma=1 / columns), rows, columns)
        print(f"| SVR, 2,000 landmarks | {rows:,} | {columns} | {theirs} | {ours} |")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
