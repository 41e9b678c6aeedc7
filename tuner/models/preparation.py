"""Imputation, encoding and scaling, fitted on training rows and exported with the model.

One NumPy class, not a ColumnTransformer: it is fitted for every fold of every search, and rules and
`.fis` files need to map its columns back to the user's names and units.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin

from tuner.errors import InputError, listing
from tuner.models import categories
from tuner.models.categories import Text
from tuner.models.ranks import KNOTS
from tuner.models.screening import strongest

AS_GIVEN = "as-given"  # no preparation at all
SCALINGS = ("minmax", "standard", "rank", "gaussian", "none", AS_GIVEN)
IMPUTATIONS = ("median", "flag", "none")
RARE_CATEGORIES = ("encode", "ignore")
GAUSSIAN_INDICATOR = 3.0  # as tall beside normal scores as 1 is beside ranks


class Preparer(TransformerMixin, BaseEstimator):
    """Gives the scaled numbers, was-missing flags, a column per common category, then encoded categories.

    Parameters
    ----------
    scaling : one of `SCALINGS`.
    imputation : "median"; "flag", the median and a flag for each column with gaps; or "none", for models
        that take gaps.
    rare_categories : "encode" adds the target's mean by category to a feature with many categories.
        With "ignore", a rare category is 0 in every column, as one that training did not see is.
    screen : keep at most this many numeric features, those that go most with the target.
    """

    # What a preparer of format 1 was stored without.
    rare_categories = "ignore"
    screen: int | None = None
    encodings_: Sequence[tuple[int, list[str], np.ndarray]] = ()  # feature, its levels, and their means

    def __init__(
        self,
        scaling: str = "standard",
        imputation: str = "median",
        rare_categories: str = "encode",
        screen: int | None = None,
    ) -> None:
        self.scaling = scaling
        self.imputation = imputation
        self.rare_categories = rare_categories
        self.screen = screen

    def fit(self, X: pd.DataFrame, y: Any = None, sample_weight: np.ndarray | None = None) -> Self:
        """Without `y` nothing is encoded or screened."""
        self.fit_transform(X, y, sample_weight)
        return self

    def fit_transform(
        self,
        X: pd.DataFrame,
        y: Any = None,
        sample_weight: np.ndarray | None = None,
        groups: np.ndarray | None = None,
    ) -> np.ndarray:
        """Unlike `transform`, this encodes each row's categories without its own or its group's target."""
        targets = None if y is None else categories.target_columns(np.asarray(y))
        weights = np.ones(len(X)) if sample_weight is None else sample_weight
        self.columns_ = X.columns.tolist()
        is_number = np.array([dtype.kind in "fiub" for dtype in X.dtypes.to_numpy()])
        self.numbers_ = np.flatnonzero(is_number)
        numbers, texts = self._numbers(X), self._texts(X, np.flatnonzero(~is_number).tolist())
        if targets is not None and self.screen and self.screen < len(self.numbers_):
            kept = strongest(numbers, targets, weights, self.screen)
            self.numbers_, numbers = self.numbers_[kept], np.asfortranarray(numbers[:, kept])
        self._fit_numbers(numbers)
        encoded = self._fit_categories(
            texts, targets if self.rare_categories == "encode" else None, weights, groups
        )

        of_levels = [at for at, levels in self.levels_ for _ in levels]
        of_encodings = [at for at, _, means in self.encodings_ for _ in means.T]
        sources: list[Any] = [self.numbers_, self.numbers_[self.flagged_], of_levels, of_encodings]
        self.source_ = np.concatenate(sources).astype(np.int64)
        columns = self._columns(numbers, texts, encoded)
        with np.errstate(over="ignore", invalid="ignore"):
            self.deviations_ = columns.std(axis=0)  # for weighing coefficients
        return columns

    def _fit_numbers(self, numbers: np.ndarray) -> None:
        ordered = np.sort(numbers, axis=0)  # gaps sort last
        counts = np.count_nonzero(~np.isnan(ordered), axis=0)
        ordered[0, counts == 0] = 0.0
        last, each = np.maximum(counts, 1) - 1, np.arange(len(counts))
        self.medians_ = (ordered[last // 2, each] + ordered[(last + 1) // 2, each]) / 2
        self.flagged_ = np.flatnonzero((counts < len(numbers)) & (self.imputation == "flag"))
        low, span = ordered[0], ordered[last, each] - ordered[0]

        self.offset_, self.scale_ = np.zeros(len(each)), np.ones(len(each))
        if self.scaling == "minmax":
            self.offset_, self.scale_ = low.copy(), np.where(span > 0, span, 1.0)
        elif self.scaling == "standard":
            filled = np.where(np.isnan(ordered), self.medians_, ordered)
            self.offset_, self.scale_ = filled.mean(axis=0), np.where(span > 0, filled.std(axis=0), 1.0)
        elif self.scaling in KNOTS:
            self.knots_ = [KNOTS[self.scaling](ordered[: last[column] + 1, column]) for column in each]

    def _fit_categories(
        self,
        texts: dict[int, Text],
        targets: np.ndarray | None,
        weights: np.ndarray,
        groups: np.ndarray | None,
    ) -> list[np.ndarray]:
        """Return the training rows' encodings."""
        self.levels_, encodings, encoded = [], [], []
        for at, text in texts.items():
            levels = text.levels_by_count()
            self.levels_.append((at, sorted(levels[: categories.MOST_LEVELS]) or [""]))
            if len(levels) > categories.MOST_LEVELS and targets is not None:
                rows = text.positions(levels), len(levels), targets, weights
                encodings.append((at, levels, categories.shrunk_means(*rows)))
                encoded.append(categories.means_from_other_rows(*rows, groups))
        self.encodings_ = encodings
        return encoded

    def _own_columns(self, X: pd.DataFrame) -> pd.DataFrame:
        if X.columns.tolist() == self.columns_:
            return X
        if absent := [name for name in self.columns_ if name not in X]:
            raise InputError(f"The table lacks the model's column(s): {listing(absent)}.")
        return X[self.columns_]

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        X = self._own_columns(X)
        texts = self._texts(X, [at for at, _ in self.levels_])
        encoded = [means[texts[at].positions(levels)] for at, levels, means in self.encodings_]
        return self._columns(self._numbers(X), texts, encoded)

    def _columns(self, numbers: np.ndarray, texts: dict[int, Text], encoded: list[np.ndarray]) -> np.ndarray:
        """Writes over `numbers`."""
        gaps = np.isnan(numbers)
        if self.imputation != "none":
            np.copyto(numbers, self.medians_, where=gaps)
        if self.scaling in KNOTS:
            for column, (values, ranks) in zip(numbers.T, self.knots_, strict=True):
                column[:] = np.interp(column, values, ranks)
        elif self.scaling != "none":
            numbers -= self.offset_
            numbers /= self.scale_
        indicators = [
            gaps[:, self.flagged_],
            *(texts[at].one_hot(levels) for at, levels in self.levels_),
        ]
        parts = [numbers, np.where(np.hstack(indicators), self.indicator_height, 0.0)]
        if encoded:
            offset, scale = self._encoding_units()
            parts.append((np.hstack(encoded) - offset) / scale)
        return np.concatenate(parts, axis=1, out=np.empty((len(numbers), len(self.source_))))

    @property
    def indicator_height(self) -> float:
        return GAUSSIAN_INDICATOR if self.scaling == "gaussian" else 1.0

    def _encoding_units(self) -> tuple[np.ndarray, np.ndarray]:
        """The offset and scale that put the encoded columns on a par with the scaled numbers."""
        offsets, scales = [np.empty(0)], [np.empty(0)]
        for _, _, means in self.encodings_:
            is_centred = self.scaling in ("standard", "gaussian")
            offsets.append(means[-1] if is_centred else means.min(axis=0))
            scales.append(means.std(axis=0) if is_centred else np.ptp(means, axis=0))
        scale = np.concatenate(scales)
        return np.concatenate(offsets), np.where(scale > 0, scale, 1.0)

    def _numbers(self, X: pd.DataFrame) -> np.ndarray:
        numeric = X if len(self.numbers_) == X.shape[1] else X.take(self.numbers_, axis=1)
        numbers = np.array(numeric.to_numpy(float, na_value=np.nan), order="F")
        numbers[np.isinf(numbers)] = np.nan
        return numbers

    def _texts(self, X: pd.DataFrame, positions: list[int]) -> dict[int, Text]:
        return {at: Text.of(X[self.columns_[at]]) for at in positions}

    # From its columns back to the user's

    def unknown_categories(self, X: pd.DataFrame) -> dict[str, list[str]]:
        """By column, the values that the model cannot tell from a gap."""
        known = {**dict(self.levels_), **{at: levels for at, levels, _ in self.encodings_}}
        unknown = {}
        for at, levels in known.items():
            values = X[self.columns_[at]].dropna().drop_duplicates()
            unknown[self.columns_[at]] = values[Text.of(values).positions(levels) < 0].tolist()
        return {name: values for name, values in unknown.items() if values}

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        names = [self.columns_[at] for at in self.numbers_]
        names += [f"{self.columns_[at]} is missing" for at in self.numbers_[self.flagged_]]
        names += [f"{self.columns_[at]} is {level!r}" for at, levels in self.levels_ for level in levels]
        for at, _, means in self.encodings_:
            outcomes = (
                ["mean outcome"]
                if len(means.T) == 1
                else [f"share of class {n + 1}" for n in range(len(means.T))]
            )
            names += [f"{outcome} by {self.columns_[at]}" for outcome in outcomes]
        return np.array(names, dtype=object)

    def is_indicator(self, column: int) -> bool:
        """Whether it is a flag or a category's own column, and so 0 or `indicator_height`."""
        n_encoded = sum(len(means.T) for _, _, means in self.encodings_)
        return len(self.numbers_) <= column < len(self.source_) - n_encoded

    def directions(self, by_feature: Mapping[str, int]) -> np.ndarray | None:
        """Each column's direction, or None if none has one. Only a feature's own number takes it."""
        if not by_feature:
            return None
        directions = np.zeros(len(self.source_), np.int64)
        directions[: len(self.numbers_)] = [by_feature.get(self.columns_[at], 0) for at in self.numbers_]
        return directions if directions.any() else None

    def affine(self) -> tuple[np.ndarray, np.ndarray]:
        """The offset and scale of every output column, which is (original - offset) / scale."""
        if self.scaling in KNOTS:
            raise InputError(f"{self.scaling} scaling cannot be written as an offset and a scale.")
        return self._units()

    def original(self, column: int, value: float) -> float:
        """A value of a scaled column in the user's units."""
        if self.scaling in KNOTS and column < len(self.numbers_):
            values, ranks = self.knots_[column]
            return float(np.interp(value, ranks, values))
        offset, scale = self._units()
        return float(value * scale[column] + offset[column])

    def _units(self) -> tuple[np.ndarray, np.ndarray]:
        offset, scale = self._encoding_units()
        n_indicators = len(self.source_) - len(self.numbers_) - len(offset)
        return (
            np.concatenate([self.offset_, np.zeros(n_indicators), offset]),
            np.concatenate([self.scale_, np.ones(n_indicators), scale]),
        )


class Unprepared(Preparer):
    """Hands on the table itself, with its names, text and gaps, for a model that prepares it itself."""

    def fit_transform(
        self,
        X: pd.DataFrame,
        y: Any = None,
        sample_weight: np.ndarray | None = None,
        groups: np.ndarray | None = None,
    ) -> Any:
        self.columns_, self.levels_ = X.columns.tolist(), []
        self.source_ = self.numbers_ = np.arange(X.shape[1])
        self.flagged_ = self.numbers_[:0]
        return X

    def transform(self, X: pd.DataFrame) -> Any:
        return self._own_columns(X)
