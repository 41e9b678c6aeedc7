"""The links that `tuner ui` prints, in a real browser."""

import os
import re
import signal
import socket
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from durability import (
    FEATURES,
    TUNER,
    assert_mirrored,
    family_of,
    finish,
    free_port,
    journal_lines,
    mlflow_client,
    run_here,
    running,
    started,
    tree_search,
    wait_until,
    wait_until_gone,
    write_study,
)

from tuner.errors import InputError
from tuner.store.trials_table import trial_rows
from tuner.tracking.server import listen

CHROMIUM = Path("/usr/bin/chromium")
TRIALS = 110  # more than the UI loads at once
SPACE = {"ccp_alpha": {"low": 1e-6, "high": 0.1, "log": True}, "min_samples_leaf": [1, 5, 20]}
ENTRIES = ["blend", "dummy", "linear", "pso-tree", "random-tree"]
PATIENCE = 45_000  # milliseconds


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("ui")


@pytest.fixture(scope="module")
def banks(folder):
    """Run once with a column that leaks the target, and again without."""
    searches = [tree_search(name, TRIALS, space=SPACE) for name in ("pso", "random")]
    study = write_study(folder, *searches, baselines=["dummy", "linear"], target="risk", rows=120)
    run_here(study, set={"data.features": [*FEATURES, "failed"], "search.trials": 2})
    return run_here(study, set={"blend": True})


@pytest.fixture(scope="module")
def ui(folder, banks):
    """The command's process and its links, printed while the study `live` was running."""
    live = write_study(folder, {"model": "tree", "name": "endless", "seconds": 3000}, name="live")
    with running(live, "--jobs", 1) as study:
        wait_until(lambda: journal_lines(live) > 200, study)
        wait_until(lambda: "endless" in run_names_in(banks.store.database), study, pause=0.1)
        with closing(sqlite3.connect(banks.store.database, timeout=60)) as database:
            database.execute("BEGIN IMMEDIATE")  # so that it is not stopped halfway through a write
            study.send_signal(
                signal.SIGSTOP
            )  # it keeps the study's lock, and leaves the cores to the browser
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
    with browser.new_page(viewport={"width": 1900, "height": 700}) as page:
        page.set_default_timeout(PATIENCE)
        yield page
        page.screenshot(path=tmp_path / "page.png")


def run_names_in(database):
    with closing(sqlite3.connect(database)) as connection:
        return [name for (name,) in connection.execute("SELECT name FROM runs")]


def run_names(page, awaited):
    """In the order in which they stand, once that one is the first."""
    first = page.locator(".ag-pinned-left-cols-container .ag-row[row-index='0']")
    first.filter(has_text=awaited).wait_for()
    return texts(page.locator(".ag-pinned-left-cols-container .ag-row a[href*='/runs/']"))


def texts(cells):
    cells.first.wait_for()
    placed = cells.evaluate_all(
        "cells => cells.map(cell => [cell.getBoundingClientRect().y, cell.innerText])"
    )
    return [text for _, text in sorted(placed)]


def cells_of(page, column):
    return page.locator(f".ag-cell[col-id='{column}']")


def numbers(page, metric):
    return [float(text) for text in texts(cells_of(page, f"metrics.`{metric}`")) if text != "-"]


def follow(page, text):
    """A description's links open a new tab. Staying in this one saves loading the UI again."""
    page.goto(page.get_by_role("link", name=text).evaluate("link => link.href"))


def test_a_running_study_has_its_link_and_several_studies_share_one(page, ui, banks):
    _, links, study = ui
    page.goto(links["live"])
    assert run_names(page, "endless") == ["endless"]
    assert study.poll() is None
    study.kill()
    page.goto(links["All studies"])
    assert sorted(run_names(page, banks.result().winner)) == sorted([*ENTRIES, "endless"])


def test_the_table_keeps_its_scores_through_sorting_back_and_reload(page, ui, banks, tmp_path):
    def scores_shown(first):
        names = run_names(page, first)
        assert sorted(names) == ENTRIES
        scores = numbers(page, "estimate")
        assert scores == [result.entry(name).estimate.value for name in names]
        return scores

    result = banks.result()
    page.goto(ui[1]["banks"])
    assert scores_shown(result.winner)[0] == result.entry(result.winner).estimate.value
    assert texts(cells_of(page, "tags.`winner`")) == ["true"] + ["false"] * 4
    page.screenshot(path=tmp_path / "table.png")

    estimates = sorted((entry.estimate.value for entry in result.entries), reverse=True)
    page.locator(".ag-header-cell[col-id='metrics.`estimate`']").get_by_text("estimate").click()
    assert scores_shown("dummy") == estimates
    page.get_by_role("link", name="pso-tree", exact=True).click()
    page.get_by_role("link", name="Show this search's trials").wait_for()
    page.go_back()
    assert scores_shown("dummy") == estimates
    page.reload()
    assert scores_shown("dummy") == estimates

    for name in ("pso-tree", "random-tree"):
        page.locator(".ag-pinned-left-cols-container .ag-row", has_text=name).locator(
            ".ag-checkbox-input"
        ).click()
    page.get_by_role("button", name="Compare", exact=True).click()
    legend = texts(page.get_by_text(re.compile(r"^\w{8} · \d")))
    assert len({label.split()[0] for label in legend}) == 2
    page.screenshot(path=tmp_path / "compared.png")
    page.get_by_role("link", name="Runs", exact=True).click()  # in the sidebar
    assert scores_shown(result.winner)[0] == result.entry(result.winner).estimate.value


def test_trials_older_versions_and_the_report_are_one_step_away(page, ui, banks, tmp_path):
    page.goto(ui[1]["banks"])
    page.get_by_role("link", name="pso-tree", exact=True).click()
    with page.expect_popup() as opened:
        page.get_by_role("link", name="Show this search's trials").click()
    trials, rows = opened.value, trial_rows(banks, "pso-tree", "final")
    trials.set_default_timeout(PATIENCE)
    assert all(re.fullmatch(r"pso-tree final #\d+", name) for name in run_names(trials, "#"))
    assert numbers(trials, "loss")[:5] == sorted(row["loss"] for row in rows)[:5]
    trials.locator(".ag-header-cell[col-id='metrics.`param.ccp_alpha`']").get_by_text("ccp_alpha").click()
    rows.sort(key=lambda row: -row["ccp_alpha"])
    highest = cells_of(trials, "metrics.`param.ccp_alpha`").and_(trials.locator("[row-index='0'] > *"))
    highest.filter(has_text=re.compile(f"^{rows[0]['ccp_alpha']:.4g}$")).wait_for()
    assert numbers(trials, "param.ccp_alpha")[:9] == pytest.approx(
        [r["ccp_alpha"] for r in rows[:9]], rel=1e-3
    )
    overflows = "cells => cells.some(cell => cell.scrollWidth > cell.clientWidth)"
    assert not trials.locator(".ag-cell[col-id^='metrics']").evaluate_all(overflows)
    trials.screenshot(path=tmp_path / "trials.png")
    trials.close()

    follow(page, "Open the chosen trial")
    page.get_by_text(str(banks.result().entry("pso-tree").params["ccp_alpha"])).first.wait_for()
    page.go_back()
    follow(page, "Show every version")
    assert len(set(texts(cells_of(page, "tags.`version`")))) == 2
    page.screenshot(path=tmp_path / "versions.png")
    page.get_by_role("link", name="blend", exact=True).click()
    page.get_by_role("link", name="Open the report").wait_for()
    page.screenshot(path=tmp_path / "blend.png")
    follow(page, "Open the report")
    page.frame_locator("iframe").get_by_role("heading", name="banks", exact=True).wait_for()
    page.get_by_text("model", exact=True).wait_for()  # beside it


def test_the_winner_is_registered_from_the_models_page(page, ui, banks, tmp_path):
    page.goto(ui[1]["banks"])
    page.get_by_role("link", name="Models", exact=True).click()
    page.get_by_role("link", name="model", exact=True).first.click()
    page.get_by_role("button", name="Register model").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("combobox").click()
    page.get_by_text("Create New Model").last.click()
    dialog.get_by_placeholder("Input a model name").fill("risk")
    page.screenshot(path=tmp_path / "registering.png")
    with page.expect_response("**/model-versions/create"):
        dialog.get_by_role("button", name="Register").click()
    client = mlflow_client(banks)
    run = client.get_run(client.get_model_version("risk", "1").run_id)
    assert (run.info.run_name, run.data.tags["version"]) == (banks.result().winner, banks.id)
    page.goto(ui[1]["banks"].split("#")[0] + "#/models/risk/versions/1")
    page.get_by_text(re.compile(r"Inputs \(6\)")).wait_for()  # the signature, read from its files


def test_a_study_runs_while_the_ui_is_open(folder, ui):
    ui[2].kill()
    assert_mirrored(run_here(write_study(folder, tree_search(), name="later")))
    assert ui[0].poll() is None


def test_a_port_that_something_else_answers_on_is_refused_or_passed_over(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        with pytest.raises(InputError, match=f"Port {port} is in use"):
            listen(port)
        monkeypatch.setattr("tuner.tracking.server.USUAL_PORT", port)
        with listen(None) as own:
            assert own.getsockname()[1] != port


def test_ctrl_c_stops_the_server(ui):
    family = family_of(ui[0])
    os.kill(ui[0].pid, signal.SIGINT)
    finish(ui[0], 130)
    wait_until_gone(family)
