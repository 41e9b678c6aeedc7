"""The contract that every optimizer meets, through the one loop."""

import numpy as np
import pytest

from tuner.errors import TunerError
from tuner.execution.workers import Workers
from tuner.optimizers import OPTIMIZERS, make_optimizer
from tuner.search.loop import Budget, search
from tuner.space import Mask, Space, parse_dimensions
from tuner.trial import Candidate, Outcome, Trial, best_trial

BOWL = {"x": {"low": -4, "high": 4, "points": 9}, "y": {"low": -4, "high": 4, "points": 9}, "lift": [1, 0]}
every_optimizer = pytest.mark.parametrize("optimizer", OPTIMIZERS)


def bowl(candidate):
    params = candidate.params
    value = (params["x"] - 1) ** 2 + (params["y"] + 2) ** 2 + params["lift"]
    return Outcome(value, value)


def run(optimizer, objective=bowl, trials=60, space=None, seed=0, seconds=None, **options):
    space = space or Space(parse_dimensions(BOWL))
    with Workers(1) as workers:
        asker = make_optimizer(optimizer, space, seed)
        return search(space, asker, workers.evaluator(objective), Budget(trials, seconds), **options)


def keys(found):
    return [trial.candidate.key for trial in found.trials]


@every_optimizer
def test_it_finds_the_bottom_of_a_bowl(optimizer):
    assert run(optimizer, trials=400).best.outcome.loss < (0.01 if optimizer != "random" else 0.5)


@every_optimizer
def test_the_seed_fixes_the_trials_and_a_budget_only_cuts_them_short(optimizer):
    assert keys(run(optimizer))[:33] == keys(run(optimizer, trials=33))
    assert keys(run(optimizer)) != keys(run(optimizer, seed=1))
    assert len(set(keys(run(optimizer)))) == 60


@every_optimizer
def test_a_replay_evaluates_only_what_the_journal_lacks(optimizer):
    whole, fresh = run(optimizer, trials=160), []
    resumed = run(optimizer, trials=160, journalled=whole.trials[:37], on_trial=fresh.append)
    assert keys(resumed) == keys(whole)
    assert [trial.number for trial in fresh] == list(range(37, 160))


@every_optimizer
def test_a_small_space_is_covered_and_the_search_says_so(optimizer):
    space = Space(parse_dimensions({"a": [1, 2, 3], "b": ["x", "y"]}))
    found = run(optimizer, lambda c: Outcome(c.params["a"], 0.0), 1000, space)
    assert (len(found.trials), found.ending) == (6, "covered")


@every_optimizer
def test_failures_are_recorded_and_the_search_goes_on(optimizer):
    found = run(optimizer, lambda c: bowl(c) if c.params["x"] >= 0 else 1 / 0, trials=100)
    assert len(found.trials) == 100
    assert {trial.outcome.error for trial in found.trials} == {None, "ZeroDivisionError: division by zero"}
    assert found.best.candidate.params["x"] >= 0


@every_optimizer
def test_when_all_fail_the_cause_is_given(optimizer):
    with pytest.raises(
        TunerError, match="all 45 trials failed, 45 of them with ValueError: the score is nan"
    ):
        _ = run(optimizer, lambda c: Outcome(np.nan, np.nan), trials=45).best


@pytest.mark.parametrize("optimizer", ["pso", "tpe"])
def test_a_mask_is_learned(optimizer):
    wanted = np.arange(24) % 3 == 0
    space = Space({}, 24, Mask(1, 24))
    found = run(optimizer, lambda c: Outcome(float((c.mask != wanted).sum()), 0.0), 600, space)
    assert found.best.outcome.loss <= 2


def test_an_optimizer_that_repeats_itself_ends_the_search():
    class Stuck:
        def ask(self):
            return [np.zeros(3)]

        def tell(self, losses):
            self.told = losses

    with Workers(1) as workers:
        found = search(Space(parse_dimensions(BOWL)), stuck := Stuck(), workers.evaluator(bowl), Budget(50))
    assert (len(found.trials), found.ending, stuck.told) == (1, "stalled", [30.0])


def test_seconds_that_the_journal_used_up_stay_used():
    spent = [trial._replace(elapsed=trial.number + 1.0) for trial in run("pso", trials=5).trials]
    found = run("pso", trials=None, seconds=5.0, journalled=spent)
    assert (len(found.trials), found.ending) == (5, "seconds")


def test_in_a_tie_fewer_features_win():
    masks = [[True, True], [False, True], [True, False]]
    trials = [Trial(n, Candidate({}, np.array(mask)), Outcome(1.0, 1.0), 0.0) for n, mask in enumerate(masks)]
    assert best_trial(trials).number == 1
