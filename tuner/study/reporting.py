"""`tuner report`: the page and its tables, written to disk and attached in MLflow."""

import io
from pathlib import Path

from sklearn.pipeline import Pipeline

from tuner.errors import InputError, TunerError
from tuner.execution.attempts import describe
from tuner.report import latex, page
from tuner.report.blocks import Table
from tuner.report.evidence import Evidence
from tuner.report.models import entries_to_fit
from tuner.report.tables import write_csv
from tuner.store.layout import Version, replacing
from tuner.study.stored import fit_entry
from tuner.tracking.mirror import catch_up


def write_report(version: Version, out: Path, tables: Path | None = None) -> list[str]:
    """Write the page to `out` and its tables into the folder `tables`, and return what to tell the user."""
    out = out.expanduser().resolve()
    _check_replaceable(out, page.MARK, "report")
    evidence = Evidence.of(version)
    pipelines, notes = _fit_models(evidence)
    report = page.build_report(evidence, pipelines)
    if tables is not None:
        notes.append(_write_tables(report.tables, tables.expanduser().resolve(), version.study))
    _write_text(out, report.html)
    return [*notes, *_attach(evidence, report.html), f"Wrote {out}."]


def _fit_models(evidence: Evidence) -> tuple[dict[str, Pipeline], list[str]]:
    """A config that fitted on every fold may still pass a model's limits on all rows."""
    pipelines, notes = {}, []
    for entry in entries_to_fit(evidence):
        try:
            pipelines[entry["name"]] = fit_entry(evidence.version, entry).pipeline
        except ValueError as error:
            notes.append(f"No rules for {entry['name']}, which did not fit on all rows: {describe(error)}")
    return pipelines, notes


def _write_tables(tables: list[Table], folder: Path, study: str) -> str:
    by_tex = {folder / f"{study}-{table.name}.tex": table for table in tables}
    for tex in by_tex:
        # A CSV file has no room for a mark, so its LaTeX twin vouches for it.
        _check_replaceable(tex if tex.exists() else tex.with_suffix(".csv"), latex.MARK, "table")
    for tex, table in by_tex.items():
        text = io.StringIO()
        write_csv(text, table.content.columns, table.content.rows)
        _write_text(tex, latex.to_latex(table))
        _write_text(tex.with_suffix(".csv"), text.getvalue())
    return f"Wrote {len(tables)} tables to {folder}, as CSV and LaTeX."


def _attach(evidence: Evidence, html: str) -> list[str]:
    version = evidence.version
    try:
        with version.store.locked(version.study):
            if version.result() != evidence.result:
                raise TunerError("The study ran again in the meantime.")
            _write_text(version.report_path, html)
            catch_up(version)
    except (TunerError, OSError) as problem:
        return [f"The report is not attached in MLflow: {problem}"]
    return []


def _check_replaceable(path: Path, mark: str, kind: str) -> None:
    """Nothing is lost if the file is absent, empty, or one of ours."""
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(mark)) in (b"", mark.encode()):
                return
    if path.exists():
        raise InputError(f"{path} exists and is not a bank-tuner {kind}. Move it, or write elsewhere.")
    if not (nearest := next(folder for folder in path.parents if folder.exists())).is_dir():
        raise InputError(f"{nearest} is a file, so it cannot hold a {kind}.")


def _write_text(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as scratch:
        scratch.write_bytes(text.encode())
