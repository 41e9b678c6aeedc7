"""The default study: the searches and budgets that suit a table.

Time goes first to starting points, which give most of a blend's quality and whose fits the folds share.
What is left goes to further trials.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tuner.data.dataset import Dataset
from tuner.errors import InputError, listing
from tuner.models.families import FAMILIES
from tuner.study.costs import SECONDS_A_ROW, Rates, Shape, cpu_seconds_within
from tuner.study.portfolio import Offer, offers_for
from tuner.study.schema import SearchSettings
from tuner.study.spaces import STARTS, space_table

USUAL_BUDGET = 75.0  # CPU seconds, which is under a minute on two cores
LARGE_BUDGET = 150.0  # for a table whose starting points alone need more than that
MOST_SECONDS = 1e6
USUAL_SHARE_OF_TRIALS = 0.5  # of what the starting points take
LEAST_FOR_TRIALS = 4.0  # CPU seconds
MOST_TRIALS = 1000
FEWEST_SEARCH_ROWS = 2500
SMALLEST_SEARCH_SHARE = 1 / 16  # of the rows; a smaller sample misjudges which model does best on all
BASELINES = ("dummy", "single", "linear")
BASELINE_RATES = Rates(5000, 170, 3, 0.25)


@dataclass(frozen=True)
class AutoStudy:
    searches: list[SearchSettings]
    baselines: list[str]
    search_rows: int | None
    notes: list[str]
    cpu_seconds: float  # expected, with five nested folds


@dataclass
class _Sized:
    offer: Offer
    shape: Shape  # after screening
    starts: int
    further: int = 0  # trials after the starts

    def seconds(self, search_rows: int | None) -> float:
        start, trial = self.offer.rates.of_start(self.shape, search_rows), self.seconds_a_trial(search_rows)
        return self.starts * start + self.further * trial

    def seconds_a_trial(self, search_rows: int | None) -> float:
        parts = filter(None, (self.offer.rates, self.offer.pair_rates))
        return sum(rates.of_trial(self.shape, search_rows) for rates in parts)

    def settings(self) -> SearchSettings:
        offer = self.offer
        search: dict[str, Any] = {"model": offer.model, "trials": self.starts + self.further}
        if FAMILIES[offer.model].optimizer == "pso":
            # Masks of more columns than a model keeps would be searched in vain.
            search["select_features"] = self.further > 0 and "screen" not in offer.fixed
        else:
            search["optimizer"] = "auto"
        if offer.fixed:
            search["space"] = {"base": offer.space, **offer.fixed}
        elif offer.space != offer.model:
            search["space"] = offer.space
        return SearchSettings(**search)


def auto_study(dataset: Dataset, cores: int = 1, seconds: float | None = None) -> AutoStudy:
    """Choose a table's searches, their budgets and the baselines.

    Parameters
    ----------
    dataset : Dataset
    cores : int
        Matters only together with `seconds`, so that the default study is the same on every machine.
    seconds : float, optional
        About how long the study may take on that many cores.

    Returns
    -------
    AutoStudy
    """
    if seconds is not None and not 0 < seconds <= MOST_SECONDS:
        raise InputError(f"--seconds must be above 0 and at most {MOST_SECONDS:,.0f}; got {seconds:g}.")
    shape = Shape.of(dataset)
    offers, notes = _usable(offers_for(shape), dataset)
    searches = [_Sized(o, shape.screened(o.fixed.get("screen")), _count_starts(o, dataset)) for o in offers]

    for_result = SECONDS_A_ROW * shape.rows
    if seconds is not None:
        budget = cpu_seconds_within(seconds, cores)
    else:
        budget = (
            USUAL_BUDGET if for_result + _seconds(searches, shape, None) <= USUAL_BUDGET else LARGE_BUDGET
        )
    budget -= for_result
    search_rows = _cut_to(budget, searches, shape)
    spent = _seconds(searches, shape, search_rows)
    if seconds is not None:
        _add_trials(budget - spent, searches, [MOST_TRIALS] * len(searches), search_rows)
    elif search_rows is None:  # else a trial that the blend took would cost far more than its search
        _add_usual_trials(budget - spent, spent, searches)

    if dropped := [offer.model for offer in offers if all(offer is not s.offer for s in searches)]:
        notes.append(f"Left out to save time: {listing(dropped)}. `tuner init --seconds` can allow more.")
    if any("screen" in search.offer.fixed for search in searches):
        notes.append("The table is wide, so each model keeps the columns that do best in its training rows.")
    baselines = [*BASELINES, "last-value"] if has_a_past(dataset) else list(BASELINES)
    settings = [search.settings() for search in searches]
    expected = for_result + _seconds(searches, shape, search_rows)
    return AutoStudy(settings, baselines, search_rows, notes, expected)


def has_a_past(dataset: Dataset) -> bool:
    """Whether the target's own last value is known, and says something, when a forecast is made."""
    return bool(dataset.horizon) and not dataset.known_after and not dataset.target_is_constant_per_entity


def _usable(offers: list[Offer], dataset: Dataset) -> tuple[list[Offer], list[str]]:
    """Those that can run here and can join the blend, and notes on the others."""
    usable, undirected, notes = [], [], []
    for offer in offers:
        family = FAMILIES[offer.model]
        if reason := family.unavailable():
            notes.append(f"The study runs without {offer.model}. {reason}")
        elif dataset.directions and not family.honours_directions(offer.fixed):
            undirected.append(offer.model)
        else:
            usable.append(offer)
    if undirected:
        notes.append(f"Left out, as they cannot honour `increasing` and `decreasing`: {listing(undirected)}.")
    return usable, notes


def _count_starts(offer: Offer, dataset: Dataset) -> int:
    starts = space_table(offer.space, dataset.task, Path(), offer.space).get(STARTS, [{}])
    return len(starts[: offer.most_starts])


def _seconds(searches: list[_Sized], shape: Shape, search_rows: int | None) -> float:
    return BASELINE_RATES.of_start(shape, search_rows) + sum(s.seconds(search_rows) for s in searches)


def _cut_to(budget: float, searches: list[_Sized], shape: Shape) -> int | None:
    """Drop starting points until the rest fit the budget, and return the rows that they are searched on."""
    samples: list[int | None] = [None]
    rows = shape.rows / 2
    while rows >= max(FEWEST_SEARCH_ROWS, SMALLEST_SEARCH_SHARE * shape.rows):
        samples.append(int(round(rows, -2)))
        rows /= 2

    def seconds_of_start(search: _Sized) -> float:
        return search.seconds(samples[-1]) / search.starts

    while True:
        for search_rows in samples:
            if _seconds(searches, shape, search_rows) <= budget:
                return search_rows
        # A second starting point goes before a whole family does.
        spare = [search for search in searches if search.starts > 1] or searches[1:]
        if not spare:
            return samples[-1]
        dearest = max(spare, key=seconds_of_start)
        dearest.starts -= 1
        searches[:] = [search for search in searches if search.starts]


def _add_usual_trials(left: float, spent: float, searches: list[_Sized]) -> None:
    """A search for pairs may take all that is left. The others add less, and get less."""
    pairing = [search for search in searches if search.offer.pair_rates]
    _add_trials(left, pairing, [search.offer.trials for search in pairing], None)
    left -= sum(search.further * search.seconds_a_trial(None) for search in pairing)
    others = [search for search in searches if not search.offer.pair_rates]
    spare = min(left, max(USUAL_SHARE_OF_TRIALS * spent, LEAST_FOR_TRIALS))
    _add_trials(spare, others, [search.offer.trials for search in others], None)


def _add_trials(budget: float, searches: list[_Sized], wanted: list[int], search_rows: int | None) -> None:
    """Share the budget in proportion to the trials wanted. What cheap searches leave goes to dear ones."""
    pairs = zip(searches, wanted, strict=True)
    claims = sum(wanted)
    for search, count in sorted(pairs, key=lambda pair: pair[0].seconds_a_trial(search_rows)):
        if count and budget > 0:
            price = search.seconds_a_trial(search_rows)
            search.further = min(count, int(budget * count / claims / price))
            budget, claims = budget - search.further * price, claims - count
