"""What MLflow's UI opens on. An address cannot choose columns; a view saved in an experiment's tag can."""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote

from tuner.results import Header
from tuner.store.layout import Version, digest
from tuner.tracking.runs import PARAMETER_METRIC, PARENT_TAG, is_number, safe_name
from tuner.trial import FINAL, Trial

VIEW_TAG = "mlflow.sharedViewState."
CURRENT = "searches"
CURRENT_FILTER = "tags.current = 'true'"
MOST_PARAMETER_COLUMNS = 12  # a tag holds 5,000 characters
SCORE_WIDTH = 175  # the UI prints every digit, and a narrower column would cut off an exponent
SCORES = ("estimate", "estimate_low", "estimate_high", "selection_score")


class View(NamedTuple):
    key: str
    title: str | None  # in the UI's menu of views, which lists none without
    condition: str
    order: str
    ascending: bool
    widths: dict[str, int]  # of its columns, in pixels

    def as_tag(self, created: float) -> tuple[str, str]:
        state = {"searchFilter": self.condition, "orderByKey": self.order, "orderByAsc": self.ascending}
        state |= {"selectedColumns": list(self.widths), "columnOrder": list(self.widths)}
        saved = json.dumps(state | {"columnWidths": self.widths})
        if self.title:
            saved = json.dumps({"name": self.title, "createdAt": int(created * 1000), "state": saved})
        return VIEW_TAG + self.key, saved


def saved_states(experiment_tags: Mapping[str, str]) -> dict[str, dict[str, Any]]:
    """The views that `View.as_tag` wrote, by key. The UI compresses those that users save."""
    states = {}
    for name, text in experiment_tags.items():
        if name.startswith(VIEW_TAG) and text.startswith("{"):
            state = json.loads(text).get("state", text)
            if state.startswith("{"):
                states[name.removeprefix(VIEW_TAG)] = json.loads(state)
    return states


def current_key(version: Version) -> str:
    return f"{CURRENT}-{digest(version.study, 6)}" if may_share_experiment(version) else CURRENT


def versions_key(version: Version) -> str:
    return f"versions-{digest(version.study, 6)}"


def all_studies_key(headers: Collection[Header]) -> str:
    """Estimates in one metric can be ranked together. Otherwise each study's winner comes first."""
    if len({header.metric for header in headers}) > 1:
        return "all-by-rank"
    return "all-lowest" if next(iter(headers)).lower_is_better else "all-highest"


def study_views(version: Version) -> list[View]:
    """The UI loads 100 runs, so each view leaves out the trials, which would push the rest out of sight."""
    columns = {_metric("rank"): 70, _tag("winner"): 80, _tag("simulated"): 90}
    columns |= {_metric(name): SCORE_WIDTH for name in SCORES}
    columns |= {_tag("metric"): 150, _tag("kind"): 90, _metric("trials"): 70, _metric("n_features"): 100}
    columns |= {"attributes.`Models`": 200}
    by_version = {_tag("version"): 120, _tag("current"): 80, **columns}
    by_study = {_tag("study"): 180, **columns}
    study, rank, estimate = version.study, _metric("rank"), _metric("estimate")
    of_study = f"tags.study = '{study}'"
    current = f"{CURRENT_FILTER} and {of_study}" if may_share_experiment(version) else CURRENT_FILTER
    views = [
        View(current_key(version), f"{study}: current version", current, rank, True, columns),
        View(versions_key(version), f"{study}: every version", of_study, _tag("current"), False, by_version),
        View("all-by-rank", None, CURRENT_FILTER, rank, True, by_study),
        View("all-lowest", None, CURRENT_FILTER, estimate, True, by_study),
        View("all-highest", None, CURRENT_FILTER, estimate, False, by_study),
    ]
    if version.header.mlflow.experiment:  # what the sidebar's Runs page opens on
        views.append(View(CURRENT, "All studies", CURRENT_FILTER, rank, True, by_study))
    return views


def trials_view(key: str, title: str | None, search_run_id: str, trials: Sequence[Trial]) -> View:
    """A search's trials on all rows, by the loss that chooses among them."""
    columns = {_tag("chosen"): 80, _metric("loss"): SCORE_WIDTH, _metric("score"): SCORE_WIDTH}
    columns |= {_metric("n_features"): 100}
    parameters: dict[tuple[str, bool], None] = {}  # in order, with whether the value is a number
    for trial in trials:
        for name, value in trial.candidate.params.items():
            parameters[name, is_number(value)] = None
    for name, numeric in list(parameters)[:MOST_PARAMETER_COLUMNS]:
        heading = PARAMETER_METRIC + safe_name(name) if numeric else safe_name(name)
        columns[_metric(heading) if numeric else f"params.`{heading}`"] = max(100, 45 + 7 * len(heading))
    condition = f"tags.`{PARENT_TAG}` = '{search_run_id}' and tags.fold = '{FINAL}'"
    return View(key, title, condition, _metric("loss"), True, columns)


def link_to(view: str, *experiment_ids: str) -> str:
    """The part of a UI address that opens a saved view, on one experiment or on several together."""
    if len(experiment_ids) == 1:
        page = f"experiments/{experiment_ids[0]}/runs?"
    else:
        page = f"compare-experiments/s?experiments={quote(json.dumps(experiment_ids))}&"
    return f"#/{page}workflowType=machine_learning&viewStateShareKey={view}"


def link_to_run(experiment_id: str, run_id: str, artifact: str | None = None) -> str:
    page = f"/artifacts/{artifact}" if artifact else ""
    return f"#/experiments/{experiment_id}/runs/{run_id}{page}?workflowType=machine_learning"


def may_share_experiment(version: Version) -> bool:
    settings = version.header.mlflow
    return bool(settings.experiment or settings.parent_run)


def _metric(name: str) -> str:
    return f"metrics.`{name}`"


def _tag(name: str) -> str:
    return f"tags.`{name}`"
