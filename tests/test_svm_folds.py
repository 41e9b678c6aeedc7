import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import arff
from sklearn.datasets import make_classification, make_friedman1
from sklearn.model_selection import KFold
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler
from sklearn.svm import SVC, SVR

from tuner.models.folds import Fold, Outputs, scores_from_decision
from tuner.models.svm import dual, evaluator, parts
from tuner.models.svm.evaluator import SvmFolds, iteration_limit

# Each solver stops within `tol` of the optimum, at its own point, so agreement follows `tol`.
TIGHT = {"tol": 1e-6}
AGREEMENT_WHEN_TIGHT = 2e-4
AGREEMENT_BY_DEFAULT = 1e-2
ALL = np.ones(8, bool)


def split(X, y, scaler=StandardScaler, n_folds=3):
    folds = []
    for train, test in KFold(n_folds, shuffle=True, random_state=0).split(X):
        scale = scaler().fit(X[train]).transform
        folds.append(Fold(scale(X[train]), scale(X[test]), y[train], np.arange(X.shape[1])))
    return folds


def simulated(n_classes, n_rows=150, seed=0):
    if not n_classes:
        return make_friedman1(n_rows, 8, noise=0.5, random_state=seed)
    shares = np.arange(1, n_classes + 1) / sum(range(n_classes + 1))
    return make_classification(
        n_rows, 8, n_informative=5, n_classes=n_classes, weights=shares, flip_y=0.1, random_state=seed
    )


def scikit_learn(folds, n_classes, params, mask):
    predictions, scores = [], []
    for fold in folds:
        train, test = fold.train[:, mask[fold.source]], fold.test[:, mask[fold.source]]
        settings = dict(params)
        if "gamma_factor" in settings:
            settings["gamma"] = settings.pop("gamma_factor") / (train.shape[1] * train.var())
        model = (SVC if n_classes else SVR)(**settings).fit(train, fold.target)
        predictions.append(model.predict(test))
        if n_classes:
            scores.append(np.zeros((len(test), n_classes)))
            scores[-1][:, model.classes_] = scores_from_decision(model.decision_function(test))
    return Outputs(np.concatenate(predictions), np.vstack(scores) if n_classes else None)


def assert_agrees(folds, n_classes, params, mask=ALL, within=AGREEMENT_WHEN_TIGHT, flipped_votes=0.0):
    ours, theirs = SvmFolds(folds, n_classes)(params, mask), scikit_learn(folds, n_classes, params, mask)
    assert ours.prediction.dtype == theirs.prediction.dtype
    if not n_classes:
        assert ours.scores is None
        assert_allclose(ours.prediction, theirs.prediction, rtol=0, atol=within * folds[0].target.std())
        return
    assert np.mean(ours.prediction != theirs.prediction) <= flipped_votes
    assert np.mean(np.abs(ours.scores - theirs.scores).max(axis=1) > within) <= flipped_votes
    assert_array_equal(ours.scores == 0, theirs.scores == 0)


@pytest.mark.parametrize("n_classes", [0, 2, 4])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"C": 0.01},
        {"C": 100, "gamma": 0.02},
        {"gamma": "auto"},
        {"gamma": 3.0},
        {"gamma_factor": 0.3},
        {"kernel": "linear"},
        {"kernel": "linear", "C": 0.3, "gamma": 2.0},
    ],
    ids=str,
)
def test_agrees_with_scikit_learn(n_classes, params):
    assert_agrees(split(*simulated(n_classes)), n_classes, params | TIGHT, within=5 * AGREEMENT_WHEN_TIGHT)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_balanced_weights_come_from_each_fold(n_classes):
    assert_agrees(split(*simulated(n_classes)), n_classes, {"class_weight": "balanced"} | TIGHT)


@pytest.mark.parametrize("n_rows", range(100, 120))
def test_the_intercept_agrees_when_every_balanced_coefficient_ends_on_a_bound(n_rows):
    params = {"class_weight": "balanced", "C": 0.07, "gamma": 0.01}
    assert_agrees(split(*simulated(2, n_rows)), 2, params)


@pytest.mark.parametrize("epsilon", [0, 1.5, 100.0])
def test_epsilon_from_none_to_wider_than_the_target(epsilon):
    assert_agrees(split(*simulated(0)), 0, {"C": 10, "epsilon": epsilon} | TIGHT)


@given(
    n_classes=st.sampled_from([0, 2, 3]),
    n_rows=st.integers(40, 140),
    mask=st.lists(st.booleans(), min_size=8, max_size=8).filter(any),
    log_c=st.floats(-3, 5),
    log_factor=st.floats(-3, 3),
)
def test_any_mask_and_size_agrees(n_classes, n_rows, mask, log_c, log_factor):
    params = {"C": 2**log_c, "gamma_factor": 2**log_factor} | TIGHT
    folds = split(*simulated(n_classes, n_rows, seed=n_rows), MinMaxScaler)
    assert_agrees(folds, n_classes, params, np.array(mask), AGREEMENT_BY_DEFAULT, flipped_votes=0.03)


@pytest.mark.parametrize("table", ["taiwan", "vehicle"])
def test_real_tables_agree_across_the_search_ranges(shared_data, table):
    if table == "taiwan":
        X = pd.read_csv(shared_data / "taiwan_220.csv")
        y = X.pop("Bankrupt?").to_numpy()
    else:
        X = pd.DataFrame(arff.loadarff(shared_data / "uci" / "vehicle.arff")[0])
        y = pd.factorize(X.pop(X.columns[-1]))[0]
    folds, random = split(X.to_numpy(float), y, MinMaxScaler), np.random.default_rng(0)
    for _ in range(12):
        params = {"C": 2 ** random.uniform(-5, 12), "gamma": 2 ** random.uniform(-10, 3)}
        mask = random.random(X.shape[1]) < 0.5
        assert_agrees(folds, y.max() + 1, params, mask, AGREEMENT_BY_DEFAULT, flipped_votes=0.01)


@pytest.mark.parametrize("absent", [[0], [2], [0, 2]])
def test_a_class_absent_from_a_fold_scores_zero(absent):
    folds = split(*simulated(4))
    rows = ~np.isin(folds[1].target, absent)
    folds[1] = replace(folds[1], train=folds[1].train[rows], target=folds[1].target[rows])
    assert_agrees(folds, 4, {"class_weight": "balanced"} | TIGHT)


def test_folds_may_differ_in_columns_and_hold_out_more_than_they_train_on():
    first, second, third = split(*simulated(2))
    columns = [0, 1, 1, 1, 2, 3, 4, 5, 6, 7, 7]
    wider = Fold(first.train[:, columns], first.test[:, columns], first.target, np.array(columns))
    lopsided = replace(second, test=np.tile(second.test, (5, 1)))
    assert_agrees([wider, lopsided, third], 2, TIGHT, np.arange(8) % 2 == 1)


def test_constant_columns_agree():
    X, y = simulated(2)
    assert_agrees(split(np.ones_like(X), y, FunctionTransformer), 2, TIGHT)


@pytest.mark.parametrize("n_classes", [0, 2])
def test_unscaled_values_agree(n_classes):
    X, y = simulated(n_classes)
    assert_agrees(split(X * np.logspace(-4, 10, 8), y, FunctionTransformer), n_classes, TIGHT)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_large_offsets_cost_no_precision(kernel):
    X, y = simulated(0)
    params = {"kernel": kernel, "gamma": 0.5} | TIGHT
    shifted = SvmFolds(split(X + 1e9, y + 1e9, FunctionTransformer), 0)(params, ALL)
    plain = scikit_learn(split(X, y, FunctionTransformer), 0, params, ALL)
    assert_allclose(shifted.prediction - 1e9, plain.prediction, atol=AGREEMENT_WHEN_TIGHT)


@pytest.mark.parametrize(
    ("scale", "params"),
    [(1e10, {"kernel": "linear"}), (1e10, {"gamma": 1.0}), (1e200, {}), (1e-30, {}), (1, {"C": 1e12})],
)
def test_declines_what_float32_cannot_hold(scale, params):
    X, y = simulated(2)
    assert SvmFolds(split(X * scale, y, FunctionTransformer), 2)(params, ALL) is None


def test_a_masked_column_cannot_spoil_the_rest():
    X, y = simulated(2)
    X[:, 0] *= 1e200
    assert_agrees(split(X, y, FunctionTransformer), 2, TIGHT, np.arange(8) > 0)


@pytest.mark.parametrize(
    "params",
    [
        *({"C": value} for value in (0, -1.0, np.nan, np.inf, "1", None, [1.0])),
        *({"gamma": value} for value in (0.0, -1.0, "wide", None, 1e300)),
        *({"max_iter": value} for value in (0, -1, 2.5, 2**70)),
        {"kernel": "poly"},
        {"class_weight": {0: 2.0}},
        {"tol": 0},
        {"gamma_factor": 0},
        {"gamma_factor": 2, "gamma": 0.1},
        {"epsilon": -0.1},
        {"break_ties": True},
    ],
    ids=str,
)
@pytest.mark.parametrize("n_classes", [0, 2])
def test_declines_settings_it_does_not_cover(n_classes, params):
    assert SvmFolds(split(*simulated(n_classes)), n_classes)(params, ALL) is None


def test_declines_the_other_task_s_settings_no_columns_and_one_class():
    folds = split(*simulated(2))
    assert SvmFolds(folds, 2)({"epsilon": 0.1}, ALL) is None
    assert SvmFolds(split(*simulated(0)), 0)({"class_weight": "balanced"}, ALL) is None
    assert SvmFolds(folds, 2)({}, ~ALL) is None
    assert SvmFolds([replace(folds[0], target=folds[0].target * 0)], 2)({}, ALL) is None


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_max_iter_keeps_the_truncated_solution():
    folds = split(*simulated(2))
    assert_agrees(folds, 2, {"C": 0.1, "max_iter": 5})


def test_a_low_max_iter_is_not_outrun():
    evaluate, params = SvmFolds(split(*simulated(2)), 2), {"kernel": "linear", "C": 1000}
    cut_short, converged = evaluate(params | {"max_iter": 1000}, ALL), evaluate(params, ALL)
    assert np.abs(cut_short.scores - converged.scores).max() > 0.1


@pytest.mark.parametrize("n_classes", [0, 2])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_repeated_rows_and_a_high_c_agree_within_the_default_limit(n_classes, kernel):
    X, y = simulated(n_classes)
    folds = split(np.tile(X[:50], (3, 1)), np.tile(y[:50], 3))
    params = {"kernel": kernel, "C": 50, "max_iter": iteration_limit(len(X)), "tol": 1e-4}
    assert_agrees(folds, n_classes, params, np.arange(8) < 3, AGREEMENT_BY_DEFAULT, flipped_votes=0.01)


@pytest.mark.parametrize("n_classes", [0, 2, 4])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_held_out_rows_influence_nothing(n_classes, kernel):
    fold = split(*simulated(n_classes))[0]
    wild = replace(fold, test=np.vstack([fold.test[:5], 1e9 * np.tile(fold.test, (9, 1))]))
    plain, beside_wild = (SvmFolds([f], n_classes)({"kernel": kernel}, ALL) for f in (fold, wild))
    assert_array_equal(plain.prediction[:5], beside_wild.prediction[:5])
    if n_classes:
        assert_array_equal(plain.scores[:5], beside_wild.scores[:5])


def test_results_do_not_depend_on_thread_or_history():
    folds, random = split(*simulated(3)), np.random.default_rng(0)
    candidates = [({"C": 2.0**power}, (random.random(8) < 0.5) | (np.arange(8) == 0)) for power in range(12)]
    alone = [SvmFolds(folds, 3)(*candidate).scores for candidate in candidates]
    shared = SvmFolds(folds, 3)
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda candidate: shared(*candidate).scores, candidates[::-1] * 3))
    assert_array_equal(together, alone[::-1] * 3)


@pytest.mark.parametrize(("n_rows", "cache_bytes"), [(300, 0), (300, 40_000), (3100, 0)])
def test_a_small_cache_changes_nothing(monkeypatch, n_rows, cache_bytes):
    evaluate, params = SvmFolds(split(*simulated(2, n_rows))[:1], 2), {"C": 1000, "gamma": 0.01}
    roomy = evaluate(params, ALL)
    monkeypatch.setattr(dual, "CACHE_BYTES", cache_bytes)
    monkeypatch.setattr(evaluator, "_LAST", threading.local())
    assert_array_equal(evaluate(params, ALL).scores, roomy.scores)


def test_the_cache_is_bounded():
    assert dual.allocate(200_000, 10).cache.nbytes <= dual.CACHE_BYTES


@pytest.mark.parametrize(
    ("n_classes", "params"),
    [(2, {"C": 30, "gamma": 0.02}), (2, {"gamma": 1.0}), (2, {"kernel": "linear"}), (0, {"epsilon": 2.0})],
    ids=str,
)
def test_a_long_problem_solved_in_parts_agrees(n_classes, params):
    fold = split(*simulated(n_classes, parts.FEWEST_ROWS + 250), n_folds=10)[0]
    assert_agrees([fold], n_classes, params | {"tol": 1e-5}, within=10 * AGREEMENT_WHEN_TIGHT)
