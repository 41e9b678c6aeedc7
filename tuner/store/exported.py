"""A fitted model on disk, and its predictions for a new table. Nothing in it is pickled."""

from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from sklearn.pipeline import Pipeline

from tuner.data.assembly import read_for
from tuner.data.columns import require_readable
from tuner.data.panel import Panel, lag_name
from tuner.data.reshape import relayout
from tuner.data.settings import DataSettings
from tuner.errors import InputError, listing, suggest
from tuner.models.anfis import FITTED_TYPES
from tuner.models.pipeline import class_scores
from tuner.store.layout import Record, read_record, write_record

MODEL_FOLDER = Path("model/data/fitted")  # within an export
# Beyond the scikit-learn, NumPy and SciPy types that skops itself trusts.
TRUSTED_TYPES = (
    "numpy.dtype",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.tree._tree.Tree",
    "tuner.models.ann.ANNClassifier",
    "tuner.models.ann.ANNRegressor",
    "tuner.models.preparation.Preparer",
    "tuner.models.redundancy.RedundancyDamper",
    *(f"{kind.__module__}.{kind.__name__}" for kind in FITTED_TYPES),
)


@dataclass(frozen=True)
class ExportedModel:
    config: Record
    pipeline: Pipeline

    def save(self, folder: Path) -> None:
        import skops.io

        folder.mkdir(parents=True)
        write_record(folder / "config.json", self.config)
        skops.io.dump(self.pipeline, folder / "pipeline.skops")

    @classmethod
    def load(cls, folder: Path, trust: bool = False) -> "ExportedModel":
        """`folder` is an export, or the model's own folder within one."""
        import skops.io

        own = next((f for f in (folder / MODEL_FOLDER, folder) if (f / "pipeline.skops").is_file()), None)
        if own is None:
            raise InputError(f"{folder} is not an export. Make one with `tuner export STUDY --out DIR`.")
        config, file = read_record(own / "config.json"), own / "pipeline.skops"
        try:
            types = skops.io.get_untrusted_types(file=file)
            if (unknown := sorted(set(types) - set(TRUSTED_TYPES))) and not trust:
                raise InputError(
                    f"The model holds types that are not on bank-tuner's list: {listing(unknown)}. "
                    "Loading them runs their code; add --trust if you trust where the export came from."
                )
            return cls(config, skops.io.load(file, trusted=types))
        except (BadZipFile, KeyError, ImportError) as error:
            raise InputError(f"{file} cannot be loaded: {error}") from None

    def predict(self, source: Path | pd.DataFrame, settings: DataSettings | None = None) -> pd.DataFrame:
        """One row per row of the table: who and when, the prediction, and a score per class."""
        settings = settings or DataSettings(**self.config["data"])
        lags, names = self.config["lags"], self.config["features"]
        made = {lag_name(column, lag): column for column in lags for lag in lags[column]}
        columns = list(dict.fromkeys(made.get(name, name) for name in names))
        worded = [made.get(name, name) for name in self.config["categorical"]]
        table = read_for(settings, source, columns, text=worded, keep_empty_rows=True)
        table = relayout(table, settings, entity=settings.entity, time=settings.time)
        frame = table.frame
        keys = [name for name in (settings.entity, settings.time) if name]
        if absent := [name for name in (*columns, *(keys if lags else ())) if name not in frame]:
            others = frame.columns.difference(columns)
            raise InputError(f"The table lacks {listing(map(repr, absent))}. {suggest(absent[0], others)}")
        require_readable(table, columns)
        for name in (name for name in columns if name not in worded):
            if not is_numeric_dtype(frame[name]) and frame[name].notna().any():
                raise InputError(f"Column {name!r} must hold numbers, not {frame[name].dropna().iloc[0]!r}.")

        answer = frame[[name for name in keys if name in frame]].copy()
        if settings.time in frame and (lags or settings.horizon):
            placed = frame.dropna(subset=list(answer))
            panel = Panel(placed, settings)
            frame = frame.drop(columns=list(made), errors="ignore").join(panel.lagged(lags))
            if settings.horizon:
                later = pd.Series(panel.periods.ordinals + settings.horizon, placed.index)
                answer["target_period"] = later.map({at: panel.periods.label(at) for at in later.unique()})
        return pd.concat([answer, self._answers(frame[names])], axis=1)

    def _answers(self, features: pd.DataFrame) -> pd.DataFrame:
        X, estimator = self.pipeline[0].transform(features), self.pipeline[-1]
        prediction = np.ravel(estimator.predict(X))
        columns = {"prediction": prediction}
        if self.config["classes"] and hasattr(estimator, "classes_"):
            scores = class_scores(estimator, X, prediction)
            columns |= {f"score_{label}": scores[:, at] for at, label in enumerate(estimator.classes_)}
        return pd.DataFrame(columns, index=features.index)
