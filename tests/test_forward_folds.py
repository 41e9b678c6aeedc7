"""Where forward folds are placed, which rows they test, and which inner folds go with them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from panels import are_apart, every_split, firms, panel, planned

from tuner.errors import InputError

KEYS = {"entity": "who", "time": "when", "known_after": 0}


def waves(years, seed=0, count=60, periods=12):
    """A panel whose positives all fall in these years, counted from 0."""
    random = np.random.default_rng(seed)
    frame = panel(random, count, periods)
    return frame.assign(y=((frame.when - 1995).isin(years) & (random.random(len(frame)) < 0.3)).astype(int))


@pytest.mark.parametrize("outer", [{"kind": "forward"}, {"kind": "forward", "folds": 5}, {"kind": "holdout"}])
def test_with_entities_apart_every_eligible_row_is_tested_once(outer):
    assembled, validation = planned(panel(np.random.default_rng(0), 40, 12), outer)
    period = assembled.dataset.periods.ordinals
    tested = np.sort(np.concatenate([test for _, test in validation.outer_splits]))
    np.testing.assert_array_equal(tested, np.flatnonzero(period >= period[tested].min()))
    assert f"Tested: {len(tested)} of 480 rows" in validation.describe()[-1]
    assert are_apart(assembled.dataset.entities, every_split(validation))


@pytest.mark.parametrize("separate", [True, False])
def test_inner_folds_follow_the_outer_separate_entities(separate):
    frame = panel(np.random.default_rng(0), 30, 12, classes=0)
    outer = {"kind": "forward", "separate_entities": separate}
    assembled, validation = planned(frame, outer, horizon=int(separate))
    assert are_apart(assembled.dataset.entities, validation.inner_splits(None)) == separate


@settings(max_examples=30)
@given(st.sets(st.integers(1, 11), min_size=2, max_size=5), st.booleans())
def test_any_two_waves_give_folds_that_train_and_test_on_both_classes(years, is_forecast):
    assembled, validation = planned(waves(list(years)), **KEYS, horizon=int(is_forecast))
    classes, period = assembled.dataset.strata, assembled.dataset.periods.ordinals
    assert all(period[train].max() < period[test].min() for train, test in validation.outer_splits)
    assert all(np.ptp(classes[train]) for train, _ in every_split(validation))
    for fold in (None, *range(len(validation.outer_splits))):
        assert any(classes[test].any() for _, test in validation.inner_splits(fold))
    tested = [classes[test].any() for _, test in validation.outer_splits]
    assert all(tested) if is_forecast else any(tested)


def test_one_wave_is_refused_with_its_period_and_a_remedy():
    _, validation = planned(waves([1]), **KEYS, horizon=1)
    with pytest.raises(InputError, match=r'class 1 occurs in 1995\. .*validation\.outer\.kind = "group"'):
        validation.describe()
    assert len(planned(waves([1]), {"kind": "group"}, **KEYS, horizon=1)[1].outer_splits) == 5


def test_a_holdout_of_calm_periods_is_moved_or_else_refused():
    assembled, validation = planned(waves([2, 5]), {"kind": "holdout"}, **KEYS, horizon=1)
    assert assembled.dataset.strata[validation.outer_splits[0][1]].any()
    with pytest.raises(InputError, match=r"occurs in 1996, 1999\. Set an earlier test_from"):
        planned(waves([2, 5]), {"kind": "holdout", "test_from": 2003}, **KEYS, horizon=1)[1].describe()


def test_inner_folds_are_the_other_outer_folds_so_that_sixteen_fits_serve_all():
    frame = firms(np.random.default_rng(0))
    _, validation = planned(frame)
    trainings = {train.tobytes() for train, _ in every_split(validation)}
    assert len(trainings) + 1 == 16  # with the fit on all rows
    alone = planned(frame, {"kind": "none"})[1].inner_splits(None)
    assert [test.tolist() for _, test in alone] == [test.tolist() for _, test in validation.outer_splits]


def test_stated_inner_folds_are_used_as_they_are():
    _, validation = planned(firms(np.random.default_rng(0)), inner={"folds": 3})
    assert [len(validation.inner_splits(fold)) for fold in (None, 0)] == [3, 3]
