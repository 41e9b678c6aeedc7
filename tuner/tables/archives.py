"""The table inside a .zip, .gz, .bz2 or .xz file."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZipFile

from tuner.errors import InputError, listing
from tuner.tables.table import check_size

COMPRESSIONS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
ARCHIVE_SUFFIXES = {".zip", *COMPRESSIONS}
CHUNK = 1 << 20
# What publishers and operating systems pack beside a table.
ENCLOSURE = re.compile(r"^(?:\.|metadata|read_?me|licen[sc]e)|metadata\.\w+$|\.(?:pdf|docx?|md|names)$", re.I)


@contextmanager
def unpacked(path: Path, sheet: str | int | None) -> Iterator[tuple[Path, str | int | None]]:
    """A temporary copy of the table inside, and `sheet` unless that named the table's file."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        try:
            if path.suffix.lower() == ".zip":
                archive = stack.enter_context(ZipFile(path))
                name, sheet = _choose_file(archive, sheet)
                packed = stack.enter_context(archive.open(name))
            else:
                name, packed = path.stem, stack.enter_context(COMPRESSIONS[path.suffix.lower()].open(path))
            inner = folder / f"table{PurePosixPath(name).suffix}"
            if inner.suffix.lower() in (*ARCHIVE_SUFFIXES, ".tar"):
                raise InputError(f"It holds another archive, {name}. Unpack that first.")
            with inner.open("wb") as file:
                while chunk := packed.read(CHUNK):
                    file.write(chunk)
                    check_size(bytes=file.tell())
        except (EOFError, RuntimeError, zlib.error, lzma.LZMAError) as error:  # RuntimeError: a password
            raise InputError(f"It cannot be unpacked ({error}).") from None
        yield inner, sheet


def _choose_file(archive: ZipFile, sheet: str | int | None) -> tuple[str, str | int | None]:
    files = [PurePosixPath(entry.filename) for entry in archive.infolist() if not entry.is_dir()]
    for file in files:
        if str(sheet) in (str(file), file.name):
            return str(file), None
    tables = [file for file in files if not ENCLOSURE.search(file.name)] or files
    if not tables:
        raise InputError("It is empty.")
    if len(tables) > 1:
        raise InputError(f"It holds several files: {listing(tables)}. Set sheet to the name of one.")
    return str(tables[0]), sheet
