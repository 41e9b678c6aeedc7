"""Whatever stops a study, the same command ends with the trials and result of an unbroken run."""

import os
import random
import resource
import shutil
import signal
import time
from functools import partial

import pytest
from durability import (
    OPTIMIZERS,
    TUNER,
    assert_mirrored,
    assert_same,
    finish,
    journal_lines,
    mlflow_runs,
    run,
    run_here,
    running,
    simulated_table,
    started,
    store_of,
    tree_search,
    trials_of,
    version_of,
    wait_until,
    write_study,
)

from tuner.errors import TunerError
from tuner.optimizers import make_optimizer
from tuner.search import loop
from tuner.space import Space, parse_dimensions
from tuner.store.journal import read_journal
from tuner.trial import Outcome

TRIALS = 60
PER_SEARCH = 3 * TRIALS  # two outer folds, and all rows
SEARCHES = [tree_search(optimizer, TRIALS) for optimizer in OPTIMIZERS]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return run_here(write_study(tmp_path_factory.mktemp("unbroken"), *SEARCHES))


@pytest.fixture
def study(tmp_path):
    return write_study(tmp_path, *SEARCHES)


def assert_resumes(study, unbroken):
    version = run_here(study)
    assert_same(version, unbroken)
    assert_mirrored(version)


def test_kills_in_every_optimizers_search_lose_nothing(study, unbroken):
    chance = random.Random(0)
    for search in range(len(SEARCHES)):
        lines = search * PER_SEARCH + chance.randrange(1, PER_SEARCH - TRIALS)
        with running(study) as process:
            wait_until(lambda lines=lines: journal_lines(study) >= lines, process, pause=0.001)
            process.kill()
    assert_resumes(study, unbroken)
    assert journal_lines(study) == len(SEARCHES) * PER_SEARCH  # no trial was run twice


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_exits_with_130_and_resumes(study, unbroken, stop):
    with running(study) as process:
        wait_until(lambda: journal_lines(study) >= PER_SEARCH + 10, process, pause=0.001)
        os.killpg(process.pid, stop)
        assert "the same command resumes" in finish(process, 130)[1]
    assert "RUNNING" not in {run.info.status for run in mlflow_runs(version_of(study))}
    assert_resumes(study, unbroken)


@pytest.mark.parametrize("jobs", [1, 2])
def test_ctrl_c_does_not_wait_for_a_compiled_fit_that_would_take_hours(tmp_path, jobs):
    space = {"kernel": "poly", "degree": 9, "gamma": 50.0, "C": 1e12, "max_iter": -1, "tol": 1e-300}
    endless = {"model": "svm", "optimizer": "grid", "space": space}
    study = write_study(tmp_path, tree_search(trials=1), endless, target="risk", rows=300, outer=0)
    with running(study, "--jobs", jobs) as process:
        wait_until(lambda: journal_lines(study) == 1, process)
        time.sleep(1.5)
        os.killpg(process.pid, signal.SIGINT)
        assert finish(process, 130)[1].count("Interrupted") == 1
    assert journal_lines(study) == 1


@pytest.mark.parametrize("damage", ["torn end", "zeros in the middle", "gone"])
def test_a_damaged_journal_is_made_whole_even_after_the_result(study, unbroken, damage):
    shutil.copytree(unbroken.store.folder, store_of(study).folder)
    journal = version_of(study).journal_path
    whole = journal.read_bytes()
    middle = len(whole) // 2
    zeroed = whole[:middle] + bytes(2000) + whole[middle + 2000 :]
    journal.write_bytes({"torn end": whole[:-40], "zeros in the middle": zeroed, "gone": b""}[damage])
    assert_resumes(study, unbroken)


def test_a_journal_that_does_not_replay_is_refused_and_left_as_it_is(tmp_path):
    study = write_study(tmp_path, tree_search(trials=5))
    version = run_here(study)
    other = version.journal_path.read_text().replace('"max_depth": ', '"max_depth": 10')
    version.journal_path.write_text(other)
    result = version.result()
    with pytest.raises(TunerError, match="no longer proposes the trials in its journal"):
        run_here(study, set={"search.trials": 9})
    assert (version.journal_path.read_text(), version.result()) == (other, result)


def test_a_full_disk_is_explained_and_resumes(study, unbroken):
    for room, file in ((500, "study.json"), (60_000, "journal.jsonl")):
        limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (room, room))
        _, errors = run(study, status=1, preexec_fn=limit, env={"PYTHONDONTWRITEBYTECODE": "1"})
        assert f"{file}: File too large. Once that is put right, the same command resumes." in errors
    assert journal_lines(study) > 0
    assert_resumes(study, unbroken)


def test_a_disk_with_no_room_for_mlflow_still_gives_the_result(study, unbroken):
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (400_000, 400_000))
    _, errors = run(study, preexec_fn=limit, env={"PYTHONDONTWRITEBYTECODE": "1"})
    assert "did not take every run" in errors
    assert_resumes(study, unbroken)


def test_a_raised_budget_continues_to_the_same_end(study, unbroken):
    smaller = run_here(study, set={"search.trials": 25})  # which ends inside a batch
    assert_mirrored(smaller)
    assert_resumes(study, unbroken)
    assert version_of(study) == smaller
    assert journal_lines(study) == len(SEARCHES) * PER_SEARCH


def test_a_lowered_budget_gives_that_budgets_result_and_keeps_the_trials(tmp_path):
    study, fresh = (write_study(tmp_path / name, tree_search()) for name in ("lowered", "fresh"))
    trials = trials_of(run_here(study))
    lowered, reference = (run_here(each, set={"search.trials": 7}) for each in (study, fresh))
    assert lowered.result().searches[0].folds == reference.result().searches[0].folds
    assert trials_of(lowered) == trials
    assert_mirrored(lowered)


@pytest.mark.parametrize(
    "change",
    [
        {"data": simulated_table(seed=1)},
        {"set": {"seed": 1}},
        {"set": {"search.space.max_depth": [2, 3]}},
        {"set": {"search.max_features": 2}},
        {"set": {"validation.inner.folds": 3}},
        {"set": {"validation.metric": "auc"}},
        {"set": {"data.features": ["roa", "npl"]}},
    ],
    ids=lambda change: next(iter(change.get("set", change))),
)
def test_a_change_starts_a_new_version_and_overwrites_nothing(tmp_path, change):
    study = write_study(tmp_path, tree_search(trials=5))
    first = run_here(study)
    files = {path: path.read_bytes() for path in first.folder.rglob("*.*")}
    second = run_here(study, **change)
    assert second.id != first.id
    assert {path: path.read_bytes() for path in first.folder.rglob("*.*")} == files
    assert store_of(study).find(first.label) == first
    assert_mirrored(first)
    assert_mirrored(second)
    assert run_here(study) == first


def test_a_budget_in_seconds_resumes_with_what_was_left(tmp_path, unbroken):  # which compiled the tree
    study = write_study(tmp_path, {"model": "tree", "seconds": 3}, outer=0)
    with running(study) as process:
        wait_until(lambda: journal_lines(study) >= 10, process, pause=0.001)
        process.kill()
    (before,) = trials_of(version_of(study)).values()
    version = run_here(study)
    (trials,) = read_journal(version.journal_path).values()
    elapsed = [trial.elapsed for trial in trials]
    assert trials_of(version)["pso-tree", "final"][: len(before)] == before
    assert elapsed == sorted(elapsed)
    assert elapsed[-2] < 3 <= elapsed[-1]


def test_a_replay_spends_none_of_a_budget_in_seconds(monkeypatch):
    clock, space = [0.0], Space(parse_dimensions({"x": {"low": 0.0, "high": 1.0}}))
    monkeypatch.setattr(loop, "perf_counter", lambda: clock[0])

    def search(journalled):
        optimizer = make_optimizer("random", space, 0)
        ask = optimizer.ask

        def slow_ask():
            clock[0] += 1
            return ask()

        optimizer.ask = slow_ask
        free = lambda candidates: (Outcome(0.0, 0.0) for _ in candidates)  # noqa: E731
        return loop.search(space, optimizer, free, loop.Budget(seconds=10), journalled).trials

    whole = search([])
    assert len(search(whole[:60])) == len(whole)


def test_a_second_process_on_a_study_is_refused_and_other_studies_are_not(tmp_path):
    study = write_study(tmp_path, {"model": "tree", "seconds": 600})
    with running(study, "--jobs", 1) as first:
        wait_until(lambda: journal_lines(study) > 0, first)
        assert "Another process is running study 'banks'" in run(study, status=1)[1]
        assert_mirrored(run_here(write_study(tmp_path, tree_search(), name="other")))
        with started(*TUNER, "show", "banks", cwd=tmp_path) as show:
            assert "has not finished" in finish(show, 2)[1]
        assert first.poll() is None
