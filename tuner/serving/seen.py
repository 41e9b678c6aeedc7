"""Marks of the rows that a model learnt from, so that `evaluate` never scores it on one of them."""

import numpy as np
import pandas as pd

from tuner.data.entities import entity_keys
from tuner.data.settings import DataSettings

FEWEST_DISTINCT = 0.9  # of the rows; in a table with more repeats, new rows repeat old ones by nature


def seen_marks(features: pd.DataFrame, about: pd.DataFrame, settings: DataSettings) -> np.ndarray:
    """Hashes of the rows' values and of their entities and periods, as far as those tell rows apart."""
    values = np.unique(_of_values(features))
    if len(values) < FEWEST_DISTINCT * len(features):
        values = values[:0]
    if not settings.time_column or "period" not in about:  # other periods are only this table's own order
        return values
    places = np.unique(_of_places(about))
    if len(values) and "entity" not in about and len(places) < FEWEST_DISTINCT * len(about):
        return values  # a period has many rows, and may get more
    return np.concatenate([places, values])


def were_seen(marks: np.ndarray, features: pd.DataFrame, about: pd.DataFrame) -> np.ndarray:
    """A row counts as seen by its entity and period where it has them, even if its values were restated."""
    by_place = np.isin(_of_places(about), marks) if "period" in about else np.zeros(len(about), bool)
    if "period" in about and "entity" in about:
        return by_place
    return by_place | np.isin(_of_values(features), marks)


def _of_places(about: pd.DataFrame) -> np.ndarray:
    places = pd.DataFrame({"period": about["period"].astype(np.int64)})
    if "entity" in about:
        codes, spellings = pd.factorize(about["entity"])
        places["entity"] = pd.util.hash_array(entity_keys(spellings).to_numpy(object))[codes]
    return pd.util.hash_pandas_object(places, index=False).to_numpy()


def _of_values(features: pd.DataFrame) -> np.ndarray:
    """In single precision, so that a file saved with fewer digits has the same marks."""
    columns = {
        name: column.astype(np.float32) if column.dtype.kind in "fiu" else column.astype("str").str.lower()
        for name, column in features.items()
    }
    return pd.util.hash_pandas_object(pd.DataFrame(columns), index=False).to_numpy()
