"""A quicker start for the command: some libraries' heavy imports become lazy.

scikit-learn imports much of SciPy for functions that a command seldom calls. Python defers the imports that a
module lists in `__lazy_modules__`, so its modules are given such a list as they load. Python's own switch,
`sys.set_lazy_imports`, would also change what the imports in a user's code do.
"""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

# By importing library. scipy.linalg stays eager, so that its threads are limited with the others.
POSTPONED = {
    "sklearn": {
        "scipy",
        "scipy.integrate",
        "scipy.interpolate",
        "scipy.optimize",
        "scipy.optimize._linesearch",
        "scipy.spatial",
        "scipy.spatial.distance",
        "scipy.stats",
        "sklearn.callback._progressbar",
    },
    "pyswarms": {"scipy.spatial"},
    "bs4": {"bs4.css"},
}


def postpone_heavy_imports() -> None:
    sys.meta_path.insert(0, _Finder)


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if _library_of(name) not in POSTPONED:
            return None
        spec = PathFinder.find_spec(name, path, target)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path)
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__lazy_modules__"] = POSTPONED[_library_of(self.name)]
        super().exec_module(module)


def _library_of(module: str) -> str:
    return module.partition(".")[0]
