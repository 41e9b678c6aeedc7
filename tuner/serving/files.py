"""A model's own folder: writing it, and reading it in any later release."""

import pickle
import platform
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import PackageNotFoundError
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
lazy import skops.io

from tuner import __version__
from tuner.data.facts import DatasetFacts
from tuner.data.row_schema import RowSchema
from tuner.environment import library_version
from tuner.errors import InputError, listing
from tuner.execution import pickling
from tuner.execution.attempts import describe
from tuner.models.families import FAMILIES, TRUSTED_TYPES
from tuner.results import Member, Recipe
from tuner.selection.fitted import FittedRecipe
from tuner.serving.model import ExportConfig, ExportedModel, ModelFacts
from tuner.serving.profile import example_rows
from tuner.store.layout import Record, read_record, write_record
lazy from tuner.models.labels import LabelledClassifier
lazy from tuner.serving.older_estimators import SavedTree, bring_up_to_date, with_saved_trees

MODEL_FOLDER = Path("model/data/fitted")  # within an export
FACTS, SKOPS, PICKLE, SEEN = "config.json", "pipeline.skops", "pipeline.pickle", "seen.npy"
# A type from one of these is no user's class, so trust is never the remedy when it does not load.
OUR_LIBRARIES = {"tuner", "sklearn", "numpy", "scipy", "builtins", "collections", "functools"}.union(
    *(family.libraries for family in FAMILIES.values())
)
CHECK_ROWS = 8


def save_model(model: ExportedModel, folder: Path, pickled: bool) -> None:
    """skops files load without running foreign code. A pickle is quicker, and can hold a notebook's class."""
    folder.mkdir(parents=True)
    write_record(folder / FACTS, model.facts.model_dump(mode="json") | {"check": _check(model).tolist()})
    np.save(folder / SEEN, model.seen)
    if pickled:
        (folder / PICKLE).write_bytes(pickling.dumps(model.fitted.members))
    else:
        skops.io.dump(model.fitted.members, folder / SKOPS)


def load_model(folder: Path, trust: bool = False) -> ExportedModel:
    """`folder` is an export, the MLflow model in one, or the model's own folder in that."""
    places = (folder / MODEL_FOLDER, folder / MODEL_FOLDER.relative_to("model"), folder)
    own = next((place for place in places if (place / SKOPS).is_file() or (place / PICKLE).is_file()), None)
    if own is None:
        raise InputError(f"{folder} is not an export. Make one with `tuner export STUDY --out DIR`.")
    record = read_record(own / FACTS)
    is_format_1 = record["format"] == 1
    try:
        facts = _facts_from_format_1(record) if is_format_1 else ModelFacts.model_validate(record)
        seen = np.zeros(0, np.uint64) if is_format_1 else np.load(own / SEEN)
    except ValueError, KeyError, TypeError, EOFError, FileNotFoundError:
        raise InputError(f"{own} is damaged. Export the model again.") from None

    config = facts.config
    with _explaining_failure(own, config):
        stored = (
            _load_pickle(own / PICKLE, trust)
            if (own / PICKLE).is_file()
            else _load_skops(own / SKOPS, trust, config)
        )
        members = [_member_from_format_1(stored)] if is_format_1 else stored
        model = ExportedModel(facts, FittedRecipe(config.recipe, members, config.classes), seen)
        must_check = not is_format_1 and _changed_libraries(config)
        if must_check and not np.allclose(_check(model), record["check"], rtol=1e-6, atol=1e-9):
            raise ValueError("it no longer gives the answers that it gave")
    return model


def installed_version(library: str) -> str | None:
    if library in ("python", "bank-tuner"):
        return platform.python_version() if library == "python" else __version__
    try:
        return library_version(library)
    except PackageNotFoundError:
        return None


def _check(model: ExportedModel) -> np.ndarray:
    """Its answers for some invented rows, by which a later release can tell that it still works."""
    prediction, scores = model.outputs(example_rows(model.facts.profile, CHECK_ROWS))
    return prediction if scores is None else scores


def _load_skops(file: Path, trust: bool, config: ExportConfig) -> Any:
    is_current = config.libraries.get("scikit-learn") == installed_version("scikit-learn")
    content = file.read_bytes() if is_current else with_saved_trees(file)
    types = skops.io.get_untrusted_types(data=content)
    unknown = sorted(set(types) - {*TRUSTED_TYPES, f"{SavedTree.__module__}.{SavedTree.__name__}"})
    if unknown and not trust:
        if all(name.split(".")[0] in OUR_LIBRARIES for name in unknown):
            raise TypeError(f"it holds types that this release does not know: {listing(unknown)}")
        raise InputError(
            f"The model holds types that are not on bank-tuner's list: {listing(unknown)}. "
            "Loading them runs their code; add --trust if you trust where the export came from."
        )
    stored = skops.io.loads(content, trusted=types)
    if not is_current:
        bring_up_to_date(stored)
    return stored


def _load_pickle(file: Path, trust: bool) -> Any:
    if not trust:
        raise InputError(
            "The model is a pickle. Loading it runs its code; add --trust if you trust its source."
        )
    return pickle.loads(file.read_bytes())


@contextmanager
def _explaining_failure(folder: Path, config: ExportConfig) -> Iterator[None]:
    """Whatever another release of a library raises, the remedy is the same."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:
        problem = f"The model in {folder} cannot be used here ({describe(error)})."
        again = f"`tuner export {config.study}@{config.version} --search {config.search} --out DIR`"
        if changed := _changed_libraries(config):
            raise InputError(
                f"{problem} It was made with {', '.join(changed)}. Install those releases, or make it "
                f"again with {again} or from the export's study.toml."
            ) from None
        raise InputError(f"{problem} Make it again with {again}.") from None


def _changed_libraries(config: ExportConfig) -> list[str]:
    return [
        f"{library} {made_with} (here {here or 'none'})"
        for library, made_with in config.libraries.items()
        if (here := installed_version(library)) != made_with
    ]


def _facts_from_format_1(record: Record) -> ModelFacts:
    """It has no calibration and no cut-off, so it answers as it did."""
    member = Member(**{key: record[key] for key in ("search", "model", "params", "features")})
    rows = RowSchema.from_format_1(record)
    dataset = DatasetFacts(
        target_name=record["target"],
        classes=record["classes"],
        frequency=rows.settings.frequency,
        horizon=rows.settings.horizon,
    )
    return ModelFacts(
        config=ExportConfig(**record, recipe=Recipe(members=[member])), rows=rows, dataset=dataset
    )


def _member_from_format_1(pipeline: Pipeline) -> Pipeline:
    """Its classifier stood inside a wrapper that gave it the user's labels."""
    if isinstance(last := pipeline[-1], LabelledClassifier):
        return Pipeline([*pipeline.steps[:-1], ("model", last.estimator_)])
    return pipeline
