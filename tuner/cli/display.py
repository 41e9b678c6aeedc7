"""Results in the terminal. Users' text is never read as markup."""

import sys
import time
import tomllib
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

from tuner.errors import listing
from tuner.report import tables
from tuner.report.tables import TextTable
from tuner.store.layout import Record, Store, entries, find_entry
from tuner.study.bundled import bundled

if TYPE_CHECKING:
    from tuner.report.comparing import Comparison

PIPED_WIDTH = 160
FEATURES_SHOWN = 15
RULES_SHOWN = 16


def print_result(result: Record, with_notes: bool) -> None:
    if with_notes:
        print(*result["notes"], sep="\n")
    _print_table(tables.result_table(result))
    print(tables.winner_sentence(result))
    if result["searches"] and result["task"] != "function":
        print(tables.OPTIMISM)
    _print_table(tables.metrics_table(entries(result)))
    _print_table(tables.holdout_table(entries(result)))
    if result["winner"] and "confusion" in (winner := find_entry(result, result["winner"])):
        _print_table(tables.confusion_table(winner, result["classes"]))
        if result["positive"] is not None:
            print(f"Precision, recall and F1 are for class {result['positive']}.")
    for entry in entries(result):
        if entry["error"]:
            print(f"\n{entry['name']} failed: {entry['error']}")
        elif entry["kind"] == "search":
            _print_config(entry)


def _print_config(entry: Record) -> None:
    print(f"\n{entry['name']}: {tables.settings_text(entry['params']) or 'default settings'}")
    if entry["features"]:
        print(f"  features: {listing(entry['features'], FEATURES_SHOWN)}")
    if entry["ending"] in tables.ENDINGS and entry["trials"] > 1:
        print(f"  {tables.ENDINGS[entry['ending']]} after {entry['trials']:,} trials")
    if entry["failed"]:
        print(f"  {entry['failed']:,} trials failed; `tuner trials` lists their errors")
    rules = entry.get("rules", [])
    for rule in rules[:RULES_SHOWN]:
        print(f"  {rule}")
    if len(rules) > RULES_SHOWN:
        print(f"  and {len(rules) - RULES_SHOWN:,} more rules, which `tuner export` writes")


def print_comparison(comparison: "Comparison") -> None:
    print(comparison.verdict)
    _print_table(tables.ranking_table(comparison.ranking, comparison.metric))
    print(f"Differences are from {comparison.winner}, paired by row and corrected for comparing every pair.")
    print("Optimism is how much better the search score looked than the estimate.")
    _print_table(tables.metrics_table(comparison.ranking))
    _print_table(tables.stability_table(comparison.ranking, FEATURES_SHOWN))


def print_studies(store: Store) -> None:
    rows = [
        [name, tomllib.loads(path.read_text(encoding="utf-8"))["description"]]
        for name, path in bundled("experiments").items()
    ]
    _print_table(TextTable("Bundled studies", ["name", "about"], rows))
    rows = []
    for study in store.studies():
        newest = store.find(study)
        for version in sorted(store.versions(study), key=lambda version: version != newest):
            result = version.result_if_finished()
            winner = find_entry(result, result["winner"]) if result and result["winner"] else {}
            estimate = tables.number((winner.get("estimate") or {}).get("value"))
            began = time.strftime("%Y-%m-%d %H:%M", time.localtime(version.header["created"]))
            outcome = winner.get("name", "") if result else "unfinished"
            name = study if version == newest else version.label
            rows.append([name, version.id, began, outcome, version.header["metric"], estimate])
    columns = ["name", "version", "began", "winner", "metric", "estimate"]
    _print_table(TextTable(f"Studies in {store.folder}", columns, rows))
    if not rows:
        print(f"\nNo studies in {store.folder} yet.")


def _print_table(table: TextTable) -> None:
    if not table.rows:
        return
    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for position, name in enumerate(table.columns):
        wordy = position == 0 or name in ("about", "verdict", "winner")
        drawn.add_column(name, justify="left" if wordy else "right", overflow="fold")
    for row in table.rows:
        drawn.add_row(*row)
    print(f"\n{table.title}")
    width = None if sys.stdout.isatty() else PIPED_WIDTH
    Console(markup=False, emoji=False, highlight=False, width=width).print(drawn)
