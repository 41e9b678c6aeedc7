"""scikit-learn's histogram boosting and LightGBM as families."""

import sys
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from tuner.environment import library_version
from tuner.models.boosting.pairs import PairColumns, Residuals, best_pairs
from tuner.models.categories import target_columns
from tuner.models.checks import row_weights, whole_number
from tuner.models.family import Family, Setup
from tuner.models.folds import Training
from tuner.models.screening import strongest
from tuner.results import Params, Task

# As LightGBM's scikit-learn interface names them, then those that it passes on to the library.
LIGHTGBM_PARAMETERS = (
    *("n_estimators", "learning_rate", "num_leaves", "max_depth", "min_child_samples", "min_child_weight"),
    *("min_split_gain", "subsample", "subsample_freq", "colsample_bytree", "reg_alpha", "reg_lambda"),
    *("boosting_type", "objective", "random_state"),
    *("extra_trees", "max_bin", "path_smooth", "feature_fraction_bynode", "max_delta_step", "linear_tree"),
    *("linear_lambda", "alpha", "min_data_in_bin", "monotone_constraints_method", "monotone_penalty"),
)
MOST_PAIRS = 100
MOST_PAIRED_COLUMNS = 100
FEWEST_VALUES_TO_PAIR = 5  # flags and short codes are no amounts
# A quick first model. Pairs are chosen for what it misses.
PILOT = {"n_estimators": 20, "learning_rate": 0.2, "num_leaves": 4, "min_child_samples": 10, "max_bin": 63}


@dataclass(frozen=True)
class BoostingFamily(Family):
    def baseline(self, task: Task) -> Params:
        """Class weights make scikit-learn's binning ten times slower, and the cut-off does their work."""
        return {}


@dataclass(frozen=True)
class LightGbmFamily(Family):
    def code_fingerprint(self) -> str:
        """Another release grows other trees."""
        return library_version("lightgbm")

    def unavailable(self) -> str | None:
        return _why_lightgbm_is_missing()

    def parameter_names(self, task: Task) -> list[str]:
        of_classifier = ["class_weight", "scale_pos_weight"] if task == "classification" else []
        return [*LIGHTGBM_PARAMETERS, *of_classifier, *self.own_params]

    def fit(self, params: Params, training: Training, setup: Setup) -> Any:
        params = dict(params)
        count = whole_number("pairs", params.pop("pairs", None) or 0, MOST_PAIRS, least=0)
        usable = _pairable(training) if count else []
        if len(usable) < 2:
            return super().fit(params, training, setup)
        residuals = _residuals(super().fit(PILOT, training, setup), training)
        pairs = best_pairs(training.columns, usable, residuals, min(count, len(usable)), setup.seed)
        step = PairColumns(pairs).fit(training.columns)
        wider = replace(
            training,
            columns=step.transform(training.columns),
            source=np.concatenate([training.source, training.source[[one for one, _, _ in pairs]]]),
            directions=None if training.directions is None else np.pad(training.directions, (0, len(pairs))),
        )
        return Pipeline([("pairs", step), ("model", super().fit(params, wider, setup))])

    def build(self, params: Params, training: Training, setup: Setup) -> Any:
        return self.estimator_class(setup.task)({"random_state": setup.seed, **params})


def _pairable(training: Training) -> list[int]:
    """The columns of amounts. One with a direction is left out, as a pair could turn its effect round."""
    X = training.columns
    usable = np.array([len(np.unique(column)) >= FEWEST_VALUES_TO_PAIR for column in X.T])
    if training.directions is not None:
        usable &= training.directions == 0
    positions = np.flatnonzero(usable)
    if len(positions) > MOST_PAIRED_COLUMNS:
        targets, weights = target_columns(training.target), row_weights(training.weights, len(X))
        positions = positions[strongest(X[:, positions], targets, weights, MOST_PAIRED_COLUMNS)]
    return positions.tolist()


def _residuals(pilot: Any, training: Training) -> Residuals:
    X, target = training.columns, training.target[:, None]
    weights = row_weights(training.weights, len(X))[:, None]
    if not hasattr(pilot, "classes_"):
        return Residuals(weights * (target - pilot.predict(X)[:, None]), weights)
    telling = slice(1, None) if len(pilot.classes_) == 2 else slice(None)
    chances = pilot.predict_proba(X)[:, telling]
    return Residuals(
        weights * ((target == pilot.classes_[telling]) - chances), weights * chances * (1 - chances)
    )


@cache
def _why_lightgbm_is_missing() -> str | None:
    try:
        import_module("lightgbm")
    except ImportError:
        return "LightGBM is not installed. Get it with `pip install lightgbm`."
    except OSError:
        remedy = {"darwin": "`brew install libomp`", "win32": "Microsoft's Visual C++ Redistributable"}
        package = remedy.get(sys.platform, "your system's libgomp package")
        return f"LightGBM cannot load the OpenMP library that it needs. Get that with {package}."
    return None


BOOSTING = BoostingFamily(
    "boosting",
    "sklearn.ensemble:HistGradientBoostingClassifier",
    "sklearn.ensemble:HistGradientBoostingRegressor",
    scaling="none",
    imputation="none",
    defaults={"early_stopping": False},  # its own split by row would mix a panel's entities
    directions_param="monotonic_cst",
    trials=15,
    trusted_types=("sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",),
    fits_worth_processes=100,
)
LIGHTGBM = LightGbmFamily(
    "lightgbm",
    "tuner.models.boosting.estimator:LightGBMClassifier",
    "tuner.models.boosting.estimator:LightGBMRegressor",
    scaling="none",
    imputation="none",
    own_params=("pairs",),
    directions_param="monotone_constraints",
    trials=20,
    trusted_types=(
        "tuner.models.boosting.estimator.LightGBMClassifier",
        "tuner.models.boosting.estimator.LightGBMRegressor",
        "tuner.models.boosting.pairs.PairColumns",
    ),
    libraries=("lightgbm",),
)
