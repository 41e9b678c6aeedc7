"""Results as rows of text, for the terminal, notebooks, CSV and LaTeX. Light to import."""

import csv
import json
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TextIO

from tuner.store.layout import Record, entries

ENDINGS = {"covered": "covered its space", "stalled": "ran out of new candidates"}
OPTIMISM = "The search score is the best trial's inner score. It is optimistic: quote the estimate."
FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
SIGNED_NUMBER = re.compile(r"[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


class TextTable(NamedTuple):
    title: str
    columns: list[str]
    rows: list[list[str]]


def number(value: float | None, sign: str = "") -> str:
    if value is None:
        return ""
    if value == 0 or 0.01 <= abs(value) < 100:
        return f"{value:{sign}z.3f}"
    return (
        f"{value:{sign}.0f}" if 1000 <= abs(value) < 1e9 else f"{value:{sign}.{4 if abs(value) > 1 else 2}g}"
    )


def interval(estimate: Record | None, sign: str = "") -> str:
    if not estimate or estimate["low"] is None or estimate["high"] is None:
        return ""
    return f"[{number(estimate['low'], sign)}, {number(estimate['high'], sign)}]"


def settings_text(params: Record) -> str:
    return ", ".join(f"{name}={f'{v:.4g}' if isinstance(v, float) else v}" for name, v in params.items())


def result_table(result: Record) -> TextTable:
    rows = []
    for entry in entries(result):
        mark = " *" if entry["name"] == result["winner"] else ""
        estimate = "failed" if entry["error"] else number((entry["estimate"] or {}).get("value"))
        trials = f"{entry['trials']:,}" if entry["kind"] == "search" else "baseline"
        features = str(len(entry["features"]) or "")
        score = number(entry.get("search_score"))
        rows.append([entry["name"] + mark, estimate, interval(entry["estimate"]), score, trials, features])
    columns = ["name", "estimate", "95% interval", "search score (optimistic)", "trials", "features"]
    return TextTable(f"{result['study']}: {result['metric']}", columns, rows)


def metrics_table(ranking: Sequence[Record]) -> TextTable:
    scored = [entry for entry in ranking if entry.get("metrics")]
    names = list(scored[0]["metrics"]) if scored else []
    rows = [[entry["name"], *(number(entry["metrics"].get(name)) for name in names)] for entry in scored]
    return TextTable("On outer folds", ["name", *(name.replace("_", " ") for name in names)], rows)


def holdout_table(ranking: Sequence[Record]) -> TextTable:
    """Training and test scores side by side; no rows unless the outer split is a hold-out."""
    is_holdout = any("training_metrics" in entry for entry in ranking)
    scored = [entry for entry in ranking if is_holdout and entry.get("metrics")]
    errors = scored and "rmse" in scored[0]["metrics"]
    names = ("rmse", "mae", "pearson_r") if errors else ("balanced_accuracy", "accuracy", "auc")
    parts = {"training": "training_metrics", "test": "metrics"}
    columns = [f"{part} {name.replace('_', ' ')}" for part in parts for name in names]
    rows = [
        [e["name"], *(number(e.get(key, {}).get(name)) for key in parts.values() for name in names)]
        for e in scored
    ]
    return TextTable("Training rows and hold-out", ["name", *columns], rows)


def confusion_table(entry: Record, classes: Sequence[Any]) -> TextTable:
    rows = [
        [str(label), *map(str, counts)] for label, counts in zip(classes, entry["confusion"], strict=True)
    ]
    return TextTable(f"Confusion of {entry['name']}", ["actual", *(f"predicted {c}" for c in classes)], rows)


def ranking_table(ranking: Sequence[Record], metric: str) -> TextTable:
    rows = [
        [
            entry["name"],
            number(entry["estimate"]["value"]),
            interval(entry["estimate"]),
            number((entry["difference"] or {}).get("value"), "+"),
            interval(entry["difference"], "+"),
            entry["verdict"],
            number(entry["optimism"], "+"),
        ]
        for entry in ranking
    ]
    columns = ["name", "estimate", "95% interval", "difference", "simultaneous 95%", "verdict", "optimism"]
    return TextTable(f"Ranking by {metric}", columns, rows)


def stability_table(ranking: Sequence[Record], most: int | None = None) -> TextTable:
    selecting = {
        entry["name"]: entry["feature_frequency"] for entry in ranking if "feature_frequency" in entry
    }
    names = list(dict.fromkeys(name for shares in selecting.values() for name in shares))
    names.sort(key=lambda name: -sum(shares.get(name, 0) for shares in selecting.values()))
    rows = [[name, *(f"{shares.get(name, 0):.0%}" for shares in selecting.values())] for name in names[:most]]
    cut = f" (top {most} of {len(names)})" if len(rows) < len(names) else ""
    return TextTable(f"Share of outer folds that chose each feature{cut}", ["feature", *selecting], rows)


def winner_sentence(result: Record) -> str:
    if result["winner"] is None:
        return "There is no winner."
    count = sum(entry["selection_score"] is not None for entry in entries(result))
    sentence = f"* Winner: {result['winner']}, the best of {count} on {result['winner_chosen_on']}."
    has_estimate = any(entry["estimate"] for entry in entries(result))
    return sentence + ("" if has_estimate else " Without outer folds there is no honest estimate.")


def write_csv(stream: TextIO, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(_cell, columns))
    writer.writerows(map(_cell, row) for row in rows)


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if FORMULA.match(value) and not SIGNED_NUMBER.fullmatch(value) else value
    if isinstance(value, list):
        return json.dumps(value, ensure_ascii=False)
    return None if value != value else value  # NaN
