"""Fast tuning studies with an honest estimate."""

# Loaded on first use, so that `tuner --help` does not wait for scikit-learn.
lazy from tuner.api.function import minimize
lazy from tuner.api.search_cv import SearchCV
lazy from tuner.api.studies import load, run
lazy from tuner.api.study_result import StudyResult
lazy from tuner.data.soundness import SoundnessIndex
lazy from tuner.data.splits import EntityKFold, ForwardSplit, HoldoutSplit
lazy from tuner.errors import InputError, TunerError
lazy from tuner.models.anfis import ANFISClassifier, ANFISRegressor
lazy from tuner.models.ann import ANNClassifier, ANNRegressor

__version__ = "0.2.0"

__all__ = [
    "ANFISClassifier",
    "ANFISRegressor",
    "ANNClassifier",
    "ANNRegressor",
    "EntityKFold",
    "ForwardSplit",
    "HoldoutSplit",
    "InputError",
    "SearchCV",
    "SoundnessIndex",
    "StudyResult",
    "TunerError",
    "load",
    "minimize",
    "run",
]
