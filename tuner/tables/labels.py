"""Columns of text: categories, ids and names, with one spelling for what looks the same."""

import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tuner.tables.cells import Cells
from tuner.tables.numbers import ALWAYS_MISSING, as_mask, is_among
from tuner.tables.schema import ColumnSchema

ANSWERS = {"YES", "NO", "TRUE", "FALSE"}
TEXT = pd.StringDtype(na_value=np.nan)
NULL = pa.scalar(None, pa.string())


def read_labels(
    cells: Cells, markers: frozenset[str], stored: ColumnSchema | None
) -> tuple[pd.api.extensions.ExtensionArray, ColumnSchema]:
    """The cells as text. `markers` mean no value, beside the usual ones."""
    encoded = cells.text.dictionary_encode()
    distinct = encoded.dictionary
    missing = is_among(distinct, ALWAYS_MISSING | markers)
    is_na = as_mask(pc.equal(distinct, "NA"))
    na_is_code = stored.na_is_code if stored else _are_codes(distinct.filter(~missing & ~is_na))
    if not na_is_code:
        missing = missing | is_na
    if not pc.all(pc.string_is_ascii(distinct)).as_py():
        # Two spellings that look the same would split one bank in two, and leak it across folds.
        composed = (unicodedata.normalize("NFC", text) for text in distinct.to_pylist())
        distinct = pa.array([text.replace("\u00a0", " ") for text in composed], pa.string())
    distinct = pc.replace_substring_regex(distinct, r"^(-?\d+)\.0$", r"\1")  # pandas writes 7.0 near gaps
    values = TEXT.__from_arrow__(pc.if_else(missing, NULL, distinct).take(encoded.indices))
    return (
        values,
        ColumnSchema(kind="text", digits=_padded_length(distinct.filter(~missing)), na_is_code=na_is_code),
    )


def _padded_length(texts: pa.Array) -> int | None:
    if not pc.any(pc.starts_with(texts, "0")).as_py() or not pc.all(pc.ascii_is_decimal(texts)).as_py():
        return None
    lengths = pc.unique(pc.binary_length(texts)).to_pylist()
    return lengths[0] if len(lengths) == 1 else None


def _are_codes(texts: pa.Array) -> bool:
    """Whether these are upper-case codes, among which NA is one more."""
    if not pc.all(pc.match_substring_regex(texts, r"^[\p{Lu}\d]{2,}$"), min_count=0).as_py():
        return False
    lettered = texts.filter(pc.match_substring_regex(texts, r"^\p{Lu}+$"))
    return not len(texts) or not set(lettered.to_pylist()) <= ANSWERS
