"""Loads this model with the installed bank-tuner, or else with the copy beside this file."""

import atexit
import shutil
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path


def _load_pyfunc(data):
    if find_spec("tuner") is None:
        folder = tempfile.mkdtemp(prefix="bank-tuner-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        shutil.unpack_archive(Path(data).parents[1] / "code" / "tuner.zip", folder)
        sys.path.append(folder)
    from tuner.serving import pyfunc

    return pyfunc._load_pyfunc(data)
