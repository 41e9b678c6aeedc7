"""A whole fuzzy system: premises, consequents, and the units they work in."""

import math
from dataclasses import dataclass

import numpy as np

from tuner.errors import InputError
from tuner.models.anfis.consequents import (
    MOST_RULES_LISTED,
    MOST_RULES_SEARCHED,
    ExplicitForm,
    GramForm,
    Ranking,
)
from tuner.models.anfis.premises import Partition, RuleList, row_blocks

FARTHEST = 1e100  # inputs are held within this, so that their squares stay finite


@dataclass(frozen=True)
class Units:
    """A system works on (x - offset) / scale, and gives (y - target_offset) / target_scale."""

    offset: np.ndarray
    scale: np.ndarray
    target_offset: float = 0.0
    target_scale: float = 1.0

    def inward(self, X: np.ndarray) -> np.ndarray:
        """The system's own view of a table: inputs by rows."""
        return np.ascontiguousarray(((X - self.offset) / self.scale).T).clip(-FARTHEST, FARTHEST)

    def after(self, first: Units) -> Units:
        """The one change of units that equals `first`, then this."""
        return Units(
            first.offset + first.scale * self.offset,
            first.scale * self.scale,
            first.target_offset + first.target_scale * self.target_offset,
            first.target_scale * self.target_scale,
        )


@dataclass(frozen=True)
class Prior:
    """The consequents that the ridge shrinks toward. The solved ones are added to these."""

    shared: np.ndarray  # by every rule: a coefficient per term
    by_choice: np.ndarray  # groups by choices: a constant for the rules that make that choice

    def predict(self, weights: np.ndarray, terms: np.ndarray) -> np.ndarray:
        return self.shared @ terms + self.by_choice.ravel() @ weights.reshape(self.by_choice.size, -1)


@dataclass(frozen=True)
class FuzzySystem:
    premises: Partition | RuleList
    untrained: Partition | RuleList
    consequents: ExplicitForm | GramForm
    prior: Prior
    order: int
    ranges: np.ndarray  # each input's lowest and highest training value, in the system's own units
    units: Units

    @property
    def n_rules(self) -> int:
        return math.prod(self.premises.counts)

    def predict(self, X: np.ndarray) -> np.ndarray:
        output = np.empty(len(X))
        for rows in row_blocks(len(X), self.prior.by_choice.size + X.shape[1]):
            x = self.units.inward(X[rows])
            weights, terms = self.premises.weights(x), consequent_terms(x, self.order)
            output[rows] = self.prior.predict(weights, terms) + self.consequents.predict(weights, terms)
        return self.units.target_offset + self.units.target_scale * output

    def strongest(self, top: int | None) -> Ranking:
        """Rules with their whole coefficients in the user's units: a slope per input, then the intercept."""
        if self.n_rules > MOST_RULES_LISTED and (top is None or top > MOST_RULES_SEARCHED):
            raise InputError(
                f"This model has over {MOST_RULES_LISTED:,} rules, too many to list. Ask for the strongest "
                f"{MOST_RULES_SEARCHED:,} or fewer, or fit it with `clusters` or fewer sets."
            )
        choices, shares, own = self.consequents.strongest(self.n_rules if top is None else top)
        own, units = own + self.prior.shared, self.units
        slopes = own[:, :-1] / units.scale if self.order else np.zeros((len(own), len(units.scale)))
        constants = own[:, -1] + self.prior.by_choice[np.arange(choices.shape[1]), choices].sum(axis=1)
        coefficients = units.target_scale * np.column_stack([slopes, constants - slopes @ units.offset])
        coefficients[:, -1] += units.target_offset
        return Ranking(choices, shares, coefficients)


def consequent_terms(x: np.ndarray, order: int) -> np.ndarray:
    """What a rule's coefficients multiply, terms by rows."""
    ones = np.ones((1, x.shape[1]))
    return np.vstack([x, ones]) if order else ones
