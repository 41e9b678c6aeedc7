import contextlib
import math
import tomllib

import numpy as np
import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st

from tuner.errors import InputError
from tuner.space import Mask, Space, as_fixed, parse_dimensions

KERNELS = {
    "gamma": {"choices": [0.1, 1.0], "when": {"kernel": ["rbf"]}},
    "kernel": ["rbf", "linear"],
    "depth": {"low": 2, "high": 4, "integer": True},
}
PER_LAYER = {"layers": [1, 2], "neurons": {"low": 2, "high": 4, "integer": True, "each": True}}
PER_INPUT = {"sets": {"choices": [2, 3], "each": True}}


def space_of(table, features=0, mask=None):
    return Space(parse_dimensions(table), features, mask)


@st.composite
def ranges(draw):
    integer, log = draw(st.booleans()), draw(st.booleans())
    number = st.integers(1, 10**6) if integer else st.floats(1e-6, 1e6)
    low, high = sorted([draw(number), draw(number)])
    return {"low": low, "high": high, "log": log, "integer": integer}


@given(ranges(), st.floats(0, 1))
def test_values_stay_in_their_range_and_a_fixed_candidate_round_trips(entry, unit):
    space = space_of({"x": entry, "shape": [[8, 4], [3]]})
    params = space.decode(np.full(space.n_axes, unit)).params
    assert entry["low"] <= params["x"] <= entry["high"]
    assert type(params["x"]) is (int if entry["integer"] else float)
    fixed = space_of(tomllib.loads(tomli_w.dumps(as_fixed(params))))
    assert fixed.size == 1
    assert fixed.decode(fixed.start()).params == params


scalars = st.none() | st.booleans() | st.integers(-5, 10**30) | st.floats() | st.sampled_from(["a", "layers"])
keys = st.sampled_from(["low", "high", "log", "integer", "start", "when", "each", "choices", "points", "a"])
anything = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner), max_leaves=8
)


@given(st.dictionaries(st.sampled_from(["a", "layers", "neurons"]), anything))
def test_any_table_is_a_working_space_or_a_clear_error(table):
    with contextlib.suppress(InputError):
        space = space_of(table, 3)
        assert space.size >= 1
        assert set(space.decode(space.start()).params) <= set(table)


@pytest.mark.parametrize(
    ("table", "features", "mask", "size"),
    [
        (KERNELS, 0, None, 9),
        (PER_LAYER, 0, None, 3 + 9),
        (PER_INPUT, 3, None, 8),
        (PER_INPUT, 3, Mask(1, 2), 3 * 2 + 3 * 4),
        ({"fixed": 1}, 4, Mask(3, 3), 4),
    ],
)
def test_size_and_grid_count_the_candidates_that_random_points_reach(table, features, mask, size):
    space = space_of(table, features, mask)
    grid = [space.decode(point).key for point in space.grid()]
    reached = {space.decode(point).key for point in np.random.default_rng(0).random((3000, space.n_axes))}
    assert space.size == len(grid) == size
    assert set(grid) == reached


def test_an_inactive_parameter_is_absent():
    space = space_of(KERNELS)
    assert {("gamma" in c.params, c.params["kernel"]) for c in map(space.decode, space.grid())} == {
        (True, "rbf"),
        (False, "linear"),
    }


@given(st.lists(st.floats(0, 1), min_size=6, max_size=6), st.integers(1, 6))
def test_a_mask_is_never_empty_and_never_too_full(units, most):
    assert 1 <= Mask(1, most).decode(np.array(units)).sum() <= most


def test_a_grid_takes_points_from_end_to_end_of_a_continuous_range():
    space = space_of({"C": {"low": 0.01, "high": 100, "log": True}})
    assert space.size == math.inf
    assert [space.decode(point).params["C"] for point in space.grid()] == [0.01, 0.1, 1, 10, 100]


def test_a_huge_grid_is_refused_without_being_built():
    with pytest.raises(InputError, match="limit of 200,000"):
        space_of({}, 5000, Mask(1, 5000)).check_grid()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"C": {"low": 2, "high": 1}}, r"space.C: the range is empty"),
        ({"C": {"low": 0, "high": 1, "log": True}}, "above 0"),
        ({"C": {"low": 0, "hihg": 1}}, "Did you mean 'high'"),
        ({"C": []}, "empty"),
        ({"k": ["rbf", "poly"], "g": {"choices": 1, "when": {"k": "rfb"}}}, "never 'rfb'"),
        ({"a": {"choices": [1, 2], "when": {"b": 1}}, "b": {"choices": [1, 2], "when": {"a": 1}}}, "circle"),
        ({"neurons": {"choices": [2, 3], "each": True}}, "needs `layers`"),
    ],
)
def test_mistakes_are_named(table, message):
    with pytest.raises(InputError, match=message):
        parse_dimensions(table)
