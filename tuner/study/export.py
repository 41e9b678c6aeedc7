"""`tuner export`: a best config as JSON, as a study that runs it again, and as a fitted model."""

import shutil
import tempfile
from pathlib import Path

import tomli_w

from tuner.errors import InputError
from tuner.models.anfis.family import in_original_units
from tuner.models.readable import rules_of
from tuner.space import as_fixed
from tuner.store.exported import MODEL_FOLDER, ExportedModel
from tuner.store.layout import Record, Version, name_from, write_record
from tuner.study.stored import choose_entry, fit_entry
from tuner.tracking.pyfunc import save_mlflow_model

FILES = ("config.json", "study.toml", "model", "model.fis", "rules.txt")


def export(version: Version, out: Path, search: str | None = None, force: bool = False) -> list[str]:
    """Write the export whole or not at all, and return what to tell the user."""
    out = out.expanduser().resolve()
    if out.is_file():
        raise InputError(f"{out} is a file; an export needs a folder.")
    if (in_the_way := [name for name in FILES if (out / name).exists()]) and not force:
        raise InputError(f"{out} already holds {', '.join(in_the_way)}. Add --force to replace them.")
    entry, winner = choose_entry(version, search), version.result()["winner"]
    exported = fit_entry(version, entry)
    notes = []
    if search is None and entry["name"] != winner:
        notes.append(f"The winner, {winner}, uses no features; {entry['name']} is the best model that does.")
    elif search is None and entry["kind"] == "baseline":
        notes.append(f"The winner is the untuned {winner} baseline. To export a search, add --search NAME.")

    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out, prefix=".partial-") as scratch:
        draft = Path(scratch)
        notes += _write(draft, version, entry, exported)
        for name in in_the_way:
            shutil.move(out / name, draft / f"replaced-{name}")
        written = [name for name in FILES if (draft / name).exists()]
        for name in written:
            (draft / name).rename(out / name)
    return [*notes, f"Exported {entry['name']} to {out}: {', '.join(written)}."]


def _write(folder: Path, version: Version, entry: Record, exported: ExportedModel) -> list[str]:
    write_record(folder / "config.json", exported.config)
    (folder / "study.toml").write_text(_fixed_study(version, entry), encoding="utf-8")
    exported.save(folder / MODEL_FOLDER.name)
    save_mlflow_model(folder / MODEL_FOLDER.name, folder / "model")
    target = exported.config["target"]
    if rules := rules_of(exported.pipeline, target):
        (folder / "rules.txt").write_text("\n".join(rules) + "\n", encoding="utf-8")
    if entry["model"] == "anfis":
        try:
            names = list(exported.pipeline[0].get_feature_names_out())
            in_original_units(exported.pipeline).to_fis(folder / "model.fis", names, target)
        except InputError as reason:
            return [f"No model.fis: {reason}"]
    return []


def _fixed_study(version: Version, entry: Record) -> str:
    header, data = version.header, version.result()["origin"]
    search = {"name": entry["name"], "model": entry["model"], "optimizer": "grid", "select_features": False}
    search |= {"features": entry["features"], "space": _without_nulls(as_fixed(entry["params"]))}
    study = {
        "name": name_from(f"{version.study[:40]}-{entry['name']}"),
        "seed": header["seed"],
        "baselines": [],
    }
    study |= {
        "data": data,
        "validation": {"metric": header["metric"], **header["validation"]},
        "search": [search],
    }
    remarks = [
        f"The best config of {entry['name']} in {version.label}, fixed.",
        "It was chosen on these rows, so its score on them flatters. Quote the estimate in config.json.",
        *["Pass the table with --data."] * (not {"path", "builtin"} & set(data)),
    ]
    return "".join(f"# {remark}\n" for remark in remarks) + tomli_w.dumps(study)


def _without_nulls(space: Record) -> Record:
    return {name: "none" if value is None else value for name, value in space.items()}
