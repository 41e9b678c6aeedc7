import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from tables import FORECAST, earnings, loans

from tuner.data.assembly import assemble
from tuner.data.settings import DataSettings
from tuner.errors import InputError
from tuner.models.preparation import Preparer


def assembled(frame, **settings):
    return assemble(DataSettings(**settings), frame)


def test_a_horizon_and_lags_follow_the_calendar_and_never_cross_a_gap():
    frame = earnings()
    dataset = assembled(frame.sample(frac=1, random_state=0), target="eps", **FORECAST, lags=1).dataset
    known = frame.set_index(["bank", "year"])

    def looked_up(column, shift):
        keys = zip(dataset.about["entity"], dataset.about["period"] + shift, strict=True)
        return known[column].reindex(list(keys)).to_numpy()

    assert len(dataset) == sum((bank, year + 1) in known.index for bank, year in known.index)
    np.testing.assert_array_equal(dataset.about["target"], looked_up("eps", 1))
    np.testing.assert_array_equal(dataset.features["eps (t)"], looked_up("eps", 0))
    np.testing.assert_array_equal(dataset.features["roa (t-1)"], looked_up("roa", -1))


def test_ids_constants_and_copies_of_the_target_are_left_out_unless_listed():
    frame = loans().assign(
        row=range(120),
        name=[f"Firm {n}" for n in range(120)],
        country="NL",
        status=lambda f: f.failed.map({"Yes": 3, "No": 7}),
        closed=lambda f: f.failed.map({"Yes": "closed"}),
    )
    assert assembled(frame, target="failed").left_out == {
        "row ids or names": ["row", "name"],
        "empty or constant": ["country"],
        "a copy of the target": ["status", "closed"],
    }
    assert assembled(frame, target="failed", features=["row", "status"]).dataset.names == ["row", "status"]


def test_a_rescaled_target_and_another_name_for_the_entity_are_left_out():
    frame = earnings().assign(cents=lambda f: (100 * f.eps).round(2), title=lambda f: f.bank + " plc")
    assert assembled(frame, target="eps", **FORECAST).dataset.names == ["roa", "roe"]


def test_labels_in_another_letter_case_give_the_same_dataset():
    frame = loans()
    shouted = frame.assign(failed=frame.failed.where(frame.index % 5 > 0, frame.failed.str.upper()))
    assert len({assembled(each, target="failed").dataset.fingerprint for each in (frame, shouted)}) == 1


def test_dropped_rows_are_accounted_for():
    frame = loans()
    frame.loc[:6, "failed"] = None
    assert assembled(frame, target="failed").notes == ["Dropped 7 rows with no failed."]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"target": "eps", "entity": False, "time": "year", "horizon": 1}, "Set `entity`"),
        ({"target": "eps", "entity": "bank", "time": "year", "lags": {"eps": [0]}}, "the target itself"),
        ({"target": "eps", "categorical": ["roaa"]}, "Did you mean .roa."),
        ({"target": "bank", "task": "regression"}, "regression needs numbers"),
        ({"target": "eps", **FORECAST, "horizon": 30}, "at least 10 rows, and 0 are left"),
    ],
)
def test_what_cannot_work_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        assembled(earnings(), **settings)


@pytest.mark.parametrize(("scaling", "scaler"), [("minmax", MinMaxScaler()), ("standard", StandardScaler())])
def test_preparation_equals_scikit_learns(scaling, scaler):
    numbers = loans().iloc[:, :4].assign(flat=3.0)
    train, test = numbers[:80], numbers[80:]
    expected = make_pipeline(SimpleImputer(strategy="median"), scaler).fit(train).transform(test)
    np.testing.assert_allclose(Preparer(scaling).fit(train).transform(test), expected, atol=1e-12)


def test_ranks_flags_and_unseen_categories():
    train = pd.DataFrame({"x": [1.0, 2.0, 2.0, 1e9, np.nan], "kind": list("aabba")})
    preparer = Preparer("rank", "flag").fit(train)
    new = pd.DataFrame({"kind": ["B", "c", None], "x": [np.nan, -5.0, 1e12]})
    assert list(preparer.get_feature_names_out()) == ["x", "x is missing", "kind is 'a'", "kind is 'b'"]
    assert preparer.transform(new).tolist() == [[0.5, 1, 0, 1], [0.125, 0, 0, 0], [0.875, 0, 0, 0]]


@pytest.mark.parametrize("name", ["id", "x", "Loan No", "loanID"])
def test_a_repeated_row_or_a_gap_does_not_make_an_id_a_feature(name):
    frame = loans().assign(**{name: np.arange(120.0)})
    frame.loc[[3, 9], name] = np.nan
    assert name not in assembled(pd.concat([frame, frame[:1]]), target="failed").dataset.names


def test_a_table_sorted_by_a_real_feature_keeps_it():
    frame = loans().assign(assets=np.geomspace(1e5, 1e9, 120).round())
    assert "assets" in assembled(frame, target="failed").dataset.names


def test_a_forgotten_entity_is_found_unless_the_study_says_there_is_none():
    frame = earnings(30)
    labelled = frame.assign(failed=frame.bank < "B10")
    assert assembled(frame, target="eps").settings.entity == "bank"
    assert assembled(labelled, target="failed", time="year").settings.entity == "bank"
    assert assembled(frame, target="eps", time="year").settings.entity == "bank"
    assert assembled(frame, target="eps", drop=["bank"]).settings.entity == "bank"
    assert assembled(frame, target="eps", entity=False).dataset.entities is None
    sectors = loans().assign(sector=list("abcdefghijkl") * 10)
    assert assembled(sectors, target="failed").settings.entity is None


def test_an_entity_written_as_7_and_as_7_point_0_is_one(tmp_path):
    loans().assign(bank=[f"{n % 20}{'.0' * (n > 60)}" for n in range(120)]).to_csv(
        tmp_path / "t.csv", index=False
    )
    assert assembled(tmp_path / "t.csv", target="failed", entity="bank").dataset.entities.max() == 19
