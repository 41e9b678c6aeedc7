"""Masks that keep features, fronts, and short lists in whole studies. The tables are simulated."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import study

import tuner
from tuner.errors import InputError
from tuner.optimizers import make_optimizer
from tuner.search.loop import Budget, search
from tuner.selection.front import best_of_each_size
from tuner.space import Mask, Space, parse_dimensions
from tuner.study.plan import plan_study
from tuner.study.schema import load_study
from tuner.trial import Candidate, Outcome, Trial


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.floats(0, 1), min_size=40, max_size=40),
    st.sets(st.integers(0, 39), max_size=3),
    st.integers(3, 40),
    st.booleans(),
)
def test_any_point_gives_an_allowed_mask_with_the_kept_features(units, keep, most, front):
    mask = Mask(2, most, tuple(keep), front)
    features = mask.decode(np.array(units))
    assert features.sum() in mask.sizes
    assert features[list(keep)].all()
    np.testing.assert_array_equal(mask.decode(mask.encode(features)), features)


def test_a_front_has_every_size_or_a_ladder_of_them():
    assert Mask(1, 20, front=True).sizes == tuple(range(1, 21))
    assert Mask(1, 5, keep=(0, 3), front=True).sizes == (2, 3, 4, 5)
    assert Mask(1, 95, front=True).sizes == (1, 2, 3, 4, 5, 6, 7, 8, 10, 15, 20, 30, 50, 95)
    assert len(Mask(1, 5000, front=True).sizes) == 23


def test_a_grid_counts_and_lists_only_the_masks_with_the_kept_features():
    space = Space({}, 5, Mask(1, 3, keep=(4,)))
    candidates = [space.decode(point) for point in space.grid()]
    assert len({candidate.key for candidate in candidates}) == len(candidates) == space.size == 1 + 4 + 6
    assert all(candidate.mask[4] for candidate in candidates)


def test_the_best_of_each_size_passes_over_failed_trials():
    def trial(number, size, outcome):
        return Trial(number, Candidate({}, np.arange(3) < size), outcome, 0.0)

    tried = [
        (2, Outcome(0.5)),
        (1, Outcome(0.9)),
        (2, Outcome(0.4)),
        (3, Outcome(error="no")),
        (1, Outcome(0.9)),
    ]
    trials = [trial(number, *each) for number, each in enumerate(tried)]
    best = best_of_each_size(trials, Space({}, 3, Mask(1, 3, front=True)))
    assert [(size, each.number) for size, each in best.items()] == [(1, 1), (2, 2)]


def front_search(optimizer, trials, journalled=()):
    """Each feature lowers the loss by its position, and x is best at 0.8."""
    space = Space(parse_dimensions({"x": {"low": 0.0, "high": 1.0}}), 12, Mask(1, 6, front=True))

    def evaluate(candidates):
        for each in candidates:
            loss = 100 * abs(each.params["x"] - 0.8) - float(np.flatnonzero(each.mask).sum())
            yield Outcome(loss, loss)

    run = search(space, make_optimizer(optimizer, space, 0), evaluate, Budget(trials), journalled)
    return run.trials, best_of_each_size(run.trials, space)


@pytest.mark.parametrize("optimizer", ["pso", "random"])
def test_every_size_of_a_front_is_tried_at_once_and_tuned_in_the_end(optimizer):
    assert list(front_search(optimizer, 6)[1]) == [1, 2, 3, 4, 5, 6]
    for size, trial in front_search(optimizer, 600)[1].items():
        assert trial.candidate.params["x"] == pytest.approx(0.8, abs=0.05)
        assert np.flatnonzero(trial.candidate.mask).mean() >= 10 - size / 2


def test_a_front_resumes_to_the_same_trials():
    whole = front_search("pso", 90)[0]
    resumed = front_search("pso", 90, journalled=front_search("pso", 37)[0])[0]
    assert [trial.candidate.key for trial in resumed] == [trial.candidate.key for trial in whole]


def table(signal, columns, rows=180):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(rows, columns))).add_prefix("x")
    return frame.assign(y=signal(frame) + 0.1 * random.normal(size=rows))


def test_a_study_finds_a_pair_that_works_only_together(tmp_path):
    frame = table(lambda x: x.x7 * x.x21, 30)
    frame["y"] = frame["y"] > 0
    result = tuner.run(study("y", trials=20, search={"max_features": 5}), frame, store=tmp_path, jobs=1)
    [entry] = result.table.itertuples()
    assert entry.features == ["x7", "x21"]
    assert entry.estimate > 0.75


@pytest.mark.parametrize("recipe", ["guided", "plain"])
def test_a_studys_front_keeps_a_feature_and_has_a_model_of_each_size(tmp_path, recipe):
    frame = table(lambda x: 2 * x.x1 + x.x4, 6)
    wanted = {"front": True, "keep": ["x5"], "max_features": 5, "recipe": recipe}
    result = tuner.run(study("y", "linear", 60, search=wanted), frame, store=tmp_path, jobs=1)
    [entry] = result.summary["searches"]
    front = {point["size"]: point for point in entry["front"]}
    assert [len(point["features"]) for point in front.values()] == list(front) == [1, 2, 3, 4, 5]
    assert all("x5" in point["features"] for point in front.values())
    if recipe == "guided":
        assert front[2]["features"] == ["x1", "x5"]
        assert front[3]["features"] == ["x1", "x4", "x5"]
        assert entry["smallest_size"] == 3
        errors = [front[size]["estimate"]["value"] for size in (1, 2, 3)]
        assert errors == pytest.approx([math.sqrt(5), 1, 0.1], rel=0.2)
    assert len(result.pipeline(features=2).predict(frame[front[2]["features"]])) == len(frame)


@pytest.mark.parametrize("is_classes", [True, False])
@pytest.mark.parametrize(
    ("model", "wanted", "scalings"),
    [
        ("svm", {"max_features": 10}, ["gaussian", "rank"]),
        ("svm", {"front": True}, ["gaussian", "rank"]),
        ("svm", {}, []),
        ("svm", {"max_features": 11}, []),
        ("svm", {"max_features": 3, "space": "svm"}, []),
        ("svm", {"max_features": 3, "recipe": "plain"}, []),
        ("tree", {"max_features": 3}, []),
    ],
)
def test_a_guided_short_list_takes_its_models_space_for_short_lists(model, wanted, scalings, is_classes):
    frame = table(lambda x: x.x0, 12, rows=60)
    frame = frame.assign(y=frame["y"] > 0) if is_classes else frame
    settings = {"data": {"target": "y"}, "search": [{"name": "s", "model": model, **wanted}]}
    starts = plan_study(load_study(settings), frame).header.entries["s"].starts
    assert [start["scaling"] for start in starts] == scalings


def test_more_kept_features_than_allowed_are_refused(tmp_path):
    wanted = {"keep": ["x0", "x1"], "max_features": 1}
    with pytest.raises(InputError, match="more than max_features"):
        tuner.run(study("y", search=wanted), table(lambda x: x.x0, 3), store=tmp_path)
