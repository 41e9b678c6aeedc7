"""One function per command. They import late, so that each pays only for what it uses."""

import json
import sys
from argparse import Namespace
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from tuner.errors import TunerError
from tuner.report.tables import write_csv
from tuner.store.layout import Store, Version, name_from


def run(arguments: Namespace) -> None:
    from tuner.cli.progress_bar import ProgressBar
    from tuner.study.plan import plan_study
    from tuner.study.runner import run_study
    from tuner.study.schema import load_study, parse_override

    study = load_study(arguments.study, map(parse_override, arguments.set))
    _find_users_modules(study.folder)
    with redirect_stdout(sys.stderr), ProgressBar() as progress:  # a user's class may print
        plan = plan_study(study, arguments.data)
        version = run_study(plan, Store.at(arguments.store), progress, arguments.jobs, arguments.cluster)
    _print_result(version, arguments.json, with_notes=False)
    if failed := [entry for entry in version.result()["searches"] if entry["error"]]:
        raise TunerError(" ".join(f"Search {entry['name']!r}: {entry['error']}" for entry in failed))


def init(arguments: Namespace) -> None:
    from tuner.study.starter import write_starter

    given = {key: getattr(arguments, key) for key in ("target", "entity", "time", "horizon")}
    data = _with_settings({key: value for key, value in given.items() if value is not None}, arguments.set)
    out = arguments.out or Path(f"{name_from(arguments.data.stem)}.toml")
    _tell(*write_starter(arguments.data, out, data))
    print(f"Wrote {out}. Next: tuner run {out}")


def list_studies(arguments: Namespace) -> None:
    from tuner.cli.display import print_studies

    print_studies(Store.at(arguments.store))


def show(arguments: Namespace) -> None:
    _print_result(_find(arguments), arguments.json, with_notes=True)


def trials(arguments: Namespace) -> None:
    from tuner.store.trials_table import columns_of, trial_rows

    rows = trial_rows(_find(arguments), arguments.search, arguments.fold)
    columns = columns_of(rows)
    write_csv(sys.stdout, columns, (list(map(row.get, columns)) for row in rows))


def compare(arguments: Namespace) -> None:
    from tuner.cli.display import print_comparison
    from tuner.report import comparing

    verdict = comparing.compare([_find(arguments, study) for study in arguments.studies])
    if arguments.json:
        _print_json(verdict.model_dump(mode="json"))
    else:
        print_comparison(verdict)


def report(arguments: Namespace) -> None:
    from tuner.study.reporting import write_report

    version = _find(arguments)
    _find_users_modules()
    _tell(*write_report(version, arguments.out or Path(f"{version.study}-report.html"), arguments.tables))


def ui(arguments: Namespace) -> None:
    from tuner.errors import InputError
    from tuner.tracking.ui import outside_server, serving, study_links

    store = Store.at(arguments.store)
    studies = [_find(arguments).study] if arguments.study else store.studies()
    if not studies:
        raise InputError(f"The store {store.folder} has no studies. Run one first, or name it with --store.")
    links = study_links(store, studies)

    def print_links(address: str) -> None:
        for study, link in links.items():
            print(f"{study or 'All studies'}: {address}/{link}", flush=True)

    if address := outside_server():
        print_links(address)
        return
    with serving(store, arguments.port) as (address, server):
        print_links(address)
        _tell("The UI has no login and listens on this machine only. Ctrl-C stops it.")
        server.wait()
    raise TunerError("The MLflow server stopped.")


def export(arguments: Namespace) -> None:
    from tuner.study import export

    _find_users_modules()
    print(*export.export(_find(arguments), arguments.out, arguments.search, arguments.force), sep="\n")


def predict(arguments: Namespace) -> None:
    from tuner.data.settings import DataSettings
    from tuner.store.exported import ExportedModel
    from tuner.study.schema import validated

    if arguments.trust:
        _find_users_modules()
    model = ExportedModel.load(arguments.export, arguments.trust)
    settings = validated(DataSettings, _with_settings(model.config["data"], arguments.set))
    answers = model.predict(arguments.data, settings, _tell)
    write_csv(sys.stdout, list(answers), zip(*(answers[name].tolist() for name in answers), strict=True))


def _find(arguments: Namespace, reference: str | None = None) -> Version:
    """A study file stands for the study that it names."""
    reference = reference or arguments.study
    if reference.endswith(".toml") and Path(reference).is_file():
        from tuner.study.schema import load_study

        reference = load_study(reference).name
    return Store.at(arguments.store).find(reference)


def _with_settings(data: dict[str, Any], settings: list[str]) -> dict[str, Any]:
    from tuner.study.schema import override, parse_override

    return override(data, [parse_override(text.removeprefix("data.")) for text in settings])


def _find_users_modules(*folders: Path) -> None:
    """Last on the path, so that a user's file never hides a library."""
    sys.path += [str(folder) for folder in (*folders, Path.cwd())]


def _print_result(version: Version, as_json: bool, with_notes: bool) -> None:
    if as_json:
        _print_json(version.result())
    else:
        from tuner.cli.display import print_result, print_summary

        (print_result if with_notes else print_summary)(version.typed_result())


def _print_json(value: Any) -> None:
    print(json.dumps(value, indent=1, ensure_ascii=False))


def _tell(*notes: str) -> None:
    print(*notes, sep="\n", file=sys.stderr)


COMMANDS = {
    command.__name__: command for command in (run, init, show, trials, compare, report, ui, export, predict)
}
COMMANDS["list"] = list_studies
