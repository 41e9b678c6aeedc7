"""scikit-learn's histogram boosting and LightGBM as families."""

import sys
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

from tuner.environment import library_version
from tuner.models.family import Family, Setup
from tuner.models.folds import Training
from tuner.results import Params, Task

# As LightGBM's scikit-learn interface names them, then those that it passes on to the library.
LIGHTGBM_PARAMETERS = (
    *("n_estimators", "learning_rate", "num_leaves", "max_depth", "min_child_samples", "min_child_weight"),
    *("min_split_gain", "subsample", "subsample_freq", "colsample_bytree", "reg_alpha", "reg_lambda"),
    *("boosting_type", "objective", "random_state"),
    *("extra_trees", "max_bin", "path_smooth", "feature_fraction_bynode", "max_delta_step", "linear_tree"),
    *("linear_lambda", "alpha", "min_data_in_bin", "monotone_constraints_method", "monotone_penalty"),
)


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
        return [*LIGHTGBM_PARAMETERS, *of_classifier]

    def build(self, params: Params, training: Training, setup: Setup) -> Any:
        return self.estimator_class(setup.task)({"random_state": setup.seed, **params})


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
    directions_param="monotone_constraints",
    trials=20,
    trusted_types=(
        "tuner.models.boosting.estimator.LightGBMClassifier",
        "tuner.models.boosting.estimator.LightGBMRegressor",
    ),
    libraries=("lightgbm",),
)
