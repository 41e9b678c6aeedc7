"""Gaussian processes as a family."""

from tuner.models.family import Family

GAUSSIAN_PROCESS = Family(
    "gaussian-process",
    "tuner.models.gaussian_process.estimator:ProcessClassifier",
    "tuner.models.gaussian_process.estimator:ProcessRegressor",
    scaling="gaussian",
    imputation="flag",
    trials=8,
    trusted_types=(
        "tuner.models.gaussian_process.estimator.ProcessClassifier",
        "tuner.models.gaussian_process.estimator.ProcessRegressor",
    ),
)
