"""A study's searches and baselines, checked against its table."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tuner.data.dataset import Dataset
from tuner.errors import InputError, listing, suggest
from tuner.models.families import FAMILIES, find_family
from tuner.models.family import Family
from tuner.models.forecasts import FOR_NUMBERS_ONLY, FORECASTS
from tuner.models.pipeline import Model
from tuner.optimizers import check_optimizer, is_exhaustive, selects_features, stated_options
from tuner.results import BLEND, Planned
from tuner.search.loop import Budget
from tuner.search.problem import Search
from tuner.space import Mask, Space, as_fixed, parse_dimensions
from tuner.store.layout import check_name
from tuner.study.auto import auto_study, has_a_past
from tuner.study.bundled import bundled
from tuner.study.schema import SearchSettings, Study, default_search_name
from tuner.study.spaces import model_dimensions, space_table, stated_starts

USUAL_BASELINES = ("dummy", "single", "linear", "forest", "boosting")
LONGEST_SHORT_LIST = 10


@dataclass(frozen=True)
class Lineup:
    searches: list[Search]  # the baselines too
    blend: bool
    search_rows: int | None  # what "auto" chose
    notes: list[str]


def line_up(study: Study, dataset: Dataset) -> Lineup:
    settings, search_rows, notes = study.settings, None, []
    wanted, baselines = settings.search, settings.baselines
    if wanted == "auto":
        auto = auto_study(dataset)
        wanted, search_rows, notes = study.with_overrides(auto.searches), auto.search_rows, list(auto.notes)
        baselines = tuple(auto.baselines) if baselines is None else baselines
    blend = settings.search == "auto" if settings.blend is None else settings.blend

    searches = [_search(own, dataset, study.folder, f"search[{at}]") for at, own in enumerate(wanted)]
    unasked = [
        s.name for s, own in zip(searches, wanted, strict=True) if s.space.mask and not own.names_a_mask
    ]
    if unasked:
        notes.append(f"A swarm selects features too, unless select_features = false: {listing(unasked)}.")
    taken = _distinct_names(searches, blend)
    if baselines is None:
        usual = (*USUAL_BASELINES, "last-value") if has_a_past(dataset) else USUAL_BASELINES
        baselines = tuple(name for name in usual if name not in taken)
    searches += [_baseline(name, dataset, taken) for name in dict.fromkeys(baselines)]
    if not searches:
        raise InputError("The study has no [[search]] and no baselines, so there is nothing to run.")
    return Lineup(searches, blend, search_rows, notes)


def _distinct_names(searches: Sequence[Search], blend: bool) -> list[str]:
    names: list[str] = []
    for at, search in enumerate(searches):
        if search.name in names:
            raise InputError(f"search[{at}]: two searches are named {search.name!r}. Give one a `name`.")
        if blend and search.name == BLEND:
            raise InputError(f"search[{at}].name: {BLEND!r} is the blend's name. Choose another.")
        names.append(search.name)
    return names


def _search(wanted: SearchSettings, dataset: Dataset, folder: Path, place: str) -> Search:
    try:
        family = find_family(wanted.model, dataset.task)
    except InputError as error:
        raise InputError(f"{place}.model: {error}") from None
    optimizer = wanted.optimizer or family.optimizer
    name = default_search_name(optimizer, family.name) if wanted.name is None else wanted.name
    check_name(name, f"{place}.name")

    _require_features(wanted.features or (), dataset.names, f"{place}.features")
    features = [name for name in dataset.names if wanted.features is None or name in wanted.features]
    mask = _mask(wanted, optimizer, features, place)
    stated_space = _default_space(wanted, family) if wanted.space is None else wanted.space
    table = space_table(stated_space, dataset.task, folder, f"{place}.space")
    model = Model(family, 0, dataset.classes)
    space = Space(model_dimensions(table, model, f"{place}.space"), len(features), mask)
    check_optimizer(optimizer, space, place, wanted.options)

    open_ended = wanted.seconds is not None or is_exhaustive(optimizer)
    trials = wanted.trials or (None if open_ended else family.trials)
    planned = Planned(
        kind="search",
        model=family.name,
        features=features,
        optimizer=optimizer,
        options=stated_options(optimizer, wanted.options, trials),
        space=repr(space.dimensions),
        starts=stated_starts(table, space, f"{place}.space"),
        mask=(mask.fewest, mask.most) if mask else None,
        keep=list(wanted.keep),
        front=bool(mask and mask.front),
        recipe=wanted.recipe,
        code=family.code_fingerprint(),
    )
    if mask and mask.front and trials and trials < (least := len(planned.starts) + len(mask.sizes)):
        raise InputError(f"{place}.trials: a front of {len(mask.sizes)} sizes needs at least {least} trials.")
    return Search(name, planned, family, space, Budget(trials, wanted.seconds))


def _default_space(wanted: SearchSettings, family: Family) -> str | dict[str, object]:
    """The family's bundled space, or its variant for short lists where it has one."""
    spaces, short = bundled("search_spaces"), f"{family.name}-short"
    is_short = wanted.front or (wanted.max_features is not None and wanted.max_features <= LONGEST_SHORT_LIST)
    if is_short and wanted.recipe == "guided" and short in spaces:
        return short
    return family.name if family.name in spaces else {}


def _require_features(names: Sequence[str], offered: list[str], place: str) -> None:
    for name in names:
        if name not in offered:
            raise InputError(f"{place}: {name!r} is no feature. {suggest(name, offered)}")


def _mask(wanted: SearchSettings, optimizer: str, features: list[str], place: str) -> Mask | None:
    if wanted.select_features is False:
        if wanted.shapes_a_mask:
            raise InputError(
                f"{place}: min_features, max_features, keep and front need select_features = true."
            )
        return None
    if not (wanted.names_a_mask or selects_features(optimizer, place)):
        return None
    _require_features(wanted.keep, features, f"{place}.keep")
    keep = tuple(sorted({features.index(name) for name in wanted.keep}))
    fewest, most = wanted.min_features or 1, min(wanted.max_features or len(features), len(features))
    if fewest > most:
        raise InputError(f"{place}.min_features: {fewest} is more than the {most} that may be kept.")
    if len(keep) > most:
        raise InputError(f"{place}.keep: {len(keep)} features are more than max_features, which is {most}.")
    return Mask(fewest, most, keep, wanted.front) if max(fewest, len(keep)) < len(features) else None


def _baseline(name: str, dataset: Dataset, taken: list[str]) -> Search:
    if name not in (valid := (*FAMILIES, *FORECASTS)):
        raise InputError(f"baselines: unknown baseline {name!r}. {suggest(name, valid)}")
    if name in taken:
        raise InputError(f"baselines: a search is named {name!r} too. Give it another name.")
    family: Family | None = None
    if name in FAMILIES:
        family = find_family(name, dataset.task)
    elif not has_a_past(dataset) or (name in FOR_NUMBERS_ONLY and dataset.classes):
        raise InputError(f"baselines: {name} needs data.horizon and a target that it can follow in time.")
    space = Space(parse_dimensions(as_fixed(family.baseline(dataset.task) if family else {})))
    planned = Planned(
        kind="baseline",
        model=name,
        features=dataset.names if family else [],
        space=repr(space.dimensions),
        code=family.code_fingerprint() if family else None,
    )
    return Search(name, planned, family, space, Budget())
