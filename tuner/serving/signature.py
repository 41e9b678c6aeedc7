"""The columns that a served model takes, in MLflow's terms, and an example of them."""

import json
import re

import pandas as pd

from tuner.data.periods import Periods
from tuner.serving.model import ModelFacts
from tuner.serving.profile import Spread, example_rows

DETAILS = "details"  # the parameter that asks for probabilities or intervals
EXAMPLE_ROWS = 3
ANY_ORDINAL = {"year": 2020, "half": 4040, "quarter": 8080, "month": 24240, "week": 105_000, "day": 737_500}
SURVIVES_AS_NUMBER = re.compile(r"0|-?[1-9]\d{0,14}|true|false", re.IGNORECASE)


def signature_of(facts: ModelFacts) -> dict[str, str]:
    """MLflow drops the columns that a signature does not name, and refuses a table without a required one."""
    settings = facts.rows.settings
    types = {name: _type_of(spread) for name, spread in _spreads(facts).items()}
    written = [name for name in _written_as_text(facts) if types.get(name) == "double"]
    types |= dict.fromkeys([*written, *_keys(facts)], "any")
    renamed = {old: types[new] for old, new in settings.rename.items() if new in types}
    optional = {*renamed, *settings.rename.values()}
    inputs = [
        {"type": kind, "name": name, "required": name not in optional}
        for name, kind in (types | renamed).items()
    ]
    return {
        "inputs": json.dumps(inputs),
        "outputs": json.dumps([{"type": _output_type(facts), "required": True}]),
        "params": json.dumps([{"name": DETAILS, "type": "boolean", "default": False, "shape": None}]),
    }


def example_of(facts: ModelFacts) -> pd.DataFrame:
    """Invented rows: for a model with lags or changes, one entity's consecutive periods."""
    schema, settings = facts.rows, facts.rows.settings
    steps = [step for own in (*schema.lags.values(), *schema.changes.values()) for step in own]
    example = example_rows(_spreads(facts), EXAMPLE_ROWS + max(steps, default=0))
    if schema.derived:
        frequency = facts.dataset.frequency or "step"
        ordinals = ANY_ORDINAL.get(frequency, 1) + example.index.to_numpy()
        example[settings.time_column] = list(map(Periods(ordinals, frequency).label, ordinals))
        if settings.entity_column:
            example[settings.entity_column] = "example"
    return example


def _spreads(facts: ModelFacts) -> dict[str, Spread]:
    """By the table's column. One that is used only through its lags takes a lag's spread."""
    derived = facts.rows.derived
    made = {derived[name]: spread for name, spread in facts.profile.items() if name in derived}
    return {name: facts.profile.get(name) or made[name] for name in facts.rows.columns}


def _keys(facts: ModelFacts) -> list[str]:
    settings = facts.rows.settings
    return [name for name in (settings.entity_column, settings.time_column) if name and facts.rows.derived]


def _written_as_text(facts: ModelFacts) -> list[str]:
    """The columns whose numbers the training table may have written as 4.25%, $12 or 0,5, or as n.a."""
    table, settings = facts.rows.table, facts.rows.settings
    return [
        settings.rename.get(name, name)
        for name, column in (table.columns.items() if table else ())
        if column.percent or column.currency or column.decimal == "," or settings.missing
    ]


def _type_of(spread: Spread) -> str:
    """Whole numbers come as integers or as floats, and MLflow converts neither to the other."""
    if spread.categories is None:
        return "any" if spread.is_whole else "double"
    return "any" if all(map(SURVIVES_AS_NUMBER.fullmatch, spread.categories)) else "string"


def _output_type(facts: ModelFacts) -> str:
    label = (facts.config.classes or [0.0])[0]
    return {bool: "boolean", int: "long", float: "double"}.get(type(label), "string")
