"""The `MLmodel` file of a format 1 export names this module as its loader."""

from tuner.serving.pyfunc import _load_pyfunc

__all__ = ["_load_pyfunc"]
