"""The "if" side of the rules: how strongly each one fires on each row.

Firing is kept in factors, as an array of groups by choices by rows that sums to 1 over choices. A rule
is one choice from every group, and fires with the product of their weights. A grid has a group per
input, whose choices are its sets. Any other rule base is one group, whose choices are the rules.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from tuner.models.anfis.shapes import OUTSIDE, SHAPES, FuzzySet, Layout

BLOCK_CELLS = 2**20  # in a temporary array
FAINTEST = -50.0  # log of the least weight: far below rounding error, yet safe to divide by


def row_blocks(rows: int, cells_per_row: int) -> Iterator[slice]:
    """Slices that cover the rows in bounded memory."""
    size = max(1, BLOCK_CELLS // cells_per_row)
    return (slice(start, start + size) for start in range(0, rows, size))


def grid_layout(low: np.ndarray, high: np.ndarray, counts: list[int]) -> Layout:
    """Sets evenly spaced over each input's range. An input with fewer sets repeats its last as padding."""
    low, high, count = low[:, None, None], high[:, None, None], np.array(counts)[:, None, None]
    place = np.minimum(np.arange(max(counts))[:, None], count - 1)
    spacing = np.where(high > low, high - low, 1.0) / np.maximum(count - 1, 1) * np.ones(place.shape)
    centre = np.where(count > 1, low + place * spacing, (low + high) / 2)
    facing = np.where(2 * place + 1 < count, -1.0, 1.0)
    return Layout(centre, spacing, facing, centre - spacing / 2, centre + spacing / 2)


@dataclass(frozen=True)
class Partition:
    """Trainable sets of one shape: a grid of all their combinations, or one set per input and cluster."""

    shape: str
    parameters: np.ndarray  # parameters by inputs by sets by 1
    counts: list[int]  # of choices in each group
    clustered: bool
    divides: np.ndarray  # for each input, whether its sets differ; if not, they cancel out and are ignored

    @classmethod
    def start(cls, shape: str, layout: Layout, counts: list[int], clustered: bool) -> Self:
        parameters = np.array(SHAPES[shape].start(layout))
        SHAPES[shape].repair(parameters, layout)
        return cls(
            shape, parameters, counts, clustered, (parameters != parameters[:, :, :1]).any(axis=(0, 2, 3))
        )

    def weights(self, x: np.ndarray) -> np.ndarray:
        """The factors of firing, for `x` of inputs by rows."""
        logs = np.empty((len(self.counts), max(self.counts), x.shape[1]))
        for rows in row_blocks(x.shape[1], self.parameters.size):
            block = SHAPES[self.shape].log_membership(x[:, None, rows], self.parameters)
            logs[..., rows] = block[self.divides].sum(axis=0) if self.clustered else block
        for group, count in enumerate(self.counts):
            if count < logs.shape[1]:
                logs[group, count:] = -np.inf
        return _normalised(logs)

    def gradient(self, x: np.ndarray, by_log_weight: np.ndarray) -> np.ndarray:
        """Carry a gradient by the log of each unnormalised weight back to the parameters."""
        total = np.zeros(self.parameters.shape)
        for rows in row_blocks(x.shape[1], self.parameters.size):
            derivatives = SHAPES[self.shape].derivatives(x[:, None, rows], self.parameters)
            total[..., 0] += np.vecdot(np.array(derivatives), by_log_weight[..., rows])
        total[:, ~self.divides] = 0
        return total


@dataclass(frozen=True)
class RuleList:
    """Rules given one by one, as in a .fis file."""

    sets: list[list[FuzzySet]]  # of each input
    antecedents: np.ndarray  # rules by inputs: a set's number from 1, negative for "is not", 0 for any
    importance: np.ndarray  # each rule's weight
    is_or: np.ndarray
    and_method: str = "prod"  # or "min"
    or_method: str = "probor"  # or "max"

    @property
    def counts(self) -> list[int]:
        return [len(self.antecedents)]

    def weights(self, x: np.ndarray) -> np.ndarray:
        """The one factor of firing, for `x` of inputs by rows."""
        conjoin = np.add if self.and_method == "prod" else np.minimum
        disjoin = _log_probabilistic_or if self.or_method == "probor" else np.maximum
        logs = np.where(self.is_or[:, None], -np.inf, np.zeros(x.shape[1]))
        for values, sets, numbers in zip(x, self.sets, self.antecedents.T, strict=True):
            held = np.reshape([each.log_membership(values) for each in sets], (len(sets), len(values)))
            # Row k is set k, and row -k its negation.
            table = np.vstack([np.zeros_like(values), held, _log_complement(held)[::-1]])
            for combine, rules in ((conjoin, ~self.is_or), (disjoin, self.is_or & (numbers != 0))):
                logs[rules] = combine(logs[rules], table[numbers[rules]])
        with np.errstate(divide="ignore"):
            return _normalised((logs + np.log(self.importance)[:, None])[None])


def _normalised(logs: np.ndarray) -> np.ndarray:
    logs -= logs.max(axis=1, keepdims=True)
    weights = np.exp(np.maximum(logs, FAINTEST, out=logs), out=logs)
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


def _log_complement(logs: np.ndarray) -> np.ndarray:
    return np.log(-np.expm1(logs), out=np.full_like(logs, OUTSIDE), where=logs < 0)


def _log_probabilistic_or(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.logaddexp(first, second + _log_complement(first))
