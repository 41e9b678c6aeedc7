"""Finding the estimator inside a fitted pipeline."""

from typing import Any, NamedTuple

from sklearn.pipeline import Pipeline


class Unwrapped(NamedTuple):
    estimator: Any
    step: Any = None  # a family's own transformer, between the preparer and the estimator
    offset: float = 0.0  # the target is the estimator's answer times the scale, plus the offset
    scale: float = 1.0


def unwrapped(model: Any) -> Unwrapped:
    """What is inside the last step of a pipeline, past any labelling, calibration or target scaling."""
    step = None
    while type(model).__module__.startswith("tuner.") and hasattr(model, "estimator_"):
        model = model.estimator_
    if isinstance(model, Pipeline):
        step, model = model[0], model[-1]
    if not hasattr(model, "regressor_"):
        return Unwrapped(model, step)
    zero, one = model.transformer_.inverse_transform([[0.0], [1.0]]).ravel()
    return Unwrapped(model.regressor_, step, float(zero), float(one - zero))
