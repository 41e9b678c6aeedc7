"""Everything a report reads from a stored version."""

from dataclasses import dataclass
from functools import cached_property

from tuner.evaluation.metrics import DEFAULT_TOP
from tuner.evaluation.predictions import Predictions
from tuner.models.families import FAMILIES
from tuner.models.family import Family
from tuner.report.comparing import Comparison, compare_studies
from tuner.report.stored import StoredStudy
from tuner.report.wording import spelled
from tuner.results import Entry
from tuner.store.journal import Trials, read_journal
from tuner.trial import FINAL, Trial


def bundled_family(entry: Entry) -> Family | None:
    """None for a blend, a forecast from the past alone, or a user's model, which a report never imports."""
    return FAMILIES.get(entry.model)


@dataclass(frozen=True)
class Evidence(StoredStudy):
    """A stored study, with what the report's sections ask of it."""

    @cached_property
    def comparison(self) -> Comparison | None:
        """None where nothing has an estimate."""
        comparable = any(
            entry.estimate and entry.selection_score is not None for entry in self.result.entries
        )
        return compare_studies([self]) if comparable else None

    @property
    def metric(self) -> str:
        """Its name, as it is printed."""
        return spelled(self.result.metric)

    @property
    def sign(self) -> int:
        return self.header.sign

    @property
    def top(self) -> float:
        """The share of each period that can be examined."""
        return self.header.validation.get("top") or DEFAULT_TOP

    @property
    def inner_label(self) -> str:
        return f"inner {self.metric} (optimistic)"

    @property
    def inner_axis_label(self) -> str:
        """`inner_label` on two lines, to fit beside a panel."""
        return f"inner {self.metric}\n(optimistic)"

    @property
    def is_simulated(self) -> bool:
        return self.header.simulated

    @property
    def held_out_rows(self) -> str:
        """Which rows the charts of predictions show."""
        return "held-out rows of the first repeat" if len(self.repeats) > 1 else "held-out rows"

    def held_out(self, entry: Entry) -> Predictions:
        """Of the first repeat."""
        return self.repeats[0].by_name[entry.name]

    @cached_property
    def finished(self) -> list[Entry]:
        """The entries that did not fail: the winner first, then by the score that chose it."""
        scores = {e.name: e.selection_score for e in self.result.entries if e.selection_score is not None}
        names = sorted(scores, key=lambda name: (name != self.result.winner, -self.sign * scores[name]))
        return [self.result.entry(name) for name in names]

    @cached_property
    def tested(self) -> list[Entry]:
        """The finished entries with held-out predictions; a constant only if there is no other."""
        tested = [entry for entry in self.finished if entry.estimate]
        varying = [
            entry for entry in tested if (family := bundled_family(entry)) is None or family.uses_features
        ]
        return varying or tested

    @cached_property
    def searches(self) -> list[Entry]:
        """The finished searches that had something to choose between."""
        return [entry for entry in self.finished if entry.kind == "search" and entry.trials > 1]

    def trials(self, search: Entry, fold: str = FINAL) -> list[Trial]:
        """Those that finished within the result's budget; the journal may hold more."""
        spent = self._journal[search.name, fold][: search.trials_by_fold.get(fold, 0)]
        return [trial for trial in spent if trial.outcome.status == "finished"]

    @cached_property
    def _journal(self) -> Trials:
        return read_journal(self.version.journal_path)
