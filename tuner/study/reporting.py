"""`tuner report`: the page, its tables and its figures, written to disk and attached in MLflow."""

import io
import mimetypes
from pathlib import Path

from sklearn.pipeline import Pipeline

from tuner.errors import InputError, TunerError
from tuner.execution.attempts import describe
from tuner.report import images, latex, page
from tuner.report.blocks import Chart, Table
from tuner.report.drawing import styled
from tuner.report.evidence import Evidence
from tuner.report.models import entries_to_fit
from tuner.report.tables import write_csv
from tuner.store.layout import Version, replacing
from tuner.study.stored import Refitter
from tuner.tracking.mirror import catch_up


def write_report(
    version: Version, out: Path, tables: Path | None = None, figures: Path | None = None
) -> list[str]:
    """Write a study's report.

    Parameters
    ----------
    version : Version
    out : Path
        The HTML file.
    tables, figures : Path, optional
        Folders for each table as CSV and LaTeX, and for each figure as SVG and PDF.

    Returns
    -------
    list of str
        What to tell the user.
    """
    out = out.expanduser().resolve()
    _check_is_page(out)
    _check_replaceable(out, page.MARK, "report")
    evidence = Evidence.of(version)
    pipelines, notes = _fit_models(evidence)
    report = page.build_report(evidence, pipelines)
    files: dict[Path, bytes] = {}
    if tables is not None:
        folder = tables.expanduser().resolve()
        files |= _table_files(report.tables, folder, version.study)
        notes.append(f"Wrote {len(report.tables)} tables to {folder}, as CSV and LaTeX.")
    if figures is not None:
        folder = figures.expanduser().resolve()
        files |= _figure_files(report.charts, folder, version.study, evidence.is_simulated)
        notes.append(f"Wrote {len(report.charts)} figures to {folder}, as SVG and PDF.")
    for path, content in (files | {out: report.html.encode()}).items():
        _write(path, content)
    return [*notes, *_attach(evidence, report.html), f"Wrote {out}."]


def _check_is_page(out: Path) -> None:
    kind, _ = mimetypes.guess_type(out)
    if kind not in (None, "text/html"):
        raise InputError(
            f"The report is an HTML page, so it cannot be written as {out.name}. Use --out {out.stem}.html. "
            "For a PDF, open that in a browser and print it to a file. --figures writes PDFs too."
        )


def _fit_models(evidence: Evidence) -> tuple[dict[str, Pipeline], list[str]]:
    """A config that fitted on every fold may still pass a model's limits on all rows."""
    refitter = Refitter(evidence.header, evidence.result, evidence.dataset)
    pipelines, notes = {}, []
    for entry in entries_to_fit(evidence):
        try:
            model, _ = refitter.fit(entry)
            pipelines[entry.name] = model.fitted.members[0]
        except ValueError as error:
            notes.append(f"{entry.name} is not shown, since it did not fit on all rows: {describe(error)}")
    return pipelines, notes


def _table_files(tables: list[Table], folder: Path, study: str) -> dict[Path, bytes]:
    files: dict[Path, bytes] = {}
    for table in tables:
        stem = _stem(study, table.name)
        tex, csv = folder / f"{stem}.tex", folder / f"{stem}.csv"
        # A CSV file has no room for a mark, so its LaTeX twin vouches for it.
        _check_replaceable(tex if tex.exists() else csv, latex.MARK, "table")
        text = io.StringIO()
        write_csv(text, table.content.columns, table.content.rows)
        files |= {tex: latex.to_latex(table).encode(), csv: text.getvalue().encode()}
    return files


def _figure_files(charts: list[Chart], folder: Path, study: str, simulated: bool) -> dict[Path, bytes]:
    files: dict[Path, bytes] = {}
    with styled():
        for chart in charts:
            stem = _stem(study, f"{chart.name}-simulated" if simulated else chart.name)
            for suffix, content in images.image_files(chart.figure, simulated).items():
                _check_replaceable(path := folder / f"{stem}{suffix}", images.MARK, "figure")
                files[path] = content
    return files


def _stem(study: str, name: str) -> str:
    """A baseline of the user's is named "module:Class", which is no file name on Windows."""
    return f"{study}-{name}".replace(":", "-")


def _attach(evidence: Evidence, html: str) -> list[str]:
    """Put the report in the store and in MLflow. Returns why it could not be."""
    version = evidence.version
    try:
        with version.store.locked(version.study):
            if version.result() != evidence.result:
                raise TunerError("The study ran again in the meantime.")
            _write(version.report_path, html.encode())
            catch_up(version)
    except (TunerError, OSError) as problem:
        return [f"The report is not attached in MLflow: {problem}"]
    return []


def _check_replaceable(path: Path, mark: str, kind: str) -> None:
    """Nothing is lost if the file is absent, empty, or one of ours."""
    if path.is_file():
        content = path.read_bytes()
        # An image has its mark among its metadata. In a text, a mark further down was pasted there.
        is_ours = mark.encode() in content if kind == "figure" else content.startswith(mark.encode())
        if is_ours or not content:
            return
    if path.exists():
        raise InputError(f"{path} exists and is not a bank-tuner {kind}. Move it, or write elsewhere.")
    if not (nearest := next(folder for folder in path.parents if folder.exists())).is_dir():
        raise InputError(f"{nearest} is a file, so it cannot hold a {kind}.")


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as scratch:
        scratch.write_bytes(content)
