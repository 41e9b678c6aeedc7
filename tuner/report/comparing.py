"""Searches, baselines and blends, ranked by their paired differences on shared outer folds."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field, computed_field

from tuner.data.settings import Costs
from tuner.errors import InputError, listing
from tuner.evaluation.comparison import paired_test
from tuner.evaluation.metrics import make_metric
from tuner.evaluation.predictions import Predictions
from tuner.evaluation.resampling import Replicates, Resampling
from tuner.evaluation.summary import choose_winner
from tuner.report import notebook
from tuner.report.fairness import Setup, fairness_notes
from tuner.report.stored import StoredStudy
from tuner.report.tables import ranking_table
from tuner.report.wording import tested_search_score
from tuner.results import Entry, Estimate, Stored
from tuner.store.layout import Version

NO_CLEAR_DIFFERENCE = "no clear difference"
CLAUSES = {
    "better": "clearly worse than {}",
    NO_CLEAR_DIFFERENCE: "no clear difference from {}",
    "worse": "clearly better than {}",
}


class Ranked(Entry):
    """An entry, set against the winner. Beside a hold-out, `search_score` is of the search that it tested."""

    verdict: str  # "winner", "better", "worse" or "no clear difference"
    difference: Estimate | None = None  # this estimate minus the winner's
    p_value: float | None = None
    corrected_p_value: float | None = None  # for testing every pair
    optimism: float | None = None  # how much better the search score looked than the estimate


class Pair(Stored):
    """The test of two entries, the better one first."""

    first: str
    second: str
    difference: Estimate
    p_value: float
    corrected_p_value: float


class Comparison(Stored):
    """What `tuner compare --json` prints."""

    studies: list[str]
    metric: str
    winner: str
    verdict: str  # one sentence
    notes: list[str]  # on what else the searches differ in, besides their optimizers
    repeats: int
    test: str  # the name of the paired test
    pairs: list[Pair]
    entries: list[Ranked] = Field(exclude=True)  # the best estimate first

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ranking(self) -> list[dict[str, Any]]:
        """`entries` as plain records, ready for JSON or a DataFrame."""
        return [entry.model_dump(mode="json", exclude={"jackknife"}) for entry in self.entries]

    def __repr__(self) -> str:
        return notebook.as_text(ranking_table(self), [self.verdict, *self.notes])

    __str__ = __repr__

    def _repr_html_(self) -> str:
        return notebook.as_html(ranking_table(self), [self.verdict, *self.notes])


class _Contestant(NamedTuple):
    entry: Entry  # under its name in the comparison
    study: StoredStudy
    own_name: str

    @property
    def held_out(self) -> list[Predictions]:
        repeats = [repeat.by_name[self.own_name] for repeat in self.study.repeats]
        if self.study.header.metric_identity is None:  # format 1, whose estimates pooled all periods
            return [replace(held_out, stretch=None) for held_out in repeats]
        return repeats


def compare(versions: Sequence[Version]) -> Comparison:
    """Rank everything that has an estimate, and test every pair.

    Parameters
    ----------
    versions : sequence of Version
        Finished studies with the same data, outer folds and metric.

    Raises
    ------
    InputError
        If they cannot be paired, or nothing has an estimate.
    """
    return compare_studies([StoredStudy.of(version) for version in dict.fromkeys(versions)])


def compare_studies(studies: list[StoredStudy]) -> Comparison:
    """As `compare`, for studies that have been read."""
    _check_pairable(studies)
    first = studies[0]
    assert first.result.validation is not None
    rows = [repeat.rows for repeat in first.repeats]
    dependence = first.result.validation
    resampling = Resampling.of(first.dataset, rows, dependence.overlap, dependence.by_period)
    sign = first.header.sign
    contestants = _gather(studies)
    winner = _winner(contestants, sign)
    replicates = {each.entry.name: _replicates(each, resampling) for each in contestants}
    entries = sorted(
        (each.entry for each in contestants),
        key=lambda entry: (-sign * replicates[entry.name].value, entry.name != winner),
    )

    # The winner was picked after the fact, so every pair counts as a comparison.
    names = list(combinations([entry.name for entry in entries], 2))
    tests = [paired_test(replicates[a], replicates[b], resampling, len(names)) for a, b in names]
    ranking = [_ranked(entry, winner, replicates, resampling, len(names), sign) for entry in entries]
    searches = [each for each in contestants if each.entry.kind == "search"]
    return Comparison(
        studies=[study.version.label for study in studies],
        metric=first.result.metric,
        winner=winner,
        verdict=_sentence(ranking, winner, first.result.winner_chosen_on),
        notes=fairness_notes([_setup(each) for each in searches]),
        repeats=len(first.repeats),
        test="Diebold-Mariano test over periods" if len(resampling.groupings) > 1 else "t-test",
        pairs=[Pair(first=a, second=b, **test._asdict()) for (a, b), test in zip(names, tests, strict=True)],
        entries=ranking,
    )


def _check_pairable(studies: list[StoredStudy]) -> None:
    def shared(study: StoredStudy) -> dict[str, object]:
        result, validation = study.result, study.header.validation
        return {
            "data": result.data_fingerprint,
            "repeats": result.repeats,
            "outer folds": result.folds_fingerprint,
            "metrics": (result.metric, validation.get("top"), validation.get("costs")),
            "metrics' functions": study.header.metric_identity if ":" in result.metric else None,
        }

    first = studies[0]
    for study in studies:
        if not study.repeats:
            raise InputError(f"Study {study.result.study!r} has no outer folds, so there is nothing to pair.")
        for what, value in shared(study).items():
            if value != shared(first)[what]:
                raise InputError(
                    f"Studies {first.result.study!r} and {study.result.study!r} cannot be paired: their "
                    f"{what} differ. Give them the same [data], [validation], seed and repeats; a search's "
                    "own `features` may differ."
                )


def _gather(studies: list[StoredStudy]) -> list[_Contestant]:
    """Every entry with an estimate. A baseline that several studies share counts once."""
    gathered: dict[str, _Contestant] = {}
    same_name = len({study.version.study for study in studies}) < len(studies)
    for study in studies:
        prefix = study.version.label if same_name else study.version.study
        for entry in (entry for entry in study.result.entries if entry.estimate):
            own = _Contestant(entry, study, entry.name)
            is_shared = entry.kind == "baseline" and _predict_alike(gathered.get(entry.name, own), own)
            name = entry.name if is_shared or len(studies) == 1 else f"{prefix}/{entry.name}"
            if name not in gathered or entry.name == study.result.winner:
                gathered[name] = own._replace(entry=entry.model_copy(update={"name": name}))
    return list(gathered.values())


def _predict_alike(first: _Contestant, second: _Contestant) -> bool:
    return first.entry.metrics == second.entry.metrics and all(
        np.array_equal(mine.prediction, theirs.prediction)
        for mine, theirs in zip(first.held_out, second.held_out, strict=True)
    )


def _winner(contestants: list[_Contestant], sign: int) -> str:
    """The best of the studies' own winners."""
    winners = [each.entry for each in contestants if each.own_name == each.study.result.winner]
    if (winner := choose_winner(winners or [each.entry for each in contestants], sign)) is None:
        raise InputError("No search or baseline has an estimate to compare.")
    return winner.name


def _replicates(contestant: _Contestant, resampling: Resampling) -> Replicates:
    entry, header, result = contestant.entry, contestant.study.header, contestant.study.result
    assert entry.estimate is not None and result.task != "function"
    if entry.jackknife is not None:  # a user's function, which need not be at hand
        scores = np.array(entry.repeats or [entry.estimate.value])
        return Replicates(scores, [np.array(left_out, dtype=float) for left_out in entry.jackknife])
    costs = Costs(**header.validation["costs"]) if "costs" in header.validation else None
    metric = make_metric(result.task, result.metric, header.validation.get("top"), costs)
    return resampling.replicates(metric, contestant.held_out)


def _ranked(
    entry: Entry,
    winner: str,
    replicates: dict[str, Replicates],
    resampling: Resampling,
    pairs: int,
    sign: int,
) -> Ranked:
    claimed = tested_search_score(entry)
    optimism = None if claimed is None else sign * (claimed - replicates[entry.name].value)
    fields: dict[str, Any] = dict(entry) | {"search_score": claimed, "optimism": optimism}
    if entry.name == winner:
        return Ranked(**fields, verdict="winner")
    test = paired_test(replicates[entry.name], replicates[winner], resampling, pairs)
    side = "better" if sign * test.difference.value > 0 else "worse"
    return Ranked(**fields, **test._asdict(), verdict=side if test.is_clear else NO_CLEAR_DIFFERENCE)


def _setup(search: _Contestant) -> Setup:
    header, budgets = search.study.header, search.study.result.budgets
    return Setup(
        search.entry.name, header.entries[search.own_name], budgets.get(search.own_name), header.seed
    )


def _sentence(ranking: list[Ranked], winner: str, chosen_on: str) -> str:
    if len(ranking) == 1:
        return f"{winner} is the only one with an estimate, so nothing is compared."
    is_blend = any(entry.name == winner and entry.kind == "blend" for entry in ranking)
    if chosen_on == "outer folds" and ranking[0].name == winner:
        how = "has the best estimate"
    elif is_blend or chosen_on == "outer folds":
        how = "is preferred"
    else:
        how = f"is the best on {chosen_on}"
    named = {verdict: [entry.name for entry in ranking if entry.verdict == verdict] for verdict in CLAUSES}
    clauses = [CLAUSES[verdict].format(listing(names)) for verdict, names in named.items() if names]
    return f"Of {len(ranking)}, {winner} {how}: {'; '.join(clauses)}."
