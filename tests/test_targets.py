"""The target's kind and coding, and what a study says of its rows and features."""

import numpy as np
import pandas as pd
import pytest
from panels import firms, panel, planned

from tuner.data.assembly import assemble
from tuner.data.dataset import Dataset
from tuner.data.facts import DatasetFacts
from tuner.data.outcomes import outcomes_of
from tuner.data.sampling import thinned
from tuner.data.settings import DataSettings
from tuner.errors import InputError


@pytest.fixture
def frame():
    return firms(np.random.default_rng(0))


@pytest.mark.parametrize(
    ("stated", "classes"), [({}, ["ok", "failed"]), ({"positive": "OK"}, ["failed", "ok"])]
)
def test_the_positive_class_is_coded_1(frame, stated, classes):
    labels = np.where(frame.y, "failed", "ok")
    dataset = planned(frame.assign(y=labels), **stated)[0].dataset
    assert dataset.classes == classes
    np.testing.assert_array_equal(dataset.strata, labels == classes[1])


@pytest.mark.parametrize(
    ("counts", "task"),
    [
        ({0: 200, 1: 130, 2: 50, 3: 17, 4: 2, 6: 1}, "regression"),
        ({0: 220, 1: 120, 2: 54, 3: 6}, "regression"),
        ({1: 100, 2: 150, 3: 100, 4: 50}, "classification"),
    ],
)
def test_a_count_with_rare_values_is_a_regression(frame, counts, task):
    target = np.random.default_rng(0).permutation(np.repeat(list(counts), list(counts.values())))
    assert planned(frame.assign(y=target))[0].dataset.task == task


def test_rare_classes_can_be_merged(frame):
    rated = frame.assign(y=np.random.default_rng(0).permutation(["A"] * 300 + ["B"] * 97 + ["CCC", "C", "D"]))
    with pytest.raises(InputError, match="merge_classes"):
        planned(rated)[1].describe()
    dataset = planned(rated, merge_classes={"B": ["ccc", "C", "D"]})[0].dataset
    assert (dataset.classes, dataset.strata.sum()) == (["A", "B"], 100)
    numbered = frame.assign(y=rated.y.map({"A": 1, "B": 2, "CCC": 3, "C": 4, "D": 5}))
    assert planned(numbered, merge_classes={"2": [3, 4, 5]})[0].dataset.classes == [1, 2]


def test_weights_directions_and_the_base_rate_reach_the_dataset_and_its_stored_facts(frame):
    frame["exposure"] = np.r_[np.nan, 0, np.arange(1, 399)]
    stated = {"weight": "exposure", "increasing": ["r0"], "decreasing": ["r2"], "base_rate": 0.03}
    assembled, _ = planned(frame, **stated)
    facts = DatasetFacts.model_validate_json(assembled.dataset.facts.model_dump_json())
    dataset = Dataset.restore(assembled.dataset.features, assembled.dataset.about, facts)
    assert assembled.notes == ["Dropped 2 rows with a blank or zero exposure."]
    assert (dataset.weights.tolist(), dataset.names) == (list(range(1, 399)), ["r0", "r1", "r2", "r3"])
    assert (dataset.directions, dataset.base_rate) == ({"r0": 1, "r2": -1}, 0.03)
    assert dataset.with_features(["r2", "r3"]).directions == {"r2": -1}


@pytest.mark.parametrize(
    ("stated", "message"),
    [
        ({"weight": "r1"}, "numbers of 0 or more, not -"),
        ({"weight": "kind"}, "numbers of 0 or more, not 'a'"),
        ({"increasing": ["r00"]}, "Did you mean 'r0'"),
        ({"decreasing": ["kind"]}, "holds categories"),
        ({"target": "r1", "base_rate": 0.1}, "needs two classes"),
        ({"changes": [1]}, "need `time`"),
        ({"merge_classes": {"0": [7]}}, "no class '7'"),
    ],
)
def test_settings_that_do_not_fit_the_table_are_refused(frame, stated, message):
    with pytest.raises(InputError, match=message):
        planned(frame.assign(kind=list("ab") * 200), **stated)


def test_changes_follow_the_calendar():
    frame = panel(np.random.default_rng(0), 20, 8, classes=0).sample(frac=0.8, random_state=0)
    dataset = planned(frame, changes=[2])[0].dataset
    earlier = frame.set_index(["who", "when"])["r1"].reindex(
        list(zip(frame.who, frame.when - 2, strict=True))
    )
    np.testing.assert_array_equal(dataset.features["r1 (change since t-2)"], frame.r1 - earlier.to_numpy())


def test_new_rows_are_labelled_as_the_training_rows_were(frame):
    labelled = frame.assign(y=np.where(frame.y, "failed", "ok"))
    assembled, _ = planned(labelled)
    settings, facts = assembled.settings, assembled.dataset.facts
    new = labelled[:4].assign(y=["FAILED", None, "ok", "failed"])
    assert outcomes_of(new, settings, facts)[0]["target"].to_dict() == {0: 1, 2: 0, 3: 1}
    with pytest.raises(InputError, match="'merged', which the model has not learnt"):
        outcomes_of(new.assign(y="merged"), settings, facts)


@pytest.fixture(scope="module")
def rare():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(30_000, 2)), columns=["risk", "noise"])
    frame = frame.assign(
        y=frame.risk + random.normal(0, 0.5, 30_000) > 2.8, size=random.integers(1, 4, 30_000)
    )
    return assemble(DataSettings(target="y", weight="size", entity=False, time=False), frame).dataset


def test_a_sample_has_every_positive_favours_risky_rows_and_weighs_as_all_rows_do(rare):
    rows, risk = np.arange(len(rare)), rare.features["risk"].to_numpy()
    sample = thinned(rare, rows, 0)
    assert np.bincount(rare.strata[sample.rows]).tolist() == [4000, rare.strata.sum()]
    assert risk[sample.rows].mean() > 0.5
    assert sample.weights[sample.rows].sum() == pytest.approx(rare.weights.sum(), rel=0.03)
    assert np.average(risk[sample.rows], weights=sample.weights[sample.rows]) == pytest.approx(0, abs=0.05)
    np.testing.assert_array_equal(sample.weights[rare.strata == 1], rare.weights[rare.strata == 1])


def test_a_short_table_is_used_whole_unless_a_model_takes_fewer_rows(rare):
    rows = np.arange(5000)
    assert len(thinned(rare, rows, 0).rows) == 5000
    capped = thinned(rare, rows, 0, most=500)
    assert (len(capped.rows), rare.strata[capped.rows].sum()) == (500, rare.strata[rows].sum())
    assert set(capped.rows) <= set(rows)
