import pytest
from pandas.testing import assert_frame_equal
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score

from tuner.data.builtin import BUILTINS, describe_builtin, load_builtin
from tuner.errors import InputError
from tuner.tables.reading import read_table


@pytest.mark.parametrize("name", BUILTINS)
def test_tables_are_repeatable_clean_and_labelled(name):
    table = read_table(load_builtin(name))
    assert_frame_equal(table.frame, load_builtin(name))
    assert not table.problems
    assert describe_builtin(name).startswith("Simulated") == name.startswith("simulated")


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'german-credit'"):
        load_builtin("german_credit")


def test_german_credit():
    frame = load_builtin("german-credit")
    assert frame.shape == (1000, 21)
    assert frame["credit_risk"].value_counts().to_dict() == {"good": 700, "bad": 300}
    assert frame.loc[1, ["duration_months", "credit_amount", "age_years"]].tolist() == [48, 5951, 22]
    assert "Hofmann" in describe_builtin("german-credit")


def test_failure_is_per_bank_and_follows_the_documented_ratios():
    banks = load_builtin("simulated-bank-failure").groupby("bank")
    assert (banks["failed"].nunique() == 1).all()
    strength = banks.mean(numeric_only=True).corrwith(banks["failed"].first() == "Yes").abs()
    assert set(strength.nlargest(4).index) == {"tier1_ratio", "npl_ratio", "construction_loans", "roa"}


def test_soundness_persists_and_two_countries_are_sparse():
    frame = load_builtin("simulated-soundness").set_index(["country", "year"])
    assert frame.shape == (480, 12)
    assert (frame.isna().mean(axis=1).groupby("country").mean() > 0.2).sum() == 2
    assert frame.corrwith(frame.groupby("country").shift()).min() > 0.5


def test_next_years_eps_is_nonlinear():
    frame = load_builtin("simulated-eps")
    pairs = frame.drop(columns="eps").merge(frame[["bank", "year", "eps"]].assign(year=frame["year"] - 1))
    X, y = pairs[["roa", "roe", "capital_ratio", "profit_margin"]], pairs["eps"]
    assert cross_val_score(LinearRegression(), X, y).mean() < 0.6
    assert cross_val_score(ExtraTreesRegressor(20, random_state=0), X, y).mean() > 0.85
