"""Small simulated studies, real processes to run them in, and what must hold of a store afterwards."""

import os
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import tomli_w

from tuner.store.journal import read_journal
from tuner.store.layout import Store

TUNER = (sys.executable, "-m", "tuner")
FEATURES = ["Tier 1 ratio (%)", "Rủi ro tín dụng", "roa", "npl", "size", 'it\'s "liquid"']
OPTIMIZERS = ("pso", "tpe", "random", "grid")
TREE_SPACE = {"max_depth": [1, 2, 3, 4, 5, 6, 7, 8], "min_samples_leaf": list(range(1, 31))}
DEADLINE = 180  # seconds, after which a process has hung

# A user's module, whose one parameter says how a fit ends.
USERS_MODELS = """
import os, pathlib, signal, subprocess, sys, time
from sklearn.dummy import DummyClassifier

class Fragile(DummyClassifier):
    def __init__(self, fate="live"):
        self.fate = fate
        super().__init__()

    def fit(self, X, y):
        print("chatter")
        if self.fate == "segfault":
            signal.raise_signal(signal.SIGSEGV)
        if self.fate == "exit":
            os._exit(3)
        if self.fate == "sys.exit":
            sys.exit("enough")
        if self.fate == "raise":
            raise ValueError("no good")
        if self.fate == "hang":
            subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
            pathlib.Path("hanging").touch()
            time.sleep(600)
        return super().fit(X, y)
"""


def simulated_table(rows=60, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, len(FEATURES))).round(3), columns=FEATURES)
    risk = table.iloc[:, 0] - table.iloc[:, 1] + random.normal(size=rows)
    return table.assign(risk=risk.round(3), failed=np.where(risk > 0, "yes", "no"))


def tree_search(optimizer="pso", trials=40, **settings):
    return {"model": "tree", "optimizer": optimizer, "trials": trials, "space": TREE_SPACE, **settings}


def write_study(folder, *searches, name="banks", target="failed", rows=60, outer=2, baselines=(), **top):
    """A study file and its simulated table. Its store will be `folder/mlruns`."""
    folder.mkdir(exist_ok=True)
    simulated_table(rows).to_csv(folder / f"{name}.csv", index=False)
    study = {
        "baselines": list(baselines),
        "data": {"path": f"{name}.csv", "target": target, "features": FEATURES},
        "validation": {
            "inner": {"kind": "kfold", "folds": 2},
            "outer": {"kind": "kfold", "folds": outer} if outer else {"kind": "none"},
        },
        "search": list(searches),
        **top,
    }
    path = folder / f"{name}.toml"
    path.write_text(tomli_w.dumps(study), encoding="utf-8")
    return path


def store_of(study):
    return Store.at(study.parent / "mlruns")


def version_of(study):
    return store_of(study).find(study.stem)


def run_here(study, **options):
    """In this process, which saves a start-up where the process itself is not under test."""
    import tuner

    tuner.run(study, store=store_of(study).folder, **options)
    return version_of(study)


@contextmanager
def started(*command, cwd, env=None, **options):
    """A process in its own group, as a terminal would start it. Nothing of it outlives the block."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    environment = {**os.environ, **(env or {})}
    with subprocess.Popen(
        list(map(str, command)), cwd=cwd, env=environment, text=True, start_new_session=True, **options
    ) as process:
        try:
            yield process
        finally:
            for member in family_of(process) if process.poll() is None else ():
                with suppress(psutil.NoSuchProcess):
                    member.kill()


def running(study, *arguments, **options):
    return started(*TUNER, "run", study.name, *arguments, cwd=study.parent, **options)


def finish(process, status=0):
    """Its output and its errors, once it has ended as expected."""
    out, errors = process.communicate(timeout=DEADLINE)
    assert process.returncode == status, errors
    assert "Traceback" not in errors, errors
    return out, errors


def run(study, *arguments, status=0, **options):
    with running(study, *arguments, **options) as process:
        return finish(process, status)


def wait_until(condition, process=None, pause=0.005):
    deadline = time.monotonic() + DEADLINE
    while not condition():
        assert process is None or process.poll() is None, f"ended early: {process.communicate()}"
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)


def family_of(process):
    with suppress(psutil.NoSuchProcess):
        return [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    return []


def wait_until_gone(family):
    def is_gone(member):
        with suppress(psutil.NoSuchProcess):
            return not member.is_running() or member.status() == psutil.STATUS_ZOMBIE
        return True

    wait_until(lambda: all(map(is_gone, family)))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def dask_cluster(folder, workers):
    """Its address, its scheduler's process, and its workers'."""
    import distributed

    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    with ExitStack() as stack:

        def start(role, *arguments):
            command = (sys.executable, "-m", f"distributed.cli.dask_{role}", *arguments, "--host=127.0.0.1")
            quiet = ("--no-dashboard", "--dashboard-address=127.0.0.1:0")
            return stack.enter_context(
                started(*command, *quiet, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            )

        scheduler = start("scheduler", f"--port={port}")
        processes = [start("worker", address, "--nthreads=1", "--no-nanny") for _ in range(workers)]
        with distributed.Client(address, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=120)
        yield address, scheduler, processes


def journal_lines(study):
    journals = Path(study.parent).glob(f"mlruns/studies/{study.stem}/*/journal.jsonl")
    return sum(journal.read_bytes().count(b"\n") for journal in journals)


def trials_of(version):
    """All that the journal holds but the times."""
    return {
        place: [(t.number, t.candidate.key, t.outcome.loss, t.outcome.score, t.outcome.error) for t in trials]
        for place, trials in read_journal(version.journal_path).items()
    }


def result_of(version):
    """All of the result but the times and the table's path."""
    result = version.result().as_json()
    for entry in filter(None, [result["blend"], *result["searches"], *result["baselines"]]):
        del entry["seconds"]
    return {key: value for key, value in result.items() if key != "origin"}


def assert_same(version, reference):
    assert trials_of(version) == trials_of(reference)
    assert result_of(version) == result_of(reference)


def mlflow_client(version, uri=None):
    from mlflow import MlflowClient
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    for engine in SqlAlchemyStore._engine_map.values():  # its connections may be to a file since replaced
        engine.dispose()
    return MlflowClient(uri or f"sqlite:///{version.store.database}")


def mlflow_runs(version, uri=None):
    client = mlflow_client(version, uri)
    experiment = client.get_experiment_by_name(version.study).experiment_id
    return client.search_runs([experiment], f"tags.version = '{version.id}'", max_results=50_000)


def assert_mirrored(version, uri=None):
    """MLflow holds each trial once, under its search, and each search's result; nothing is running."""
    runs = mlflow_runs(version, uri)
    parents = {run.info.run_id: run for run in runs if run.data.tags["kind"] not in ("trial", "outdated")}
    logged = Counter(
        (
            parents[run.data.tags["mlflow.parentRunId"]].info.run_name,
            run.info.run_name,
            run.info.status,
            run.data.metrics.get("score", run.data.metrics.get("partial_score")),
        )
        for run in runs
        if run.data.tags["kind"] == "trial"
    )
    result = version.result()
    assert logged == Counter(
        (search, f"{search} {fold} #{number}", "FAILED" if error else "FINISHED", score)
        for (search, fold), trials in trials_of(version).items()
        if result.entry(search).kind == "search"
        for number, _, _, score, error in trials
    )
    assert sorted(
        (run.info.run_name, run.info.status, run.data.metrics.get("trials"), run.data.metrics.get("estimate"))
        for run in parents.values()
    ) == sorted(
        (
            entry.name,
            "FINISHED",
            entry.trials if entry.kind == "search" else None,
            entry.estimate and entry.estimate.value,
        )
        for entry in result.entries
    )
