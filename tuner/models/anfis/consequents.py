"""The "then" side of the rules, solved by ridge regression in one of two equivalent forms.

`weights` are the factors of firing (see premises.py). `terms` is what a rule's coefficients multiply,
terms by rows: the inputs if the order is 1, then a row of ones.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrs

from tuner.errors import InputError
from tuner.models.anfis.premises import BLOCK_CELLS, row_blocks

LARGEST_SYSTEM = 6_000  # unknowns; three square matrices of this side stay under 1 GB
MOST_RULES_LISTED = 100_000
MOST_RULES_SEARCHED = 1_000  # for the strongest, in a grid too large to list
WIDEST_BEAM = 5_000
GRAM_PASS_COST = 100  # floating-point operations that one group's passes over a Gram entry are worth


class Ranking(NamedTuple):
    """Some rules, strongest first."""

    choices: np.ndarray  # rules by groups
    shares: np.ndarray | None
    coefficients: np.ndarray  # rules by terms


@dataclass(frozen=True)
class ExplicitForm:
    """Every rule's coefficients. The cost follows the rules."""

    counts: list[int]
    table: np.ndarray  # rules by terms; the last group's choice changes fastest
    shares: np.ndarray | None  # each rule's mean firing on the training rows, if there were any

    def predict(self, weights: np.ndarray, terms: np.ndarray) -> np.ndarray:
        blocks = row_blocks(terms.shape[1], len(self.table))
        sums = [(self.table.T @ _firing(weights[..., rows], self.counts)) * terms[:, rows] for rows in blocks]
        return np.hstack(sums).sum(axis=0)

    def strongest(self, top: int) -> Ranking:
        if self.shares is None:
            rules, shares = np.arange(len(self.table))[:top], None
        else:
            rules = np.argsort(-self.shares, kind="stable")[:top]
            shares = self.shares[rules]
        strides = [math.prod(self.counts[group + 1 :]) for group in range(len(self.counts))]
        return Ranking(rules[:, None] // strides % self.counts, shares, self.table[rules])


@dataclass(frozen=True)
class GramForm:
    """One coefficient per training row, from which any rule's follow. The cost follows the rows."""

    counts: list[int]
    weights: np.ndarray  # of the training rows, as are the next two
    terms: np.ndarray
    dual: np.ndarray

    def predict(self, weights: np.ndarray, terms: np.ndarray) -> np.ndarray:
        blocks = row_blocks(terms.shape[1], len(self.dual))
        grams = (_gram(weights[..., rows], terms[:, rows], self.weights, self.terms) for rows in blocks)
        return np.concatenate([gram @ self.dual for gram in grams])

    def strongest(self, top: int) -> Ranking:
        rules = math.prod(self.counts)
        if rules > MOST_RULES_LISTED:
            return self._beam_search(top)
        table, shares = np.zeros((rules, len(self.terms))), np.zeros(rules)
        for rows in row_blocks(len(self.dual), rules):
            firing = _firing(self.weights[..., rows], self.counts)
            table += firing @ (self.terms[:, rows] * self.dual[rows]).T
            shares += firing.sum(axis=1)
        return ExplicitForm(self.counts, table, shares / len(self.dual)).strongest(top)

    def _beam_search(self, top: int) -> Ranking:
        """Grow rules a group at a time, keeping those whose best completion could cover the most."""
        rows = len(self.dual)
        beam = min(WIDEST_BEAM, max(MOST_RULES_SEARCHED, 4 * BLOCK_CELLS // rows))
        peaks = self.weights.max(axis=1)
        choices, firing = np.zeros((1, 0), dtype=int), np.ones((1, rows))
        for group, count in enumerate(self.counts):
            weights = self.weights[group, :count]
            bounds = firing @ (weights * peaks[group + 1 :].prod(axis=0)).T
            kept, choice = np.divmod(np.argsort(-bounds, axis=None, kind="stable")[:beam], count)
            choices, firing = np.column_stack([choices[kept], choice]), firing[kept] * weights[choice]
        return Ranking(choices[:top], firing[:top].mean(axis=1), firing[:top] @ (self.terms * self.dual).T)


# A solver also gives, in the shape of `weights`, the part of each row's output that comes from the rules
# that make each choice. The parts of any one group sum to the output, and they yield its gradient.
Solution = tuple[ExplicitForm | GramForm, np.ndarray]
Solver = Callable[[np.ndarray, list[int], np.ndarray, np.ndarray, float], Solution]


def cheaper_solver(rows: int, counts: list[int], terms: int) -> Solver:
    """The form that takes fewer operations, among those that fit in memory."""
    size = math.prod(counts) * terms
    if min(rows, size) > LARGEST_SYSTEM:
        raise InputError(
            f"ANFIS needs at most {LARGEST_SYSTEM:,} rows or {LARGEST_SYSTEM:,} coefficients, but has "
            f"{rows:,} rows and more rules than the {LARGEST_SYSTEM // terms:,} that fit. Set `clusters` to "
            "a smaller number of rules, or use fewer sets or inputs."
        )
    if max(rows, size) > LARGEST_SYSTEM:
        return solve_gram if rows < size else solve_explicit
    explicit_cost = rows * size**2 + size**3 / 3
    gram_cost = rows**2 * GRAM_PASS_COST * (len(counts) + 1) + rows**3 / 3
    return solve_gram if gram_cost < explicit_cost else solve_explicit


def solve_explicit(
    weights: np.ndarray, counts: list[int], terms: np.ndarray, target: np.ndarray, ridge: float
) -> Solution:
    rules = math.prod(counts)
    size = rules * len(terms)
    blocks = list(row_blocks(len(target), min(size, 512)))  # long enough to keep BLAS busy
    normal, moments, shares = np.zeros((size, size)), np.zeros(size), np.zeros(rules)
    for rows in blocks:
        firing = _firing(weights[..., rows], counts)
        design = (firing[:, None] * terms[:, rows]).reshape(size, -1)
        normal += design @ design.T
        moments += design @ target[rows]
        shares += firing.sum(axis=1)
    table = _ridge_solve(normal, moments, ridge).reshape(rules, -1)

    parts = np.zeros(weights.shape)
    for rows in blocks:
        outputs = _firing(weights[..., rows], counts) * (table @ terms[:, rows])
        for group, count in enumerate(counts):
            outputs = outputs.reshape(count, -1, outputs.shape[-1])
            parts[group, :count, rows] = outputs.sum(axis=1)
            outputs = outputs.sum(axis=0)
    return ExplicitForm(counts, table, shares / len(target)), parts


def solve_gram(
    weights: np.ndarray, counts: list[int], terms: np.ndarray, target: np.ndarray, ridge: float
) -> Solution:
    twin = weights.copy()  # NumPy multiplies an array by its own transpose slowly when it is this thin
    gram = _gram(weights, terms, twin, terms.copy())
    dual = _ridge_solve(gram, target, ridge)

    parts, others = weights * dual, np.empty_like(gram)
    for group, factor in enumerate(weights):
        np.divide(gram, np.matmul(factor.T, twin[group], out=others), out=others)
        parts[group] = parts[group] @ others
    return GramForm(counts, weights, terms, dual), parts * weights


def _firing(weights: np.ndarray, counts: list[int]) -> np.ndarray:
    """Rules by rows."""
    firing = weights[0, : counts[0]]
    for factor, count in zip(weights[1:], counts[1:], strict=True):
        firing = (firing[:, None] * factor[:count]).reshape(-1, firing.shape[1])
    return firing


def _gram(weights: np.ndarray, terms: np.ndarray, weights_2: np.ndarray, terms_2: np.ndarray) -> np.ndarray:
    """Inner products between two sets of rows of the design, which is never built."""
    gram = terms.T @ terms_2
    overlap = np.empty_like(gram)
    for factor, factor_2 in zip(weights, weights_2, strict=True):
        gram *= np.matmul(factor.T, factor_2, out=overlap)
    return gram


def _ridge_solve(matrix: np.ndarray, right_side: np.ndarray, ridge: float) -> np.ndarray:
    """Solve by Cholesky. Where rounding swallows the ridge, the diagonal is raised by a trace of itself."""
    diagonal = matrix.diagonal().copy()
    for trace in (0.0, 1e-12, 1e-9, 1e-6):
        np.fill_diagonal(matrix, diagonal * (1 + trace) + ridge)
        try:
            factor = np.linalg.cholesky(matrix.T)  # SciPy's holds the GIL
        except np.linalg.LinAlgError:
            continue
        np.fill_diagonal(matrix, diagonal)
        return dpotrs(factor.T, right_side)[0]
    raise InputError("ANFIS cannot solve for its consequents. Scale the inputs, or raise `ridge`.")
