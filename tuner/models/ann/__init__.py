"""Feed-forward neural networks."""

from tuner.models.ann.estimator import ANNClassifier, ANNRegressor

__all__ = ["ANNClassifier", "ANNRegressor"]
