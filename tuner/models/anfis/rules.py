"""A fitted system as people read it: named sets, rules and curves, in the user's units."""

from dataclasses import dataclass, replace

import numpy as np

from tuner.models.anfis.consequents import Ranking
from tuner.models.anfis.premises import Partition, RuleList
from tuner.models.anfis.shapes import FuzzySet
from tuner.models.anfis.system import FuzzySystem, Units

LEVELS = {
    1: ["any"],
    2: ["low", "high"],
    3: ["low", "medium", "high"],
    4: ["very low", "low", "high", "very high"],
    5: ["very low", "low", "medium", "high", "very high"],
}


@dataclass(frozen=True)
class Condition:
    input: str
    label: str
    negated: bool = False

    def __str__(self) -> str:
        return f"{self.input} is {'not ' if self.negated else ''}{self.label}"


@dataclass(frozen=True)
class Rule:
    conditions: tuple[Condition, ...]
    coefficients: tuple[float, ...]  # a slope for each of `inputs`; all 0 in a zero-order rule
    intercept: float
    share: float | None  # mean firing on the training rows, 1 over all rules; None if read from a file
    inputs: tuple[str, ...]
    output: str = "y"
    connective: str = "and"
    weight: float = 1.0

    def __str__(self) -> str:
        premise = f" {self.connective} ".join(map(str, self.conditions))
        slopes = "".join(
            f" {'-' if slope < 0 else '+'} {abs(slope):.4g} * {name}"
            for name, slope in zip(self.inputs, self.coefficients, strict=True)
            if slope
        )
        opening = f"if {premise} then" if premise else "always"
        weight = "" if self.weight == 1 else f" (weight {self.weight:g})"
        return f"{opening} {self.output} = {self.intercept:.4g}{slopes}{weight}"


@dataclass(frozen=True)
class MembershipCurves:
    """One input's sets. `before` and `after` training are sets by points."""

    name: str
    x: np.ndarray
    labels: list[str]
    before: np.ndarray
    after: np.ndarray


def readable_rules(system: FuzzySystem, top: int | None, names: list[str], output: str) -> list[Rule]:
    listed, (_, shares, coefficients) = list_rules(system, top)
    return [
        Rule(
            conditions=tuple(
                Condition(name, sets[abs(number) - 1].label, number < 0)
                for name, sets, number in zip(names, listed.sets, numbers, strict=True)
                if number
            ),
            coefficients=tuple(coefficients[rule, :-1].tolist()),
            intercept=float(coefficients[rule, -1]),
            share=None if shares is None else float(shares[rule]),
            inputs=tuple(names),
            output=output,
            connective="or" if listed.is_or[rule] else "and",
            weight=float(listed.importance[rule]),
        )
        for rule, numbers in enumerate(listed.antecedents.tolist())
    ]


def list_rules(system: FuzzySystem, top: int | None) -> tuple[RuleList, Ranking]:
    """The strongest rules' premises, and their shares and coefficients in the same order."""
    premises, ranking = system.premises, system.strongest(top)
    sets = _named_sets(premises, system.units)
    if isinstance(premises, RuleList):
        rules = ranking.choices[:, 0]
        antecedents, importance = premises.antecedents[rules], premises.importance[rules]
        listed = replace(
            premises, antecedents=antecedents, importance=importance, is_or=premises.is_or[rules]
        )
        return replace(listed, sets=sets), ranking
    antecedents = (ranking.choices + 1) * premises.divides
    return RuleList(sets, antecedents, np.ones(len(antecedents)), np.zeros(len(antecedents), bool)), ranking


def membership_curves(system: FuzzySystem, points: int, names: list[str]) -> list[MembershipCurves]:
    before, after = (_named_sets(premises, system.units) for premises in (system.untrained, system.premises))
    curves = []
    for name, (low, high), first, last in zip(names, input_ranges(system), before, after, strict=True):
        x = np.linspace(low, high, points)
        labels = [each.label for each in last]
        curves.append(MembershipCurves(name, x, labels, _heights(first, x), _heights(last, x)))
    return curves


def input_ranges(system: FuzzySystem) -> np.ndarray:
    """Each input's lowest and highest training value."""
    return system.units.offset[:, None] + system.units.scale[:, None] * system.ranges


def _heights(sets: list[FuzzySet], x: np.ndarray) -> np.ndarray:
    return np.exp([each.log_membership(x) for each in sets]).reshape(len(sets), len(x))


def _named_sets(premises: Partition | RuleList, units: Units) -> list[list[FuzzySet]]:
    named = []
    for index, (offset, scale) in enumerate(zip(units.offset, units.scale, strict=True)):
        if isinstance(premises, RuleList):
            named.append([each.rescaled(offset, scale) for each in premises.sets[index]])
            continue
        count = premises.counts[0 if premises.clustered else index]
        own = premises.parameters[:, index, :count, 0].T
        sets = [FuzzySet("", premises.shape, parameters).rescaled(offset, scale) for parameters in own]
        labels = [_place(each) for each in sets] if premises.clustered else _levels(premises.shape, count)
        named.append([replace(each, label=label) for each, label in zip(sets, labels, strict=True)])
    return named


def _levels(shape: str, count: int) -> list[str]:
    labels = LEVELS.get(count) or [f"level {place} of {count}" for place in range(1, count + 1)]
    if shape != "sigmoid":
        return labels
    # A sigmoid is open to one side, so an inner set takes in those beyond it.
    sides = ["at most " if 2 * place + 1 < count else "at least " for place in range(count)]
    return [label if place in (0, count - 1) else sides[place] + label for place, label in enumerate(labels)]


def _place(fuzzy_set: FuzzySet) -> str:
    """Clusters come in no order, so their sets are named by where they lie."""
    parameters = fuzzy_set.parameters
    if fuzzy_set.shape == "sigmoid":
        return f"{'above' if parameters[0] > 0 else 'below'} {parameters[1]:.4g}"
    top = {"triangular": [1], "trapezoidal": [1, 2], "dsigmoid": [1, 3]}.get(fuzzy_set.shape, [-1])
    return f"near {parameters[top].mean():.4g}"
