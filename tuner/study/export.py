"""`tuner export`: an entry as JSON, as a study that runs it again, and as a fitted model."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from tuner.errors import InputError
from tuner.models.family import Family
from tuner.models.users import IN_MEMORY
from tuner.results import Entry
from tuner.serving.mlflow_model import save_mlflow_model
from tuner.serving.model import ExportedModel
from tuner.store.layout import Version, write_record
from tuner.study.export_folder import CONFIG, checksums, put_in_place, replaceable_files
from tuner.study.fixed_study import fixed_study
from tuner.study.stored import Refitter, choose_entry
lazy from tuner.tracking import registry


def export(
    version: Version,
    out: Path,
    search: str | None = None,
    force: bool = False,
    *,
    features: int | None = None,
    register: str | None = None,
    given: Mapping[str, Family] | None = None,
) -> list[str]:
    """Write the export, and return what to tell the user. `given` holds the families of estimator objects."""
    if register is not None:
        registry.check_name(register)
    out = out.expanduser().resolve()
    old_files = replaceable_files(out, force)
    refitter = Refitter.of(version, given)
    entry = choose_entry(refitter.header, refitter.result, search, features)
    model, needs = refitter.fit(entry)
    notes = _about_the_choice(entry, refitter.result.winner) if search is None and features is None else []

    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out, prefix=".partial-") as scratch:
        draft, families = Path(scratch), refitter.families(entry)
        in_memory = any(name.startswith(IN_MEMORY) for name in families)
        save_mlflow_model(model, needs, draft / "model", pickled=in_memory)
        (draft / "study.toml").write_text(fixed_study(refitter.header, refitter.result, entry, out), "utf-8")
        notes += _write_readable(model, families, draft)
        write_record(draft / CONFIG, model.config.model_dump(mode="json") | {"files": checksums(draft)})
        written = sorted(path.name for path in draft.iterdir())
        put_in_place(draft, out, old_files)
    notes.append(f"Exported {entry.name} to {out}: {', '.join(written)}.")
    if register is not None:
        uri = registry.register(version, out / "model", register, entry.name)
        notes.append(f"Registered it in MLflow as {uri}.")
    return notes


def _about_the_choice(entry: Entry, winner: str | None) -> list[str]:
    if entry.name != winner:
        return [f"The winner, {winner}, uses no features; {entry.name} is the best model that does."]
    if entry.kind == "baseline":
        return [f"The winner is the untuned {winner} baseline. To export a search, add --search NAME."]
    return []


def _write_readable(model: ExportedModel, families: Mapping[str, Family], folder: Path) -> list[str]:
    """The rules and other files of a lone model. Returns why one could not be written."""
    config = model.config
    if len(config.recipe.members) > 1:
        return []
    [family], [pipeline] = families.values(), model.fitted.members
    if rules := family.rules(pipeline, config.target, config.classes):
        (folder / "rules.txt").write_text("\n".join(rules) + "\n", encoding="utf-8")
    try:
        for name, text in family.extra_files(pipeline, config.target).items():
            (folder / name).write_text(text, encoding="utf-8")
    except InputError as reason:
        return [str(reason)]
    return []
