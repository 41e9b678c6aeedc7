"""The number of workers changes nothing, and a worker's death fails only its trial."""

import errno
import json
import os
import signal
import threading
from contextlib import closing

import pytest
from durability import (
    FEATURES,
    USERS_MODELS,
    assert_mirrored,
    assert_same,
    family_of,
    finish,
    journal_lines,
    run,
    run_here,
    running,
    version_of,
    wait_until,
    wait_until_gone,
    write_study,
)

import tuner
from tuner.execution.process import Process, WorkerCrashed
from tuner.execution.workers import Workers
from tuner.store.trials_table import trial_rows
from tuner.trial import Candidate

SEARCHES = {
    "svm": {"trials": 45},
    "tree": {"trials": 45},
    "ann": {"trials": 10, "space": {"neurons": {"low": 2, "high": 30, "integer": True}, "epochs": 20}},
    "anfis": {"trials": 10, "features": FEATURES[:3]},
    "forest": {"trials": 4, "space": {"n_estimators": 5, "max_depth": [2, 3, 4, 5]}},
}


def fragile_study(folder, *fates):
    (folder / "mine.py").write_text(USERS_MODELS)
    return write_study(
        folder, {"model": "mine:Fragile", "optimizer": "grid", "space": {"fate": fates}}, outer=0
    )


@pytest.mark.parametrize("model", SEARCHES)
def test_one_worker_or_many_give_the_same_trials(tmp_path, model):
    search, target = {"model": model, **SEARCHES[model]}, "risk" if model == "anfis" else "failed"
    one, many = (
        run_here(write_study(tmp_path / str(jobs), search, target=target), set={"blend": True}, jobs=jobs)
        for jobs in (1, 3)
    )
    assert one.result().searches[0].failed == 0
    assert_same(many, one)


def test_a_class_that_crashes_fails_only_its_trial(tmp_path):
    study = fragile_study(tmp_path, "segfault", "exit", "live", "sys.exit", "raise")
    out, _ = run(study, "--json", "--jobs", 2)
    assert json.loads(out)["searches"][0]["params"] == {
        "fate": "live"
    }  # and its prints stayed out of the JSON
    assert {row["fate"]: row["error"] for row in trial_rows(version_of(study))} == {
        "segfault": "WorkerCrashed: the worker process died (Segmentation fault)",
        "exit": "WorkerCrashed: the worker process died (exit status 3)",
        "live": None,
        "sys.exit": "SystemExit: enough",
        "raise": "ValueError: no good",
    }
    assert_mirrored(version_of(study))


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 130)])
def test_no_process_outlives_a_stopped_study(tmp_path, stop, status):
    study = fragile_study(tmp_path, "hang")
    with running(study) as process:
        wait_until((tmp_path / "hanging").exists, process)
        family = family_of(process)
        assert len(family) >= 3  # the command, its worker, and the class's own child
        os.killpg(process.pid, stop)
        finish(process, status)
    wait_until_gone(family)
    assert journal_lines(study) == 0  # the trial was stopped; it did not fail


def test_a_process_keeps_its_function_and_starts_again_after_a_crash():
    seen = []

    def remember(item):
        seen.append(item or os._exit(1))
        return seen

    with closing(Process()) as process:
        assert [process.call(remember, item) for item in "ab"] == [["a"], ["a", "b"]]
        with pytest.raises(WorkerCrashed, match="exit status 1"):
            process.call(remember, None)
        assert process.call(remember, "c") == ["c"]
        with pytest.raises(ZeroDivisionError):
            process.call(lambda item: 1 / item, 0)
        assert process.call(remember, "d")[-1] == "d"
    with pytest.raises(WorkerCrashed, match="stopped"):
        process.call(remember, "e")


def test_a_function_that_cannot_be_sent_is_refused(tmp_path):
    lock = threading.Lock()
    with pytest.raises(tuner.InputError, match="cannot be sent to another process"):
        tuner.minimize(lambda x: lock.locked() + x, {"x": [1, 2]}, "grid", jobs=2, store=tmp_path)


def disguised_interrupt(candidate):
    try:
        raise KeyboardInterrupt
    except KeyboardInterrupt as interrupt:
        raise SystemError("CPUDispatcher returned a result with an exception set") from interrupt


def full_disk(candidate):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize(
    ("objective", "raised"), [(disguised_interrupt, KeyboardInterrupt), (full_disk, OSError)]
)
def test_what_is_not_a_trials_fault_is_not_journalled_as_its_failure(objective, raised):
    with Workers(1) as workers, pytest.raises(raised):
        next(workers.evaluator(objective)([Candidate({})]))


@pytest.mark.parametrize("jobs", [0, "2", 1.5])
def test_an_unfit_number_of_jobs_is_refused(jobs):
    with pytest.raises(tuner.InputError, match="whole number of at least 1"):
        Workers(jobs)
