"""The compiled path and the exported estimator agree, preparation and masks included."""

from dataclasses import replace

import numpy as np
import pytest
from tables import loans, study
from tuner.search.nesting import OuterTest, run_search

from tuner.execution.workers import Workers
from tuner.models.crossfit import CrossFitter
from tuner.search.guidance import Plain
from tuner.search.objective import Objective
from tuner.study.plan import plan_study
from tuner.study.schema import load_study


@pytest.mark.parametrize("target", ["failed", "region", "R&D/Sales"])
def test_the_default_svm_is_ranked_as_it_would_be_exported(target):
    frame = loans(200).assign(twin=lambda f: f.iloc[:, 0] * 2 + 0.1 * f.iloc[:, 2])
    plan = plan_study(load_study(study(target)), frame)
    [search], dataset, splits = plan.searches, plan.problem.dataset, plan.problem.inner_splits("final")
    uncompiled = type(search.model)(replace(search.model.family, evaluator=None), 0, dataset.classes)
    metric = plan.problem.metric
    for point in np.random.default_rng(0).random((6, search.space.n_axes)):
        candidate = search.space.decode(point)
        fast, slow = (
            Objective(model, dataset, splits, metric, Plain(search.space, metric, dataset, None)).predict(
                candidate
            )
            for model in (search.model, uncompiled)
        )
        test = OuterTest(dataset, search.model, with_training=False)
        exported = [
            test((split, candidate.params, candidate.features(dataset.names))).test for split in splits
        ]
        np.testing.assert_allclose(
            slow.prediction, np.concatenate([e.prediction for e in exported]), atol=5e-3
        )
        assert np.mean(np.abs(fast.prediction - slow.prediction) < 0.02) >= 0.98


@pytest.mark.parametrize("target", ["failed", "region", "R&D/Sales"])
@pytest.mark.parametrize("model", ["svm", "tree"])
def test_no_candidate_of_a_default_space_takes_the_slow_path(monkeypatch, model, target):
    plan = plan_study(load_study(study(target, model, 60, search={"optimizer": "random"})), loans())
    monkeypatch.delattr(CrossFitter, "_by_estimator")
    with Workers(1) as workers:
        found = run_search(plan.problem, plan.searches[0], "final", workers)
    assert {trial.outcome.error for trial in found.trials} == {None}
