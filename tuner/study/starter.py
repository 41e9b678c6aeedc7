"""`tuner init`: a short, commented study file that suits a table and runs as it is."""

import tomllib
from pathlib import Path
from typing import Any

import tomli_w

from tuner.data.assembly import Assembled, assemble
from tuner.data.settings import DataSettings
from tuner.data.validation import default_metric
from tuner.errors import InputError, counted
from tuner.execution.workers import count_jobs
from tuner.study.auto import AutoStudy, auto_study, has_a_past
from tuner.study.costs import wall_seconds
from tuner.study.plan import FoundTable, plan_assembled
from tuner.study.schema import load_study, validated


def write_starter(table: Path, out: Path, data: dict[str, Any], seconds: float | None = None) -> list[str]:
    """Write the default study for a table.

    Parameters
    ----------
    table : Path
    out : Path
        The study file, which must not exist.
    data : dict
        The keys of `[data]` that the user gave. Paths in it are relative to the working folder.
    seconds : float, optional
        About how long the study may take on this machine.

    Returns
    -------
    list of str
        What was understood of the table, and how long the study will take.
    """
    if out.exists():
        raise InputError(f"{out} exists already. Choose another file with --out.")
    assembled = assemble(validated(DataSettings, data), table)
    remarks = {}
    if has_a_past(assembled.dataset) and "lags" not in data:
        data = {**data, "lags": {assembled.dataset.target_name: [0]}}
        remarks["lags"] = "the target's latest value is a feature"
        assembled = assemble(validated(DataSettings, data), table)
    cores = count_jobs(None)
    auto = auto_study(assembled.dataset, cores, seconds)

    text = _study_text(_data_lines(table, out, data, remarks, assembled), assembled, auto)
    source = FoundTable(table, {"path": str(table.resolve())}, f"Table: {table.name}")
    plan = plan_assembled(load_study(tomllib.loads(text)), source, assembled)
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(text, encoding="utf-8")
    wait = _roughly(wall_seconds(auto.cpu_seconds, cores))
    duration = (
        f"The study will take about {wait} on {counted(cores, 'core')}. --seconds asks for more or less."
    )
    return [*plan.notes, *auto.notes, duration]


def _study_text(data_lines: list[str], assembled: Assembled, auto: AutoStudy) -> str:
    lines = [
        "# Run this with `tuner run FILE`. Settings that start with # are optional.",
        "seed = 0",
        "blend = true # of the best trials and baselines",
        _setting("baselines", auto.baselines),
        "",
        "[data]",
        *data_lines,
        "",
        "[validation] # the folds follow from entity, time and horizon",
        _setting("metric", default_metric(assembled.dataset)),
    ]
    if auto.search_rows:
        lines.append(_setting("search_rows", auto.search_rows, "the chosen models are fitted on all rows"))
    for search in auto.searches:
        settings = search.model_dump(exclude_unset=True)
        lines += ["", "[[search]]", *(_setting(key, value) for key, value in settings.items())]
    return "\n".join(lines) + "\n"


def _data_lines(
    table: Path, out: Path, given: dict[str, Any], remarks: dict[str, str], assembled: Assembled
) -> list[str]:
    """What the user gave, what was found, and hints at what else can be said."""
    given = {"path": _path_from(out, table), **{key: value for key, value in given.items() if key != "path"}}
    if "path" in given.get("events", {}):
        events = given["events"]
        given["events"] = events | {"path": _path_from(out, Path(events["path"]).expanduser())}
    resolved = assembled.settings.model_dump(mode="json", exclude_defaults=True)
    found = {
        key: value for key, value in {**resolved, "task": assembled.dataset.task}.items() if key not in given
    }

    lines = [_setting(key, value, remarks.get(key)) for key, value in given.items()]
    lines += [_setting(key, value, "found in the table") for key, value in found.items()]
    if assembled.left_out:
        lines.append("# To use one of these after all, list it with the others in `features = [...]`.")
    lines += [
        f"# Left out ({_on_one_line(why)}): {_value(names)}" for why, names in assembled.left_out.items()
    ]
    if "drop" not in given:
        lines.append("# drop = [] # columns that would not be known at the time of a prediction")
    if "entity" not in given | found:
        lines.append('# entity = "bank" # if a bank has several rows; without it, scores flatter')
    return lines


def _path_from(out: Path, file: Path) -> str:
    """Relative to the study file if it lies beside or below it, so that the folder can move."""
    folder, file = out.resolve().parent, file.resolve()
    return file.relative_to(folder).as_posix() if file.is_relative_to(folder) else str(file)


def _roughly(seconds: float) -> str:
    if seconds < 90:
        return f"{max(5 * round(seconds / 5), 5)} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 5400 else f"{seconds / 3600:.0f} hours"


def _setting(key: str, value: Any, remark: str | None = None) -> str:
    line = f"{key} = {_value(value)}"
    return f"{line} # {remark}" if remark else line


def _on_one_line(text: str) -> str:
    """A reason may quote a column's name."""
    return _value(text)[1:-1]


def _value(value: Any) -> str:
    """On one line. tomli-w escapes the text, so a column's name cannot break out of a comment."""
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_key(key)} = {_value(item)}' for key, item in value.items())} }}"
    return tomli_w.dumps({"value": value}).removeprefix("value = ").strip()


def _key(key: str) -> str:
    """In quotes only where TOML needs them."""
    return tomli_w.dumps({key: 0}).removesuffix(" = 0\n")
