"""cloudpickle, for a script's or notebook's code that has lazy imports or annotations that never resolve."""

import io
from operator import getitem
from types import FunctionType, LazyImportType
from typing import Any

import cloudpickle


def dumps(thing: Any) -> bytes:
    stream = io.BytesIO()
    Pickler(stream).dump(thing)
    return stream.getvalue()


class Pickler(cloudpickle.Pickler):
    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, LazyImportType):
            return getitem, ([thing.resolve()], 0)  # it loads as what it imports
        try:
            return super().reducer_override(thing)
        except NameError:  # an annotation names what only a type checker imports
            if not isinstance(thing, FunctionType):
                raise
            return super().reducer_override(_without_annotations(thing))


def _without_annotations(function: FunctionType) -> FunctionType:
    copy = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    for name in ("__name__", "__qualname__", "__defaults__", "__kwdefaults__", "__dict__"):
        setattr(copy, name, getattr(function, name))
    return copy
