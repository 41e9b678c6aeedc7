"""What a study understood of its table and its task, in words."""

from tuner.data.dataset import Dataset
from tuner.errors import counted
from tuner.search.problem import Problem


def understood(problem: Problem) -> list[str]:
    dataset, all_rows = problem.dataset, problem.first.all_rows
    notes = [f"Using {_size(dataset)}.", f"{_task(problem)}.", *problem.first.validation.describe()]
    if len(problem.repeats) > 1:
        notes.append(f"Repeating the study with {len(problem.repeats)} seeds.")
    fitted, searched = len(all_rows.fitted_on.rows), len(all_rows.searched_on.rows)
    if fitted < len(dataset):
        notes.append(f"Models learn from a weighted sample of {fitted:,} rows, and are tested on every row.")
    if searched < fitted:
        notes.append(f"Searches use a sample of {searched:,} rows.")
    if dataset.index and not dataset.horizon and set(dataset.index.columns) & set(dataset.names):
        notes.append(
            "The index is computed from the features, so a close fit shows nothing about early warning."
        )
    return notes


def _size(dataset: Dataset) -> str:
    size = f"{len(dataset):,} rows and {counted(len(dataset.names), 'feature')}"
    if dataset.entities is not None:
        size += f", {dataset.entities.max() + 1:,} entities"
    if periods := dataset.periods:
        size += f", {periods.label(periods.ordinals.min())} to {periods.label(periods.ordinals.max())}"
    return size


def _task(problem: Problem) -> str:
    dataset = problem.dataset
    task = f"Task: {dataset.task} of {dataset.target_name}"
    if dataset.horizon:
        task += f", {dataset.horizon} {dataset.frequency} ahead"
    if dataset.classes:
        counts = dataset.about["target"].value_counts()
        task += f" ({', '.join(f'{label}: {counts[code]:,}' for code, label in enumerate(dataset.classes))})"
    task += f", scored by {problem.metric.name}"
    return f"{task} of the min-max scaled target" if dataset.scale_target else task
