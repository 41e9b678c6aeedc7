"""One function per command. The imports are lazy, so that each pays only for what it uses."""

import json
import shlex
import sys
from argparse import Namespace
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from tuner.errors import InputError, TunerError
from tuner.execution.sources import find_modules_in
from tuner.report.tables import write_csv
from tuner.store.layout import Store, Version, name_from
lazy from tuner.cli.display import print_comparison, print_result, print_studies, print_summary
lazy from tuner.cli.evaluation_display import print_evaluation
lazy from tuner.cli.table_output import check_output, write_table
lazy from tuner.cli.ui import open_ui
lazy from tuner.data.settings import DataSettings
lazy from tuner.report import comparing
lazy from tuner.report.held_out_rows import predictions_frame
lazy from tuner.serving import monitoring, watchlist
lazy from tuner.serving.files import load_model
lazy from tuner.serving.model import ExportedModel
lazy from tuner.store.trials_table import columns_of, trial_rows
lazy from tuner.study.export import export as export_study
lazy from tuner.study.plan import plan_study
lazy from tuner.study.progress_bar import progress_bar
lazy from tuner.study.reporting import write_report
lazy from tuner.study.runner import run_study
lazy from tuner.study.schema import StudySettings, load_study, override, parse_override, validated
lazy from tuner.study.starter import write_starter


def run(arguments: Namespace) -> None:
    study = load_study(arguments.study, map(parse_override, arguments.set))
    find_modules_in(study.folder, Path.cwd())
    with redirect_stdout(sys.stderr), progress_bar() as progress:  # a user's class may print
        plan = plan_study(study, arguments.data)
        version = run_study(plan, Store.at(arguments.store), progress, arguments.jobs, arguments.cluster)
    result = version.result()
    if arguments.json:
        _print_json(result.as_json())
    else:
        print_summary(result, f" --store {shlex.quote(arguments.store)}" if arguments.store else "")
    if result.failures:
        raise TunerError(" ".join(result.failures))


def init(arguments: Namespace) -> None:
    given = {key: getattr(arguments, key) for key in ("target", "entity", "time", "horizon", "within")}
    data = _with_settings({key: value for key, value in given.items() if value is not None}, arguments.set)
    out = arguments.out or Path(f"{name_from(arguments.data.stem)}.toml")
    _tell(*write_starter(arguments.data, out, data, arguments.seconds))
    print(f"Wrote {out}. Next: tuner run {shlex.quote(str(out))}")


def list_studies(arguments: Namespace) -> None:
    print_studies(Store.at(arguments.store))


def show(arguments: Namespace) -> None:
    result = _find(arguments).result()
    if arguments.json:
        _print_json(result.as_json())
    else:
        print_result(result)


def trials(arguments: Namespace) -> None:
    rows = trial_rows(_find(arguments), arguments.search, arguments.fold)
    columns = columns_of(rows)
    write_csv(sys.stdout, columns, (list(map(row.get, columns)) for row in rows))


def predictions(arguments: Namespace) -> None:
    write_table(predictions_frame(_find(arguments)), None)


def compare(arguments: Namespace) -> None:
    verdict = comparing.compare([_find(arguments, study) for study in arguments.studies])
    if arguments.json:
        _print_json(verdict.model_dump(mode="json"))
    else:
        print_comparison(verdict)


def report(arguments: Namespace) -> None:
    version = _find(arguments)
    out = arguments.out or Path(f"{version.study}-report.html")
    _tell(*write_report(version, out, arguments.tables, arguments.figures))


def ui(arguments: Namespace) -> None:
    store = Store.at(arguments.store)
    open_ui(store, [_find(arguments).study] if arguments.study else store.studies(), arguments.port)


def export(arguments: Namespace) -> None:
    find_modules_in(Path(arguments.study).resolve().parent, Path.cwd())  # the study may be named by its file
    notes = export_study(
        _find(arguments),
        arguments.out,
        arguments.search,
        arguments.force,
        features=arguments.features,
        register=arguments.register,
    )
    print(*notes, sep="\n")


def predict(arguments: Namespace) -> None:
    options = watchlist.Options(arguments.latest, arguments.top, arguments.reasons)
    check_output(arguments.out, arguments.data)
    model = _load_export(arguments)
    table, notes = watchlist.predict(model, arguments.data, options, _reading_overrides(model, arguments.set))
    _tell(*notes)
    write_table(table, arguments.out)


def evaluate(arguments: Namespace) -> None:
    model = _load_export(arguments)
    overrides, metric = _reading_overrides(model, arguments.set), model.config.metric
    evaluation = monitoring.evaluate(model, arguments.data, overrides, metric if arguments.trust else None)
    _tell(*evaluation.notes)
    if arguments.json:
        _print_json(evaluation.model_dump(mode="json"))
    else:
        print_evaluation(evaluation)


def _load_export(arguments: Namespace) -> ExportedModel:
    if arguments.trust:
        find_modules_in(arguments.export / "model" / "code", arguments.export / "code", Path.cwd())
    return load_model(arguments.export, arguments.trust)


def _reading_overrides(model: ExportedModel, settings: list[str]) -> dict[str, Any]:
    """The `[data]` keys that `--set` changes. A key within a table, such as events.path, keeps the rest."""
    if not settings:
        return {}
    stored = model.facts.rows.settings.model_dump(exclude_defaults=True)
    changed = validated(DataSettings, _with_settings(stored, settings))
    named = {text.removeprefix("data.").partition("=")[0].partition(".")[0].strip() for text in settings}
    return changed.model_dump(include=named)


def _find(arguments: Namespace, reference: str | None = None) -> Version:
    """A study file stands for the study that it names."""
    reference = reference or arguments.study
    if reference.endswith(".toml") and Path(reference).is_file():
        reference = load_study(reference).name
    return Store.at(arguments.store).find(reference)


def _with_settings(data: dict[str, Any], settings: list[str]) -> dict[str, Any]:
    overrides = [parse_override(text.removeprefix("data.")) for text in settings]
    for key, _ in overrides:
        if key.partition(".")[0] in StudySettings.model_fields:
            raise InputError(f"Here --set takes the keys of [data]. Write {key} in the study file.")
    return override(data, overrides)


def _print_json(value: Any) -> None:
    print(json.dumps(value, indent=1, ensure_ascii=False))


def _tell(*notes: str) -> None:
    for note in notes:
        print(note, file=sys.stderr)


COMMANDS = {
    command.__name__: command
    for command in (run, init, show, trials, predictions, compare, report, ui, export, predict, evaluate)
}
COMMANDS["list"] = list_studies
