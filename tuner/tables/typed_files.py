"""Files whose columns have types of their own: Parquet, Feather, Stata, SPSS, SAS and MATLAB."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
lazy import pyreadstat
lazy from pyarrow.feather import read_table
lazy from pyarrow.parquet import ParquetFile
lazy from scipy.io import loadmat

from tuner.errors import InputError, suggest
from tuner.tables.options import ReadOptions
from tuner.tables.source import Source, from_arrow
from tuner.tables.table import check_size


def read_typed_file(path: Path, options: ReadOptions) -> Source:
    """The columns of a file whose suffix is in `TYPED_READERS`."""
    kind, reader = TYPED_READERS[path.suffix.lower()]
    try:
        frame = reader(path, options)
    except InputError, MemoryError, ImportError, PermissionError:
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        raise InputError(f"It cannot be read as a {kind} file ({error}).") from None
    return Source.from_frame(frame)


def _parquet(path: Path, options: ReadOptions) -> pd.DataFrame:
    with ParquetFile(path, pre_buffer=False) as file:
        check_size(rows=file.metadata.num_rows, columns=file.metadata.num_columns)
        return from_arrow(file.read(use_threads=False))


def _feather(path: Path, options: ReadOptions) -> pd.DataFrame:
    return from_arrow(read_table(path, memory_map=False))


def _stata(path: Path, options: ReadOptions) -> pd.DataFrame:
    return _whole_labels_only(pd.read_stata(path))


def _spss(path: Path, options: ReadOptions) -> pd.DataFrame:
    frame, _ = pyreadstat.read_sav(str(path), apply_value_formats=True, encoding=options.encoding)
    return _whole_labels_only(frame)


def _sas(path: Path, options: ReadOptions) -> pd.DataFrame:
    read = pyreadstat.read_xport if path.suffix.lower() == ".xpt" else pyreadstat.read_sas7bdat
    return read(str(path), encoding=options.encoding)[0]


def _whole_labels_only(frame: pd.DataFrame) -> pd.DataFrame:
    """Numbers with a label for a few of them, such as "refused", are no categories."""
    labelled = frame.select_dtypes("category")
    partly = [name for name in labelled if labelled[name].cat.categories.inferred_type != "string"]
    return frame.astype(dict.fromkeys(partly, object))


def _matlab(path: Path, options: ReadOptions) -> pd.DataFrame:
    """The largest variable and all others with as many rows, side by side."""
    try:
        variables = loadmat(path)
    except NotImplementedError:
        raise InputError("MATLAB's version 7.3 files are not read. Save it with -v7.") from None
    variables = {name: value for name, value in variables.items() if not name.startswith("__")}
    if options.sheet is not None:
        if options.sheet not in variables:
            raise InputError(f"There is no variable {options.sheet!r}. {suggest(options.sheet, variables)}")
        variables = {options.sheet: variables[options.sheet]}
    arrays = dict(_matlab_arrays(variables))
    if not any(array.dtype != object for array in arrays.values()):
        raise InputError("It holds no array of numbers. Save a MATLAB table with writetable, as CSV.")
    rows = len(max(arrays.values(), key=lambda array: array.size))
    if rows > 1:  # MATLAB's vectors lie down as often as they stand
        arrays = {name: array.T if len(array) == 1 else array for name, array in arrays.items()}
    else:
        rows = max(array.size for array in arrays.values())
        arrays = {name: array.reshape(-1, 1) for name, array in arrays.items()}
    parts = {name: array for name, array in arrays.items() if len(array) == rows}
    words = [array[:, 0] for name, array in arrays.items() if name not in parts and array.dtype == object]
    columns = []
    for name, array in parts.items():
        stem, width = name if len(parts) > 1 else "column", array.shape[1]
        listed = [names for names in words if len(names) == width]
        if width == 1:
            names = [name]
        elif len(listed) == 1:
            names = list(listed[0])
        else:
            names = [f"{stem}_{number + 1}" for number in range(width)]
        columns.append(pd.DataFrame(array, columns=names))
    return pd.concat(columns, axis=1)


def _matlab_arrays(variables: Mapping[Any, Any]) -> Iterator[tuple[str, np.ndarray]]:
    """Each matrix of numbers or text, with a struct's fields as variables of their own."""
    for name, value in variables.items():
        if type(value) is not np.ndarray or not value.size or value.ndim > 2:
            continue
        if value.dtype.names:
            fields = {
                field: value[field].item() if value.size == 1 else value[field] for field in value.dtype.names
            }
            yield from _matlab_arrays(fields)
        elif value.dtype.kind in "biuf":
            yield name, value
        elif value.dtype.kind == "U":
            yield name, value.astype(object).reshape(-1, 1)
        elif value.dtype == object and all(np.size(cell) <= 1 for cell in value.flat):
            cells = [cell.item() if cell.size else None for cell in value.flat]
            yield name, np.array(cells, dtype=object).reshape(value.shape)


TYPED_READERS: dict[str, tuple[str, Callable[[Path, ReadOptions], pd.DataFrame]]] = {
    **dict.fromkeys((".parquet", ".pq"), ("Parquet", _parquet)),
    **dict.fromkeys((".feather", ".arrow"), ("Feather", _feather)),
    **dict.fromkeys((".sav", ".zsav"), ("SPSS", _spss)),
    **dict.fromkeys((".sas7bdat", ".xpt"), ("SAS", _sas)),
    ".dta": ("Stata", _stata),
    ".mat": ("MATLAB", _matlab),
}
