"""The links that `tuner ui` prints, in a real browser."""

import os
import re
import signal
from pathlib import Path

import pytest
from durability import (
    TUNER,
    assert_mirrored,
    family_of,
    finish,
    free_port,
    journal_lines,
    run_here,
    running,
    started,
    tree_search,
    wait_until,
    wait_until_gone,
    write_study,
)

from tuner.store.layout import find_entry
from tuner.store.trials_table import trial_rows

CHROMIUM = Path("/usr/bin/chromium")
TRIALS = 1001
PATIENCE = 60_000  # milliseconds


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("ui")


@pytest.fixture(scope="module")
def banks(folder):
    searches = (tree_search(name, TRIALS, select_features=True) for name in ("pso", "random"))
    return run_here(write_study(folder, *searches, baselines=["dummy", "linear"]))


@pytest.fixture(scope="module")
def ui(folder, banks):
    """The command's process and its links, printed while the study `live` was running."""
    live = write_study(folder, {"model": "tree", "name": "endless", "seconds": 3000}, name="live")
    with running(live, "--jobs", 1) as study:
        wait_until(lambda: journal_lines(live) > 1000, study)
        with started(*TUNER, "ui", "--port", free_port(), cwd=folder) as process:
            yield process, dict(process.stdout.readline().strip().split(": ") for _ in range(3)), study


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not CHROMIUM.exists():
        pytest.skip(f"there is no browser at {CHROMIUM}")
    with playwright.sync_playwright() as driver:
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield driver.chromium.launch(executable_path=CHROMIUM, args=[only_loopback])


@pytest.fixture
def page(browser, tmp_path):
    """Its last state is saved as page.png in the test's temporary folder."""
    with browser.new_page(viewport={"width": 1900, "height": 800}) as page:
        page.set_default_timeout(PATIENCE)
        yield page
        page.screenshot(path=tmp_path / "page.png")


def run_names(page, awaited):
    links = page.locator(".ag-row a[href*='/runs/']")
    links.filter(has_text=awaited).first.wait_for()
    return links.all_inner_texts()


def column(page, metric):
    cells = page.locator(f".ag-cell[col-id='metrics.`{metric}`']")
    cells.first.wait_for()
    return [float(text) for text in cells.all_inner_texts() if text != "-"]


def test_a_running_study_has_its_link_and_several_studies_share_one(page, ui):
    _, links, study = ui
    page.goto(links["live"])
    assert run_names(page, "endless") == ["endless"]
    assert study.poll() is None
    study.kill()
    page.goto(links["All studies"])
    assert sorted(run_names(page, "pso-tree")) == ["dummy", "endless", "linear", "pso-tree", "random-tree"]


def test_the_link_opens_on_searches_and_baselines_with_trials_one_step_away(page, ui, banks, tmp_path):
    result = banks.result()
    assert [search["trials"] for search in result["searches"]] == [TRIALS, TRIALS]
    page.goto(ui[1]["banks"])
    names = run_names(page, "pso-tree")
    assert sorted(names) == ["dummy", "linear", "pso-tree", "random-tree"]
    assert (names[0], names[-1]) == (result["winner"], "dummy")
    assert column(page, "estimate") == pytest.approx(
        [find_entry(result, name)["estimate"]["value"] for name in names]
    )
    assert column(page, "trials") == [TRIALS, TRIALS]
    page.screenshot(path=tmp_path / "table.png")

    page.get_by_role("link", name="pso-tree", exact=True).click()
    page.get_by_role("link", name="pso-tree final #").first.wait_for()  # among its child runs
    with page.expect_popup() as opened:
        page.get_by_role("link", name="Show this search's trials").click()
    opened.value.set_default_timeout(PATIENCE)
    names = run_names(opened.value, "#")
    assert all(re.fullmatch(r"pso-tree final #\d+", name) for name in names)
    losses = sorted(row["loss"] for row in trial_rows(banks, "pso-tree", "final"))
    assert sorted(column(opened.value, "loss"))[:5] == pytest.approx(losses[:5])
    opened.value.screenshot(path=tmp_path / "trials.png")


def test_a_study_runs_while_the_ui_is_open(folder, ui):
    ui[2].kill()
    assert_mirrored(run_here(write_study(folder, tree_search(), name="later")))
    assert ui[0].poll() is None


def test_a_port_in_use_is_refused(folder, ui):
    port = re.search(r":(\d+)/", ui[1]["banks"])[1]
    with started(*TUNER, "ui", "banks", "--port", port, cwd=folder) as second:
        assert f"Port {port} is in use" in finish(second, 2)[1]


def test_the_server_does_not_outlive_a_killed_command(ui):
    family = family_of(ui[0])
    assert len(family) >= 3
    os.kill(ui[0].pid, signal.SIGKILL)
    wait_until_gone(family)
