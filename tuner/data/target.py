"""What kind of target a column is, and its values as floats or as class codes."""

import re
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from tuner.data.facts import DatasetFacts
from tuner.data.levels import kind_of
from tuner.data.settings import DataSettings
from tuner.errors import InputError, suggest
from tuner.results import Task

MOST_CLASSES = 100
MOST_NUMBERED_CLASSES = 10
FEWEST_IN_CLASS = 5  # one for each fold
THIN_TAIL = 0.02  # of the rows
ADVERSE = re.compile("bad|bankrupt|default|distress|fail|fraud|insolvent", re.IGNORECASE)


def class_text(label: object) -> str:
    """A class as it is written in a study file, where 1.0 is 1."""
    return str(int(label)) if isinstance(label, float) and label.is_integer() else str(label)


def infer_task(target: pd.Series) -> Task:
    """Text, two values, or a few whole numbers that are no count, are classes."""
    counts = target.value_counts().sort_index()
    if not is_numeric_dtype(target) or len(counts) <= 2:
        return "classification"
    if kind_of(target) == "fraction" or len(counts) > min(MOST_NUMBERED_CLASSES, len(target) / 5):
        return "regression"
    counts_up = counts.index[0] >= 0 and np.median(np.diff(counts.index)) <= 2
    trails_off = counts.index[0] == 0 and len(counts) > 3 and counts.iloc[-1] < THIN_TAIL * counts.sum()
    return "regression" if counts_up and (counts.min() < FEWEST_IN_CLASS or trails_off) else "classification"


def merge_classes(column: pd.Series, settings: DataSettings, must_exist: bool) -> pd.Series:
    """The target with the classes of `merge_classes` replaced. Numbers stay numbers if the new ones are."""
    written = {label: class_text(label) for label in column.dropna().unique().tolist()}
    present = {text.casefold() for text in written.values()}
    merged: dict[str, str] = {}
    for new, olds in settings.merge_classes.items():
        for old in (class_text(label).casefold() for label in olds):
            if must_exist and old not in present:
                raise InputError(
                    f"data.merge_classes: there is no class {old!r}. {suggest(old, written.values())}"
                )
            if merged.setdefault(old, new) != new:
                raise InputError(f"data.merge_classes: {old!r} goes into both {merged[old]!r} and {new!r}.")
    result = column.map({label: merged.get(text.casefold(), text) for label, text in written.items()})
    if is_numeric_dtype(column) and all(new.isdecimal() for new in settings.merge_classes):
        return pd.to_numeric(result)
    return result


def typed_labels(source: object, target: str) -> dict[str, Any]:
    """Reading turns a DataFrame's booleans into text and its digits into numbers. Labels must come back."""
    column = source.get(target) if isinstance(source, pd.DataFrame) else None
    if not isinstance(column, pd.Series) or column.dtype.kind not in "bO":
        return {}
    labels = np.array(column.dropna().unique().tolist())
    retyped = labels.dtype.kind in "bi" or (labels.dtype.kind == "U" and np.char.isdecimal(labels).all())
    return {str(label).casefold(): label for label in labels.tolist()} if retyped else {}


def encode_target(
    about: pd.DataFrame, settings: DataSettings, typed: dict[str, Any]
) -> tuple[pd.DataFrame, list[Any] | None]:
    """Turn the columns target and last into floats, or into codes of the classes that are returned.

    Of two classes, the positive one gets code 1.
    """
    if settings.index:
        return about, None
    name, target = settings.target, about["target"]
    if target.dtype.kind == "M":
        raise InputError(f"data.target: {name!r} holds dates. To predict them as events, set `within`.")
    if target.nunique() < 2:
        raise InputError(f"data.target: {name!r} is always {target.tolist()[0]!r}; nothing can be learned.")
    columns = [column for column in ("target", "last") if column in about]
    if (
        settings.task or ("classification" if settings.merge_classes else infer_task(target))
    ) == "regression":
        if not is_numeric_dtype(target):
            raise InputError(f"data.task: regression needs numbers; {name!r} holds {target.iloc[0]!r}.")
        return about.astype(dict.fromkeys(columns, float)), None
    if settings.within:
        return about, [0, 1]

    labels = target.unique().tolist()
    whole = all(isinstance(label, float) and label.is_integer() for label in labels)
    written = {label: int(label) if whole else label for label in labels}
    shown = {label: typed.get(str(text).casefold(), text) for label, text in written.items()}
    labels.sort(key=shown.__getitem__)
    if len(labels) > MOST_CLASSES:
        raise InputError(
            f"data.target: {name!r} has {len(labels):,} different values, such as {labels[0]!r}, "
            f"and the limit is {MOST_CLASSES} classes."
        )
    if len(labels) == 2 and _first_is_positive(
        target == labels[0], [shown[label] for label in labels], settings
    ):
        labels.reverse()
    codes = {label: code for code, label in enumerate(labels)}
    return about.assign(**{column: about[column].map(codes) for column in columns}), [
        shown[x] for x in labels
    ]


def encode_as(about: pd.DataFrame, facts: DatasetFacts) -> pd.DataFrame:
    """Turn the columns target and last of new rows into floats, or into the codes of a model's classes."""
    name = facts.target_name
    for column in (column for column in ("target", "last") if column in about):
        values = about[column]
        if facts.classes is None:
            if not is_numeric_dtype(values) and values.notna().any():
                raise InputError(f"Column {name!r} must hold numbers, not {values.dropna().iloc[0]!r}.")
            about = about.astype({column: float})
            continue
        known = {class_text(label).casefold(): code for code, label in enumerate(facts.classes)}
        texts = {label: class_text(label).casefold() for label in values.dropna().unique().tolist()}
        if strange := [label for label, text in texts.items() if text not in known]:
            raise InputError(
                f"Column {name!r} holds {strange[0]!r}, which the model has not learnt. "
                f"{suggest(strange[0], facts.classes)}"
            )
        about = about.assign(**{column: values.map({label: known[text] for label, text in texts.items()})})
    return about


def _first_is_positive(is_first: pd.Series, classes: list[Any], settings: DataSettings) -> bool:
    if settings.positive is None:
        if is_first.mean() == 0.5:  # a matched sample has no rarer class
            return bool(ADVERSE.match(str(classes[0])))
        return bool(is_first.mean() < 0.5)
    labels, wanted = [str(label).casefold() for label in classes], str(settings.positive)
    if wanted.casefold() not in labels:
        raise InputError(f"data.positive: there is no class {wanted!r}. {suggest(wanted, classes)}")
    return labels[0] == wanted.casefold()
