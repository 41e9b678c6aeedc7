"""Speed against other libraries, side by side and both on all cores. Run nothing else meanwhile.

    python benchmarks/speed.py [process] [candidates] [anfis] [search-cv] [overhead]

Needs the `benchmark` extra.
"""

import json
import os
import sys
import tempfile
import time
import warnings
from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from common import DATA, print_table, run_process, run_tuner, seconds_of
from joblib import Parallel, delayed
from scipy.stats import loguniform
from sklearn.model_selection import RandomizedSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

import tuner
from tuner.evaluation.held_out import HeldOut
from tuner.execution.attempts import numerical_work
from tuner.execution.workers import Workers
from tuner.models.crossfit import CrossFitter
from tuner.models.pipeline import Model
from tuner.study.plan import plan_study
from tuner.study.schema import load_study

STUDIES = Path(__file__).resolve().parent / "studies"
TAIWAN_220, TAIWAN = ("taiwan_220.csv", "Bankrupt?"), ("taiwan_bankruptcy.csv", "Bankrupt?")
GFDD, VEHICLE = ("gfdd_index_400.csv", "index"), ("uci/vehicle.arff", "Class")
SVM = {"base": "svm-paper", "class_weight": "none"}
SVR = {"base": "svm-paper"}
LINEAR = {"scaling": "minmax", "kernel": "linear", "C": {"low": 0.03, "high": 64, "log": True}}
TREE = {
    "max_depth": {"low": 2, "high": 14, "integer": True},
    "min_samples_leaf": {"low": 1, "high": 20, "integer": True},
}
PRUNED = {**TREE, "criterion": "entropy", "ccp_alpha": {"low": 1e-4, "high": 0.05, "log": True}}
# name: (table, model, space, candidates)
CANDIDATES = {
    "SVM, 220 rows": (TAIWAN_220, "svm", SVM, 400),
    "SVM, 5,807 rows": (TAIWAN, "svm", SVM, 16),
    "tree, 220 rows": (TAIWAN_220, "tree", TREE, 400),
    "tree, 5,807 rows": (TAIWAN, "tree", TREE, 60),
    "SVR": (GFDD, "svm", SVR, 100),
    "regression tree": (GFDD, "tree", TREE, 200),
    "SVM, four classes": (VEHICLE, "svm", SVM, 60),
    "tree, four classes": (VEHICLE, "tree", TREE, 200),
    "SVM, linear kernel": (TAIWAN_220, "svm", LINEAR, 200),
    "tree, entropy and pruning": (TAIWAN_220, "tree", PRUNED, 200),
}


def ratio_row(work, against, theirs, ours, scores):
    return [work, against, f"{theirs:.3g} s", f"{ours:.3g} s", f"{theirs / ours:.1f}x", scores]


def process():
    """One run of the glued stack, against the median of five of ours before it and five after.

    Ours are short, so a passing slowdown of the machine would otherwise decide the ratio.
    """

    def run_ours(study, table):
        with tempfile.TemporaryDirectory() as store:
            return run_tuner("run", study, "--data", table, "--store", store, "--json")

    for model in ("svm", "tree", "ann", "anfis"):
        study = STUDIES / f"{model}.toml"
        data = load_study(study).settings.data
        table = DATA / data.path
        runs = [run_ours(study, table) for _ in range(5)]
        theirs, _, printed = run_process(STUDIES.parent / "glued_stack.py", model, table, data.target)
        runs += [run_ours(study, table) for _ in range(5)]
        best = json.loads(runs[0][2])["searches"][0]["search_score"]
        scores = f"best {json.loads(printed.splitlines()[-1])['best']:.4f}, ours {best:.4f}"
        yield ratio_row(
            f"whole process, {model}", "the glued stack", theirs, median(r[0] for r in runs), scores
        )


def reference_score(estimator_class, params, X, y, splits, scoring):
    params = {name: None if value == "none" else value for name, value in params.items()}
    scaled = params.pop("scaling", None) and params.pop("imputation", True)
    estimator = (
        make_pipeline(MinMaxScaler(), estimator_class(**params)) if scaled else estimator_class(**params)
    )
    return cross_val_score(estimator, X, y, cv=splits, scoring=scoring).mean()


def candidates():
    """The same random candidates and folds. Ours includes preparing the folds; no side includes start-up."""
    for name, ((file, target), model, space, count) in CANDIDATES.items():
        regression = (file, target) == GFDD
        study = {
            "baselines": [],
            "data": {"target": target},
            "validation": {"metric": "mae" if regression else "accuracy", "inner": {"folds": 10}},
            "search": [{"model": model, "space": space}],
        }
        plan = plan_study(load_study(study), DATA / file)
        theirs, ours, gap = time_candidates(plan, count)
        yield ratio_row(f"same candidates, {name}", "cross_val_score", theirs, ours, f"mean gap {gap:.4f}")


def time_candidates(plan, count):
    [search], dataset, metric = plan.searches, plan.problem.dataset, plan.problem.metric
    splits = plan.problem.first.all_rows.inner_splits
    drawn = list(map(search.space.decode, np.random.default_rng(0).random((count, search.space.n_axes))))
    X, y = dataset.features.to_numpy(), dataset.about["target"].to_numpy()
    scoring = "accuracy" if dataset.classes else "neg_mean_absolute_error"
    estimator_class = search.family.estimator_class(dataset.task)
    jobs = [
        delayed(reference_score)(estimator_class, c.params, X[:, c.mask], y, splits, scoring) for c in drawn
    ]
    with Parallel(-1) as parallel:
        parallel(jobs[:2])
        started = time.perf_counter()
        expected = np.abs(parallel(jobs))
        theirs = time.perf_counter() - started
    with numerical_work(), Workers() as workers:
        for batch in (drawn[:2], drawn):
            started = time.perf_counter()
            fresh = replace(dataset)  # so that its folds are prepared again
            fitter, held_out = (
                CrossFitter(Model(search.family, 0, fresh.classes), fresh),
                HeldOut(fresh, splits),
            )
            fitted = workers.attempts(lambda c, f=fitter: f.held_out(c.params, c.mask, splits), batch)
            scores = [metric(held_out.beside(each.value)) for each in fitted]
            ours = time.perf_counter() - started
    return theirs, ours, np.abs(expected - scores).mean()


def anfis():
    from anfis_toolbox import ANFISRegressor as Toolbox

    frame = pd.read_csv(DATA / "eps_next_138.csv")
    X, y = MinMaxScaler().fit_transform(frame.iloc[:, :4]), frame["eps_next"].to_numpy()
    models = [Toolbox(mf_type="gaussian", n_mfs=4, epochs=20), tuner.ANFISRegressor("gaussian", 4, 20)]
    theirs, ours = (
        median(seconds_of(lambda m=model: m.fit(X[:110], y[:110])) for _ in range(3)) for model in models
    )
    errors = [np.sqrt(np.mean((np.ravel(model.predict(X[110:])) - y[110:]) ** 2)) for model in models]
    scores = f"test RMSE {errors[0]:.2f}, ours {errors[1]:.2f}"
    yield ratio_row("one ANFIS fit, 256 rules", "anfis-toolbox", theirs, ours, scores)


def search_cv():
    import optuna
    from optuna_integration import OptunaSearchCV

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    frame = pd.read_csv(DATA / TAIWAN_220[0])
    X, y = frame.drop(columns="Bankrupt?").to_numpy(), frame["Bankrupt?"].to_numpy()
    model, ranges = make_pipeline(MinMaxScaler(), SVC()), {"svc__C": (0.03, 4096), "svc__gamma": (0.001, 8)}
    shared = {"cv": 10, "n_jobs": -1, "random_state": 0}

    def each(make):
        return {name: make(*ends) for name, ends in ranges.items()}

    ours = tuner.SearchCV(model, each(lambda a, b: {"low": a, "high": b, "log": True}), trials=300, **shared)
    log_uniform = each(lambda a, b: optuna.distributions.FloatDistribution(a, b, log=True))
    for theirs in (
        RandomizedSearchCV(model, each(loguniform), n_iter=300, **shared),
        OptunaSearchCV(model, log_uniform, n_trials=300, **shared),
    ):
        times = [min(seconds_of(lambda s=search: s.fit(X, y)) for _ in range(2)) for search in (theirs, ours)]
        scores = f"best {theirs.best_score_:.3f}, ours {ours.best_score_:.3f}"
        yield ratio_row("SearchCV, 300 trials", type(theirs).__name__, *times, scores)


def overhead():
    def row(work, figure):
        return [work, "", "", figure, "", ""]

    space = {f"x{axis}": {"low": -1, "high": 1} for axis in range(3)}
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as store:
        for optimizer, counts in (("pso", (2000, 20_000)), ("tpe", (500, 5000))):
            for trials in counts:
                options = {"name": f"{optimizer}-{trials}", "store": store}
                started = time.perf_counter()
                tuner.minimize(lambda **_: random.random(), space, optimizer, trials, **options)
                each = f"{1000 * (time.perf_counter() - started) / trials:.2f} ms a trial"
                work = f"loop, journal and MLflow, {trials:,} {optimizer.upper()} trials"
                yield row(work, each)
        yield row("`tuner --help`", f"{median(run_tuner('--help')[0] for _ in range(5)):.2f} s")
        yield row(
            "`tuner show`, 20,000 trials",
            f"{run_tuner('show', 'pso-20000', '--store', store)[0]:.2f} s",
        )
        environment = {**os.environ, "NUMBA_CACHE_DIR": f"{store}/numba", "XDG_CACHE_HOME": f"{store}/cache"}
        for name in ("first", "later"):
            seconds = run_tuner("run", "german-credit", "--store", f"{store}/{name}", env=environment)[0]
            yield row(
                f"`tuner run german-credit`, {name} run",
                f"{seconds:.1f} s",
            )


PARTS = {
    "process": process,
    "candidates": candidates,
    "anfis": anfis,
    "search-cv": search_cv,
    "overhead": overhead,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rows = (row for part in sys.argv[1:] or PARTS for row in PARTS[part]())
    print_table(["Work", "Against", "Theirs", "Ours", "Ratio", "Scores"], rows)
