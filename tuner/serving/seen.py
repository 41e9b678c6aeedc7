"""Marks of the rows that a model learnt from, so that `evaluate` never scores it on one of them."""

import numpy as np
import pandas as pd

from tuner.data.entities import entity_keys

FEWEST_DISTINCT = 0.9  # of the rows; in a table with more repeats, new rows repeat old ones by nature


def seen_marks(features: pd.DataFrame, about: pd.DataFrame) -> np.ndarray:
    """Hashes of the rows' entities and periods, or else of their values."""
    if "period" in about:
        return np.unique(_of_places(about))
    marks = np.unique(_of_values(features))
    return marks if len(marks) >= FEWEST_DISTINCT * len(features) else marks[:0]


def were_seen(marks: np.ndarray, features: pd.DataFrame, about: pd.DataFrame) -> np.ndarray:
    """A row counts as seen by its entity and period where it has them, even if its values were restated."""
    return np.isin(_of_places(about) if "period" in about else _of_values(features), marks)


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
