"""Short lists on unseen rows: the default SVM search against greedy forward selection.

    python benchmarks/short_lists.py [--first-seed 7300] [--seeds 20] [--tables taiwan poland pair]

Both train on the same 220 rows and are scored by balanced accuracy on all the others. Seeds below 100 are
for development.
"""

import argparse
import tempfile

import numpy as np
import pandas as pd
from common import DATA, print_table
from scipy.special import expit
from scipy.stats import sem, t
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score

import tuner
from tuner.models.preparation import Preparer
from tuner.tables.reading import read_table

ROWS = 220
GREEDY_C = 3
REAL = {"taiwan": ("taiwan_bankruptcy.csv", "Bankrupt?"), "poland": ("polish_5year.arff", "class")}
REAL_SIZES = (3, 5, 10)
# Of 50 independent normal columns, the class depends on the first few: how many, and how.
SIMULATED = {
    "pair": (2, lambda x: x[0] * x[1]),
    "triple": (3, lambda x: x[0] * x[1] * x[2]),
    "one-and-pair": (3, lambda x: x[0] + 1.5 * x[1] * x[2]),
}
SIMULATED_SIZE = 5
SIMULATED_NOISE = 0.1


def real_draws(name, seeds):
    source, target = REAL[name]
    frame = read_table(DATA / source).frame.rename(columns={target: "y"}).astype({"y": int})
    for seed in seeds:
        train = frame.groupby("y").sample(ROWS // 2, random_state=seed)
        yield seed, train, frame.drop(train.index)


def simulated_draws(name, seeds):
    for seed in seeds:
        random = np.random.default_rng(seed)
        frame = pd.DataFrame(random.normal(size=(ROWS + 2000, 50)))
        signal = SIMULATED[name][1](frame) + SIMULATED_NOISE * random.normal(size=len(frame))
        frame = frame[random.permutation(50)].add_prefix("x").assign(y=(signal > 0).astype(int))
        yield seed, frame[:ROWS], frame[ROWS:]


def penalised_log_loss(columns, y):
    """The minimum of scikit-learn's objective, by Newton's method, which is many times quicker here."""
    columns = np.column_stack([columns, np.ones(len(y))])
    ridge = np.append(np.full(columns.shape[1] - 1, 1 / GREEDY_C), 0.0)
    slopes = np.zeros(len(ridge))
    for _ in range(6):
        chances = expit(columns @ slopes)
        hessian = (columns.T * chances * (1 - chances)) @ columns + np.diag(ridge)
        slopes -= np.linalg.solve(hessian, columns.T @ (chances - y) + ridge * slopes)
    margins = columns @ slopes
    return (np.logaddexp(0, margins) - y * margins).sum() + ridge @ slopes**2 / 2


def greedy(train, test, sizes):
    """By size: the features that forward selection picks, and the score of its logistic regression."""
    features, y = train.drop(columns="y"), train["y"].to_numpy()
    preparer = Preparer("rank", "flag").fit(features)
    seen, unseen = preparer.transform(features), preparer.transform(test)
    chosen, found = [], {}
    for size in range(1, max(sizes) + 1):
        losses = {
            feature: penalised_log_loss(seen[:, np.isin(preparer.source_, [*chosen, feature])], y)
            for feature in range(features.shape[1])
            if feature not in chosen
        }
        chosen.append(min(losses, key=losses.get))
        if size in sizes:
            kept = np.isin(preparer.source_, chosen)
            predicted = LogisticRegression(alpha=1 / GREEDY_C).fit(seen[:, kept], y).predict(unseen[:, kept])
            found[size] = list(features.columns[chosen]), balanced_accuracy_score(test["y"], predicted)
    return found


def searched(train, test, sizes, seed):
    """The same for the default search."""
    searches = [{"name": f"at-most-{size}", "model": "svm", "max_features": size} for size in sizes]
    study = {"seed": seed, "data": {"target": "y"}, "search": searches, "baselines": []}
    found = {}
    with tempfile.TemporaryDirectory() as store:
        result = tuner.run(study, train, store=store, jobs=1, set={"validation.outer.kind": "none"})
        for size in sizes:
            name = f"at-most-{size}"
            score = balanced_accuracy_score(test["y"], result.pipeline(name).predict(test))
            found[size] = result.table.loc[name, "features"], score
    return found


def measure(name, seeds):
    """A row for each draw and size."""
    is_real = name in REAL
    sizes = REAL_SIZES if is_real else (SIMULATED_SIZE,)
    needed = set() if is_real else {f"x{column}" for column in range(SIMULATED[name][0])}
    rows = []
    for seed, train, test in (real_draws if is_real else simulated_draws)(name, seeds):
        found = {"search": searched(train, test, sizes, seed), "greedy": greedy(train, test, sizes)}
        for size in sizes:
            row = {"table": name, "seed": seed, "size": size, "kept": len(found["search"][size][0])}
            for method, by_size in found.items():
                features, row[method] = by_size[size]
                row[f"{method} found"] = needed <= set(features)
            rows.append(row)
    return pd.DataFrame(rows)


def summary(rows):
    by_seed = rows.groupby("seed")[["search", "greedy"]].mean()
    gaps = by_seed["search"] - by_seed["greedy"]
    margin = t.ppf(0.975, len(gaps) - 1) * sem(gaps)
    scores = [f"{by_seed[method].mean():.3f}" for method in by_seed]
    return [*scores, f"{gaps.mean():+.3f} ± {margin:.3f}", f"{rows['kept'].mean():.1f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=7300)
    parser.add_argument("--seeds", type=int, default=20, help="for the real tables; simulated ones get half")
    parser.add_argument("--tables", nargs="+", default=[*REAL, *SIMULATED], choices=[*REAL, *SIMULATED])
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    columns = ["Search", "Greedy", "Difference, 95%", "Features kept"]
    if real := [measure(name, seeds) for name in arguments.tables if name in REAL]:
        rows = pd.concat(real)
        lines = [[*key, *summary(group)] for key, group in rows.groupby(["table", "size"], sort=False)]
        print_table(["Table", "At most", *columns], [*lines, ["mean", "", *summary(rows)]])
    lines = []
    for name in (name for name in arguments.tables if name in SIMULATED):
        rows = measure(name, seeds[: len(seeds) // 2])
        found = [f"{rows[f'{method} found'].sum()} of {len(rows)}" for method in ("search", "greedy")]
        lines.append([name, *summary(rows), *found])
    if lines:
        print_table(["Simulated table", *columns, "Search finds them", "Greedy finds them"], lines)


if __name__ == "__main__":
    main()
