"""The fitted models of a stored version."""

from tuner.data.panel import lag_name
from tuner.errors import InputError
from tuner.evaluation.summary import choose_winner
from tuner.execution.attempts import numerical_work
from tuner.models.families import find_family
from tuner.models.forecasts import FORECASTS
from tuner.models.pipeline import Model
from tuner.results import Entry
from tuner.search.nesting import fit_on_all_rows
from tuner.store.exported import ExportedModel
from tuner.store.layout import Record, Version, entries, find_entry
from tuner.store.snapshot import load_dataset

FILE_SETTINGS = ("sheet", "header", "separator", "decimal")
# What holds for any file of the same table. A filter only chooses between rows that would clash.
PREDICT_SETTINGS = (
    *("target", "entity", "time", "horizon", "missing", "day_first", "filter"),
    *("periods_as_columns", "indicator", "value", "rename"),
)


def choose_entry(version: Version, name: str | None) -> Record:
    """The named entry; by default the winner, or the best one that is a model of the features."""
    result = version.result()
    if name is None:
        models = [entry for entry in entries(result) if entry["model"] not in ("dummy", *FORECASTS)]
        if (
            best := choose_winner(
                [Entry(**entry) for entry in models], -1 if version.header["lower_is_better"] else 1
            )
        ) is None:
            raise InputError(f"Study {version.study!r} has no finished model.")
        return find_entry(result, best.name)
    entry = find_entry(result, name)
    if entry["model"] in FORECASTS or entry["error"]:
        raise InputError(f"{name} has no model: {entry['error'] or 'it only repeats the past'}.")
    return entry


def fit_entry(version: Version, entry: Record) -> ExportedModel:
    """Fit an entry's best config on the version's own copy of the rows. The seed makes it repeatable."""
    dataset, header, result = load_dataset(version), version.header, version.result()
    model = Model(find_family(entry["model"], dataset.task), header["seed"], dataset.classes)
    names = entry["features"]
    with numerical_work():
        pipeline = fit_on_all_rows(dataset, model, entry["params"], names)
    lags = {
        column: [lag for lag in steps if lag_name(column, lag) in names]
        for column, steps in header["model_data"]["lags"].items()
    }
    data = {key: value for key, value in result["origin"].items() if key in PREDICT_SETTINGS}
    config = {
        **{key: result[key] for key in ("study", "version", "task", "target", "classes", "metric")},
        "search": entry["name"],
        **{key: entry[key] for key in ("model", "params", "features", "estimate")},
        "categorical": [name for name in names if dataset.features[name].dtype == "category"],
        "lags": {column: steps for column, steps in lags.items() if steps},
        "data": data | {"frequency": dataset.frequency},
        "saved_as": {key: value for key, value in result["origin"].items() if key in FILE_SETTINGS},
        "trained_on": header["data"],
        "libraries": header["libraries"],
    }
    return ExportedModel(config, pipeline)
