"""A fitted model on disk, and its predictions for a new table. Nothing in it is pickled."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from tuner.data.new_rows import RowReader, RowSchema
from tuner.data.settings import DataSettings
from tuner.errors import InputError, listing
from tuner.models.families import TRUSTED_TYPES
from tuner.store.layout import Record, read_record, write_record

MODEL_FOLDER = Path("model/data/fitted")  # within an export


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

    def reader(self, settings: DataSettings | None = None) -> RowReader:
        overrides = settings.model_dump(exclude_unset=True) if settings else None
        return RowReader(RowSchema.from_format_1(self.config), overrides)

    def predict(
        self,
        source: Path | pd.DataFrame,
        settings: DataSettings | None = None,
        say: Callable[[str], None] = lambda note: None,
    ) -> pd.DataFrame:
        """One row per row of the table: who and when, the prediction, and a score per class."""
        rows = self.reader(settings).read(source)
        for note in rows.notes:
            say(note)
        for name, unknown in self.pipeline[0].unknown_categories(rows.features).items():
            say(f"The model has no category {listing(map(repr, unknown))} of {name!r}.")
        return pd.concat([rows.keys, self._answers(rows.features)], axis=1)

    def _answers(self, features: pd.DataFrame) -> pd.DataFrame:
        X, estimator = self.pipeline[0].transform(features), self.pipeline[-1]
        columns = {"prediction": np.ravel(estimator.predict(X))}
        if self.config["classes"]:
            scores = estimator.predict_proba(X)
            columns |= {f"score_{label}": scores[:, at] for at, label in enumerate(estimator.classes_)}
        return pd.DataFrame(columns, index=features.index)
