"""The compiled path and the exported estimator agree, preparation and masks included."""

import numpy as np
import pytest
from tables import loans, study

from tuner.models.crossfit import CrossFitter
from tuner.models.pipeline import Model, join_outputs
from tuner.search.fitting import Fit, Fitter
from tuner.study.plan import plan_study
from tuner.study.schema import load_study


def random_candidates(search, count):
    return map(search.space.decode, np.random.default_rng(0).random((count, search.space.n_axes)))


@pytest.mark.parametrize("target", ["failed", "region", "R&D/Sales"])
def test_the_default_svm_is_ranked_as_it_would_be_exported(target):
    frame = loans(200).assign(twin=lambda f: f.iloc[:, 0] * 2 + 0.1 * f.iloc[:, 2])
    plan = plan_study(load_study(study(target)), frame)
    [search], dataset, splits = plan.searches, plan.problem.dataset, plan.problem.first.all_rows.inner_splits
    fitter = CrossFitter(Model(search.family, 0, dataset.classes), dataset)
    for candidate in random_candidates(search, 6):
        fast = fitter.held_out(candidate.params, candidate.mask, splits)
        exported = join_outputs([fitter.tested(candidate.params, candidate.mask, split) for split in splits])
        assert np.mean(np.abs(fast.prediction - exported.prediction) < 0.02) >= 0.98


@pytest.mark.parametrize("target", ["failed", "region", "R&D/Sales"])
@pytest.mark.parametrize("model", ["svm", "tree"])
def test_no_candidate_of_a_default_space_takes_the_slow_path(monkeypatch, model, target):
    plan = plan_study(load_study(study(target, model)), loans())
    [search], fitter = plan.searches, Fitter(plan.problem.repeats, plan.searches)
    monkeypatch.delattr(Model, "fit_estimator")
    for candidate in random_candidates(search, 60):
        assert len(fitter(Fit(search.name, "final", "inner", candidate)).prediction) == 120
