"""Everything a report reads from a stored version."""

from dataclasses import dataclass
from functools import cached_property

from tuner.data.dataset import Dataset
from tuner.evaluation.metrics import METRICS, Metric
from tuner.report.comparing import Comparison, compare
from tuner.store.journal import Trials, read_journal
from tuner.store.layout import Record, Version, entries
from tuner.store.snapshot import OuterPredictions, load_dataset, load_predictions
from tuner.trial import FINAL, Trial

SPELLINGS = {"auc": "AUC", "f1": "F1", "rmse": "RMSE", "mae": "MAE", "r2": "R²", "pearson_r": "Pearson r"}
SPELLINGS |= {"theils_u": "Theil’s U"}


def spelled(metric: str) -> str:
    return SPELLINGS.get(metric, metric.replace("_", " "))


@dataclass(frozen=True)
class Evidence:
    version: Version
    result: Record
    dataset: Dataset
    outer: OuterPredictions | None
    comparison: Comparison | None  # None where nothing has an estimate

    @classmethod
    def of(cls, version: Version) -> "Evidence":
        dataset, result = load_dataset(version), version.result()
        comparable = any(e["estimate"] and e["selection_score"] is not None for e in entries(result))
        comparison = compare([version]) if comparable else None
        return cls(version, result, dataset, load_predictions(version), comparison)

    @property
    def metric(self) -> Metric:
        return METRICS[self.result["metric"]]

    @property
    def inner_label(self) -> str:
        return f"inner {spelled(self.metric.name)} (optimistic)"

    @property
    def is_simulated(self) -> bool:
        return self.version.header["data"].casefold().startswith("simulated")

    @cached_property
    def finished(self) -> list[Record]:
        """The entries that did not fail: the winner first, then by the score that chose it."""
        scored = [entry for entry in entries(self.result) if entry["selection_score"] is not None]
        winner, sign = self.result["winner"], self.metric.sign
        return sorted(scored, key=lambda entry: (entry["name"] != winner, -sign * entry["selection_score"]))

    @cached_property
    def searches(self) -> list[Record]:
        """The finished searches that had something to choose between."""
        return [entry for entry in self.finished if entry["kind"] == "search" and entry["trials"] > 1]

    def trials(self, search: Record, fold: str = FINAL) -> list[Trial]:
        """Those that succeeded within the result's budget; the journal may hold more."""
        spent = self._journal[search["name"], fold][: search["trials_by_fold"][fold]]
        return [trial for trial in spent if not trial.failed]

    @cached_property
    def _journal(self) -> Trials:
        return read_journal(self.version.journal_path)
