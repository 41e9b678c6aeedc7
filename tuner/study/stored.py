"""The fitted models of a stored version."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from tuner.data.dataset import Dataset
from tuner.data.row_schema import RowSchema
from tuner.errors import InputError, listing
from tuner.evaluation.summary import choose_winner
from tuner.execution.attempts import numerical_work
from tuner.models.families import FAMILIES, find_family
from tuner.models.family import Family
from tuner.models.users import IN_MEMORY
from tuner.results import Entry, Header, Recipe, Result
from tuner.selection.fitted import fit_recipe
from tuner.serving.files import installed_version
from tuner.serving.model import ExportConfig, ExportedModel, ModelFacts
from tuner.serving.profile import spread_of
from tuner.serving.requirements import Needs, needs_of
from tuner.serving.seen import seen_marks
from tuner.store.layout import Version
from tuner.store.migration import rows_from_format_1
from tuner.store.snapshot import load_dataset


def choose_entry(header: Header, result: Result, name: str | None = None, size: int | None = None) -> Entry:
    """The named entry; by default the winner, or the best one that is a model of the features.

    With `size`, the entry is its front's model of that many features.
    """
    if name is not None:
        entry = result.entry(name)
        if entry.recipe is None:
            raise InputError(f"{name} has no model: {entry.error or 'it only repeats the past'}.")
        return entry if size is None else _from_front(entry, size)
    models = [entry for entry in result.entries if _is_a_model(entry) and (size is None or entry.front)]
    winner = next((entry for entry in models if entry.name == result.winner), None)
    blend = next((entry for entry in models if entry.kind == "blend"), None)
    best = winner or blend or choose_winner(models, -1 if header.lower_is_better else 1)
    if best is None:
        lacking = "no finished model" if size is None else "no front. Set front = true in a search"
        raise InputError(f"Study {result.study!r} has {lacking}.")
    return best if size is None else _from_front(best, size)


def _is_a_model(entry: Entry) -> bool:
    return entry.recipe is not None and (entry.model not in FAMILIES or FAMILIES[entry.model].uses_features)


def _from_front(entry: Entry, size: int) -> Entry:
    point = next((point for point in entry.front if point.size == size), None)
    if point is None:
        sizes = listing((point.size for point in entry.front), most=40)
        cause = f"Its front has these sizes: {sizes}." if sizes else "Set front = true in that search."
        raise InputError(f"{entry.name} has no model of {size} features. {cause}")
    own = {key: getattr(point, key) for key in ("features", "params", "estimate", "recipe")}
    return entry.model_copy(update=own | {"metrics": {}})


@dataclass(frozen=True)
class Refitter:
    """Fits a result's entries on all rows. The seed makes that repeatable."""

    header: Header
    result: Result
    dataset: Dataset
    given: Mapping[str, Family] = field(default_factory=dict)  # the families of estimator objects

    @classmethod
    def of(cls, version: Version, given: Mapping[str, Family] | None = None) -> Refitter:
        return cls(version.header, version.result(), load_dataset(version), given or {})

    def families(self, entry: Entry) -> dict[str, Family]:
        """Those of an entry's members, by model."""
        models = dict.fromkeys(member.model for member in _recipe(entry).members)
        if gone := [name for name in models if name.startswith(IN_MEMORY) and name not in self.given]:
            raise InputError(
                f"{entry.name} was given {listing(gone)} from Python, which a store cannot keep. "
                "Call tuner.run again with the same study: it resumes at once, and its result has the model."
            )
        return {name: self.given.get(name) or find_family(name, self.dataset.task) for name in models}

    def fit(self, entry: Entry) -> tuple[ExportedModel, Needs]:
        dataset, header, families = self.dataset, self.header, self.families(entry)
        self._require_the_tested_code(entry, families)
        recipe = self._recipe_for_today(_recipe(entry), families)
        with numerical_work():
            fitted = fit_recipe(recipe, dataset, header.seed, families)
        libraries = [name for family in families.values() for name in family.libraries]
        needs = needs_of(fitted.members, libraries, any(family.is_users for family in families.values()))
        used = {name for member in recipe.members for name in member.features}
        features = dataset.features[[name for name in dataset.names if name in used]]

        copied: dict[str, Any] = {
            **self.result.model_dump(include={"study", "version", "task", "target", "classes", "metric"}),
            **entry.model_dump(include={"model", "params", "features", "estimate", "metrics"}),
        }
        ours = {name: installed_version(name) or "" for name in ("bank-tuner", "python")}
        config = ExportConfig(
            **copied,
            search=entry.name,
            recipe=recipe,
            trained_on=header.data,
            libraries=ours | needs.libraries,
        )
        target = dataset.target(np.arange(len(dataset)))
        facts = ModelFacts(
            config=config,
            rows=self._row_schema().only(list(features)),
            dataset=dataset.facts,
            validation=header.validation,
            target_units=(target.offset, target.scale),
            profile={str(name): spread_of(column) for name, column in features.items()},
        )
        return ExportedModel(facts, fitted, seen_marks(features, dataset.about, facts.rows.settings)), needs

    def _require_the_tested_code(self, entry: Entry, families: Mapping[str, Family]) -> None:
        if self._is_format_1:
            return
        for member in _recipe(entry).members:
            family, tested = families[member.model], self.header.entries[member.search].code
            if family.is_users and family.code_fingerprint() != tested:
                raise InputError(
                    f"The code of {member.model} has changed since study {self.result.study!r} ran, so its "
                    "estimate is of another model. Run the study again, or restore the code."
                )

    @property
    def _is_format_1(self) -> bool:
        return (self.header.rows or {}).get("format") == 1

    def _recipe_for_today(self, recipe: Recipe, families: Mapping[str, Family]) -> Recipe:
        if not self._is_format_1:
            return recipe
        [member] = recipe.members
        params = families[member.model].from_format_1(member.params)
        return Recipe(members=[member.model_copy(update={"params": params})])

    def _row_schema(self) -> RowSchema:
        if not self._is_format_1:
            return _for_later_tables(RowSchema.model_validate(self.header.rows))
        features = self.dataset.features
        categorical = [name for name in features if features[name].dtype == "category"]
        return RowSchema.from_format_1(rows_from_format_1(self.header, list(features), categorical))


def _for_later_tables(schema: RowSchema) -> RowSchema:
    """Without the date through which events were known, and without the author's folders."""
    changed: dict[str, Any] = {"known_through": None}
    if (events := schema.settings.events) is not None:
        any_date = {name: condition for name, condition in events.filter.items() if name != events.date}
        name = Path(events.path).name if events.path else None
        changed["events"] = events.model_copy(update={"path": name, "filter": any_date})
    return schema.model_copy(update={"settings": schema.settings.model_copy(update=changed)})


def _recipe(entry: Entry) -> Recipe:
    assert entry.recipe is not None, "choose_entry gives only models"
    return entry.recipe
