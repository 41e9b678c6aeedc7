"""A quicker import of scikit-learn, for the commands that fit or load models.

It imports parts of SciPy for a few functions that a command seldom calls, and that is over a quarter of the
command's start-up. So stand-ins take their place meanwhile, and load them on the first call.
"""

import sys
from contextlib import suppress
from importlib import import_module
from types import ModuleType
from typing import Any

POSTPONED = ("scipy.stats", "scipy.integrate", "scipy.interpolate")
THEIR_IMPORTERS = ("sklearn.model_selection", "sklearn.linear_model", "sklearn.covariance")


def import_scikit_learn() -> None:
    absent = [name for name in POSTPONED if name not in sys.modules]
    sys.modules.update({name: _StandIn(name) for name in absent})
    try:
        with suppress(ImportError):  # a release that needs more of them is imported later, in the usual way
            for name in THEIR_IMPORTERS:
                import_module(name)
    finally:
        for name in absent:
            del sys.modules[name]


class _StandIn(ModuleType):
    def __getattr__(self, name: str) -> _Member:
        if name.startswith("__"):
            raise AttributeError(name)
        return _Member(self.__name__, name)


class _Member:
    """A function, class or distribution of a postponed module."""

    def __init__(self, module: str, name: str) -> None:
        self._module = module
        self._name = name

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self._real()(*arguments, **options)

    def __getattr__(self, attribute: str) -> Any:
        return getattr(self._real(), attribute)

    def _real(self) -> Any:
        return getattr(import_module(self._module), self._name)
