"""`tuner.minimize`: directions, fronts, starts, pruning, and what a name may resume."""

import importlib
import sys
from functools import partial

import numpy as np
import pytest

import tuner
from tuner.optimizers import OPTIMIZERS

SPACE = {"x": {"low": -5, "high": 5}}


@pytest.fixture(autouse=True)
def no_mlflow(tmp_path, monkeypatch):
    """The journal is what these tests are about, and MLflow's database takes a second to make."""

    class Absent:
        def __init__(self, *arguments, **keywords):
            pass

        def __getattr__(self, name):
            return lambda *arguments, **keywords: None

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tuner.study.recording.Mirror", Absent)


def parabola(x, at=2.0):
    return (x - at) ** 2


def test_the_default_finds_a_maximum_and_reports_it_with_its_own_sign():
    found = tuner.minimize(lambda x: 7 - parabola(x), SPACE, trials=40, direction="maximize")
    assert found.best_value == pytest.approx(7, abs=1e-3) == found.trials["score"].max()
    assert found.front["x"].tolist() == [found.best_params["x"]]


def test_starts_are_tried_first_and_exactly():
    space = {**SPACE, "at": {"low": 0, "high": 3, "step": 0.5, "start": 1.5}}
    found = tuner.minimize(
        parabola, space, "pso", 9, starts=[{"x": 0.3, "at": 3}, {"x": -1}], options={"particles": 4}
    )
    assert found.trials[["x", "at"]].to_numpy()[:3].tolist() == [[0.3, 3], [-1, 1.5], [0, 1.5]]


def test_several_objectives_give_their_front():
    found = tuner.minimize(lambda x: (x**2, -parabola(x)), SPACE, "nsga2", direction=["minimize", "maximize"])
    assert len(found.front) > 10
    assert found.front["x"].between(-0.3, 2.3).all()
    assert found.front["value_1"].tolist() == [-parabola(x) for x in found.front["x"]]
    with pytest.raises(tuner.TunerError, match="Choose a row of `front`"):
        _ = found.best_params


@pytest.mark.parametrize(
    ("function", "settings", "message"),
    [
        (lambda x: (x, x), {}, "gave 2 value"),
        (parabola, {"direction": ["minimize"] * 2, "optimizer": "nsga2"}, "gave 1 value"),
        (parabola, {"direction": "max"}, "Did you mean 'maximize'"),
        (parabola, {"starts": [{"x": 9}]}, "not in the range -5 to 5"),
        (parabola, {"seed": -1}, "seed must be"),
        (parabola, {"options": {"particles": 5}}, "auto takes no options"),
    ],
)
def test_a_mistake_is_named(function, settings, message):
    with pytest.raises(tuner.InputError, match=message):
        tuner.minimize(function, SPACE, **settings)


@pytest.mark.parametrize(("direction", "sign"), [("minimize", 1), ("maximize", -1)])
def test_a_generator_is_stopped_when_it_trails_and_is_closed(direction, sign):
    steps, closed = [], []

    def training(x):
        try:
            for epoch in range(1, 11):
                steps.append(epoch)
                yield sign * (parabola(x) + 1 / epoch)
        finally:
            closed.append(x)

    found = tuner.minimize(training, SPACE, "random", 80, direction=direction)
    assert len(steps) < 400 and len(closed) == 80
    assert set(found.trials["status"]) == {"finished", "pruned"}
    assert (
        found.best_value
        == tuner.minimize(training, SPACE, "random", 80, direction=direction, prune=False).best_value
    )


def test_what_a_generator_returns_is_its_value():
    def training(x):
        yield 100
        return x

    assert tuner.minimize(training, {"x": [3, 4]}).best_value == 3


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_a_killed_search_with_starts_failures_and_pruning_resumes_exactly(optimizer, tmp_path):
    lives = []

    def training(x):
        if lives and not lives.pop():
            raise KeyboardInterrupt
        if x < -4:
            raise ValueError("too low")
        yield from (parabola(x) + 1 / epoch for epoch in (1, 2, 3))

    space = {"x": {**SPACE["x"], "points": 90}}
    run = partial(tuner.minimize, training, space, optimizer, 70, starts=[{"x": 4}, {"x": -4.5}], name="f")
    whole = run(store="whole").trials.drop(columns="seconds")
    for calls in (1, 30):
        lives[:] = [False] + [True] * calls
        with pytest.raises(KeyboardInterrupt):
            run()
    [journal] = tmp_path.glob("mlruns/studies/f/*/journal.jsonl")
    journal.write_bytes(journal.read_bytes()[:-9])  # torn, as by a kill in the middle of a line
    resumed = run()
    assert resumed.resumed >= 28
    assert resumed.trials.drop(columns="seconds").equals(whole)
    assert set(whole["status"]) == {"finished", "failed", "pruned"}


def test_it_says_how_many_trials_failed(capsys):
    tuner.minimize(lambda x: 1 / x, {"x": [0, 1, 2]}, "grid")
    assert "1 of 3 trials failed, the first with ZeroDivisionError" in capsys.readouterr().err


def test_it_says_when_it_resumes(capsys):
    tuner.minimize(parabola, SPACE, trials=10, name="f")
    assert capsys.readouterr().err == ""
    assert tuner.minimize(parabola, SPACE, trials=15, name="f").resumed == 10
    assert "Resuming 'f' from 10 trials" in capsys.readouterr().err


def test_partials_are_told_apart():
    runs = [tuner.minimize(partial(parabola, at=at), SPACE, trials=30, name="f") for at in (1, -3, 1)]
    assert [run.resumed for run in runs] == [0, 0, 30]
    assert runs[1].best_params["x"] == pytest.approx(-3, abs=0.1)


def test_an_edit_to_a_callee_counts_even_where_no_checked_trial_shows_it(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    resumed = []
    for body in ("abs(x)", "abs(x)  # a comment", "abs(x) if x != 4.25 else -1"):
        (tmp_path / "callee.py").write_text(f"def cost(x):\n    return {body}\n")
        monkeypatch.delitem(sys.modules, "callee", raising=False)
        importlib.invalidate_caches()
        callee = importlib.import_module("callee")
        starts = [{"x": 0}, {"x": 4.25}]
        found = tuner.minimize(
            lambda x, module=callee: module.cost(x), SPACE, trials=5, starts=starts, name="f"
        )
        resumed.append(found.resumed)
    assert (resumed, found.best_value) == ([0, 5, 0], -1)


@pytest.mark.parametrize(("noise", "change"), [(0, 1e-4), (0.1, 50)])
def test_changed_data_starts_afresh_and_the_same_data_resumes(tmp_path, capsys, noise, change):
    random, data = np.random.default_rng(0), tmp_path / "data.txt"

    def function(x):
        return parabola(x) + float(data.read_text()) + random.normal(0, noise)

    resumed = []
    for level in (0, 0, change, 0):
        data.write_text(str(level))
        resumed.append(tuner.minimize(function, SPACE, trials=12, name="f").resumed)
    assert resumed == [0, 12, 0, 12]
    assert "no longer gives the values" in capsys.readouterr().err


def test_a_change_that_noise_would_hide_shows_in_the_values_that_the_code_names():
    random, resumed = np.random.default_rng(0), []

    def function(x):
        return parabola(x, target.mean()) + random.normal()

    for shift in (0, 0, 0.01):
        target = np.arange(5.0) + shift
        resumed.append(tuner.minimize(function, SPACE, trials=8, name="f").resumed)
    assert resumed == [0, 8, 0]


def test_failures_are_not_replayed_once_their_cause_is_gone(tmp_path):
    def function(x):
        return x + float((tmp_path / "data.txt").read_text())

    with pytest.raises(tuner.TunerError, match="all 5 trials failed"):
        tuner.minimize(function, SPACE, trials=5, name="f")
    (tmp_path / "data.txt").write_text("1")
    assert set(tuner.minimize(function, SPACE, trials=5, name="f").trials["status"]) == {"finished"}


def _reading_a_file(folder, random):
    return lambda x: parabola(x) + float((folder / "data.txt").read_text()) + random.normal()


def _reading_a_dict(folder, random):
    data = {"level": float((folder / "data.txt").read_text())}
    return lambda x: parabola(x) + data["level"] + random.normal()


@pytest.mark.parametrize("make", [_reading_a_file, _reading_a_dict])
def test_a_change_that_noise_would_hide_shows_in_the_data_that_the_code_names(tmp_path, make):
    random, resumed = np.random.default_rng(0), []
    for level in (0, 0, 0.01):
        (tmp_path / "data.txt").write_text(str(level))
        resumed.append(tuner.minimize(make(tmp_path, random), SPACE, trials=8, name="f").resumed)
    assert resumed == [0, 8, 0]


def test_a_noisy_function_resumes_although_it_keeps_a_log(tmp_path):
    random, calls, log = np.random.default_rng(0), [], tmp_path / "log.txt"

    def function(x):
        calls.append(x)
        log.write_text(str(calls))
        return parabola(x) + random.normal()

    assert [tuner.minimize(function, SPACE, trials=8, name="f").resumed for _ in range(2)] == [0, 8]


@pytest.mark.parametrize("function", [lambda x, y: x, lambda y, z: y, lambda y=0: y])
def test_arguments_that_the_space_lacks_are_named_before_any_trial(function):
    with pytest.raises(tuner.InputError, match=r"The space has x, and the function takes \(.*y"):
        tuner.minimize(function, SPACE)
