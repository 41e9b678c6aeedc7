"""Shared fits give what a pipeline fitted afresh gives, for every family."""

from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from tuner.data.dataset import Dataset
from tuner.models.crossfit import CrossFitter
from tuner.models.families import FAMILIES
from tuner.models.pipeline import Model, predict_outputs
from tuner.models.prepared import PREPARED

QUICK = {
    "svm": {"damp_redundancy": True, "gamma_factor": 0.5},
    "tree": {"max_depth": 2, "min_samples_leaf": 20},
    "ann": {"epochs": 10},
    "anfis": {"epochs": 1, "clusters": 2},
    "linear": {"splines": 3, "scaling": "gaussian", "max_iter": 1000},
    "forest": {"n_estimators": 3},
    "extra-trees": {"n_estimators": 5},
    "boosting": {"max_iter": 3},
    "lightgbm": {"n_estimators": 5, "subsample": 0.8},
    "gaussian-process": {"max_iter": 2},
    "single": {},
    "dummy": {},
}


def firms(n_rows, n_classes, weighted=False):
    random = np.random.default_rng(0)
    features = pd.DataFrame(random.normal(size=(n_rows, 4)), columns=list("abcd"))
    signal = features["a"] - features["b"] + random.normal(size=n_rows)
    features.loc[::9, "c"] = np.nan
    features["town"] = pd.Categorical(random.integers(40, size=n_rows).astype(str))
    about = pd.DataFrame({"target": pd.qcut(signal, n_classes, labels=False) if n_classes else signal})
    if weighted:
        about["weight"] = random.integers(0, 4, n_rows).astype(float)
    return Dataset(features, about, "y", list(range(n_classes)) or None)


def nested_splits(n_rows, n_folds=4):
    """The outer splits, and inner ones whose test rows are the other outer folds."""
    fold = np.arange(n_rows) % n_folds
    outer = [(np.flatnonzero(fold != i), np.flatnonzero(fold == i)) for i in range(n_folds)]
    inner = [
        (np.flatnonzero(~np.isin(fold, pair)), np.flatnonzero(fold == tested))
        for pair in combinations(range(n_folds), 2)
        for tested in pair
    ]
    return outer, inner


@pytest.mark.parametrize(("n_classes", "weighted"), [(0, True), (2, True), (3, False)])
@pytest.mark.parametrize("name", FAMILIES)
def test_a_tested_split_is_the_exported_pipeline(name, n_classes, weighted):
    dataset, (outer, _) = firms(200, n_classes, weighted), nested_splits(200)
    model, (train, test) = Model(FAMILIES[name], 0, dataset.classes, {"a": 1}), outer[0]
    mask = np.array([True, True, True, False, True])
    features, weights = dataset.features.loc[:, mask], dataset.weights
    for params in (QUICK[name], {**QUICK[name], "screen": 2}):
        pipeline = model.fit(
            params,
            features.take(train),
            dataset.target(train).values[train],
            weights[train] if weighted else None,
        )
        expected = predict_outputs(pipeline, features.take(test), n_classes)
        found = CrossFitter(model, dataset, outer).tested(params, mask, outer[0])
        np.testing.assert_equal(found, expected)
        np.testing.assert_equal(found.prediction, pipeline.predict(features.take(test)))


@pytest.mark.parametrize("name", ["svm", "tree", "linear", "lightgbm"])
def test_sharing_changes_no_output(name):
    dataset, (outer, inner) = firms(640, 2, weighted=True), nested_splits(640)
    model = Model(FAMILIES[name], 0, dataset.classes)
    alone, sharing = CrossFitter(model, dataset), CrossFitter(model, dataset, outer + inner)
    np.testing.assert_equal(
        sharing.held_out(QUICK[name], None, inner), alone.held_out(QUICK[name], None, inner)
    )


def test_threads_fit_each_training_set_once(monkeypatch):
    dataset, (outer, inner) = firms(100, 2), nested_splits(100)
    fits, fit = [], Model.fit_estimator
    monkeypatch.setattr(Model, "fit_estimator", lambda *arguments: fits.append(1) or fit(*arguments))
    fitter = CrossFitter(Model(FAMILIES["single"], 0, dataset.classes), dataset, outer + inner)
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda split: fitter.held_out({}, None, [split]), inner + outer))
    for split in outer:
        fitter.tested({}, None, split)
    assert len(fits) == 6 + 4


def test_outputs_are_the_same_when_the_cache_holds_next_to_nothing(monkeypatch):
    dataset, (outer, inner) = firms(640, 2), nested_splits(640)
    model = Model(FAMILIES["linear"], 0, dataset.classes)
    expected = CrossFitter(model, dataset, outer + inner).held_out({}, None, inner)
    held = len(PREPARED._entries)
    dataset = firms(640, 2)
    assert len(PREPARED._entries) < held  # what the first dataset left went with it
    monkeypatch.setattr(PREPARED, "_most_bytes", 1)
    np.testing.assert_equal(CrossFitter(model, dataset, outer + inner).held_out({}, None, inner), expected)
    assert len(PREPARED._entries) == 1
