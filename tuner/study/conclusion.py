"""What is left once every fold has ended: the result, and the winner as a model."""

import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress

from tuner.errors import InputError
from tuner.execution.attempts import describe
from tuner.results import Entry, Result
from tuner.selection.fitted import fit_recipe
from tuner.serving.mlflow_model import save_mlflow_model
from tuner.store.layout import Version, digest
from tuner.store.snapshot import save_predictions
from tuner.study.entries import ByFold, Judge
from tuner.study.plan import Plan
from tuner.study.stored import Refitter, choose_entry


def conclude(plan: Plan, version: Version, found: Mapping[str, ByFold]) -> Result:
    problem, dataset, judge = plan.problem, plan.problem.dataset, Judge(plan)
    entries = [judge.entry(name, planned, found[name]) for name, planned in plan.header.entries.items()]
    entries = [_in_words(entry, plan) for entry in entries]
    winner, file = judge.winner(entries), None
    if judge.predictions:
        file = f"predictions-{digest([plan.budgets, len(problem.repeats)], 8)}.npz"
        save_predictions(version, file, [held_out.rows for held_out in judge.held_out], judge.predictions)
    return Result(
        study=plan.name,
        version=version.id,
        task=dataset.task,
        metric=problem.metric.name,
        rows=len(dataset),
        tested_rows=len(judge.held_out[0].rows) if judge.held_out else 0,
        target=dataset.target_name,
        classes=dataset.classes,
        positive=dataset.facts.positive_label,
        repeats=len(problem.repeats),
        winner=winner.name if winner else None,
        winner_chosen_on="outer folds" if problem.outer_folds_choose else "inner folds",
        blend=next((entry for entry in entries if entry.kind == "blend"), None),
        searches=[entry for entry in entries if entry.kind == "search"],
        baselines=[entry for entry in entries if entry.kind == "baseline"],
        notes=plan.notes,
        validation=judge.dependence,
        budgets=plan.budgets,
        origin=plan.header.origin,
        data_fingerprint=dataset.fingerprint,
        folds_fingerprint=problem.first.validation.fingerprint,
        predictions=file,
    )


def save_winner(plan: Plan, version: Version, warn: Callable[[str], None]) -> None:
    """For MLflow. It is a pickle, as MLflow's own models are, since loading skops would slow every run."""
    result = version.result()
    try:
        entry = choose_entry(plan.header, result)
    except InputError:  # nothing that finished is a model of the features
        return
    draft = version.folder / ".model.partial"
    try:
        model, needs = Refitter(plan.header, result, plan.problem.dataset, plan.families).fit(entry)
        save_mlflow_model(model, needs, draft, pickled=True)
        draft.rename(version.model_folder)
    except Exception as error:
        warn(f"MLflow gets no model: {entry.name} could not be saved ({describe(error)}).")
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _in_words(entry: Entry, plan: Plan) -> Entry:
    """With the rules of its model on all rows, or with the one feature that it picked."""
    family, dataset = plan.families.get(entry.model), plan.problem.dataset
    if entry.recipe is None or family is None or not family.is_readable:
        return entry
    with suppress(ValueError):  # a config that fitted in every fold may pass a model's limits on all rows
        [pipeline] = fit_recipe(entry.recipe, dataset, plan.header.seed, plan.families).members
        rules, chosen = (
            family.rules(pipeline, dataset.target_name, dataset.classes),
            family.chosen_feature(pipeline),
        )
        return entry.model_copy(update={"rules": rules, "features": [chosen] if chosen else entry.features})
    return entry
