"""Brings a version's runs, marks, descriptions and views level with its journal, in any backend."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tuner.results import Entry, Result
from tuner.store.layout import Version
from tuner.tracking import views
from tuner.tracking.contents import RunMaker, start_of
from tuner.tracking.descriptions import Links, describe, with_own_part
from tuner.tracking.runs import DESCRIPTION_TAG, PARENT_TAG, REPORT_FILE, Backend, Run
from tuner.trial import FINAL, Trial, best_trial

# Without it, the UI asks what kind of experiment this is.
EXPERIMENT_KIND = {"mlflow.experimentKind": "custom_model_development"}


class Journalled(NamedTuple):
    search: str
    fold: str
    trial: Trial


class Publisher:
    def __init__(self, version: Version, backend: Backend) -> None:
        self._version = version
        self._header = version.header
        self._backend = backend
        self._maker = RunMaker(version)
        self._held = backend.holdings()
        self.experiment_id = self._held.experiment_id
        self.whole_runs = sum(start is not None for start in self._held.starts.values())
        self._names = [name for name in self._header.entries if not self._was_deleted(name)]

    def begin(self) -> None:
        """Give each search a run to hang its trials on. An earlier result stands until there is a new one."""
        has_result = self._version.result_if_whole() is not None
        held = [name for name in self._names if self._maker.entry_key(name) in self._held.starts]
        names = [name for name in self._names if not (has_result and name in held)]
        if names:
            self._publish([self._maker.unfinished(name, "RUNNING") for name in names], None, {})

    def lacking(self, trials: Sequence[Journalled], from_earlier_runs: bool) -> list[Journalled]:
        had_them_all = from_earlier_runs and self._held.receipt == len(trials)
        lacking = []
        for journalled in trials:
            search, fold, trial = journalled
            key = self._maker.trial_key(search, fold, trial.number)
            if key in self._held.starts:
                is_lacking = self._held.starts[key] != start_of(trial)  # it was cut off, or was run again
            else:
                is_lacking = not had_them_all and key not in self._held.deleted
            if is_lacking and search in self._names:
                lacking.append(journalled)
        return lacking

    def add(self, trials: Iterable[Journalled]) -> None:
        runs = [self._maker.trial(*trial) for trial in trials]
        self._backend.add(runs)
        self._held.starts.update({run.key: run.start for run in runs})

    def end(self, trials: Sequence[Journalled], all_are_logged: bool) -> None:
        """Log the result, or else mark the searches as killed."""
        result = self._version.result_if_whole()
        entries = {entry.name: entry for entry in result.entries} if result else {}
        on_all_rows = {name: _trials_on_all_rows(entry, trials) for name, entry in entries.items()}
        runs = [
            self._maker.finished(entries[name], result, on_all_rows[name])
            if result and name in entries
            else self._maker.unfinished(name, "KILLED")
            for name in self._names
        ]
        self._publish(runs, result, on_all_rows)
        if all_are_logged:
            self._backend.finish(len(trials))

    def _was_deleted(self, name: str) -> bool:
        """Where there is a receipt, every run was logged once, so an absent one was deleted for good."""
        key = self._maker.entry_key(name)
        return key not in self._held.starts and (key in self._held.deleted or self._held.receipt is not None)

    def _publish(self, runs: list[Run], result: Result | None, trials: dict[str, list[Trial]]) -> None:
        version, backend = self._version, self._backend
        run_ids = {run.name: backend.put(run) for run in runs}
        has_report = any(REPORT_FILE in run.files for run in runs)
        links = Links(self.experiment_id, run_ids, views.versions_key(version), has_report)
        is_current = version.store.find(version.study) == version
        saved = views.study_views(version) if is_current else []
        for run in runs:
            run_id, own_links = run_ids[run.name], links
            own_result = result if run.name in trials else None
            if run.tags["kind"] == "search":
                own_trials = trials.get(run.name, [])
                title = f"{run.name}: trials by loss" if is_current else None
                saved.append(views.trials_view(run.key, title, run_id, own_trials))
                entry = own_result.entry(run.name) if own_result else None
                chosen = self._mark_chosen(entry, run_id, own_trials) if entry else None
                own_links = links._replace(trials_view=run.key, chosen_trial=chosen)
            words = describe(run.name, self._header, own_result, own_links)
            description = with_own_part(backend.tags(run_id).get(DESCRIPTION_TAG, ""), words)
            backend.set_tags(run_id, {DESCRIPTION_TAG: description, "current": str(is_current).lower()})
        if is_current:
            self._demote_other_versions()
        view_tags = dict(view.as_tag(self._header.created) for view in saved)
        kind = {} if views.may_share_experiment(version) else EXPERIMENT_KIND
        backend.set_experiment_tags(kind | view_tags)

    def _demote_other_versions(self) -> None:
        current = {"study": self._version.study, "current": "true"}
        own = self._backend.find(current | {"version": self._version.id})
        for run_id in set(self._backend.find(current)).difference(own):
            self._backend.set_tags(run_id, {"current": "false"})

    def _mark_chosen(self, entry: Entry, search_run_id: str, trials: list[Trial]) -> str | None:
        """Returns the id of the chosen trial's run."""
        features = self._header.entries[entry.name].features
        same_params = [trial for trial in trials if trial.candidate.params == entry.params]
        same = [trial for trial in same_params if trial.candidate.features(features) == entry.features]
        chosen = best_trial(same or trials)
        chosen_id = chosen and self._backend.id_of(self._maker.trial_key(entry.name, FINAL, chosen.number))
        for run_id in self._backend.find({"chosen": "true", PARENT_TAG: search_run_id}):
            if run_id != chosen_id:
                self._backend.set_tags(run_id, {"chosen": None})
        if chosen_id:
            self._backend.set_tags(chosen_id, {"chosen": "true"})
        return chosen_id


def _trials_on_all_rows(entry: Entry, trials: Sequence[Journalled]) -> list[Trial]:
    """Those that its result was made from. After a lowered budget the journal holds more."""
    own = {trial.number: trial for search, fold, trial in trials if (search, fold) == (entry.name, FINAL)}
    return [own[number] for number in sorted(own) if number < entry.trials]
