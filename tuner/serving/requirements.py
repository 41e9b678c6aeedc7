"""What a model needs wherever it is served: libraries to pin, and the user's own modules to ship."""

import io
import sys
import sysconfig
from functools import cache
from importlib.metadata import packages_distributions
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle
from sklearn.pipeline import Pipeline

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
    names, own_code = [*ALWAYS, *libraries], []
    waiting, visited = (_packages_in(members) if by_users else set()), set(KNOWN_PACKAGES)
    while waiting := waiting - visited - sys.stdlib_module_names:
        visited.add(package := min(waiting))
        if (file := getattr(sys.modules.get(package), "__file__", None)) is None:
            continue
        if _is_installed(Path(file)):
            names += _distributions().get(package, [])
        else:
            own_code.append(Path(file).parent if Path(file).stem == "__init__" else Path(file))
            waiting |= _packages_used_by(package)
    pinned = {name: release for name in names if (release := installed_version(name))}
    return Needs(pinned, own_code)


def _packages_in(value: Any) -> set[str]:
    """Those of every class, function and module that pickling the value meets."""
    packages = set()

    class Noting(cloudpickle.Pickler):
        def reducer_override(self, held: Any) -> Any:
            packages.add(_package_of(held))
            return super().reducer_override(held)

    Noting(io.BytesIO()).dump(value)
    return packages


def _packages_used_by(package: str) -> set[str]:
    modules = [module for name, module in list(sys.modules.items()) if name.split(".")[0] == package]
    return {_package_of(value) for module in modules for value in vars(module).values()}


def _package_of(value: Any) -> str:
    if isinstance(value, ModuleType):
        return value.__name__.split(".")[0]
    defined = value if isinstance(value, type | FunctionType) else type(value)
    return str(defined.__module__).split(".")[0]


def _is_installed(file: Path) -> bool:
    return any(part in ("site-packages", "dist-packages") for part in file.parts) or file.is_relative_to(
        sysconfig.get_path("stdlib")
    )


@cache
def _distributions() -> dict[str, list[str]]:
    return dict(packages_distributions())
