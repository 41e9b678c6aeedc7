"""The banking soundness index: principal components of min-max scaled indicators."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from tuner.errors import InputError, suggest

SCALINGS = ("pooled", "entity")
LOWER_IS_SOUNDER = ("NLNPC", "NLTGL", "NEGI", "NPFEC")


class SoundnessIndex(TransformerMixin, BaseEstimator):
    """One column that sums up many indicators, in which higher means sounder.

    Indicators are scaled to [0, 1] on the training rows, and gaps take the training median. The index
    is the score on the first principal component, so its training mean is 0.

    Parameters
    ----------
    scaling : "pooled" takes each indicator's range over all rows, "entity" within each entity. An entity
        that is new, or whose indicator never varied, gets the pooled range.
    entity : the DataFrame column that names the entity. It is never an indicator.
    n_components : how many components to average, each weighted by the variance it explains.
    lower_is_sounder : the indicators that fall as soundness rises, which fix each component's sign.
        By default NLNPC, NLTGL, NEGI and NPFEC, where present. An array's columns are x0, x1 and so on.

    Attributes
    ----------
    loadings_ : Series of each scaled indicator's weight in the index.
    components_ : array of shape (n_components, indicators), with signs fixed.
    explained_variance_ratio_ : array of each component's share of the variance.
    """

    def __init__(
        self,
        scaling: str = "pooled",
        entity: str | None = None,
        n_components: int = 1,
        lower_is_sounder: Sequence[str] | None = None,
    ) -> None:
        self.scaling = scaling
        self.entity = entity
        self.n_components = n_components
        self.lower_is_sounder = lower_is_sounder

    def fit(self, X: Any, y: Any = None) -> Self:
        values, entities = self._split(X, reset=True)
        self.indicators_ = [name for name in self._input_names() if name != self.entity]
        self._check_settings()
        self._fit_ranges(values, entities)
        scaled = self._scale(values, entities)
        self.medians_ = _medians(scaled)
        scaled = np.where(np.isnan(scaled), self.medians_, scaled)
        self.means_ = scaled.mean(axis=0)
        self._fit_components(scaled - self.means_)
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "weights_")
        scaled = self._scale(*self._split(X, reset=False))
        centred = np.where(np.isnan(scaled), self.medians_, scaled) - self.means_
        return (centred @ self.weights_)[:, None]

    @property
    def loadings_(self) -> pd.Series:
        return pd.Series(self.weights_, index=self.indicators_, name="loading")

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self, "weights_")
        return np.array(["soundness_index"], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _input_names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", [f"x{at}" for at in range(self.n_features_in_)]))

    def _split(self, X: Any, reset: bool) -> tuple[np.ndarray, np.ndarray | None]:
        """The indicators as floats, and each row's entity where the scaling needs it."""
        entities = None
        if not isinstance(X, pd.DataFrame):
            if self.entity is not None:
                raise InputError(f"entity = {self.entity!r} names a column, so X must be a DataFrame.")
            return validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan"), None
        validate_data(self, X, reset=reset, skip_check_array=True)
        if self.entity is not None:
            if self.entity not in X:
                raise InputError(f"There is no column {self.entity!r}. {suggest(self.entity, X.columns)}")
            X = X.copy(deep=False)
            column = X.pop(self.entity)
            entities = column.to_numpy() if self.scaling == "entity" else None
        try:
            values = X.to_numpy(dtype=np.float64, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise InputError(f"The index takes numeric indicators only ({error}).") from None
        return check_array(values, ensure_all_finite="allow-nan"), entities

    def _check_settings(self) -> None:
        if self.scaling not in SCALINGS:
            raise InputError(f"Unknown scaling {self.scaling!r}. {suggest(self.scaling, SCALINGS)}")
        if self.scaling == "entity" and self.entity is None:
            raise InputError("scaling = 'entity' needs entity, the column that names it.")
        if not isinstance(self.n_components, Integral) or not 1 <= self.n_components <= len(self.indicators_):
            raise InputError(f"n_components must be from 1 to {len(self.indicators_)}, the indicator count.")
        for name in () if self.lower_is_sounder is None else self.lower_is_sounder:
            if name not in self.indicators_:
                advice = suggest(name, self.indicators_)
                raise InputError(f"lower_is_sounder: {name!r} is not an indicator. {advice}")

    def _fit_ranges(self, values: np.ndarray, entities: np.ndarray | None) -> None:
        """One row of lows and spans per entity, and a last row with the pooled ones."""
        low = np.nan_to_num(np.fmin.reduce(values))
        span = np.fmax.reduce(values) - low
        span = np.where(span > 0, span, 1.0)
        self.entities_: list[Any] = []
        self.lows_, self.spans_ = low[None], span[None]
        if entities is None:
            return
        codes, names = pd.factorize(entities)
        order = np.argsort(codes, kind="stable")
        starts = np.searchsorted(codes[order], np.arange(len(names)))
        lows = np.fmin.reduceat(values[order], starts)
        spans = np.fmax.reduceat(values[order], starts) - lows
        self.entities_ = names.tolist()
        self.lows_ = np.vstack([np.where(spans > 0, lows, low), low])
        self.spans_ = np.vstack([np.where(spans > 0, spans, span), span])

    def _scale(self, values: np.ndarray, entities: np.ndarray | None) -> np.ndarray:
        known = {name: row for row, name in enumerate(self.entities_)}
        rows = np.array([-1] if entities is None else [known.get(name, -1) for name in entities])
        return (values - self.lows_[rows]) / self.spans_[rows]

    def _fit_components(self, centred: np.ndarray) -> None:
        variances, vectors = np.linalg.eigh(centred.T @ centred)
        variances = np.maximum(variances[::-1], np.finfo(float).tiny)
        components = vectors.T[::-1][: self.n_components]
        lower = LOWER_IS_SOUNDER if self.lower_is_sounder is None else self.lower_is_sounder
        sounder = np.array([-1.0 if name in lower else 1.0 for name in self.indicators_])
        self.components_ = components * np.where(components @ sounder < 0, -1.0, 1.0)[:, None]
        self.explained_variance_ratio_ = variances[: self.n_components] / variances.sum()
        self.weights_ = np.average(self.components_, axis=0, weights=self.explained_variance_ratio_)


def _medians(values: np.ndarray) -> np.ndarray:
    """As np.nanmedian, but several times faster on small tables, and 0 for an empty column."""
    ordered, counts = np.sort(values, axis=0), (~np.isnan(values)).sum(axis=0)
    middle = np.take_along_axis(ordered, np.array([(counts - 1) // 2, counts // 2]), axis=0)
    return np.nan_to_num(middle.mean(axis=0))
