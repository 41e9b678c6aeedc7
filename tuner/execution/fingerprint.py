"""Fingerprints of a user's function: of the code that it runs, and of the values that this code names."""

import hashlib
import inspect
import os
import sysconfig
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from numbers import Number
from pathlib import Path
from types import CodeType, FunctionType, LazyImportType, MethodType, ModuleType
from typing import Any, NamedTuple

lazy import joblib

STANDARD_LIBRARY = sysconfig.get_path("stdlib")
PACKAGE_FOLDERS = {"site-packages", "dist-packages"}


class Fingerprint(NamedTuple):
    code: str  # with a partial's arguments, and whatever of the user's own it calls
    values: str  # the numbers, text and arrays among its globals, closures, defaults and attributes


def fingerprint_of(function: Callable[..., Any]) -> Fingerprint:
    """Neither sees the data in files, lists or dicts: a function may well be filling those itself."""
    walk = _Walk()
    walk.visit(function)
    return Fingerprint(_digest(walk.code), _digest(walk.values))


def data_marks(function: Callable[..., Any]) -> set[str]:
    """A hash of each list and dict that the function's code names, and of each file that it names."""
    walk = _Walk()
    walk.visit(function)
    marks = set()
    for container in walk.containers:
        with suppress(Exception):  # it holds something that cannot be pickled
            marks.add(_digest([joblib.hash(container)]))
    for path in _files_among(walk.texts):
        with suppress(OSError), path.open("rb") as file:
            marks.add(_digest([hashlib.file_digest(file, "sha256").digest()]))
    return marks


def _files_among(texts: set[str]) -> set[Path]:
    """Those that a text names, alone or within a folder that another names."""
    folders = {os.curdir, *filter(os.path.isdir, texts)}
    paths = (Path(folder, text) for folder in folders for text in texts)
    return {path for path in paths if path.is_file()}


def _digest(parts: list[Any]) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


class _Walk:
    def __init__(self) -> None:
        self.code: list[Any] = []
        self.values: list[Any] = []
        self.containers: list[Any] = []
        self.texts: set[str] = set()  # any of which may be a path
        self._visited: dict[int, Any] = {}  # holds each object, so that no other can take its id

    def visit(self, function: Callable[..., Any]) -> None:
        waiting: list[Any] = [function]
        while waiting:
            thing = waiting.pop()
            self._note_texts([thing])
            if (value := _value_of(thing)) is not None:
                self.values.append(value)
            elif id(thing) not in self._visited:
                self._visited[id(thing)] = thing
                waiting += self._parts(thing)

    def _note_texts(self, things: Iterable[Any]) -> None:
        self.texts.update(str(thing) for thing in things if isinstance(thing, str | Path))

    def _parts(self, thing: Any) -> list[Any]:
        """Note the code of `thing`, and give what it leads to."""
        if isinstance(thing, partial):
            arguments = [*enumerate(thing.args), *sorted(thing.keywords.items())]
            self.code.append([(name, _value_of(value)) for name, value in arguments])
            return [thing.func, *(value for _, value in arguments)]
        if isinstance(thing, dict):
            self.containers.append(thing)
            self._note_texts(thing.values())
            return list(filter(callable, thing.values()))
        if isinstance(thing, list | tuple):
            self.containers.append(thing)
            return list(filter(callable, thing))
        if isinstance(thing, MethodType):
            return [thing.__func__, thing.__self__]
        if isinstance(thing, property):
            return [thing.fget]
        if isinstance(thing, FunctionType) and not is_installed(thing.__code__.co_filename):
            self.code.append(_instructions(thing.__code__))
            self._note_texts(thing.__code__.co_consts)
            return list(_named_by(thing))
        if isinstance(thing, type) and _is_users(inspect.getmodule(thing)):
            return [*thing.__bases__, *filter(_is_method, vars(thing).values())]
        if _is_users(inspect.getmodule(type(thing))):
            return [type(thing), *getattr(thing, "__dict__", {}).values()]
        if isinstance(thing, FunctionType | type) or inspect.isbuiltin(thing):
            self.code.append(thing.__qualname__)
        return [thing.__wrapped__] if callable(thing) and hasattr(thing, "__wrapped__") else []


def _instructions(code: CodeType) -> list[Any]:
    """Without comments and line numbers, so that only a change in what it does counts."""
    constants = [
        _instructions(each) if isinstance(each, CodeType) else _text_of(each) for each in code.co_consts
    ]
    return [code.co_code.hex(), code.co_names, code.co_varnames, constants]


def _text_of(constant: Any) -> str:
    """A set's order differs between processes."""
    return repr(sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant)


def _named_by(function: FunctionType) -> Iterator[Any]:
    names = list(_names_in(function.__code__))
    named = list(_values_in(function.__globals__, names))
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not yet assigned
            named.append(cell.cell_contents)
    for thing in [*named, *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]:
        if not isinstance(thing, ModuleType):
            yield thing
        elif _is_users(thing):
            yield from _values_in(vars(thing), names)


def _values_in(namespace: dict[str, Any], names: list[str]) -> Iterator[Any]:
    """A lazy import counts as what it imports, whether or not it has been used yet."""
    for value in (namespace[name] for name in names if name in namespace):
        with suppress(ImportError):
            yield value.resolve() if isinstance(value, LazyImportType) else value


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def is_installed(file: str | Path) -> bool:
    """Whether it is Python's own, or an installed package's."""
    return Path(file).is_relative_to(STANDARD_LIBRARY) or not PACKAGE_FOLDERS.isdisjoint(Path(file).parts)


def _is_users(module: ModuleType | None) -> bool:
    if module is None:
        return False
    path = getattr(module, "__file__", None)
    return module.__name__ == "__main__" or (path is not None and not is_installed(path))


def _is_method(member: Any) -> bool:
    return isinstance(member, FunctionType | staticmethod | classmethod | property)


def _value_of(thing: Any) -> str | None:
    """None for what is not plain data."""
    if thing is None or isinstance(thing, Number | str | bytes):
        return repr(thing)
    if isinstance(thing, tuple):
        parts = [_value_of(part) for part in thing]
        return None if None in parts else repr(parts)
    if hasattr(type(thing), "__array__"):
        with suppress(Exception):  # it holds something that cannot be pickled
            return joblib.hash(thing)
    return None
