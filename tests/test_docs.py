"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import sys
import types
from pathlib import Path

import pytest

import tuner
from tuner.optimizers import OPTIMIZERS

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def examples(page, languages):
    return re.findall(
        rf"^```({languages})\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page, "python")], ids=lambda page: page.name
)
def test_a_pages_examples_run_in_order(page, tuner_command, monkeypatch):
    module = types.ModuleType("example")
    monkeypatch.setitem(sys.modules, "example", module)
    optimizers = dict(OPTIMIZERS)
    try:
        for language, code in examples(
            page, "python|sh" if page.name in ("tutorial.md", "early-warning.md") else "python"
        ):
            if language == "python":
                exec(code, module.__dict__)
            for line in code.splitlines() if language == "sh" else ():
                output = tuner_command(*shlex.split(line.partition(" > ")[0])[1:])
                assert output.out or output.err
    finally:
        for added in OPTIMIZERS.keys() - optimizers.keys():
            del OPTIMIZERS[added]


def test_the_example_study_file_runs(tmp_path):
    [(_, text)] = examples(ROOT / "docs" / "study-file.md", "toml")
    (tmp_path / "example.toml").write_text(text)
    assert tuner.run(tmp_path / "example.toml", store=tmp_path).table["estimate"].min() > 0.6


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
