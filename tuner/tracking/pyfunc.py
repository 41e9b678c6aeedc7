"""Makes an exported model an MLflow model."""

from pathlib import Path
from typing import Any

from tuner import __version__
from tuner.tracking.library import quiet_mlflow


def save_mlflow_model(data: Path, folder: Path) -> None:
    """`data` ends up as `folder/data/<its name>`."""
    with quiet_mlflow():
        import mlflow.pyfunc

        mlflow.pyfunc.save_model(
            str(folder),
            loader_module=__name__,
            data_path=str(data),
            pip_requirements=[f"bank-tuner=={__version__}"],
        )


class _Predictor:
    def __init__(self, exported: Any) -> None:
        self._exported = exported

    def predict(self, table: Any, params: Any = None) -> Any:
        return self._exported.predict(table)["prediction"].to_numpy()


def _load_pyfunc(data: str) -> _Predictor:
    """What `mlflow.pyfunc.load_model` calls. An MLflow model is code, so loading one is trusting it."""
    from tuner.store.exported import ExportedModel

    return _Predictor(ExportedModel.load(Path(data), trust=True))
