"""A real Dask scheduler and workers on loopback."""

import pytest
from durability import (
    OPTIMIZERS,
    USERS_MODELS,
    assert_mirrored,
    assert_same,
    dask_cluster,
    finish,
    free_port,
    journal_lines,
    run,
    run_here,
    running,
    tree_search,
    version_of,
    wait_until,
    write_study,
)

import tuner
from tuner.execution import cluster as cluster_module
from tuner.search import replay

pytest.importorskip("distributed")

LONG_SEARCH = {"model": "tree", "trials": 600}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Shared, so the tests that destroy parts of it come last."""
    with dask_cluster(tmp_path_factory.mktemp("dask"), workers=2) as parts:
        yield parts


@pytest.fixture(scope="module")
def long_local_run(tmp_path_factory):
    return run_here(write_study(tmp_path_factory.mktemp("local"), LONG_SEARCH))


def running_on(address, study):
    return running(study, "--cluster", address)


def test_trials_equal_a_local_runs_and_either_continues_the_other(cluster, tmp_path):
    searches = [*(tree_search(optimizer, 30) for optimizer in OPTIMIZERS), {"model": "svm", "trials": 30}]
    local, study = (
        write_study(tmp_path / name, *searches, baselines=["linear"]) for name in ("local", "cluster")
    )
    run_here(study, set={"blend": True, "search.trials": 5})
    version = run_here(study, set={"blend": True}, cluster=cluster[0])
    assert_same(version, run_here(local, set={"blend": True}))
    assert_mirrored(version)
    assert journal_lines(study) == journal_lines(local)


def test_a_class_that_the_workers_lack_is_refused_and_journals_no_failures(cluster, tmp_path):
    (tmp_path / "mine.py").write_text(USERS_MODELS)
    study = write_study(tmp_path, {"model": "mine:Fragile", "space": {"fate": ["live", "raise"]}})
    assert "A Dask worker cannot run mine:Fragile" in run(study, "--cluster", cluster[0], status=1)[1]
    assert journal_lines(study) == 0


def test_workers_with_other_libraries_are_refused(cluster, tmp_path, monkeypatch):
    ours = replay.replay_versions() | {"optuna": "0.1"}
    monkeypatch.setattr(replay, "replay_versions", lambda: ours)
    with pytest.raises(tuner.TunerError, match=r"has optuna .*, and this machine 0\.1"):
        run_here(write_study(tmp_path, tree_search()), cluster=cluster[0])


def test_no_scheduler_is_explained(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 0.2)
    with pytest.raises(tuner.TunerError, match="No Dask scheduler answers"):
        run_here(write_study(tmp_path, tree_search()), cluster=f"tcp://127.0.0.1:{free_port()}")


def test_killing_a_worker_loses_nothing(cluster, tmp_path, long_local_run):
    address, _, workers = cluster
    study = write_study(tmp_path, LONG_SEARCH)
    with running_on(address, study) as process:
        wait_until(lambda: journal_lines(study) > 0, process)
        workers[0].kill()
        assert journal_lines(study) < 3 * 600
        finish(process)
    assert_same(version_of(study), long_local_run)
    assert journal_lines(study) == 3 * 600


def test_a_lost_scheduler_is_explained_and_the_study_resumes_without_it(cluster, tmp_path, long_local_run):
    address, scheduler, _ = cluster
    study = write_study(tmp_path, LONG_SEARCH)
    with running_on(address, study) as process:
        wait_until(lambda: journal_lines(study) > 0, process)
        scheduler.kill()
        assert f"The Dask scheduler at {address} was lost. The same command resumes" in finish(process, 1)[1]
    assert_same(run_here(study), long_local_run)
