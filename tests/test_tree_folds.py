from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.class_weight import compute_sample_weight

from tuner.models.folds import Fold
from tuner.models.tree import cart
from tuner.models.tree.evaluator import TreeFolds

EXACT = 1e-10  # the same leaves, their rows summed in another order
EVERY = np.ones(5, bool)


def make_folds(X, y, n_folds=4):
    splits = KFold(n_folds, shuffle=True, random_state=0).split(X)
    return [Fold(X[train], X[test], y[train], np.arange(X.shape[1])) for train, test in splits]


def simulated(n_classes, rows=400, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 5))
    X[:, 1] = X[:, 1].round()  # repeated values
    y = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=rows)
    return X, np.digitize(y, np.linspace(1, 0, n_classes - 1)[::-1]) if n_classes else y


def reference(fold, n_classes, params, mask, seed=0):
    keep = mask[fold.source]
    family = DecisionTreeClassifier if n_classes else DecisionTreeRegressor
    # Between equal cuts of weighted rows, rounding decides before the seed can. So let the seed move that.
    jitter = 1 + 1e-13 * np.random.default_rng(seed).random(len(fold.target)) if seed else None
    tree = family(**params, random_state=seed).fit(fold.train[:, keep], fold.target, jitter)
    if not n_classes:
        return tree.predict(fold.test[:, keep])
    scores = np.zeros((len(fold.test), n_classes))
    scores[:, tree.classes_] = tree.predict_proba(fold.test[:, keep])
    return scores


def references(folds, n_classes, params, mask, seed=0):
    return np.concatenate([reference(fold, n_classes, params, mask, seed) for fold in folds])


def answers(folds, n_classes, params, mask):
    outputs = TreeFolds(folds, n_classes)(params, mask)
    return outputs.scores if n_classes else outputs.prediction


TASKS = [(0, {})] + [
    (n_classes, {"criterion": criterion, "class_weight": weighting})
    for n_classes in (2, 4)
    for criterion in ("gini", "entropy")
    for weighting in (None, "balanced")
]


@pytest.mark.parametrize(("n_classes", "task"), TASKS)
@pytest.mark.parametrize(
    "limits",
    [
        {"max_depth": 2},
        {"min_samples_leaf": 35},
        {"min_samples_split": 150},
        {"min_impurity_decrease": 0.02, "min_samples_leaf": 20},
        {"ccp_alpha": 0.02, "min_samples_leaf": 20},
        {"ccp_alpha": 10},
    ],
)
def test_equals_scikit_learn_wherever_its_seed_does_not_matter(n_classes, task, limits):
    folds, params = make_folds(*simulated(n_classes, rows=600)), task | limits
    seeded = np.array([references(folds, n_classes, params, EVERY, seed) for seed in range(8)])
    untied = np.ptp(seeded, axis=0).reshape(600, -1).max(axis=1) < EXACT
    assert untied.mean() > 0.8
    np.testing.assert_allclose(
        answers(folds, n_classes, params, EVERY)[untied], seeded[0, untied], atol=EXACT
    )


@given(
    seed=st.integers(0, 1000),
    rows=st.integers(4, 200),
    params=st.fixed_dictionaries(
        {},
        optional={
            "max_depth": st.integers(1, 12),
            "min_samples_leaf": st.integers(1, 12),
            "min_samples_split": st.integers(2, 30),
            "min_impurity_decrease": st.floats(0, 0.1),
            "ccp_alpha": st.floats(0, 0.2),
        },
    ),
)
def test_regression_on_one_column_has_no_ties_at_any_depth(seed, rows, params):
    folds, mask = make_folds(*simulated(0, rows, seed)), np.arange(5) == seed % 5
    np.testing.assert_allclose(
        answers(folds, 0, params, mask), references(folds, 0, params, mask), atol=EXACT
    )


@pytest.mark.parametrize(
    "params", [{}, {"criterion": "log_loss", "class_weight": "balanced", "ccp_alpha": 0.01}]
)
def test_with_ties_it_is_as_close_to_scikit_learn_as_another_seed_is(shared_data, params):
    table = pd.read_csv(shared_data / "taiwan_220.csv")
    y = table.pop("Bankrupt?").to_numpy()
    folds, mask = make_folds(table.to_numpy(float), y, 10), np.arange(table.shape[1]) % 2 == 0
    first, *others = (references(folds, 2, params, mask, seed).argmax(axis=1) for seed in range(5))
    ours = TreeFolds(folds, 2)(params, mask).prediction
    between_seeds = np.mean([first != other for other in others])
    assert np.mean([ours != other for other in others]) <= between_seeds + 0.03


@given(
    seed=st.integers(0, 1000),
    rows=st.sampled_from([8, 30, 63, 64, 65, 128, 200]),
    levels=st.sampled_from([2, 5, 1000]),
    share=st.floats(0, 1),
    leaf=st.integers(1, 12),
    task=st.sampled_from([task for n_classes, task in TASKS if n_classes == 2]),
)
def test_skipping_columns_never_loses_the_best_cut(seed, rows, levels, share, leaf, task):
    """Ties may fall either way, so compare the impurity that is left, on the training rows."""
    rng = np.random.default_rng(seed)
    X, y = rng.integers(levels, size=(rows, 5)).astype(float), (rng.random(rows) < share).astype(int)
    weights = compute_sample_weight(task["class_weight"], y)
    evaluate, params = TreeFolds([Fold(X, X, y, np.arange(5))], 2), {**task, "min_samples_leaf": leaf}

    def impurity(scores):
        right = scores[np.arange(len(scores)), y]
        return weights @ (1 - right if task["criterion"] == "gini" else -np.log2(right))

    stump = DecisionTreeClassifier(**params, max_depth=1).fit(X, y)
    ours = evaluate({**params, "max_depth": 1}, EVERY).scores
    expected = stump.predict_proba(X) if len(stump.classes_) == 2 else np.eye(2)[y]
    assert impurity(ours) == pytest.approx(impurity(expected), abs=1e-9)


def test_folds_may_differ_in_columns_and_lack_a_class():
    first, second = make_folds(*simulated(4, rows=800), 2)
    keep = first.target != 1
    folds = [
        Fold(first.train[keep], first.test, first.target[keep], np.array([0, 1, 1, 2, 3])),
        Fold(second.train[:, :3], second.test[:, :3], second.target, np.array([3, 0, 1])),
    ]
    params, mask = {"max_depth": 2, "class_weight": "balanced"}, np.array([True, True, False, True])
    np.testing.assert_allclose(
        answers(folds, 4, params, mask), references(folds, 4, params, mask), atol=EXACT
    )


@pytest.mark.parametrize("column", [np.zeros(40), np.arange(40) * 1e-9])
def test_a_column_too_flat_to_cut_gives_the_mean(column):
    folds, mask = make_folds(column[:, None], np.arange(40.0)), np.ones(1, bool)
    np.testing.assert_allclose(answers(folds, 0, {}, mask), references(folds, 0, {}, mask), atol=EXACT)


@pytest.mark.parametrize(
    ("n_classes", "params"),
    [
        (2, {"splitter": "random"}),
        (2, {"criterion": "squared_error"}),
        (2, {"criterion": ["gini"]}),
        (2, {"class_weight": {0: 2}}),
        (2, {"max_depth": 0}),
        (2, {"max_depth": 2.0}),
        (2, {"max_depth": 10**30}),
        (2, {"min_samples_leaf": 0.1}),
        (2, {"min_samples_split": 1}),
        (2, {"ccp_alpha": -1}),
        (2, {"ccp_alpha": np.nan}),
        (2, {"min_impurity_decrease": "0"}),
        (0, {"criterion": "gini"}),
        (0, {"class_weight": None}),
    ],
)
def test_other_settings_go_to_the_estimator(n_classes, params):
    assert TreeFolds(make_folds(*simulated(n_classes)), n_classes)(params, EVERY) is None


def test_values_beyond_float32_go_to_the_estimator():
    folds = [replace(fold, train=fold.train * 1e300) for fold in make_folds(*simulated(0))]
    assert TreeFolds(folds, 0)({}, EVERY) is None


def test_a_short_mask_is_refused():
    with pytest.raises(IndexError, match="3 entries for 5 features"):
        TreeFolds(make_folds(*simulated(0)), 0)({}, EVERY[:3])


def test_threads_and_history_change_nothing():
    evaluate, rng = TreeFolds(make_folds(*simulated(2)), 2), np.random.default_rng(0)
    candidates = [
        ({**task, "max_depth": depth, "random_state": depth}, (rng.random(10) < 0.7)[::2])
        for depth in np.arange(1, 12)
        for _, task in TASKS[1:5]
    ]
    alone = [evaluate(*candidate).scores for candidate in candidates]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda candidate: evaluate(*candidate).scores, candidates[::-1]))
    np.testing.assert_array_equal(alone, together[::-1])
    assert len(cart.grow_folds.dispatcher.signatures) == 1
