"""A study with everything resolved and checked, so that a mistake is refused before any work."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from tuner.data.assembly import Assembled, assemble
from tuner.data.builtin import describe_builtin, load_builtin
from tuner.data.dataset import Dataset
from tuner.data.row_schema import describe_rows
from tuner.data.validation import default_metric, plan_validation
from tuner.errors import InputError
from tuner.evaluation.metrics import make_metric
from tuner.models.categories import encoding_notes
from tuner.models.family import Family
from tuner.results import BLEND, Header, MlflowSettings, Planned
from tuner.search.problem import OuterFold, Problem, Repeat, Search
from tuner.search.replay import replay_versions
from tuner.store.layout import check_name, digest
from tuner.study.notes import understood
from tuner.study.schema import Study, StudySettings
from tuner.study.searches import Lineup, line_up
from tuner.tables.reading import as_pandas, is_frame
lazy from tuner.tracking.library import active_run_id

MOST_FOLD_CELLS = 1_000_000_000  # rows x features x inner folds: 8 GB


@dataclass(frozen=True)
class Plan:
    name: str
    problem: Problem
    searches: list[Search]  # the baselines too
    header: Header  # what the store keeps of all this
    notes: list[str]

    @property
    def version_id(self) -> str:
        """Of everything that decides the trials. Budgets and repeats only decide how many there are."""
        return digest({name: planned.identity for name, planned in self.header.entries.items()})

    @property
    def budgets(self) -> dict[str, tuple[int | None, float | None]]:
        searches = (search for search in self.searches if search.planned.kind == "search")
        return {search.name: (search.budget.trials, search.budget.seconds) for search in searches}

    @property
    def has_blend(self) -> bool:
        return any(planned.kind == "blend" for planned in self.header.entries.values())

    @cached_property
    def families(self) -> dict[str, Family]:
        """By model. No name finds the family of an estimator object, so whatever fits one needs these."""
        return {search.planned.model: search.family for search in self.searches if search.family}

    @property
    def forecasts(self) -> list[str]:
        return [search.name for search in self.searches if search.family is None]

    def needs_inner_folds(self, search: Search, fold: OuterFold) -> bool:
        """One config that predicts numbers has nothing to choose or calibrate, so it may need none."""
        problem, is_model = self.problem, search.family is not None
        if search.space.size > 1 or problem.dataset.n_classes or (self.has_blend and is_model):
            return True
        if fold.number is None:  # for the interval of its predictions, or else to choose the winner
            return is_model or not problem.first.outer_folds
        return not problem.outer_folds_choose


class FoundTable(NamedTuple):
    table: Any  # a path or a frame
    location: dict[str, str]  # the `[data]` setting that finds it again
    described: str


def plan_study(study: Study, data: Any = None) -> Plan:
    """`data`, a path or a frame, replaces the study's table."""
    check_name(study.name, "name")
    source = _find_table(study, data)
    assembled = assemble(study.settings.data, source.table, study.folder)
    return plan_assembled(study, source, assembled)


def plan_assembled(study: Study, source: FoundTable, assembled: Assembled) -> Plan:
    settings, dataset = study.settings, assembled.dataset
    lineup = line_up(study, dataset)
    problem = _pose_problem(settings, dataset, settings.validation.search_rows or lineup.search_rows)
    validation = settings.validation.model_dump(mode="json", exclude={"metric"}, exclude_defaults=True)
    if search_rows := problem.first.all_rows.search_rows:
        validation["search_rows"] = search_rows
    shared = [dataset.fingerprint, settings.seed, problem.metric.identity, validation, replay_versions()]
    searches = [_in_problem(search, problem, shared) for search in lineup.searches]

    header = Header(
        study=study.name,
        seed=settings.seed,
        metric=problem.metric.name,
        metric_identity=problem.metric.identity,
        lower_is_better=problem.metric.sign < 0,
        entries=_entries(searches, lineup),
        data=source.described,
        simulated=source.described.startswith("Simulated"),
        origin=_origin(source, assembled, study.folder),
        validation=validation,
        data_fingerprint=dataset.fingerprint,
        dataset=dataset.facts.model_dump(mode="json"),
        rows=describe_rows(assembled).model_dump(mode="json"),
        mlflow=_mlflow_settings(settings),
    )
    notes = [
        f"{source.described}.",
        *assembled.notes,
        *encoding_notes(dataset.features),
        *understood(problem),
        *lineup.notes,
    ]
    plan = Plan(study.name, problem, searches, header, notes)
    _check_inner_folds(plan)
    return plan


def _find_table(study: Study, data: Any) -> FoundTable:
    settings = study.settings.data
    if is_frame(data):
        return FoundTable(as_pandas(data), {}, "Table: a DataFrame")
    if data is not None and not isinstance(data, str | Path):
        raise InputError(f"data must be a pandas or Polars DataFrame, or a path; got {type(data).__name__}.")
    if data is None and settings.builtin:
        name = settings.builtin
        return FoundTable(load_builtin(name), {"builtin": name}, describe_builtin(name).rstrip("."))
    if data is None and not settings.path:
        raise InputError("The study names no table. Set data.path, or pass one with --data.")
    path = Path(data) if data is not None else study.folder / Path(settings.path or "").expanduser()
    return FoundTable(path, {"path": str(path.resolve())}, f"Table: {path.name}")


def _origin(source: FoundTable, assembled: Assembled, folder: Path) -> dict[str, Any]:
    """The `[data]` table that reads the same rows again, from any folder."""
    origin = assembled.settings.model_dump(mode="json", exclude_defaults=True, exclude={"path", "builtin"})
    if path := origin.get("events", {}).get("path"):
        origin["events"]["path"] = str((folder / Path(path).expanduser()).resolve())
    return source.location | origin


def _pose_problem(settings: StudySettings, dataset: Dataset, search_rows: int | None) -> Problem:
    wanted = settings.validation
    metric = make_metric(
        dataset.task, wanted.metric or default_metric(dataset), wanted.top, wanted.costs, dataset.classes
    )
    repeats = []
    for number in range(settings.repeats):
        seed = (settings.seed + number) % 2**32
        repeats.append(Repeat.of(dataset, plan_validation(dataset, wanted, seed), seed, number, search_rows))
    return Problem(dataset, metric, repeats)


def _in_problem(search: Search, problem: Problem, shared: list[Any]) -> Search:
    """With its identity, and with its seconds shared among the folds."""
    identity = digest([shared, search.planned.model_dump(mode="json")], 24)
    seconds = search.budget.seconds and search.budget.seconds / len(problem.first.folds)
    return replace(
        search,
        planned=search.planned.model_copy(update={"identity": identity}),
        budget=replace(search.budget, seconds=seconds),
    )


def _entries(searches: list[Search], lineup: Lineup) -> dict[str, Planned]:
    blend = {BLEND: Planned(kind="blend", model=BLEND)} if lineup.blend else {}
    return blend | {search.name: search.planned for search in searches}


def _mlflow_settings(settings: StudySettings) -> MlflowSettings:
    if not settings.mlflow.nested:
        return MlflowSettings(experiment=settings.mlflow.experiment)
    if (parent := active_run_id()) is None:
        raise InputError("mlflow.nested: no MLflow run is active. Run the study inside mlflow.start_run().")
    return MlflowSettings(experiment=settings.mlflow.experiment, parent_run=parent)


def _check_inner_folds(plan: Plan) -> None:
    """Making them raises if a fold cannot be split."""
    features = len(plan.problem.dataset.names)
    for fold in (fold for repeat in plan.problem.repeats for fold in repeat.folds):
        if any(plan.needs_inner_folds(search, fold) for search in plan.searches):
            rows, folds = len(fold.searched_on.rows), len(fold.inner_splits)
            if rows * features * folds > MOST_FOLD_CELLS:
                raise InputError(
                    f"{rows:,} rows x {features:,} features x {folds:,} inner folds is above the limit of "
                    f"{MOST_FOLD_CELLS:,} cells. Use fewer folds or features, or set validation.search_rows."
                )
