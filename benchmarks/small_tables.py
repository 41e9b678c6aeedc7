"""The default study on draws of small public tables, beside its starting points alone and AutoGluon.

    python benchmarks/small_tables.py [--seeds 0 1 2] [--autogluon PYTHON] [--tables FOLDER]

Each contender is a whole process on one core, and is scored on the rows that were not drawn. Seeds from
10 to 49 were used in development. docs/quality.md says where the tables come from.
"""

import argparse
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import tomli_w
from common import SHARED, print_table
from cpu_time import tuner_cpu_seconds
from sklearn.datasets import make_classification, make_friedman1
from sklearn.metrics import balanced_accuracy_score, log_loss, r2_score, roc_auc_score
from sklearn.model_selection import train_test_split

import tuner
from tuner.study.plan import plan_study
from tuner.study.schema import load_study

# task: (table, training rows, how they are drawn). The target is `y`.
TASKS = {
    "taiwan-220": ("taiwan", 220, "balanced"),
    "poland5-220": ("poland5", 220, "balanced"),
    "taiwan-1500": ("taiwan", 1500, "stratified"),
    "poland5-1500": ("poland5", 1500, "stratified"),
    "german": ("german", 500, "stratified"),
    "usbanks": ("usbanks", 240, "stratified"),
    "hmeq": ("hmeq", 800, "stratified"),
    "credit": ("credit", 600, "stratified"),
    "eps": ("eps", 92, "numbers"),
    "diabetes": ("diabetes", 220, "numbers"),
    "balance": ("balance", 200, "numbers"),
}
# Most of their features are noise. They run only when --tasks names them.
SIMULATED = {
    "simulated-clusters": ("clusters", 600, "stratified"),
    "simulated-friedman": ("friedman", 400, "numbers"),
}
OURS = ("default", "no-outer-folds", "starts-alone")
SCORES = ["auc", "balanced_accuracy", "log_loss", "r2", "cpu_seconds"]


def simulated(table, seed):
    if table == "clusters":
        X, y = make_classification(
            4000, 30, n_informative=5, n_clusters_per_class=3, flip_y=0.05, random_state=seed
        )
    else:
        X, y = make_friedman1(4000, 15, noise=1.5, random_state=seed)
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def draw(tables, task, seed):
    table, rows, how = (TASKS | SIMULATED)[task]
    frame = simulated(table, seed) if task in SIMULATED else pd.read_parquet(tables / f"{table}.parquet")
    if how == "balanced":
        train = frame.groupby("y").sample(rows // 2, random_state=seed).sample(frac=1, random_state=seed)
        return train, frame.drop(train.index)
    strata = frame.y if how == "stratified" else None
    return train_test_split(frame, train_size=rows, stratify=strata, random_state=seed)


def scores(train, test, answers):
    """The log loss weights the test rows to the training rows' class balance."""
    if "score_1" not in answers:
        return {"r2": r2_score(test.y, answers.prediction)}
    seen, unseen = train.y.mean(), test.y.mean()
    weights = np.where(test.y, seen / unseen, (1 - seen) / (1 - unseen))
    return {
        "auc": roc_auc_score(test.y, answers.score_1),
        "balanced_accuracy": balanced_accuracy_score(test.y, answers.prediction),
        "log_loss": log_loss(test.y, answers.score_1.clip(1e-4, 1 - 1e-4), sample_weight=weights),
    }


def ours(who, folder, test):
    """The winner's answers, and the CPU seconds of `tuner run`."""
    study = folder / f"{who}.toml"
    study.write_text(tomli_w.dumps({"search": "auto", "data": {"path": "train.parquet", "target": "y"}}))
    settings = [] if who == "default" else ["validation.outer.kind=none"]
    if who == "starts-alone":
        entries = plan_study(load_study(study)).header.entries
        settings += [
            f"search.{name}.trials={max(len(planned.starts), 1)}"
            for name, planned in entries.items()
            if planned.kind == "search"
        ]
    store = folder / f"store-{who}"
    options = [f"--set={setting}" for setting in settings]
    seconds = tuner_cpu_seconds("run", study, "--store", store, "--jobs", 1, *options)
    with warnings.catch_warnings(action="ignore"):  # of categories that the draw lacks
        return tuner.load(who, store=store).predict(test.drop(columns="y")), seconds


def autogluon(python, folder, test):
    test.to_parquet(folder / "test.parquet", index=False)
    command = [python, Path(__file__).with_name("autogluon_peer.py"), folder]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return pd.read_parquet(folder / "answers.parquet"), float(printed.split()[-1])


def one_draw(arguments, task, seed):
    train, test = draw(arguments.tables, task, seed)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        train.to_parquet(folder / "train.parquet", index=False)
        found = {who: ours(who, folder, test) for who in arguments.ours}
        if arguments.autogluon:
            found["autogluon"] = autogluon(arguments.autogluon, folder, test)
    for who, (answers, seconds) in found.items():
        row = {"who": who, "task": task, "seed": seed, **scores(train, test, answers), "cpu_seconds": seconds}
        print(row, file=sys.stderr, flush=True)
        yield row


def show(means):
    table = (
        means.reindex(columns=SCORES)
        .round({"cpu_seconds": 1})
        .round(4)
        .astype(object)
        .fillna("")
        .reset_index()
    )
    print_table(table.columns, table.to_numpy())


def show_what_searches_add(rows):
    """Paired by draw. The tasks are fixed, so the standard error is that of the draws within them."""
    by_draw = rows.set_index(["who", "task", "seed"]).drop(columns="cpu_seconds")
    gains = (by_draw.loc["no-outer-folds"] - by_draw.loc["starts-alone"]).groupby("task", sort=False)
    means, variances = gains.mean(), gains.sem() ** 2
    means.loc["mean"] = means.mean()
    means.loc["standard error"] = np.sqrt(variances.sum(min_count=1)) / variances.count()
    show(means.rename_axis("added by the searches"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--tasks", nargs="+", default=list(TASKS), choices=TASKS | SIMULATED)
    parser.add_argument("--ours", nargs="*", default=OURS, choices=OURS)
    parser.add_argument("--autogluon", help="a Python that has AutoGluon")
    parser.add_argument("--tables", type=Path, default=SHARED / "peers" / "tables")
    arguments = parser.parse_args()
    draws = [(task, seed) for seed in arguments.seeds for task in arguments.tasks]
    rows = pd.DataFrame([row for task, seed in draws for row in one_draw(arguments, task, seed)])
    show(rows.groupby(["task", "who"], sort=False).mean())
    show(rows.drop(columns="task").groupby("who", sort=False).mean())
    if {"no-outer-folds", "starts-alone"} <= set(arguments.ours):
        show_what_searches_add(rows)


if __name__ == "__main__":
    main()
