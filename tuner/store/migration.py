"""Format 1 records as today's types. The files themselves are never changed."""

from typing import Any

from tuner.results import Header, Member, Recipe, Result

Json = dict[str, Any]

FORMAT_1_FORECASTS = ("last-value", "arima")
FORMAT_1_FILE_SETTINGS = ("sheet", "header", "separator", "decimal")
FORMAT_1_PREDICT_SETTINGS = (
    *("target", "entity", "time", "horizon", "missing", "day_first", "filter"),
    *("periods_as_columns", "indicator", "value", "rename"),
)


def header_from_format_1(record: Json) -> Header:
    """Format 1 stored no schema of its rows, only the lags that `predict` must make."""
    lags = record.get("model_data", {}).get("lags", {})
    return Header.model_validate(
        {
            **record,
            "simulated": record.get("data", "").startswith("Simulated"),
            "rows": {"format": 1, "lags": lags} if "dataset" in record else None,
        }
    )


def result_from_format_1(record: Json) -> Result:
    has_models = record["task"] != "function"
    chose_on_inner_folds = record["winner_chosen_on"] == "inner folds" and record.get("validation")
    entries: dict[str, list[Json]] = {"searches": [], "baselines": []}
    for group, migrated in entries.items():
        for old in record[group]:
            entry = dict(old)
            if has_models and not old["error"] and old["model"] not in FORMAT_1_FORECASTS:
                # No calibration and no cut-off, so it answers as it did.
                member = Member(
                    search=old["name"], **{key: old[key] for key in ("model", "params", "features")}
                )
                entry["recipe"] = Recipe(members=[member])
            if chose_on_inner_folds and group == "searches":
                entry["tested_search_score"] = old["selection_score"]
            migrated.append(entry)
    confusions = [old["confusion"] for group in entries.values() for old in group if old.get("confusion")]
    tested_rows = sum(map(sum, confusions[0])) if confusions else 0
    return Result.model_validate({**record, **entries, "tested_rows": tested_rows})


def rows_from_format_1(header: Header, features: list[str], categorical: list[str]) -> Json:
    """What a format 1 export of this version would have said about reading new rows."""
    assert header.rows is not None and header.dataset is not None
    data = {key: value for key, value in header.origin.items() if key in FORMAT_1_PREDICT_SETTINGS}
    return {
        "features": features,
        "categorical": categorical,
        "lags": header.rows["lags"],
        "data": data | {"frequency": header.dataset["frequency"]},
        "saved_as": {key: value for key, value in header.origin.items() if key in FORMAT_1_FILE_SETTINGS},
    }
