"""What MLflow calls when it loads an exported model."""

from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import INVALID_PARAMETER_VALUE, MlflowException

from tuner.errors import InputError
from tuner.serving.files import load_model
from tuner.serving.model import ExportedModel
from tuner.serving.signature import DETAILS


class RefusedTable(MlflowException, InputError):
    """Bad input to a served model."""


class _Predictor:
    def __init__(self, model: ExportedModel) -> None:
        self._model = model

    def predict(self, table: pd.DataFrame, params: dict[str, Any] | None = None) -> Any:
        """An answer for every row, in order: the labels or numbers alone, or a table with `details`."""
        try:
            features = self._model.reader().features_of(self._with_gap_words(table))
        except InputError as error:  # MLflow's server passes on the message of its own errors only
            raise RefusedTable(str(error), INVALID_PARAMETER_VALUE) from None
        answers = self._model.answers(features)
        return answers if params and params.get(DETAILS) else answers["prediction"].to_numpy()

    def _with_gap_words(self, table: pd.DataFrame) -> pd.DataFrame:
        """MLflow reads a CSV with pandas, which leaves a gap for a category such as NA."""
        facts, restored = self._model.facts, {}
        for feature, spread in facts.profile.items():
            for name in facts.rows.settings.with_old_names([feature]):
                if spread.gap_word and name in table:
                    restored[name] = table[name].astype(object).fillna(spread.gap_word)
        return table.assign(**restored)


def _load_pyfunc(data: str) -> _Predictor:
    """An MLflow model is code, so loading one is trusting it."""
    return _Predictor(load_model(Path(data), trust=True))
