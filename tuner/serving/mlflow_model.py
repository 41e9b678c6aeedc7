"""An exported model as an MLflow model. It is written here, since importing MLflow takes a second."""

import json
import platform
import shutil
import uuid
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import yaml

from tuner.serving.files import MODEL_FOLDER, save_model
from tuner.serving.model import ExportedModel
from tuner.serving.requirements import Needs
from tuner.serving.signature import example_of, signature_of

LOADER = "bank_tuner_model"
LOADER_CODE = '''"""Loads this model with the installed bank-tuner, or else with the copy beside this file."""

import atexit
import shutil
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path


def _load_pyfunc(data):
    installed = find_spec("tuner")
    if not (installed and installed.origin and Path(installed.origin).with_name("serving").is_dir()):
        folder = tempfile.mkdtemp(prefix="bank-tuner-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        shutil.unpack_archive(Path(data).parents[1] / "code" / "tuner.zip", folder)
        sys.path.insert(0, folder)
    from tuner.serving import pyfunc

    return pyfunc._load_pyfunc(data)
'''


def save_mlflow_model(model: ExportedModel, needs: Needs, folder: Path, pickled: bool) -> None:
    data = MODEL_FOLDER.relative_to("model")
    save_model(model, folder / data, pickled)
    _ship_code(needs, folder / "code")
    _write_environment(needs, folder)

    example = json.loads(example_of(model.facts).to_json(orient="split", index=False, double_precision=15))
    _write(folder / "input_example.json", json.dumps(example))
    _write(folder / "serving_input_example.json", json.dumps({"dataframe_split": example}))
    flavor = {
        "loader_module": LOADER,
        "code": "code",
        "data": data.as_posix(),
        "env": {"conda": "conda.yaml", "virtualenv": "python_env.yaml"},
        "python_version": platform.python_version(),
    }
    description = {
        "flavors": {"python_function": flavor},
        "mlflow_version": needs.libraries["mlflow"],
        "model_uuid": uuid.uuid4().hex,
        "utc_time_created": datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S.%f"),
        "signature": signature_of(model.facts),
        "saved_input_example_info": {
            "artifact_path": "input_example.json",
            "pandas_orient": "split",
            "serving_input_path": "serving_input_example.json",
            "type": "dataframe",
        },
    }
    _write_yaml(folder / "MLmodel", description)


def _ship_code(needs: Needs, folder: Path) -> None:
    """No registry has bank-tuner, so its code travels with the model: as one file, which uploads quickly."""
    folder.mkdir()
    _write(folder / f"{LOADER}.py", LOADER_CODE)
    package = Path(str(files("tuner")))
    with ZipFile(
        folder / "tuner.zip", "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
    ) as archive:
        for source in sorted(package.rglob("*.py")):
            archive.write(source, source.relative_to(package.parent))
    for own in needs.own_code:
        for source in sorted(own.rglob("*.py")) if own.is_dir() else [own]:
            copy = folder / source.relative_to(own.parent)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)


def _write_environment(needs: Needs, folder: Path) -> None:
    pins = [f"{name}=={release}" for name, release in needs.libraries.items()]
    python = platform.python_version()
    _write(folder / "requirements.txt", "\n".join(pins) + "\n")
    _write_yaml(
        folder / "python_env.yaml",
        {"python": python, "build_dependencies": ["pip"], "dependencies": ["-r requirements.txt"]},
    )
    _write_yaml(
        folder / "conda.yaml",
        {
            "name": "mlflow-env",
            "channels": ["conda-forge"],
            "dependencies": [f"python={python}", "pip", {"pip": pins}],
        },
    )


def _write_yaml(path: Path, content: dict[str, Any]) -> None:
    _write(path, yaml.safe_dump(content, width=2**31))


def _write(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8")
