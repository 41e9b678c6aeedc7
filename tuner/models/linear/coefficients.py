"""A fitted linear model's terms, by the user's column names."""

import numpy as np
from sklearn.pipeline import Pipeline

from tuner.models.family import Coefficient
from tuner.models.fitted import unwrapped
from tuner.models.linear.splines import Ramps
from tuner.models.preparation import Preparer

UNITS = {
    "standard": "per standard deviation",
    "gaussian": "per standard deviation of its normal score",
    "rank": "from the lowest rank to the highest",
    "minmax": "from the lowest value to the highest",
    "none": "per unit",
}


def coefficients_of(pipeline: Pipeline) -> list[Coefficient]:
    preparer = pipeline[0]
    estimator, ramps, _, target_scale = unwrapped(pipeline[-1])
    by_class = np.atleast_2d(estimator.coef_) * target_scale
    codes = estimator.classes_.tolist() if len(by_class) > 1 else [None]
    terms = []
    for code, slopes in zip(codes, by_class, strict=True):
        for column, name in enumerate(preparer.get_feature_names_out()):
            slope, spread = (
                (slopes[column], abs(slopes[column])) if ramps is None else _of_curve(ramps, slopes, column)
            )
            value, unit = _in_words(preparer, column, slope, is_curved=ramps is not None)
            terms.append(
                Coefficient(name, float(value), unit, float(spread * preparer.deviations_[column]), code)
            )
    return sorted(terms, key=lambda term: -term.importance)


def _of_curve(ramps: Ramps, slopes: np.ndarray, column: int) -> tuple[float, float]:
    """A spline's mean slope, and how much it varies over its knots beside how much they do."""
    own = ramps.column_ == column
    runs = ramps.high_[own] - ramps.low_[own]
    if not runs.any():
        return 0.0, 0.0
    knots, heights = np.cumsum([0, *runs]), np.cumsum([0, *(slopes[own] * ramps.scale_[own] * runs)])
    return heights[-1] / knots[-1], heights.std() / knots.std()


def _in_words(preparer: Preparer, column: int, slope: float, is_curved: bool) -> tuple[float, str]:
    if preparer.is_indicator(column):
        return slope * preparer.indicator_height, "where that is so"
    if column >= len(preparer.numbers_):
        return slope * preparer.deviations_[column], UNITS["standard"]
    unit = UNITS[preparer.scaling]
    return slope, f"{unit}, on average over its curve" if is_curved else unit
