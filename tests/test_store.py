"""The store's files, its names, and what a run leaves alone."""

import json
import sys

import numpy as np
import pytest
from durability import (
    finish,
    run_here,
    started,
    store_of,
    tree_search,
    write_study,
)

import tuner
from tuner.store.journal import JournalWriter, read_journal
from tuner.store.layout import Store, read_record, replacing, write_record
from tuner.tracking.database import ensure_database
from tuner.tracking.library import without_credentials
from tuner.trial import Candidate, Outcome, Trial

LEAVES_ALONE = """
import logging, os, random, signal, sys, warnings
import numpy as np, pandas, sklearn.ensemble, sklearn.svm  # what these change is not ours

logging.basicConfig(level=logging.INFO, stream=sys.stdout)

def state():
    root = logging.getLogger()
    return {
        "logging": (root.level, list(root.handlers), root.manager.disable, logging.getLoggerClass()),
        "environment": dict(os.environ),
        "warnings": (list(warnings.filters), warnings.showwarning),
        "random": (random.getstate(), np.random.get_state()[1].tobytes(), np.random.get_state()[2]),
        "folder": (os.getcwd(), os.listdir()),
        "path": list(sys.path),
        "signals": signal.getsignal(signal.SIGINT),
    }

def check(step):
    changed = {key: (before[key], now) for key, now in state().items() if now != before[key]}
    assert not changed, f"{step} changed {list(changed)}: {changed}"

def function(x):
    assert dict(os.environ) == before["environment"]
    return x * x

before = state()
import tuner
check("import")
found = tuner.minimize(function, {"x": {"low": -1.0, "high": 1.0}}, "pso", 25, store="../mlruns")
assert found.trials.error.isna().all()
check("minimize")
result = tuner.run("../banks.toml", store="../mlruns")
check("run")
result.export("../export")
check("export")
logging.info("still heard")
"""


@pytest.mark.parametrize("uri", ["", "sqlite:///../own.db"])
def test_importing_and_running_leave_the_users_process_alone(tmp_path, uri):
    write_study(tmp_path, tree_search("pso", 5), tree_search("tpe", 5), outer=0)
    (tmp_path / "work").mkdir()
    ensure_database(tmp_path / "own.db")
    unset = ("MLFLOW_DISABLE_TELEMETRY", "MLFLOW_MODEL_CATALOG_URI", "MLFLOW_DISABLE_AGENT_HINT")
    command = ("env", *(f"-u{name}" for name in unset), sys.executable, "-c", LEAVES_ALONE)
    with started(*command, cwd=tmp_path / "work", env={"MLFLOW_TRACKING_URI": uri} if uri else {}) as process:
        assert finish(process) == ("INFO:root:still heard\n", "")
    assert (tmp_path / "mlruns" / "mlflow.db").exists() != bool(uri)


def test_a_journal_round_trips_and_survives_a_cut_at_any_byte(tmp_path):
    path = tmp_path / "journal.jsonl"
    candidate = Candidate({"C": 0.1 + 0.2, "name": "Rủi\nro", "shape": [3, 2]}, np.array([True, False]))
    outcomes = [
        Outcome(0.25, 0.75, None, 10.5, 0.5, (0.5, 1.0), (1.0, 2.0), pruned=True),
        Outcome(error="ValueError: no"),
    ]

    def append(*numbers):
        writer = JournalWriter(path)
        for number in numbers:
            writer.append("pso-svm", "final", Trial(number, candidate, outcomes[number], 1.5))
        writer.close()

    append(0, 1)
    whole = path.read_bytes()
    for length in range(whole.index(b"\n"), len(whole)):
        path.write_bytes(whole[:length])
        append(1)
        trials = read_journal(path)["pso-svm", "final"]
        assert [(t.candidate.key, t.outcome) for t in trials] == [(candidate.key, each) for each in outcomes]


def test_a_newer_format_and_a_damaged_file_are_refused(tmp_path):
    version = run_here(write_study(tmp_path, tree_search(trials=2), outer=0))
    version.journal_path.write_text(version.journal_path.read_text().replace('"format": 2', '"format": 3'))
    with pytest.raises(tuner.InputError, match="has format 3"):
        read_journal(version.journal_path)
    for text, message in ((json.dumps({"format": 3}), "has format 3"), ("{", "is damaged")):
        (version.folder / "result.json").write_text(text)
        with pytest.raises(tuner.InputError, match=message):
            version.result()


def test_a_write_that_fails_leaves_the_old_file(tmp_path):
    path = tmp_path / "result.json"
    write_record(path, {"value": 1})
    with pytest.raises(OSError, match=r"result\.json"), replacing(path) as scratch:
        scratch.write_text("half")
        raise OSError(28, "No space left on device")
    assert read_record(path)["value"] == 1
    assert list(tmp_path.iterdir()) == [path]


def test_a_killed_writers_scratch_file_is_cleared(tmp_path):
    study = write_study(tmp_path, tree_search(trials=2), outer=0)
    leftover = run_here(study).folder / ".result.json.123.partial"
    leftover.touch()
    run_here(study)
    assert not leftover.exists()


@pytest.mark.parametrize(
    "name", ["..", "../up", "a/../../up", "{tmp}/up", "a\\b", ".", " ", "a\n", "a\0", "x" * 81]
)
def test_a_name_cannot_lead_outside_the_store(tmp_path, name):
    study = write_study(tmp_path / "work", tree_search(trials=2))
    name, store, before = name.format(tmp=tmp_path), store_of(study).folder, set(tmp_path.rglob("*"))
    for attempt in (
        lambda: tuner.run(study, store=store, set={"name": name}),
        lambda: tuner.run(study, store=store, set={"search.name": name}),
        lambda: tuner.minimize(abs, {"x": [1, 2]}, name=name, store=store),
        lambda: tuner.load(name, store=store),
        lambda: Store.at(store).locked(name).__enter__(),
    ):
        with pytest.raises(tuner.InputError):
            attempt()
    assert set(tmp_path.rglob("*")) == before


def test_a_version_cannot_lead_outside_its_study(tmp_path):
    version = run_here(write_study(tmp_path, tree_search(trials=2), outer=0))
    with pytest.raises(tuner.InputError, match="has no version"):
        version.store.find(f"banks@../banks/{version.id}")


@pytest.mark.parametrize(
    ("uri", "shown"),
    [
        ("https://ann:s3cret@host:5000/mlflow", "https://host:5000/mlflow"),
        ("https://ann:s3@c/ret@host", "https://host"),
        ("postgresql+psycopg://host/db?password=s3cret", "postgresql+psycopg://host/db"),
        ("postgresql://host/db?password=s3@cret", "postgresql://"),
        ("http://ann:s3?cret@host", "http://"),
        ("ann:s3cret@host:5000", "host:5000"),
        ("sqlite:////data/own.db", "sqlite:////data/own.db"),
    ],
)
def test_a_uri_is_shown_without_its_credentials(uri, shown):
    assert without_credentials(uri) == shown
