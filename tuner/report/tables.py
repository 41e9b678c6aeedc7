"""Results as rows of text, for the terminal, notebooks, CSV and LaTeX. Light to import."""

import csv
import json
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TextIO

from tuner.errors import listing
from tuner.report.wording import (
    beside,
    interval,
    number,
    one_feature_baseline,
    p_text,
    point,
    settings_text,
    spelled,
    tested_search_score,
)
from tuner.results import Entry, Result
lazy from tuner.report.comparing import Comparison, Pair

FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
SIGNED_NUMBER = re.compile(r"[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
HOLDOUT_METRICS = ("rmse", "mae", "pearson_r", "balanced_accuracy", "accuracy", "auc")
WORDY_COLUMNS = ("verdict", "against", "settings", "adds", "drops", "unit", "about", "winner")


class TextTable(NamedTuple):
    title: str
    columns: list[str]
    rows: list[list[str]]

    @classmethod
    def of(cls, title: str, rows: Sequence[dict[str, str]]) -> TextTable:
        """From cells by column. A column that is empty all the way down is left out."""
        columns = [column for column in (rows[0] if rows else ()) if any(row[column] for row in rows)]
        return cls(title, columns, [[row[column] for column in columns] for row in rows])

    @property
    def words(self) -> list[int]:
        """The columns that hold words; the rest hold numbers."""
        return [at for at, column in enumerate(self.columns) if at == 0 or column in WORDY_COLUMNS]


def result_table(result: Result) -> TextTable:
    is_scored_at_top = result.metric == "recall_at_top"  # then the estimate says it already
    rows = [
        {
            "name": f"{entry.name} *" if entry.name == result.winner else entry.name,
            "estimate": "failed" if entry.error else point(entry.estimate),
            "95% interval": interval(entry.estimate),
            "deviation": beside(entry.estimate, entry.deviation),
            "recall at top": "" if is_scored_at_top else number(entry.metrics.get("recall_at_top")),
            "search score": number(_inner_score(entry)),
            "trials": {"search": f"{entry.trials:,}", "baseline": "baseline", "blend": ""}[entry.kind],
            "features": str(len(entry.features) or ""),
        }
        for entry in result.entries
    ]
    title = f"{result.study}: {result.metric}"
    return TextTable.of(f"{title}, mean of {result.repeats} repeats" if result.repeats > 1 else title, rows)


def _inner_score(entry: Entry) -> float | None:
    """Without outer folds, baselines and the blend have only the score that they were ranked by."""
    return tested_search_score(entry) if entry.estimate or entry.kind == "search" else entry.selection_score


def metrics_table(entries: Sequence[Entry]) -> TextTable:
    scored = [entry for entry in entries if entry.metrics]
    names = list(scored[0].metrics) if scored else []
    rows = [[entry.name, *(number(entry.metrics.get(name)) for name in names)] for entry in scored]
    return TextTable("Metrics on held-out rows", ["name", *map(spelled, names)], rows)


def holdout_table(entries: Sequence[Entry]) -> TextTable:
    """Training and test scores side by side; no rows unless the outer split is a hold-out."""
    is_holdout = any(entry.training_metrics for entry in entries)
    scored = [entry for entry in entries if is_holdout and entry.metrics]
    names = [name for name in HOLDOUT_METRICS if scored and name in scored[0].metrics]
    columns = [f"{part} {name.replace('_', ' ')}" for part in ("training", "test") for name in names]
    rows = []
    for entry in scored:
        parts = entry.training_metrics or {}, entry.metrics
        rows.append([entry.name, *(number(scores.get(name)) for scores in parts for name in names)])
    return TextTable("Training rows and hold-out", ["name", *columns], rows)


def confusion_table(entry: Entry, classes: Sequence[Any]) -> TextTable:
    pairs = zip(classes, entry.confusion, strict=True) if entry.confusion else ()
    rows = [[str(label), *map(str, counts)] for label, counts in pairs]
    return TextTable(f"Confusion of {entry.name}", ["actual", *(f"predicted {c}" for c in classes)], rows)


def members_table(result: Result) -> TextTable:
    """No rows without a blend."""
    single = one_feature_baseline(result)  # its member is offered every feature, and uses one
    rows = [
        {
            "found by": member.search,
            "weight": f"{member.weight:.3f}",
            "features": "1" if single and member.search == single.name else str(len(member.features)),
            "settings": settings_text(member.params) or "defaults",
        }
        for member in (result.blend.members if result.blend else ())
    ]
    return TextTable.of("Members of the blend", rows)


def front_table(search: Entry) -> TextTable:
    """Each size beside the one before it."""
    rows = []
    for before, own in zip([None, *search.front], search.front, strict=False):
        earlier = before.features if before else []
        gain = None
        if before and before.estimate and own.estimate:
            gain = own.estimate.value - before.estimate.value
        rows.append(
            {
                "size": f"{own.size} *" if own.size == search.smallest_size else str(own.size),
                "estimate": point(own.estimate),
                "95% interval": interval(own.estimate),
                "change": beside(own.estimate, gain, "+"),
                "search score (optimistic)": "" if own.estimate else number(own.search_score),
                "adds": listing(name for name in own.features if name not in earlier),
                "drops": listing(name for name in earlier if name not in own.features),
            }
        )
    return TextTable.of(f"What each feature buys in {search.name}", rows)


def repeats_table(entries: Sequence[Entry]) -> TextTable:
    rows = [
        {
            "name": entry.name,
            "mean": point(entry.estimate),
            "deviation": beside(entry.estimate, entry.deviation),
            "lowest": number(min(entry.repeats)),
            "highest": number(max(entry.repeats)),
            "repeats": str(len(entry.repeats)),
        }
        for entry in entries
        if entry.repeats
    ]
    return TextTable.of("Estimates over the repeats", rows)


def ranking_table(comparison: Comparison) -> TextTable:
    rows = [
        {
            "name": entry.name,
            "estimate": point(entry.estimate),
            "95% interval": interval(entry.estimate),
            "difference": point(entry.difference, "+"),
            "simultaneous 95%": interval(entry.difference, "+"),
            "corrected p": p_text(entry.corrected_p_value),
            "verdict": entry.verdict,
        }
        for entry in comparison.entries
    ]
    return TextTable.of(f"Ranking by {spelled(comparison.metric)}", rows)


def optimism_table(comparison: Comparison) -> TextTable:
    rows = [
        {
            "name": entry.name,
            "search score": number(entry.search_score),
            "estimate": point(entry.estimate),
            "optimism": beside(entry.estimate, entry.optimism, "+"),
        }
        for entry in comparison.entries
        if entry.optimism is not None
    ]
    return TextTable.of("How much better each search looked than it is", rows)


def pairs_table(pairs: Sequence[Pair]) -> TextTable:
    rows = [
        {
            "name": pair.first,
            "against": pair.second,
            "difference": point(pair.difference, "+"),
            "simultaneous 95%": interval(pair.difference, "+"),
            "p": p_text(pair.p_value),
            "corrected p": p_text(pair.corrected_p_value),
        }
        for pair in pairs
    ]
    return TextTable.of("Paired tests", rows)


def stability_table(entries: Sequence[Entry], most: int | None = None) -> TextTable:
    selecting = {entry.name: entry.feature_frequency for entry in entries if entry.feature_frequency}
    names = list(dict.fromkeys(name for shares in selecting.values() for name in shares))
    names.sort(key=lambda name: -sum(shares.get(name, 0) for shares in selecting.values()))
    rows = [[name, *(f"{shares.get(name, 0):.0%}" for shares in selecting.values())] for name in names[:most]]
    cut = f" (top {most} of {len(names)})" if len(rows) < len(names) else ""
    return TextTable(f"Share of outer folds that chose each feature{cut}", ["feature", *selecting], rows)


def write_csv(stream: TextIO, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(csv_cell, columns))
    writer.writerows(map(csv_cell, row) for row in rows)


def csv_cell(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if FORMULA.match(value) and not SIGNED_NUMBER.fullmatch(value) else value
    if isinstance(value, list):
        return json.dumps(value, ensure_ascii=False)
    return None if value != value else value  # only NaN differs from itself
