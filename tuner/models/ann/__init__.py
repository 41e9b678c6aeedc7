"""Feed-forward neural networks."""

# Loaded on first use, so that naming the family does not load Numba.
lazy from tuner.models.ann.estimator import ANNClassifier, ANNRegressor

__all__ = ["ANNClassifier", "ANNRegressor"]
