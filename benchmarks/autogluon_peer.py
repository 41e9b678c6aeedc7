"""AutoGluon on one draw, for small_tables.py. It needs autogluon.tabular[lightgbm,catboost,xgboost].

    python autogluon_peer.py FOLDER

It reads train.parquet and test.parquet there, writes answers.parquet, and prints its CPU seconds from
the start of the process to the end of fitting. It is bagged over five folds, without its neural networks.
"""

import sys
import time
from pathlib import Path

import pandas as pd
from autogluon.tabular import TabularPredictor

folder = Path(sys.argv[1])
train, test = (pd.read_parquet(folder / f"{name}.parquet") for name in ("train", "test"))
has_classes = train.y.nunique() == 2
kind, metric = ("binary", "log_loss") if has_classes else ("regression", "rmse")
model = TabularPredictor("y", kind, metric, path=str(folder / "autogluon"), verbosity=0).fit(
    train,
    num_cpus=1,
    num_bag_folds=5,
    num_stack_levels=0,
    ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
    excluded_model_types=["NN_TORCH", "FASTAI"],
)
print(time.process_time())
if has_classes:
    cutoff = model.calibrate_decision_threshold(metric="balanced_accuracy", verbose=False)
    risk = model.predict_proba(test)[1]
    answers = pd.DataFrame({"prediction": (risk > cutoff).astype(int), "score_1": risk})
else:
    answers = pd.DataFrame({"prediction": model.predict(test)})
answers.to_parquet(folder / "answers.parquet")
