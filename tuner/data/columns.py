"""Which columns become features when the study does not list them, and what kind of target it has."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from tuner.errors import InputError, suggest
from tuner.evaluation.metrics import Task
from tuner.tables.reading import Table

ID_NAME = re.compile(
    r"(^|[\W_])(id|key|cik|lei|rssd|cert|code|c[oó]digo)($|[\W_])"
    r"|(^|[\W_])(no|nr|number)\.?$|(?-i:[a-z]I[Dd])$|^(index|row|#|unnamed.*)$",
    re.IGNORECASE,
)
PERIOD_NAME = re.compile(r"(^|[\W_])(year|quarter|month|period|date)($|[\W_])", re.IGNORECASE)
FEWEST_TO_JUDGE = 10  # distinct values; fewer are categories, however they are spread
MOST_NUMBERED_CLASSES = 10


def require_columns(table: Table, names: Iterable[str], place: str) -> None:
    for name in names:
        if name not in table.frame:
            raise InputError(f"{place}: the table has no column {name!r}. {suggest(name, table.frame)}")


def require_readable(table: Table, names: Iterable[str]) -> None:
    for name in names:
        if name in table.problems:
            raise InputError(table.problems[name])


def infer_task(target: pd.Series) -> Task:
    if not is_numeric_dtype(target):
        return "classification"
    distinct = target.nunique()
    few_whole_numbers = distinct <= min(MOST_NUMBERED_CLASSES, len(target) / 5) and _is_whole(target)
    return "classification" if distinct <= 2 or few_whole_numbers else "regression"


def unify_case(column: pd.Series) -> pd.Series:
    """Spell labels that differ only in letter case, such as Yes and YES, the commonest way."""
    if is_numeric_dtype(column) or column.dtype.kind == "M":
        return column
    spellings = column.value_counts().sort_index().sort_values(ascending=False, kind="stable").index
    commonest = {spelling.casefold(): spelling for spelling in reversed(spellings)}
    if len(commonest) == len(spellings):
        return column
    return column.map({spelling: commonest[spelling.casefold()] for spelling in spellings})


def why_not_a_feature(column: pd.Series, targets: list[pd.Series], entities: np.ndarray | None) -> str | None:
    """The reason to leave a column out, if there is one."""
    values = column.to_numpy()
    distinct = len(pd.unique(values))
    if distinct <= 1:
        return "empty or constant"
    if column.dtype.kind == "M":
        return "dates"
    if any(_is_copy(column, distinct, target) for target in targets):
        return "a copy of the target"
    if distinct < FEWEST_TO_JUDGE:
        return None
    numeric = is_numeric_dtype(column)
    if not numeric and distinct > column.count() / 2:
        return "row ids or names"
    if numeric and not _is_whole(column):
        return None
    named_as_id = bool(ID_NAME.search(str(column.name)))
    if (known := column.dropna()).nunique() >= 0.9 * len(known) and numeric:
        step = (known.max() - known.min()) / len(known)
        if named_as_id or step < 1.5 or (step < 100 and known.is_monotonic_increasing):
            return "row ids or names"
    # Names repeat and change a little, so nearly one per entity is enough.
    if entities is not None and (named_as_id or not numeric) and distinct > 0.8 * (entities.max() + 1):
        pairs = pd.DataFrame({"entity": entities, "value": values}).drop_duplicates()
        if len(pairs) < 1.2 * distinct:
            return "another name for the entity"
    return None


def unnamed_entity(frame: pd.DataFrame, target: str, time: str | None) -> str | None:
    """A column of repeating ids or names across which a split by row would leak, if there is one."""
    periods = [name for name in frame if PERIOD_NAME.search(name) or frame[name].dtype.kind == "M"]
    found = {}
    for name in frame.columns.difference([target, time, *periods], sort=False):
        column = frame[name]
        if is_numeric_dtype(column) and not (ID_NAME.search(name) and _is_whole(column)):
            continue
        if column.hasnans or not FEWEST_TO_JUDGE <= (distinct := column.nunique()) <= len(column) / 1.5:
            continue
        once_a_period = any(frame.duplicated([name, p]).mean() < 0.01 for p in ([time] if time else periods))
        one_label_each = target in frame and frame.groupby(name)[target].nunique().max() == 1
        # With `time` the folds separate periods, which is enough unless the label never changes.
        if (once_a_period and one_label_each) if time else (once_a_period or one_label_each):
            found[name] = (one_label_each, distinct)
    return max(found, key=found.__getitem__, default=None)


def _is_whole(column: pd.Series) -> bool:
    return not np.any(column.to_numpy(float) % 1 > 0)


def _is_copy(column: pd.Series, distinct: int, target: pd.Series) -> bool:
    """The same classes under other labels, or the same numbers in other units."""
    if is_numeric_dtype(column) and is_numeric_dtype(target) and distinct > 3:
        pair = np.stack([column.to_numpy(float), target.to_numpy(float)])
        pair = pair[:, ~np.isnan(pair).any(axis=0)]
        varied = pair.shape[1] >= FEWEST_TO_JUDGE and np.ptp(pair, axis=1).all()
        # One outlier that both share also gives a correlation near 1, so the order must agree too.
        if varied and abs(np.corrcoef(pair)[0, 1]) > 1 - 1e-7:
            return abs(pd.DataFrame(pair.T).corr("spearman").iloc[0, 1]) > 0.999
    if distinct > len(column) / 4:
        return False
    both = pd.DataFrame({"column": column, "target": target}).dropna(subset="target")
    for rows in (both, both.dropna()):  # a gap may itself stand for a class
        pairs = rows.drop_duplicates()
        if len(rows) >= len(both) / 2 and len(pairs) > 1 and all(pairs[side].is_unique for side in pairs):
            return True
    return False
