"""What an optimizer must do, and what it may say about itself."""

from collections.abc import Sequence
from typing import Any, Protocol, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from tuner.space import Space

Losses = Sequence[Any]  # a float for each point, or a tuple of them where there are several objectives


class Optimizer(Protocol):
    """The same seed and losses give the same points, whatever the budget or the number of workers.

    A class is built as `Class(space, seed, starts)`, once the starts have been tried. It may also have:

    - `tell_starts(losses)`, to hear what they gave. Asking for them again does the same, at no cost.
    - `Options`, a subclass of the `Options` below. It is then built with `options=` too.
    - `several_objectives = True`. With more than one it is built with `objectives=`, their number.
    - `exhaustive = True`, if it tries a fixed list of points to the end.
    """

    def ask(self) -> Sequence[np.ndarray]:
        """The next batch of points; empty when there are no more."""

    def tell(self, losses: Losses) -> None:
        """The last batch's losses in the order asked; infinite for a failure."""


class Options(BaseModel):
    """An optimizer's settings, checked before the search starts."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def check(self, space: Space, objectives: int, place: str) -> None:
        """Raise an `InputError` if the optimizer cannot search this space with these settings."""

    def for_budget(self, trials: int | None) -> Self:
        """With whatever follows the budget written in."""
        return self
