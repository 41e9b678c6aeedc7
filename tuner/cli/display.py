"""Results in the terminal. Users' text is never read as markup."""

import sys
import time
import tomllib

from rich import box
from rich.cells import cell_len
from rich.console import Console, JustifyMethod
from rich.table import Table

from tuner.errors import InputError, listing
from tuner.report import tables, wording
from tuner.report.tables import TextTable
from tuner.results import Entry, Result
from tuner.store.layout import Store
from tuner.study.bundled import bundled
lazy from tuner.report.comparing import Comparison

PIPED_WIDTH = 160
FEATURES_SHOWN = 15
RULES_SHOWN = 16
GAP = 2  # between a table's columns
LONG_TEXT = 26  # a longer cell may wrap
ENDINGS = {"covered": "covered its space", "stalled": "ran out of new candidates"}


def print_summary(result: Result, store_option: str = "") -> None:
    """What `tuner run` ends with: one screen, and the next command."""
    _print_outcome(result)
    for entry in result.entries:
        if entry.error:
            print(f"{entry.name} failed: {entry.error}")
        elif entry.failed:
            print(f"{entry.name}: {entry.failed:,} trials failed; `tuner trials` lists their errors.")
    study = f"{result.study}{store_option}"
    print(f"Details: tuner show {study}\nNext: tuner report {study}")


def print_result(result: Result) -> None:
    """What `tuner show` prints: the summary, then every metric and setting."""
    _say(*result.notes)
    _print_outcome(result)
    print_table(tables.metrics_table(result.entries))
    print_table(tables.holdout_table(result.entries))
    if result.winner and result.classes:
        print_table(tables.confusion_table(result.entry(result.winner), result.classes))
    if any(entry.metrics for entry in result.entries):
        _say(wording.classes_sentence(result))
    _say(wording.cutoff_sentence(result))
    print_table(tables.members_table(result))
    for entry in result.entries:
        if entry.error:
            print(f"\n{entry.name} failed: {entry.error}")
        elif entry.kind == "search":
            _print_config(entry)


def _print_outcome(result: Result) -> None:
    print_table(tables.result_table(result))
    _say(*wording.remarks(result))
    for search in result.searches:
        print_table(tables.front_table(search))
        _say(wording.front_sentence(search))


def _print_config(entry: Entry) -> None:
    print(f"\n{entry.name}: {wording.settings_text(entry.params) or 'default settings'}")
    if entry.features:
        print(f"  features: {listing(entry.features, FEATURES_SHOWN)}")
    if entry.ending in ENDINGS and entry.trials > 1:
        print(f"  {ENDINGS[entry.ending]} after {entry.trials:,} trials")
    if entry.pruned:
        print(f"  {entry.pruned:,} trials were dropped early as hopeless")
    if entry.failed:
        print(f"  {entry.failed:,} trials failed; `tuner trials` lists their errors")
    for rule in entry.rules[:RULES_SHOWN]:
        print(f"  {rule}")
    if len(entry.rules) > RULES_SHOWN:
        print(f"  and {len(entry.rules) - RULES_SHOWN:,} more rules, which `tuner export` writes")


def print_comparison(comparison: Comparison) -> None:
    _say(comparison.verdict, *comparison.notes)
    print_table(tables.ranking_table(comparison))
    if comparison.pairs:
        print(wording.pairing_sentence(comparison))
    print_table(tables.repeats_table(comparison.entries))
    if comparison.repeats > 1:
        searches = {entry.name for entry in comparison.entries if entry.kind == "search"}
        print_table(tables.pairs_table([p for p in comparison.pairs if {p.first, p.second} <= searches]))
    print_table(tables.optimism_table(comparison))
    print_table(tables.metrics_table(comparison.entries))
    print_table(tables.stability_table(comparison.entries, FEATURES_SHOWN))


def print_studies(store: Store) -> None:
    rows = [
        [name, tomllib.loads(path.read_text(encoding="utf-8"))["description"]]
        for name, path in bundled("experiments").items()
    ]
    print_table(TextTable("Bundled studies", ["name", "about"], rows))
    rows = []
    for study in store.studies():
        try:
            rows += _version_rows(store, study)
        except InputError as problem:  # one damaged study must not hide the others
            rows.append([study, "", "", "cannot be read", "", ""])
            print(problem, file=sys.stderr)
    columns = ["name", "version", "began", "winner", "metric", "estimate"]
    print_table(TextTable(f"Studies in {store.folder}", columns, rows))
    if not rows:
        print(f"\nNo studies in {store.folder} yet.")


def _version_rows(store: Store, study: str) -> list[list[str]]:
    rows, newest = [], store.find(study)
    for version in sorted(store.versions(study), key=lambda version: version != newest):
        header, result = version.header, version.result_if_finished()
        name = study if version == newest else version.label
        began = time.strftime("%Y-%m-%d %H:%M", time.localtime(header.created))
        outcome, estimate = "" if result else "unfinished", ""
        if result and result.winner:
            outcome, estimate = result.winner, wording.point(result.entry(result.winner).estimate)
        rows.append([name, version.id, began, outcome, header.metric, estimate])
    return rows


def _say(*sentences: str) -> None:
    for sentence in filter(None, sentences):
        print(sentence)


def print_table(table: TextTable) -> None:
    """A table too wide for the terminal is printed in parts, each beside the first column."""
    if not table.rows:
        return
    width = None if sys.stdout.isatty() else PIPED_WIDTH
    console = Console(markup=False, emoji=False, highlight=False, width=width)
    columns = list(zip(table.columns, *table.rows, strict=True))
    is_tight = sum(max(map(cell_len, column)) + GAP for column in columns) - GAP > console.width
    # Headings may wrap, and so may long words and lists, but never a number or an interval.
    needed = [max(map(cell_len, [*heading.split(), *cells])) for heading, *cells in columns]
    parts, used = [[0]], min(needed[0], LONG_TEXT)
    for at in range(1, len(columns)):
        own = GAP + min(needed[at], LONG_TEXT)
        if used + own > console.width and len(parts[-1]) > 1:
            parts.append([0])
            used = min(needed[0], LONG_TEXT)
        parts[-1].append(at)
        used += own

    for part in parts:
        drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for at in part:
            fixed = needed[at] if is_tight and needed[at] <= LONG_TEXT else None
            justify: JustifyMethod = "left" if at in table.words else "right"
            drawn.add_column(table.columns[at], justify=justify, overflow="fold", width=fixed)
        for row in table.rows:
            drawn.add_row(*(row[at] for at in part))
        print(f"\n{table.title}" if part is parts[0] else "")
        console.print(drawn)
