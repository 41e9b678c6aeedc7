"""A user's modules: where they are looked for, and the source files that they are made of."""

import ast
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType

from tuner.execution.fingerprint import is_installed

ENOUGH_SOURCE = 300_000  # bytes; following a whole library would delay every start


def find_modules_in(*folders: Path) -> None:
    """Last on the path, so that a user's file never hides a library."""
    for folder in map(str, folders):
        if folder not in sys.path:
            sys.path.append(folder)


def sources_of(module: ModuleType) -> list[Path]:
    """Its own file, then those from the same folder that it imports, also indirectly or inside a function.

    Nothing is imported. The nearest come first, and an installed module is followed only within its package.
    """
    if not (file := getattr(module, "__file__", None)):
        return []
    own = Path(file)
    if own.suffix != ".py":
        return [own]
    top, *below = module.__name__.split(".")
    root = own.parents[len(below) + (own.name == "__init__.py")]
    is_library = top == "tuner" or is_installed(file)
    found = [own]
    for source in found:  # which grows
        package = ".".join(source.parent.relative_to(root).parts)
        for name in _imported_by(source, package):
            if not is_library or name.split(".")[0] == top:
                found += [each for each in files_of(name, root) if each not in found]
        if sum(each.stat().st_size for each in found) > ENOUGH_SOURCE:
            break
    return found


def _imported_by(source: Path, package: str) -> Iterator[str]:
    """The full name of each module that an import may mean."""
    with suppress(SyntaxError, ImportError):  # Python reports these if the import ever runs
        for node in ast.walk(ast.parse(source.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                parent = resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{parent}.{alias.name}" for alias in node.names)


def files_of(name: str, root: Path) -> Iterator[Path]:
    """Those of a module and of the packages above it."""
    place = root
    for part in name.split("."):
        place /= part
        yield from filter(Path.is_file, (place / "__init__.py", Path(f"{place}.py")))
