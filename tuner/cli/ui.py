"""`tuner ui`: draw the missing reports, bring MLflow up to date, and serve it."""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from tuner.errors import InputError
from tuner.store.layout import Store, Version
from tuner.tracking.destination import Destination
from tuner.tracking.server import Server, address_of, listen
from tuner.tracking.ui import open_destination, own_ui, study_links
lazy from tuner.study.reporting import write_report


def open_ui(store: Store, studies: list[str], port: int | None) -> None:
    if not studies:
        raise InputError(f"The store {store.folder} has no studies. Run one first, or name it with --store.")
    if address := own_ui(Destination.of(store)):
        _, links = _bring_up_to_date(store, studies)
        _print_links(address, links)
        _tell('To keep a link\'s columns after Reload or Back, press "Override saved view" above its table.')
        return
    with listen(port) as listener:
        destination, links = _bring_up_to_date(store, studies)
        server = Server(destination, store.folder / "artifacts")
        _print_links(address_of(listener), links)
        _tell("The UI has no login and listens on this machine only. Ctrl-C stops it.")
        server.run(listener)


def _bring_up_to_date(store: Store, studies: list[str]) -> tuple[Destination, dict[str, str]]:
    destination = open_destination(store, _tell)
    for study in studies:
        with suppress(InputError):  # a damaged study, which `study_links` tells of
            _draw_missing_report(store.find(study))
    return destination, study_links(store, studies, destination, _tell)


def _draw_missing_report(version: Version) -> None:
    result = version.result_if_finished()
    if result is None or result.winner is None or result.task == "function" or version.report_path.exists():
        return
    _tell(f"Drawing the report of {version.study}.")
    try:
        with tempfile.TemporaryDirectory() as scratch:  # the store keeps a copy of its own
            write_report(version, Path(scratch, "report.html"))
    except Exception as error:  # the UI is of use without it
        _tell(f"{version.study} has no report: {error}")


def _print_links(address: str, links: dict[str, str]) -> None:
    for name, link in links.items():
        print(f"{name}: {address}/{link}", flush=True)


def _tell(note: str) -> None:
    print(note, file=sys.stderr)
