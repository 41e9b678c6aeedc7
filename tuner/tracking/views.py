"""What MLflow's UI opens on. An address cannot choose columns; a view saved in an experiment's tag can."""

import json
from collections.abc import Sequence
from urllib.parse import quote

SEARCHES = "searches"
MOST_PARAMETER_COLUMNS = 12  # a tag holds 5,000 characters


def searches_view(lower_is_better: bool) -> dict[str, str]:
    """The search score is no column: the table has no room to say that it is optimistic."""
    columns = ["attributes.`Experiment Name`", "tags.`kind`", "tags.`metric`", "tags.`version`"]
    columns += [f"metrics.`{key}`" for key in ("estimate", "estimate_low", "estimate_high", "trials")]
    # The UI loads 100 runs, and trials would push searches out of sight.
    return _view(SEARCHES, "tags.kind != 'trial'", "estimate", lower_is_better, columns)


def trials_view(name: str, tags: dict[str, str], params: Sequence[str]) -> dict[str, str]:
    """The runs that have these tags, the best first."""
    columns = [f"metrics.`{key}`" for key in ("loss", "score", "n_features")]
    columns += [f"params.`{key}`" for key in params[:MOST_PARAMETER_COLUMNS]]
    condition = " and ".join(f"tags.{key} = '{value}'" for key, value in tags.items())
    return _view(name, condition, "loss", True, columns)


def link_to(view: str, *experiment_ids: str) -> str:
    """The part of a UI address that opens a saved view, on one experiment or on several together."""
    if len(experiment_ids) == 1:
        page = f"experiments/{experiment_ids[0]}/runs?"
    else:
        page = f"compare-experiments/s?experiments={quote(json.dumps(experiment_ids))}&"
    return f"#/{page}workflowType=machine_learning&viewStateShareKey={view}"


def _view(name: str, condition: str, order: str, ascending: bool, columns: list[str]) -> dict[str, str]:
    state = {"searchFilter": condition, "orderByKey": f"metrics.`{order}`", "orderByAsc": ascending}
    return {
        f"mlflow.sharedViewState.{name}": json.dumps(state | {"selectedColumns": columns}, ensure_ascii=False)
    }
