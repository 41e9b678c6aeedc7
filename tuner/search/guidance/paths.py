"""Orders of the features in which every beginning is a good short list."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tuner.search.guidance.design import Design
from tuner.search.guidance.linear_fit import DECIMALS, LinearFit, clear_gain
from tuner.search.guidance.products import Product, clear_products

LONGEST_PATH = 30  # later features follow in the order of their own relevance
SPARSE_STEPS = 400
SPARSE_RATE = 0.05  # the share of a feature's least squares step that is taken


class Path(NamedTuple):
    order: np.ndarray  # every feature, the first chosen first
    clear: int  # how many of the first ones were kept, or helped beyond chance


class Paths:
    """The ways to rank a design's features.

    Parameters
    ----------
    design : Design
    keep : sequence of int
        Features that come first. The others are judged by what they add to these.
    length : int
        How much of each path is needed.
    """

    def __init__(self, design: Design, keep: Sequence[int], length: int) -> None:
        self._design = design
        self._keep = list(dict.fromkeys(keep))
        self._length = min(length, len(self._keep) + LONGEST_PATH, design.n_features)
        self._alone = LinearFit(design).feature_gains()
        self._by_relevance = np.argsort(-self._alone, kind="stable")

    def clearly_relevant(self) -> np.ndarray:
        """The features that go with the target on their own, by Benjamini and Hochberg's test."""
        n_features = self._design.n_features
        needed = clear_gain(self._design, n_features / np.arange(1, n_features + 1))
        passed = np.flatnonzero(self._alone[self._by_relevance] > needed)
        return self._by_relevance[: passed.max(initial=-1) + 1]

    def one_by_one(self) -> Path:
        """By each feature's own relevance. The first ones tend to be copies of each other."""
        return self._completed(self._keep, len(self._keep))

    def greedy(self, products: Sequence[Product] = ()) -> Path:
        """Forward selection: each step takes what adds most to a ridge regression on those before it.

        One of `products` brings all of its features, and its gain is shared between the new ones.
        """
        chosen, waiting = list(self._keep), list(products)
        fit, clear = self._fit_of(chosen), len(chosen)
        while len(chosen) < self._length:
            gains = fit.feature_gains()
            gains[chosen] = -np.inf
            new, gain = [int(gains.argmax())], gains.max()
            offers = [self._offer(fit, product, chosen) for product in waiting]
            if offers and max(offers) > gain:
                product, gain = waiting.pop(int(np.argmax(offers))), max(offers)
                new = [feature for feature in product.features if feature not in chosen]
                fit.add(product.column[:, None])
            if clear == len(chosen) and gain > clear_gain(self._design, self._design.n_features):
                clear += len(new)
            chosen += new
            fit.add(self._columns_of(new))
        return self._completed(chosen, clear)

    def joint(self, greedy: Path) -> Path | None:
        """The greedy path again with features that work together, if any clearly do."""
        fit = self._fit_of(greedy.order[: greedy.clear].tolist())
        place = np.argsort(greedy.order)
        columns = np.argsort(place[self._design.source], kind="stable")
        products = clear_products(self._design, fit, columns, most_factors=self._length)
        return self.greedy(products) if products else None

    def sparse(self) -> Path:
        """The order in which features enter a lasso, traced by many small steps (forward stagewise).

        It commits to no feature fully, so an early choice misleads it less than it does a greedy path.
        """
        design, chosen = self._design, list(self._keep)
        fit = self._fit_of(chosen)
        slopes = fit.residuals @ design.columns
        weights = fit.curvatures.mean(axis=0)
        squares = weights @ np.square(design.columns) + 1e-9
        overlaps: dict[int, np.ndarray] = {}
        for _ in range(SPARSE_STEPS):
            if len(chosen) >= self._length:
                break
            column = int((np.square(slopes).sum(axis=0) / squares).round(DECIMALS).argmax())
            if column not in overlaps:
                overlaps[column] = (weights * design.columns[:, column]) @ design.columns / squares[column]
                if design.source[column] not in chosen:
                    chosen.append(int(design.source[column]))
            slopes -= SPARSE_RATE * slopes[:, column, None] * overlaps[column]
        return self._completed(chosen, len(self._keep))

    def _offer(self, fit: LinearFit, product: Product, chosen: list[int]) -> float:
        new = set(product.features) - set(chosen)
        if len(chosen) + len(new) > self._length:
            return -np.inf
        return round(float(fit.gains(product.column[:, None])[0]) / max(len(new), 1), DECIMALS)

    def _fit_of(self, features: list[int]) -> LinearFit:
        fit = LinearFit(self._design)
        fit.add(self._columns_of(features))
        return fit

    def _columns_of(self, features: list[int]) -> np.ndarray:
        return self._design.columns[:, np.isin(self._design.source, features)]

    def _completed(self, chosen: list[int], clear: int) -> Path:
        rest = self._by_relevance[~np.isin(self._by_relevance, chosen)]
        return Path(np.concatenate([np.array(chosen, dtype=np.int64), rest]), clear)
