"""The default study: the searches and budgets that suit a table."""

from dataclasses import dataclass

from tuner.data.dataset import Dataset
from tuner.models.families import FAMILIES
from tuner.study.schema import SearchSettings


@dataclass(frozen=True)
class AutoStudy:
    searches: list[SearchSettings]
    baselines: list[str]
    search_rows: int | None
    notes: list[str]


def auto_study(dataset: Dataset, cores: int | None = None, seconds: float | None = None) -> AutoStudy:
    trials = {"lightgbm": 2, "extra-trees": 1, "linear": 4, "svm": 10, "tree": 20}
    missing = {model: reason for model in trials if (reason := FAMILIES[model].unavailable())}
    searches = [
        SearchSettings(model=model, trials=count, select_features=False)
        for model, count in trials.items()
        if model not in missing
    ]
    return AutoStudy(searches, ["dummy", "single", "linear"], None, list(missing.values()))
