"""A study with everything resolved and checked, so that a mistake is refused before any work."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from tuner.data.assembly import Assembled, assemble
from tuner.data.builtin import describe_builtin, load_builtin
from tuner.data.dataset import Dataset
from tuner.data.validation import plan_validation
from tuner.errors import InputError, suggest
from tuner.evaluation.metrics import metrics_for
from tuner.models.families import FAMILIES, find_family
from tuner.models.forecasts import FORECASTS
from tuner.models.pipeline import Model
from tuner.optimizers import check_optimizer
from tuner.search.loop import Budget
from tuner.search.nesting import Problem, Search
from tuner.search.replay import replay_versions
from tuner.space import Mask, Space, as_fixed, parse_dimensions
from tuner.store.layout import Record, check_name, digest
from tuner.study.bundled import bundled
from tuner.study.schema import SearchSettings, Study, default_search_name
from tuner.study.spaces import model_dimensions, space_table
from tuner.tables.table import counted
from tuner.trial import FINAL

USUAL_BASELINES = ("dummy", "linear", "forest", "boosting")
MOST_FOLD_CELLS = 1_000_000_000  # rows x features x inner folds: 8 GB


@dataclass(frozen=True)
class Plan:
    name: str
    problem: Problem
    searches: list[Search]
    baselines: dict[str, Search | None]  # None for a forecast from the target's own past
    header: Record  # what the store keeps of all this
    notes: list[str]

    @property
    def version_id(self) -> str:
        """Of everything that decides the trials, but not of the budgets, which only decide how many."""
        keys = ("data_fingerprint", "seed", "metric", "validation", "entries", "model_data")
        return digest([*(self.header[key] for key in keys), replay_versions()])

    @property
    def budgets(self) -> dict[str, list[Any]]:
        return {search.name: [search.budget.trials, search.budget.seconds] for search in self.searches}


def plan_study(study: Study, data: str | Path | pd.DataFrame | None = None) -> Plan:
    settings = study.settings
    check_name(study.name, "name")
    source, location, described = _find_table(study, data)
    assembled = assemble(settings.data, source, study.folder)
    read_as = assembled.settings
    problem = _pose_problem(study, assembled.dataset)

    searches, entries = [], {}
    for number, wanted in enumerate(settings.search):
        search, entry = _plan_search(wanted, problem, study.folder, f"search[{number}]")
        if search.name in entries:
            raise InputError(f"search[{number}]: two searches are named {search.name!r}. Give one a `name`.")
        searches.append(search)
        entries[search.name] = entry
    baselines = _plan_baselines(settings.baselines, problem, taken=list(entries))
    for name, baseline in baselines.items():
        entries[name] = {"kind": "baseline", "model": name, "features": baseline.features if baseline else []}
    if not entries:
        raise InputError("The study has no [[search]] and no baselines, so there is nothing to run.")
    for fold in {
        fold for run in (*searches, *filter(None, baselines.values())) for fold in run.folds(problem)
    }:
        problem.inner_splits(fold)

    dataset = assembled.dataset
    header = {
        "study": study.name,
        "data": described,
        "origin": location
        | read_as.model_dump(mode="json", exclude_defaults=True, exclude={"path", "builtin"}),
        "seed": settings.seed,
        "metric": problem.metric.name,
        "lower_is_better": problem.metric.sign < 0,
        "data_fingerprint": dataset.fingerprint,
        "dataset": dataset.facts.model_dump(mode="json"),
        "validation": settings.validation.model_dump(mode="json", exclude={"metric"}, exclude_defaults=True),
        "entries": entries,
        "model_data": {"entity": read_as.entity, "time": read_as.time, "lags": assembled.lags},
    }
    return Plan(study.name, problem, searches, baselines, header, _understood(problem, assembled, described))


def _find_table(study: Study, data: str | Path | pd.DataFrame | None) -> tuple[Any, Record, str]:
    """The table, the `[data]` setting that finds it again, and a few words on it."""
    settings = study.settings.data
    if isinstance(data, pd.DataFrame):
        return data, {}, "Table: a DataFrame"
    if data is not None and not isinstance(data, str | Path):
        raise InputError(f"data must be a pandas DataFrame or a path; got {type(data).__name__}.")
    if data is None and settings.builtin:
        name = settings.builtin
        return load_builtin(name), {"builtin": name}, describe_builtin(name).rstrip(".")
    if data is None and not settings.path:
        raise InputError("The study names no table. Set data.path, or pass one with --data.")
    path = Path(data) if data is not None else study.folder / Path(settings.path or "").expanduser()
    return path, {"path": str(path.resolve())}, f"Table: {path.name}"


def _pose_problem(study: Study, dataset: Dataset) -> Problem:
    settings, metrics = study.settings, metrics_for(dataset.task)
    name = settings.validation.metric or next(iter(metrics))
    if name not in metrics:
        raise InputError(
            f"validation.metric: {name!r} is no metric for {dataset.task}. {suggest(name, metrics)}"
        )
    problem = Problem(
        dataset, plan_validation(dataset, settings.validation, settings.seed), metrics[name], settings.seed
    )
    folds = len(problem.inner_splits(FINAL))
    if dataset.features.size * folds > MOST_FOLD_CELLS:
        raise InputError(
            f"{len(dataset):,} rows x {len(dataset.names):,} features x {folds:,} inner folds is above the "
            f"limit of {MOST_FOLD_CELLS:,} cells. Use fewer folds, features or rows."
        )
    return problem


def _plan_search(wanted: SearchSettings, problem: Problem, folder: Path, place: str) -> tuple[Search, Record]:
    dataset = problem.dataset
    try:
        family = find_family(wanted.model, dataset.task)
    except InputError as error:
        raise InputError(f"{place}.model: {error}") from None
    model = Model(family, problem.seed, dataset.classes)
    optimizer = wanted.optimizer or family.optimizer
    for feature in wanted.features or ():
        if feature not in dataset.names:
            raise InputError(
                f"{place}.features: {feature!r} is no feature. {suggest(feature, dataset.names)}"
            )
    features = [name for name in dataset.names if wanted.features is None or name in wanted.features]

    own_space = family.name if family.name in bundled("search_spaces") else {}
    table = space_table(
        own_space if wanted.space is None else wanted.space, dataset.task, folder, f"{place}.space"
    )
    mask = _plan_mask(wanted, optimizer, len(features), place)
    space = Space(model_dimensions(table, model, f"{place}.space"), len(features), mask)
    check_optimizer(optimizer, space, place)
    name = default_search_name(optimizer, family.name) if wanted.name is None else wanted.name
    check_name(name, f"{place}.name")

    open_ended = wanted.seconds is not None or optimizer == "grid"
    trials = wanted.trials or (None if open_ended else family.trials)
    seconds = wanted.seconds and wanted.seconds / (len(problem.outer_folds) + 1)
    search = Search(name, model, space, optimizer, Budget(trials, seconds), wanted.recipe, features)
    entry: Record = {"kind": "search", "model": family.name, "optimizer": optimizer, "features": features}
    entry |= {
        "space": repr(space.dimensions),
        "mask": mask and [mask.fewest, mask.most],
        "recipe": wanted.recipe,
    }
    return search, entry | {"code": family.code_fingerprint()}


def _plan_mask(wanted: SearchSettings, optimizer: str, offered: int, place: str) -> Mask | None:
    bounded = wanted.min_features is not None or wanted.max_features is not None
    if wanted.select_features is False and bounded:
        raise InputError(f"{place}: min_features and max_features need select_features = true.")
    if not (bounded or (optimizer == "pso" if wanted.select_features is None else wanted.select_features)):
        return None
    fewest, most = wanted.min_features or 1, min(wanted.max_features or offered, offered)
    if fewest > most:
        raise InputError(f"{place}.min_features: {fewest} is more than the {most} that may be kept.")
    return Mask(fewest, most) if fewest < offered else None


def _plan_baselines(
    wanted: tuple[str, ...] | None, problem: Problem, taken: list[str]
) -> dict[str, Search | None]:
    dataset = problem.dataset
    forecasts = bool(dataset.horizon) and not dataset.target_is_constant_per_entity
    if wanted is None:
        wanted = tuple(name for name in (*USUAL_BASELINES, *["last-value"] * forecasts) if name not in taken)
    baselines: dict[str, Search | None] = {}
    for name in wanted:
        if name not in (valid := (*FAMILIES, *FORECASTS)):
            raise InputError(f"baselines: unknown baseline {name!r}. {suggest(name, valid)}")
        if name in taken:
            raise InputError(f"baselines: a search is named {name!r} too. Give it another name.")
        if name in FORECASTS:
            if not forecasts or (name == "arima" and dataset.classes):
                raise InputError(
                    f"baselines: {name} needs data.horizon and a target that it can follow in time."
                )
            baselines[name] = None
        else:
            model = Model(find_family(name, dataset.task), problem.seed, dataset.classes)
            space = Space(parse_dimensions(as_fixed(model.family.baseline(dataset.task))))
            baselines[name] = Search(name, model, space, "grid", Budget(), "plain", dataset.names)
    return baselines


def _understood(problem: Problem, assembled: Assembled, described: str) -> list[str]:
    dataset, validation = problem.dataset, problem.validation
    size = f"{len(dataset):,} rows and {counted(len(dataset.names), 'feature')}"
    size += "" if dataset.entities is None else f", {dataset.entities.max() + 1:,} entities"
    if periods := dataset.periods:
        size += f", {periods.label(periods.ordinals.min())} to {periods.label(periods.ordinals.max())}"
    task = f"Task: {dataset.task} of {dataset.target_name}"
    task += f", {dataset.horizon} {dataset.frequency} ahead" if dataset.horizon else ""
    if dataset.classes:
        counts = dataset.about["target"].value_counts()
        task += f" ({', '.join(f'{label}: {counts[code]:,}' for code, label in enumerate(dataset.classes))})"
    task += f", scored by {problem.metric.name}" + " of the min-max scaled target" * dataset.scale_target
    notes = [f"{described}.", *assembled.notes, f"Using {size}.", f"{task}."]
    notes += validation.describe()
    if dataset.index and not dataset.horizon and set(dataset.index.columns) & set(dataset.names):
        notes.append(
            "The index is computed from the features, so a close fit shows nothing about early warning."
        )
    return notes
