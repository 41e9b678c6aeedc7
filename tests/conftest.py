import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", MLFLOW_MODEL_CATALOG_URI="", MLFLOW_DISABLE_AGENT_HINT="1")
os.environ.pop("MLFLOW_TRACKING_URI", None)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")
# Hypothesis also draws the constants of whichever of our modules are loaded, which varies between runs.
providers._get_local_constants = providers.Constants


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real tables, which lies beside the checkout and is never committed."""
    beside = Path(__file__).resolve().parents[2] / "shared"
    folder = Path(os.environ.get("BANK_TUNER_TABLES") or beside) / "data"
    if not folder.is_dir():
        pytest.skip(f"the real tables are not at {folder}")
    return folder


@pytest.fixture
def tuner_command(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, in an empty folder, and checks its exit status."""
    from tuner.cli.main import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])

    def command(*arguments, status=0):
        capsys.readouterr()
        returned = main([str(argument) for argument in arguments])
        output = capsys.readouterr()
        assert returned == status, output.err
        return output

    return command


@pytest.fixture(autouse=True)
def forget_users_modules(tmp_path_factory):
    """Modules that a test wrote and imported would hide a later test's of the same name."""
    before = set(sys.modules)
    yield
    for name in set(sys.modules) - before:
        places = str(getattr(sys.modules[name], "__spec__", ""))
        if str(tmp_path_factory.getbasetemp()) in places:
            del sys.modules[name]


@pytest.fixture(autouse=True)
def embedded_mlflow():
    """MLflow keeps its address in a global and in this variable, which would send later tests there."""
    yield
    if mlflow := sys.modules.get("mlflow"):
        mlflow.set_tracking_uri(None)
    os.environ.pop("MLFLOW_TRACKING_URI", None)
