"""The answers of a study's finished fits, so that a resumed or extended study does not fit them again.

A file's name says what was fitted, so all versions of a study share them. One that is absent or damaged
is only computed again.
"""

from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from tuner.models.folds import Outputs


class Fits:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(exist_ok=True)

    def get(self, key: str) -> Outputs | None:
        try:
            with np.load(self._path(key)) as arrays:
                return Outputs(arrays["prediction"], arrays.get("scores"))
        except OSError, ValueError, KeyError, EOFError, BadZipFile:
            return None

    def put(self, key: str, outputs: Outputs) -> None:
        arrays = {name: values for name, values in outputs._asdict().items() if values is not None}
        try:
            np.savez(self._path(key), **arrays)
        except OSError as error:
            error.filename = str(self._path(key))
            raise

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}.npz"
