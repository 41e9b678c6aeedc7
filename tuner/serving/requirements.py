"""What a model needs wherever it is served: libraries to pin, and the user's own modules to ship."""

import dis
import io
import json
import sys
from functools import cache
from importlib.metadata import distribution, packages_distributions
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from sklearn.pipeline import Pipeline

from tuner.execution.fingerprint import is_installed
from tuner.execution.pickling import Pickler
from tuner.models.families import FAMILIES
from tuner.serving.files import installed_version

# What reading a table, loading a model and serving it import, whatever the model.
ALWAYS = (
    *("mlflow", "cloudpickle", "skops", "numpy", "pandas", "pyarrow", "pydantic"),
    *("scikit-learn", "scipy", "threadpoolctl", "beautifulsoup4"),
)
KNOWN_PACKAGES = ("tuner", "sklearn", "numpy", "scipy", "pandas", "pydantic", "cloudpickle", "__main__")


class Needs(NamedTuple):
    libraries: dict[str, str]  # with their releases
    own_code: list[Path]  # the user's modules and packages


def needs_of(members: list[Pipeline], libraries: list[str], by_users: bool) -> Needs:
    """`libraries` are those that the members' families name. A user's model is searched for the rest."""
    held = _held_by(members) if by_users else []
    names, own_code = [*ALWAYS, *libraries, *_libraries_of_our_estimators(held)], []
    waiting, visited = set().union(*map(_packages_of, held)), set(KNOWN_PACKAGES)
    while waiting := waiting - visited - sys.stdlib_module_names:
        visited.add(package := min(waiting))
        if (place := _place_of(package)) is None:
            continue
        distributions = _distributions().get(package, []) if is_installed(place) else None
        if distributions is not None and not any(map(_is_in_no_registry, distributions)):
            names += distributions
        else:
            own_code.append(place)
            waiting |= _packages_used_by(package, place)
    pinned = {name: release for name in names if (release := installed_version(name))}
    return Needs(pinned, own_code)


def _held_by(value: Any) -> list[Any]:
    """Every class, function, module and piece of code that pickling the value meets."""
    found = {}

    class Noting(Pickler):
        def reducer_override(self, held: Any) -> Any:
            defined = _definition(held)
            found[id(defined)] = defined
            return super().reducer_override(held)

    Noting(io.BytesIO()).dump(value)
    return list(found.values())


def _definition(value: Any) -> Any:
    return value if isinstance(value, type | FunctionType | ModuleType | CodeType) else type(value)


def _libraries_of_our_estimators(held: list[Any]) -> list[str]:
    """A user's model may wrap one."""
    types = {f"{each.__module__}.{each.__name__}" for each in held if isinstance(each, type)}
    ours = {name for name in types if name.startswith("tuner.")}
    families = (family for family in FAMILIES.values() if ours & set(family.trusted_types))
    return [library for family in families for library in family.libraries]


def _packages_of(defined: Any) -> set[str]:
    if isinstance(defined, CodeType):
        return _imported_by(defined)
    name = defined.__name__ if isinstance(defined, ModuleType) else str(defined.__module__)
    return {name.split(".")[0]}


def _packages_used_by(package: str, place: Path) -> set[str]:
    """What its modules import, also inside a function that has not run."""
    modules = [module for name, module in list(sys.modules.items()) if name.split(".")[0] == package]
    files = {place, place / "__init__.py", *(Path(getattr(each, "__file__", None) or "") for each in modules)}
    sources = (file for file in files if file.suffix == ".py" and file.is_file())
    return set().union(*(_imported_by(compile(file.read_bytes(), file, "exec")) for file in sources))


def _imported_by(code: CodeType) -> set[str]:
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    absolute = {
        step.argval.split(".")[0]
        for level, step in zip(steps, steps[2:], strict=False)
        if step.opname == "IMPORT_NAME" and level.argval == 0
    }
    return absolute.union(*(_imported_by(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def _place_of(package: str) -> Path | None:
    """Its folder, or its one file."""
    try:
        spec = find_spec(package)
    except ValueError:  # it was made in memory
        return None
    if spec and spec.submodule_search_locations:
        return Path(next(iter(spec.submodule_search_locations)))
    return Path(spec.origin) if spec and spec.origin and spec.has_location else None


def _is_in_no_registry(name: str) -> bool:
    """Whether it is pure Python that was installed from a folder or a repository, so that no pin finds it."""
    found = distribution(name)
    origin = json.loads(found.read_text("direct_url.json") or "{}")
    is_pure = "Root-Is-Purelib: true" in (found.read_text("WHEEL") or "")
    is_condas = (found.read_text("INSTALLER") or "").strip() == "conda"  # which builds everything in a folder
    return ("dir_info" in origin or "vcs_info" in origin) and is_pure and not is_condas


@cache
def _distributions() -> dict[str, list[str]]:
    return dict(packages_distributions())
