"""Searches and baselines, ranked by their paired differences on shared outer folds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tuner.errors import InputError, listing
from tuner.evaluation.comparison import paired_test
from tuner.evaluation.metrics import METRICS, Predictions
from tuner.evaluation.resampling import Resampling
from tuner.evaluation.summary import choose_winner
from tuner.results import Entry
from tuner.store.layout import Record, Version, entries
from tuner.store.snapshot import load_dataset, load_predictions

NO_CLEAR_DIFFERENCE = "no clear difference"
SHARED = {"data_fingerprint": "data", "folds_fingerprint": "outer folds", "metric": "metrics"}


@dataclass(frozen=True)
class Comparison:
    studies: list[str]
    metric: str
    winner: str
    verdict: str  # one sentence
    # Best estimate first. A result's entry, plus `difference` from the winner, `verdict` and `optimism`.
    ranking: list[Record]


def compare(versions: Sequence[Version]) -> Comparison:
    versions = list(dict.fromkeys(versions))
    results = [version.result() for version in versions]
    _check_pairable(results)
    metric, validation = METRICS[results[0]["metric"]], results[0]["validation"]
    ranking, held_out, rows = _gather(versions, results)
    resampling = Resampling.of(
        load_dataset(versions[0]), [rows], validation["overlap"], validation["by_period"]
    )
    winner = choose_winner([Entry(**entry) for entry in ranking], metric.sign)
    winner = winner and next(entry for entry in ranking if entry["name"] == winner.name)
    if winner is None:
        raise InputError("No search or baseline has an estimate to compare.")

    # The winner was picked after the fact, so every pair counts as a comparison (Bonferroni).
    pairs = max(1, math.comb(len(ranking), 2))
    reference = resampling.replicates(metric, [held_out[winner["name"]]])
    for entry in ranking:
        value, claimed = entry["estimate"]["value"], entry.get("search_score")
        if claimed is not None and results[0]["winner_chosen_on"] != "outer folds":
            claimed = entry["selection_score"]  # of the search that the hold-out tested
        entry["optimism"] = None if claimed is None else metric.sign * (claimed - value)
        if entry is winner:
            entry |= {"difference": None, "verdict": "winner"}
            continue
        own = resampling.replicates(metric, [held_out[entry["name"]]])
        test = paired_test(own, reference, resampling, pairs)
        gap = value - winner["estimate"]["value"]
        clear = "better" if metric.sign * gap > 0 else "worse"
        entry["difference"] = test.difference.model_dump()
        entry["verdict"] = clear if test.is_clear else NO_CLEAR_DIFFERENCE
    ranking.sort(key=lambda entry: (-metric.sign * entry["estimate"]["value"], entry is not winner))
    sentence = _sentence(ranking, winner, results[0]["winner_chosen_on"])
    return Comparison([version.label for version in versions], metric.name, winner["name"], sentence, ranking)


def _check_pairable(results: list[Record]) -> None:
    for result in results:
        if not result.get("predictions"):
            raise InputError(f"Study {result['study']!r} has no outer folds, so there is nothing to pair.")
        for key, what in SHARED.items():
            if result[key] != results[0][key]:
                raise InputError(
                    f"Studies {results[0]['study']!r} and {result['study']!r} cannot be paired: their {what} "
                    "differ. Give them the same [data], [validation] and seed; a search's own "
                    "`features` may differ."
                )


def _gather(
    versions: list[Version], results: list[Record]
) -> tuple[list[Record], dict[str, Predictions], np.ndarray]:
    """Every entry with an estimate. A baseline that several studies share counts once."""
    ranking: dict[str, Record] = {}
    held_out: dict[str, Predictions] = {}
    same_name = len({version.study for version in versions}) < len(versions)
    for version, result in zip(versions, results, strict=True):
        outer = load_predictions(version)
        assert outer is not None
        prefix = f"{version.label if same_name else version.study}/" if len(versions) > 1 else ""
        for entry in (entry for entry in entries(result) if entry["estimate"]):
            predictions, name = outer.by_name[entry["name"]], entry["name"]
            twin = held_out.get(name, predictions)
            if entry["kind"] == "search" or not np.array_equal(twin.prediction, predictions.prediction):
                name = prefix + name
            ranking[name], held_out[name] = {**entry, "name": name}, predictions
    return list(ranking.values()), held_out, outer.rows  # type: ignore[union-attr]


def _sentence(ranking: list[Record], winner: Record, chosen_on: str) -> str:
    if len(ranking) == 1:
        return f"{winner['name']} is the only one with an estimate, so nothing is compared."
    how = "has the best estimate" if chosen_on == "outer folds" else f"is the best on {chosen_on}"
    named = {verdict: [e["name"] for e in ranking if e["verdict"] == verdict] for verdict in _CLAUSES}
    clauses = [_CLAUSES[verdict].format(listing(names)) for verdict, names in named.items() if names]
    return f"Of {len(ranking)}, {winner['name']} {how}: {'; '.join(clauses)}."


_CLAUSES = {
    "better": "clearly worse on the hold-out than {}",
    NO_CLEAR_DIFFERENCE: "no clear difference from {}",
    "worse": "clearly better than {}",
}
