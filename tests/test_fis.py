"""MATLAB .fis files in and out, on simulated tables, checked against the fuzzylite program."""

import shutil
import subprocess
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tuner.errors import InputError
from tuner.models.anfis import ANFISRegressor
from tuner.models.anfis.shapes import SHAPES

MIXED = """\
% Every kind of rule, and every shape.
[System]
Name='mixed'
Type='sugeno'
Version=2.0
NumInputs=2
NumOutputs=1
NumRules=6
AndMethod='prod'
OrMethod='probor'
ImpMethod='prod'
AggMethod='sum'
DefuzzMethod='wtaver'

[Input1]
Name='capital'
Range=[0 10]
NumMFs=3
MF1='thin':'trimf',[0 0 4]
MF2='fair':'gaussmf',[2 5]
MF3='ample':'trapmf',[6 8 10 10]

[Input2]
Name='margin'
Range=[-1 1]
NumMFs=3
MF1='loss':'sigmf',[-4 0]
MF2='flat':'gbellmf',[0.5 2 0]
MF3='gain':'dsigmf',[6 0.2 6 0.9]

[Output1]
Name='eps'
Range=[-20 20]
NumMFs=3
MF1='poor':'constant',[-2]
MF2='mid':'linear',[0.5 3 1]
MF3='good':'constant',[9]

[Rules]
1 1, 1 (1) : 1
2 0, 2 (0.5) : 1
3 3, 3 (1) : 2
-1 2, 2 (0.25) : 1
0 -3, 1 (0.75) : 2
2 -2, 3 (1) : 2
"""
POINTS = np.vstack([np.random.default_rng(0).uniform([0, -1], [10, 1], (50, 2)), [[0, 0], [10, 1]]])


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("fis") / "model.fis"


@pytest.fixture
def fuzzylite(tmp_path):
    if not shutil.which("fuzzylite"):
        pytest.skip("the independent .fis reader is not installed: apt-get install fuzzylite")

    def predict(path, X):
        np.savetxt(tmp_path / "in.fld", X, fmt="%.15f")
        files = [
            "-i",
            path,
            "-if",
            "fis",
            "-o",
            tmp_path / "out.fld",
            "-of",
            "fld",
            "-d",
            tmp_path / "in.fld",
        ]
        subprocess.run(["fuzzylite", *files, "-decimals", "12", "-dheader", "false"], check=True)
        return np.loadtxt(tmp_path / "out.fld")[:, -1]

    return predict


def read(path, text):
    path.write_text(text, encoding="utf-8")
    return ANFISRegressor.from_fis(path)


def fitted(seed=0, **settings):
    """A model in original units, and points all over its training range."""
    random = np.random.default_rng(seed)
    X, offset, scale = random.random((60, 3)), np.array([100, -2, 0]), np.array([40, 0.5, 3])
    model = ANFISRegressor(**settings).fit(X, np.sin(4 * X[:, 0]) * X[:, 1] + X[:, 2])
    points = np.vstack([X, random.uniform(X.min(axis=0), X.max(axis=0), (100, 3))])
    return model.rescaled(offset, scale, 5.0, 2.0), offset + scale * points


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize("layout", [{"sets": [4, 1, 3]}, {"sets": 1}, {"clusters": 4}])
def test_fuzzylite_agrees_with_what_we_write(shape, order, layout, path, fuzzylite):
    model, X = fitted(shape=shape, order=order, **layout)
    model.to_fis(path, ["Tier 1 (%)", "is", "it's\n[Rules]"], "net EPS")
    # fuzzylite drops the rules that fire below 1e-6.
    assert_allclose(fuzzylite(path, X), model.predict(X), atol=1e-4)


@pytest.mark.parametrize("and_method", ["prod", "min"])
@pytest.mark.parametrize("or_method", ["probor", "max"])
def test_fuzzylite_agrees_with_what_we_read(and_method, or_method, path, fuzzylite):
    text = MIXED.replace("AndMethod='prod'", f"AndMethod='{and_method}'").replace("probor", or_method)
    model = read(path, text)
    assert_allclose(model.predict(POINTS), fuzzylite(path, POINTS), atol=1e-9)
    model.to_fis(path)
    assert_allclose(model.predict(POINTS), fuzzylite(path, POINTS), atol=1e-9)


def test_read_rules_keep_their_words(path):
    rules = read(path, MIXED.replace("\n", "\r\n")).rules(None, output="eps")
    assert [str(rule) for rule in rules[1:4]] == [
        "if capital is fair then eps = 1 + 0.5 * capital + 3 * margin (weight 0.5)",
        "if capital is ample or margin is gain then eps = 9",
        "if capital is not thin and margin is flat then eps = 1 + 0.5 * capital + 3 * margin (weight 0.25)",
    ]
    assert rules[0].share is None


def test_the_nearest_set_answers_where_no_rule_fires(path):
    head = MIXED.split("[Rules]")[0].replace("NumRules=6", "NumRules=2")
    model = read(path, head + "[Rules]\n1 0, 1 (1) : 1\n3 0, 3 (1) : 1\n")
    capital = [-50, 4, 4.5, 5, 5.5, 6, 50]
    assert_allclose(model.predict([[value, 0] for value in capital]), [-2, -2, -2, 3.5, 9, 9, 9])


def test_refitting_a_read_model_forgets_its_names(path):
    model = read(path, MIXED).fit(POINTS[:, :1], POINTS[:, 1])
    assert model.rules()[0].inputs == ("x1",)


@given(
    shape=st.sampled_from(list(SHAPES)),
    sets=st.lists(st.integers(1, 4), min_size=3, max_size=3),
    order=st.integers(0, 1),
    clusters=st.none() | st.integers(1, 5),
    shrink_to=st.sampled_from(["linear", "zero"]),
    names=st.lists(st.text() | st.sampled_from(["a", "a'", "'\n[Rules]\n"]), min_size=4, max_size=4),
)
def test_round_trip(path, names, **settings):
    model, X = fitted(epochs=3, **settings)
    model.to_fis(path, names[:3], names[3])
    copy = ANFISRegressor.from_fis(path)
    assert_allclose(copy.predict(X), model.predict(X), atol=1e-9)
    assert copy.n_rules_ == model.n_rules_
    assert len(set(copy.input_names_)) == 3


@settings(max_examples=200)
@given(
    start=st.integers(0, len(MIXED)),
    length=st.sampled_from([0, 1, 2, 5, 30, 300]),
    patch=st.text(max_size=3) | st.sampled_from(["0", "-", "9", "1e99", "nan", "'", "\n", "[", ".5", " "]),
)
def test_a_mangled_file_is_refused_or_predicts_finite_values(path, start, length, patch):
    with warnings.catch_warnings(action="error"):
        try:
            model = read(path, MIXED[:start] + patch + MIXED[start + length :])
        except InputError as error:
            assert str(path) in str(error)
        else:
            assert np.isfinite(model.predict(POINTS)).all()
            assert all(str(rule) for rule in model.rules())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("sugeno", "mamdani", "'mamdani' is not supported"),
        ("wtaver", "wtsum", "'wtsum' is not supported"),
        ("NumOutputs=1", "NumOutputs=2", "one output"),
        ("NumInputs=2", "NumInputs=999999999", r"no \[Input3\]"),
        ("NumRules=6", "NumRules=7", "NumRules is 7"),
        ("gaussmf", "pimf", "'pimf' is not supported"),
        ("[2 5]", "[0 5]", "no valid gaussmf"),
        ("[0 0 4]", "[5 0 4]", "no valid trimf"),
        ("[0.5 3 1]", "[0.5 3]", "needs 3 finite numbers"),
        ("3 3, 3", "3 4, 3", "rule 3 names a membership function that does not exist"),
        ("3 3, 3", "3 3.2, 3", "hedge"),
        ("3 3, 3", "0 0, 3", "no condition"),
        ("(0.5)", "(1.5)", "weight"),
    ],
)
def test_what_is_wrong_is_named(path, old, new, message):
    with pytest.raises(InputError, match=message):
        read(path, MIXED.replace(old, new))


def test_parameters_that_matlab_padded_with_zeros_load(path):
    padded = MIXED.replace("[0.5 2 0]", "[0.5 2 0 0]").replace("[2 5]", "[2 5 0 0]")
    assert read(path, padded).predict(POINTS).tolist() == read(path, MIXED).predict(POINTS).tolist()
    with pytest.raises(InputError, match="needs 2 finite numbers"):
        read(path, MIXED.replace("[2 5]", "[2 5 1 0]"))


def test_a_missing_or_binary_file_is_refused(tmp_path):
    (tmp_path / "binary.fis").write_bytes(b"\xff\xfe\x80")
    for name in ("binary.fis", "missing.fis"):
        with pytest.raises(InputError, match=name):
            ANFISRegressor.from_fis(tmp_path / name)


def test_a_grid_too_large_to_list_is_not_written(tmp_path):
    X = np.random.default_rng(0).random((30, 12))
    with pytest.raises(InputError, match="`clusters`"):
        ANFISRegressor(sets=4, epochs=1).fit(X, X[:, 0]).to_fis(tmp_path / "large.fis")
    assert not any(tmp_path.iterdir())
