"""Replacing an earlier export, and nothing else, in a folder that may hold a user's own files."""

import hashlib
from contextlib import suppress
from pathlib import Path

from tuner.errors import InputError, listing
from tuner.store.layout import read_record

CONFIG = "config.json"
USUAL_NAMES = (CONFIG, "study.toml", "model")
FORMAT_1_MODEL_FILES = (
    *("MLmodel", "conda.yaml", "python_env.yaml", "requirements.txt"),
    *("data/fitted/config.json", "data/fitted/pipeline.skops"),
)


def checksums(folder: Path) -> dict[str, str]:
    """By each file's path within the folder."""
    return {path.relative_to(folder).as_posix(): _checksum(path) for path in _files_in(folder)}


def replaceable_files(out: Path, force: bool) -> set[Path]:
    """The files that an earlier export wrote there and nobody has changed since."""
    if out.is_file():
        raise InputError(f"{out} is a file; an export needs a folder.")
    ours = _earlier_export(out)
    if not ours and (in_the_way := [name for name in USUAL_NAMES if (out / name).exists()]):
        raise _not_ours(out, in_the_way)
    if ours and not force:
        raise InputError(f"{out} already holds an export. Add --force to replace it.")
    return ours


def put_in_place(draft: Path, out: Path, old_files: set[Path]) -> None:
    """Move the draft's files into `out`, or refuse before anything has changed."""
    moves = {path: out / path.relative_to(draft) for path in _files_in(draft)}
    blocked = {place for place in moves.values() if place.exists() or place.is_symlink()} - old_files
    blocked |= {folder for place in moves.values() for folder in place.parents if folder.is_file()}
    if blocked:
        raise _not_ours(out, sorted(place.relative_to(out).as_posix() for place in blocked))
    for stale in old_files - set(moves.values()):
        stale.unlink()
    for path, place in moves.items():
        place.parent.mkdir(parents=True, exist_ok=True)
        path.replace(place)


def _earlier_export(out: Path) -> set[Path]:
    with suppress(InputError, OSError):
        config = read_record(out / CONFIG)
        if {"study", "version", "search"} <= config.keys():
            if config["format"] == 1:
                return _format_1_files(out)
            found = {
                path.relative_to(out).as_posix(): path for path in _files_in(out, config.get("files", {}))
            }
            unchanged = (path for name, path in found.items() if config["files"].get(name) == _checksum(path))
            return {out / CONFIG, *unchanged}
    return set()


def _format_1_files(out: Path) -> set[Path]:
    """Format 1 kept no list of its files."""
    names = [CONFIG, "study.toml", "model.fis", "rules.txt"]
    if (out / "model/data/fitted/pipeline.skops").is_file():
        names += [f"model/{name}" for name in FORMAT_1_MODEL_FILES]
    return {out / name for name in names if (out / name).is_file()}


def _files_in(folder: Path, names: dict[str, str] | None = None) -> list[Path]:
    """All of them, or those of `names` that are there and lie within it."""
    paths = folder.rglob("*") if names is None else (folder / name for name in names)
    return sorted(
        path for path in paths if path.is_file() and path.resolve().is_relative_to(folder.resolve())
    )


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _not_ours(out: Path, names: list[str]) -> InputError:
    return InputError(
        f"{out} holds {listing(names)}, which no export wrote or which has changed since. "
        "--force replaces only an export's own files: move those, or choose another folder."
    )
