"""Fast tuning studies with an honest estimate."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tuner.api.function import minimize as minimize
    from tuner.api.search_cv import SearchCV as SearchCV
    from tuner.api.studies import load as load
    from tuner.api.studies import run as run
    from tuner.api.study_result import StudyResult as StudyResult
    from tuner.data.soundness import SoundnessIndex as SoundnessIndex
    from tuner.data.splits import EntityKFold as EntityKFold
    from tuner.data.splits import ForwardSplit as ForwardSplit
    from tuner.data.splits import HoldoutSplit as HoldoutSplit
    from tuner.errors import InputError as InputError
    from tuner.errors import TunerError as TunerError
    from tuner.models.anfis import ANFISClassifier as ANFISClassifier
    from tuner.models.anfis import ANFISRegressor as ANFISRegressor
    from tuner.models.ann import ANNClassifier as ANNClassifier
    from tuner.models.ann import ANNRegressor as ANNRegressor

__version__ = "0.2.0"

# Loaded on first use, so that `tuner --help` does not wait for scikit-learn.
_HOMES = {
    "ANFISClassifier": "models.anfis",
    "ANFISRegressor": "models.anfis",
    "ANNClassifier": "models.ann",
    "ANNRegressor": "models.ann",
    "EntityKFold": "data.splits",
    "ForwardSplit": "data.splits",
    "HoldoutSplit": "data.splits",
    "InputError": "errors",
    "SearchCV": "api.search_cv",
    "SoundnessIndex": "data.soundness",
    "StudyResult": "api.study_result",
    "TunerError": "errors",
    "load": "api.studies",
    "minimize": "api.function",
    "run": "api.studies",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tuner' has no attribute {name!r}")
    return getattr(import_module(f"tuner.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
