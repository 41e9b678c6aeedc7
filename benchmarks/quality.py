"""Scores on unseen rows: the default searches against the usual recipes and untuned models.

    python benchmarks/quality.py [--first-seed 100] [--seeds 20] [--tables taiwan poland]

Every contender trains on the same rows and is scored on all the others. Seeds below 100 are for
development. Leave sonar and vehicle out of it, so that their figures stay fresh.
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd
from common import DATA, print_table
from joblib import Parallel, delayed
from scipy.stats import sem, t
from sklearn.metrics import balanced_accuracy_score, r2_score
from sklearn.model_selection import train_test_split

import tuner
from tuner.data.builtin import load_builtin
from tuner.study.starter import write_starter
from tuner.tables.reading import read_table

TRIALS = 500
# name: (file or built-in table, target, is it classification)
TABLES = {
    "taiwan": ("taiwan_bankruptcy.csv", "Bankrupt?", True),
    "poland": ("polish_5year.arff", "class", True),
    "german-credit": ("german-credit", "credit_risk", True),
    "us-banks": ("us_bank_failures.xlsx", "Failed during 2010Q2", True),
    "sonar": ("uci/sonar.csv", "column_61", True),
    "vehicle": ("uci/vehicle.arff", "Class", True),
    "eps": ("eps_next_138.csv", "eps_next", False),
    "gfdd-index": ("gfdd_index_400.csv", "index", False),
    "simulated-eps": ("simulated-eps", "eps", False),
}
BALANCED_SAMPLES = ("taiwan", "poland")
PAIRS = [
    *(("svm", other) for other in ("paper recipe", "plain tpe", "plain random", "svm start")),
    *((model, f"untuned {model}") for model in ("svm", "tree", "ann", "anfis")),
    ("init winner", "untuned boosting"),
]


def load(name):
    source = TABLES[name][0]
    frame = read_table(DATA / source).frame if "." in source else load_builtin(source)
    if name == "us-banks":
        return frame.query("Quarter == '2009Q2'").drop(columns=["Bank Name", "Quarter", "Cert Number"])
    if name == "simulated-eps":
        return (
            frame.assign(eps=frame.groupby("bank")["eps"].shift(-1)).dropna().drop(columns=["bank", "year"])
        )
    return frame


def split(name, seed):
    frame, (_, target, classes) = load(name), TABLES[name]
    if name in BALANCED_SAMPLES:
        train = frame.groupby(target).sample(110, random_state=seed)
        return train, frame.drop(train.index)
    size = min(220, len(frame) * 2 // 3)
    return train_test_split(
        frame, train_size=size, stratify=frame[target] if classes else None, random_state=seed
    )


def contenders(classes):
    plain = {
        "model": "svm",
        "space": "svm-paper",
        "recipe": "plain",
        "select_features": True,
        "trials": TRIALS,
    }
    models = ["svm", "tree", "ann", *([] if classes else ["anfis"])]
    searches = [
        *({"name": f"tuned {model}", "model": model} for model in models),
        {"name": "svm start", "model": "svm", "trials": 1},
        {"name": "paper recipe", **plain},
        {"name": "plain tpe", "optimizer": "tpe", **plain},
        {"name": "plain random", "optimizer": "random", **plain},
    ]
    return searches, [*models, "linear", "forest", "boosting"]


def one_draw(name, seed):
    (train, test), (_, target, classes) = split(name, seed), TABLES[name]
    searches, baselines = contenders(classes)

    def score(result, entry=None):
        predicted = result.pipeline(entry).predict(test)
        return (balanced_accuracy_score if classes else r2_score)(test[target], predicted)

    with tempfile.TemporaryDirectory() as store:
        study = {"seed": seed, "data": {"target": target}, "search": searches, "baselines": baselines}
        result = tuner.run(study, train, store=store, jobs=1, set={"validation.outer.kind": "none"})
        scores = {each["name"].removeprefix("tuned "): score(result, each["name"]) for each in searches}
        scores |= {f"untuned {model}": score(result, model) for model in baselines}
        if name in BALANCED_SAMPLES:
            folder = Path(store)
            train.to_csv(folder / "train.csv", index=False)
            write_starter(folder / "train.csv", folder / "init.toml", {"target": target})
            test = test.astype({target: int})  # as the CSV file has it
            scores["init winner"] = score(
                tuner.run(folder / "init.toml", store=store, jobs=1, set={"seed": seed})
            )
    return {"table": name, "seed": seed, **scores}


def difference(gaps):
    gaps = gaps.dropna()
    return f"{gaps.mean():+.3f} ± {t.ppf(0.975, len(gaps) - 1) * sem(gaps):.3f}" if len(gaps) > 1 else ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=20, help="for taiwan and poland; the others get half")
    parser.add_argument("--tables", nargs="+", default=list(TABLES), choices=TABLES)
    arguments = parser.parse_args()
    draws = [
        (name, arguments.first_seed + seed)
        for name in arguments.tables
        for seed in range(arguments.seeds if name in BALANCED_SAMPLES else arguments.seeds // 2)
    ]
    scores = pd.DataFrame(Parallel(-1)(delayed(one_draw)(*draw) for draw in draws)).set_index(
        ["table", "seed"]
    )
    groups = {name: scores.loc[name] for name in arguments.tables}
    if set(BALANCED_SAMPLES) <= set(groups):
        groups = {"taiwan and poland": (groups["taiwan"] + groups["poland"]) / 2, **groups}
    means = (
        [name, *(f"{g[name].mean():.3f}".replace("nan", "") for g in groups.values())] for name in scores
    )
    print_table(["Mean score", *groups], means)
    pairs = [pair for pair in PAIRS if set(pair) <= set(scores)]
    gaps = ([f"{a} - {b}", *(difference(g[a] - g[b]) for g in groups.values())] for a, b in pairs)
    print_table(["Paired difference, 95%", *groups], gaps)


if __name__ == "__main__":
    main()
