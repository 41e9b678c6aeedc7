"""Calling a user's function on a candidate, and reading what it returns or yields."""

import inspect
import math
from collections.abc import Callable, Collection, Generator, Sequence
from contextlib import closing, suppress
from typing import Any

import numpy as np

from tuner.errors import Halted, InputError, listing
from tuner.execution.signatures import signature_of
from tuner.trial import Bar, Candidate, Outcome


class WrongNumberOfValues(Halted, InputError):
    """Every trial would fail in this way, so the first stops the search."""


class FunctionObjective:
    def __init__(self, function: Callable[..., Any], names: Collection[str], signs: Sequence[int]) -> None:
        self._function = function
        self._takes_one_dict = _takes_one_dict(function, names)
        _check_arguments(function, names, self._takes_one_dict)
        self._signs = signs

    def __call__(self, candidate: Candidate) -> Outcome:
        params = candidate.params
        answer = self._function(dict(params)) if self._takes_one_dict else self._function(**params)
        if not inspect.isgenerator(answer):
            return self._outcome(answer)
        with closing(answer):
            return self._follow(answer, candidate.bar)

    def _follow(self, steps: Generator[Any, Any, Any], bar: Bar | None) -> Outcome:
        """The value is what the generator returns, or else the last that it yields."""
        scores: list[float] = []
        latest = None
        while True:
            try:
                latest = next(steps)
            except StopIteration as end:
                if end.value is not None:
                    latest = end.value
                    scores.append(self._values(latest)[0])
                return self._outcome(latest)._replace(fold_scores=tuple(scores))
            scores.append(self._values(latest)[0])
            if bar is not None and bar.drops(scores):
                return self._outcome(latest)._replace(fold_scores=tuple(scores), pruned=True)

    def _outcome(self, answer: Any) -> Outcome:
        values = self._values(answer)
        loss = -self._signs[0] * values[0]
        if len(values) == 1:
            return Outcome(loss, values[0])
        if not all(map(math.isfinite, values)):
            raise ValueError(f"the values are {values}")
        return Outcome(loss, values[0], values=values)

    def _values(self, answer: Any) -> tuple[float, ...]:
        if answer is None:
            raise TypeError("the function gave no value")
        is_several = isinstance(answer, tuple | list) or getattr(answer, "ndim", 0) > 0
        values = tuple(map(float, np.ravel(answer) if is_several else [answer]))
        if len(values) == len(self._signs):
            return values
        if len(values) == 1 and not math.isfinite(values[0]):
            raise ValueError(f"the value is {values[0]}")
        raise WrongNumberOfValues(
            f"The function gave {len(values)} value(s), and direction names {len(self._signs)}. "
            'Give one direction for each, such as direction=["minimize", "maximize"].'
        )


def _takes_one_dict(function: Callable[..., Any], names: Collection[str]) -> bool:
    with suppress(ValueError):  # some built-in functions have no signature
        first = next(iter(signature_of(function).parameters.values()), None)
        return (
            first is not None
            and first.name not in names
            and first.kind is not first.VAR_KEYWORD
            and first.default is first.empty
        )
    return False


def _check_arguments(function: Callable[..., Any], names: Collection[str], takes_one_dict: bool) -> None:
    """Otherwise every trial would fail."""
    try:
        signature = signature_of(function, follow_wrapped=False)
    except ValueError:
        return
    try:
        if takes_one_dict:
            signature.bind({})
        else:
            signature.bind(**dict.fromkeys(names))
    except TypeError:
        raise InputError(
            f"The space has {listing(names)}, and the function takes ({listing(signature.parameters)}). "
            "Name its arguments as the space does, or let it take one dict."
        ) from None
