"""Feed-forward neural networks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tuner.models.ann.estimator import ANNClassifier, ANNRegressor

__all__ = ["ANNClassifier", "ANNRegressor"]


def __getattr__(name: str) -> Any:
    """On first use, so that naming the family does not load Numba."""
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module("tuner.models.ann.estimator"), name)
