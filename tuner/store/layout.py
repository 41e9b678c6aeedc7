"""Where a store keeps its studies: `studies/NAME/VERSION/`. Light to import, for `list` and `show`."""

import hashlib
import json
import os
import re
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

lazy from filelock import FileLock, Timeout

from tuner.errors import InputError, TunerError, suggest
from tuner.results import FORMAT, Header, Result
from tuner.store.migration import header_from_format_1, result_from_format_1

READABLE_FORMATS = (1, 2)
DEFAULT_STORE = "mlruns"
NAME = re.compile(r"\w(?:[\w. +-]{0,78}\w)?")
NAME_RULE = "use up to 80 letters, digits, spaces and . _ + -, with a letter or digit at each end"

Record = dict[str, Any]


def check_name(name: str, place: str) -> None:
    if not NAME.fullmatch(name):
        raise InputError(f"{place}: {name!r} cannot be a name; {NAME_RULE}.")


def name_from(text: str) -> str:
    """A usable name made from a file's stem or a class's path."""
    return re.sub(r"[^\w.+]+", "-", text)[:80].strip("-.+") or "study"


def digest(value: Any, length: int = 12) -> str:
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:length]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file that becomes `path` only once it is whole."""
    scratch = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        scratch.unlink(missing_ok=True)


def write_record(path: Path, record: Record) -> None:
    with replacing(path) as scratch:
        text = json.dumps({"format": FORMAT, **record}, indent=1, ensure_ascii=False, allow_nan=False)
        scratch.write_text(text + "\n", encoding="utf-8")


def read_record(path: Path) -> Record:
    try:
        record = json.loads(path.read_text(encoding="utf-8"))
        version = record["format"]
    except ValueError, KeyError, TypeError:
        raise InputError(f"{path} is damaged, or was not written by bank-tuner.") from None
    check_format(version, path)
    return record


def check_format(version: object, path: Path) -> None:
    if version not in READABLE_FORMATS:
        raise InputError(
            f"{path} has format {version}, and this bank-tuner reads up to {FORMAT}. Upgrade it."
        )


@dataclass(frozen=True)
class Version:
    """One study with one table and one set of settings."""

    store: Store
    study: str
    id: str
    pinned: Result | None = field(default=None, compare=False)  # which a later budget must not replace

    @property
    def label(self) -> str:
        return f"{self.study}@{self.id}"

    @property
    def folder(self) -> Path:
        return self.store.folder / "studies" / self.study / self.id

    @property
    def journal_path(self) -> Path:
        return self.folder / "journal.jsonl"

    @property
    def report_path(self) -> Path:
        return self.folder / "report.html"

    @property
    def model_folder(self) -> Path:
        """The winner as an MLflow model."""
        return self.folder / "model"

    @property
    def fits_folder(self) -> Path:
        """Shared by the study's versions."""
        return self.folder.parent / "fits"

    @cached_property
    def header(self) -> Header:
        """What was fixed when it began: the settings, the features, the libraries."""
        return _read_typed(self.folder / "study.json", Header.model_validate, header_from_format_1)

    def begin(self, header: Header) -> None:
        """Make this the version that the study's name means. Its table may have moved since it first ran."""
        path, created = self.folder / "study.json", time.time()
        with suppress(FileNotFoundError, InputError):
            created = read_record(path).get("created", created)
        write_record(path, header.model_dump(mode="json") | {"created": created})
        write_record(self.folder.parent / "newest.json", {"version": self.id})

    def result_if_finished(self) -> Result | None:
        path = self.folder / "result.json"
        if self.pinned or not path.exists():
            return self.pinned
        return _read_typed(path, Result.model_validate, result_from_format_1)

    def result_if_whole(self) -> Result | None:
        """For a run, which makes a damaged result again."""
        with suppress(InputError):
            return self.result_if_finished()
        return None

    def result(self) -> Result:
        if (result := self.result_if_finished()) is None:
            finished = [other.label for other in self.store.versions(self.study) if other.result_if_whole()]
            earlier = f" Finished versions: {', '.join(finished)}." if finished else ""
            raise InputError(f"Study {self.study!r} has not finished. Run it again to resume it.{earlier}")
        return result

    def finish(self, result: Result) -> None:
        # These described the result before.
        self.report_path.unlink(missing_ok=True)
        shutil.rmtree(self.model_folder, ignore_errors=True)
        write_record(self.folder / "result.json", result.model_dump(mode="json"))


def _read_typed[Typed](
    path: Path, current: Callable[[Record], Typed], migrate: Callable[[Record], Typed]
) -> Typed:
    record = read_record(path)
    try:
        return current(record) if record["format"] == FORMAT else migrate(record)
    except ValueError, KeyError, TypeError:
        raise InputError(f"{path} is damaged, or was not written by bank-tuner.") from None


@dataclass(frozen=True)
class Store:
    folder: Path

    @classmethod
    def at(cls, folder: str | os.PathLike[str] | None) -> Store:
        path = Path(folder or DEFAULT_STORE).expanduser().resolve()
        if path.is_file():
            raise InputError(f"The store must be a folder, and {path} is a file.")
        return cls(path)

    @property
    def database(self) -> Path:
        return self.folder / "mlflow.db"

    def studies(self) -> list[str]:
        """Names, the most recently run first."""
        pointers = sorted(self.folder.glob("studies/*/newest.json"), key=lambda path: -path.stat().st_mtime)
        return [pointer.parent.name for pointer in pointers]

    def versions(self, study: str) -> list[Version]:
        headers = (self.folder / "studies" / study).glob("*/study.json")
        found = [Version(self, study, header.parent.name) for header in headers]
        return sorted(found, key=lambda version: -version.header.created)

    def find(self, reference: str) -> Version:
        """`NAME` means the version that was run last; `NAME@VERSION` any."""
        study, _, wanted = reference.partition("@")
        if study not in self.studies():
            advice = suggest(study, self.studies()) or "Run one first, or name the store with --store."
            raise InputError(f"The store {self.folder} has no study {study!r}. {advice}")
        wanted = wanted or read_record(self.folder / "studies" / study / "newest.json")["version"]
        versions = {version.id: version for version in self.versions(study)}
        if wanted not in versions:
            raise InputError(f"Study {study!r} has no version {wanted!r}. {suggest(wanted, versions)}")
        return versions[wanted]

    @contextmanager
    def locked(self, study: str) -> Iterator[None]:
        """The system lifts this lock when its process dies, however it dies."""
        check_name(study, "name")
        folder = self.folder / "studies" / study
        folder.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(folder / "lock").acquire(timeout=1)
        except Timeout:
            raise StudyBusy(f"Another process is running study {study!r} in {self.folder}.") from None
        with held:
            for leftover in list(folder.rglob(".*.partial")):  # of a killed process
                if leftover.is_dir():
                    shutil.rmtree(leftover)
                else:
                    leftover.unlink(missing_ok=True)
            yield


class StudyBusy(TunerError):
    """The study's lock is held."""
