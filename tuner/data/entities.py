"""One spelling for each entity, however its id or name was written."""

import numpy as np
import pandas as pd


def entity_keys(names: pd.Index) -> pd.Index:
    """Text that is equal for `001`, `1` and `1.0`, and for names that differ only in case or spacing."""
    text = names.astype(str).str.normalize("NFKC").str.casefold().str.replace(r"\s+", "", regex=True)
    return text.str.replace(r"^0*(\d+)(?:\.0*)?$", r"\1", regex=True)


def unify_entities(column: pd.Series) -> pd.Series:
    """Spell each entity its commonest way. The column itself is returned if nothing changes."""
    codes, spellings = pd.factorize(column, sort=True)
    entity = pd.factorize(entity_keys(spellings))[0]
    if len(pd.unique(entity)) == len(spellings):
        return column
    commonest_first = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")
    chosen = commonest_first[np.unique(entity[commonest_first], return_index=True)[1]]
    return pd.Series(spellings[chosen[entity]].take(codes), column.index, name=column.name).where(codes >= 0)
