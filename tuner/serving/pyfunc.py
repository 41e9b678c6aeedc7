"""What MLflow calls when it loads an exported model."""

from pathlib import Path
from typing import Any

import pandas as pd

from tuner.serving.files import load_model
from tuner.serving.model import ExportedModel
from tuner.serving.signature import DETAILS


class _Predictor:
    def __init__(self, model: ExportedModel) -> None:
        self._model = model

    def predict(self, table: pd.DataFrame, params: dict[str, Any] | None = None) -> Any:
        """An answer for every row, in order: the labels or numbers alone, or a table with `details`."""
        answers = self._model.answers(self._model.reader().features_of(table))
        return answers if params and params.get(DETAILS) else answers["prediction"].to_numpy()


def _load_pyfunc(data: str) -> _Predictor:
    """An MLflow model is code, so loading one is trusting it."""
    return _Predictor(load_model(Path(data), trust=True))
