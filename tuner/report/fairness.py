"""Whether a comparison of searches is one of their optimizers alone."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from tuner.errors import listing
from tuner.results import Planned


class Setup(NamedTuple):
    """One search, as it was fixed before the run."""

    name: str
    planned: Planned
    budget: tuple[int | None, float | None] | None
    seed: int

    @property
    def conditions(self) -> dict[str, object]:
        """All but the optimizer and its options."""
        planned = self.planned
        return {
            "feature selection": (planned.mask, planned.keep, planned.front),
            "the features offered": planned.features,
            "the space": planned.space,
            "starting points": planned.starts,
            "the recipe": planned.recipe,
            "the budget": self.budget,
            "the seed": self.seed,
            "the model's code": planned.code,
        }


def fairness_notes(searches: Sequence[Setup]) -> list[str]:
    """A sentence for each model that several optimizers searched."""
    by_model = defaultdict(list)
    for search in searches:
        by_model[search.planned.model].append(search)
    notes = [_note(rivals) for rivals in by_model.values() if _has_several_optimizers(rivals)]
    if not notes and _has_several_optimizers(searches):
        return ["The searches differ in their model too, so this is no comparison of optimizers."]
    return notes


def _has_several_optimizers(searches: Sequence[Setup]) -> bool:
    return len({search.planned.optimizer for search in searches}) > 1


def _note(rivals: list[Setup]) -> str:
    names, first = listing(search.name for search in rivals), rivals[0].conditions
    differing = [what for what in first if any(each.conditions[what] != first[what] for each in rivals)]
    if not differing:
        return f"{names} differ in their optimizer alone."
    sentence = f"{names} differ in more than the optimizer: also in {listing(differing)}."
    selecting = [search.name for search in rivals if search.planned.mask]
    if 0 < len(selecting) < len(rivals):
        sentence += f" Features are selected only in {listing(selecting)}; set select_features in each."
    return sentence
