"""`tuner init`: a short, commented study file that suits a table and runs as it is."""

import os
import tomllib
from pathlib import Path
from typing import Any

import tomli_w

from tuner.data.assembly import Assembled, assemble
from tuner.data.dataset import Dataset
from tuner.data.settings import DataSettings
from tuner.errors import InputError
from tuner.study.plan import plan_study
from tuner.study.schema import load_study, validated

LARGE_TABLE = 2000  # rows
MOST_SVM_ROWS = 20_000
MOST_ANFIS_FEATURES = 12


def write_starter(table: Path, out: Path, data: dict[str, Any], seconds: float | None = None) -> list[str]:
    """Write the study to `out`, and return what it understood of the table."""
    if out.exists():
        raise InputError(f"{out} exists already. Choose another file with --out.")
    settings = validated(DataSettings, data)
    assembled = assemble(settings, table)
    near = table.resolve().is_relative_to(out.resolve().parent)
    path = os.path.relpath(table.resolve(), out.resolve().parent) if near else str(table.resolve())
    notes = plan_study(load_study(tomllib.loads(_study_text(data, assembled))), table).notes
    found = {"entity": assembled.settings.entity} if assembled.settings.entity else {}
    text = _study_text({"path": path, **data, **found}, assembled)
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(text, encoding="utf-8")
    return notes


def _study_text(data: dict[str, Any], assembled: Assembled) -> str:
    dataset = assembled.dataset
    lines = [
        "# Run this with `tuner run FILE`. Settings that start with # are optional.",
        "seed = 0",
        "",
        "[data]",
    ]
    lines += [_setting(key, value) for key, value in data.items()]
    if "task" not in data:
        lines.append(f"{_setting('task', dataset.task)} # inferred")
    if assembled.left_out:
        lines.append("# To use one of these after all, list it with the others in `features = [...]`.")
    lines += [f"# Left out ({why}): {_value(names)}" for why, names in assembled.left_out.items()]
    if "drop" not in data:
        lines.append("# drop = [] # columns that would not be known at the time of a prediction")
    if "entity" not in data:
        lines.append('# entity = "bank" # if a bank has several rows; without it, scores flatter')
    if dataset.horizon and "lags" not in data and not dataset.target_is_constant_per_entity:
        lines.append(
            f"{_setting('lags', {dataset.target_name: [0]})} # the target's latest value is a feature"
        )
    metric = "balanced_accuracy" if dataset.classes else "rmse"
    lines += ["", "[validation] # the folds follow from entity, time and horizon", _setting("metric", metric)]
    for search in _searches(dataset):
        lines += ["", "[[search]]", *(_setting(key, value) for key, value in search.items())]
    return "\n".join(lines) + "\n"


def _searches(dataset: Dataset) -> list[dict[str, Any]]:
    """Models and budgets that take a minute or two at this table's size."""
    large = len(dataset) > LARGE_TABLE
    searches: list[dict[str, Any]] = []
    if len(dataset) <= MOST_SVM_ROWS:
        searches.append({"model": "svm", "trials": 40 if large else 500})
    searches.append({"model": "tree", "trials": 100 if large else 500})
    if dataset.task == "regression" and not large:
        searches.append({"model": "ann", "trials": 30})
        if len(dataset.names) <= MOST_ANFIS_FEATURES and len(dataset) <= LARGE_TABLE / 4:
            searches.append({"model": "anfis", "trials": 30})
    return searches


def _setting(key: str, value: Any) -> str:
    return f"{key} = {_value(value)}"


def _value(value: Any) -> str:
    """On one line. tomli-w escapes the text, so a column's name cannot break out of a comment."""
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_value(key)} = {_value(item)}' for key, item in value.items())} }}"
    return tomli_w.dumps({"value": value}).removeprefix("value = ").strip()
