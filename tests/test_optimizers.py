"""Starts, options, several objectives and pruning, over every optimizer."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import optuna
import pytest

from tuner.errors import InputError
from tuner.optimizers import OPTIMIZERS, check_optimizer, make_optimizer, stated_options
from tuner.optimizers.swarm import SwarmOptions
from tuner.search.loop import Budget, search
from tuner.search.pruning import Pruner
from tuner.space import Mask, Space, parse_dimensions
from tuner.space.points import check_start, point_of
from tuner.trial import Candidate, Outcome, Trial, pareto_front

pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")

WIDE = {"low": -4, "high": 4, "points": 9}
MIXED = {
    "x": WIDE,
    "y": WIDE,
    "n": {"low": 1, "high": 30, "integer": True, "log": True, "points": 2},
    "kind": ["a", "b"],
    "share": {"low": 0, "high": 1, "step": 0.25, "when": {"kind": "b"}},
}
QMC = "optuna.samplers:QMCSampler"
OPTIONS = {
    "pso": {"particles": 7, "inertia": [0.9, 0.4], "cognitive": 2, "social": 1.0, "topology": "ring"},
    "tpe": {"n_startup_trials": 3, "multivariate": False},
    "cmaes": {"sigma0": 0.05, "popsize": 5},
    "nsga2": {"population_size": 6, "mutation_prob": 0.5},
    "optuna.samplers:NSGAIISampler": {"population_size": 6},
    QMC: {"qmc_type": "halton", "scramble": True},
}
every_optimizer = pytest.mark.parametrize("name", [*OPTIMIZERS, QMC])


def space_of(table=MIXED, *mask):
    return Space(parse_dimensions(table), *mask)


def height(candidate):
    params = candidate.params
    return (params["x"] - 1) ** 2 + (params["y"] + 2) ** 2 + params.get("share", 0.5)


def bowl(candidate):
    return Outcome(height(candidate), height(candidate))


def run(name, objective=bowl, trials=30, space=None, starts=(), options=None, **settings):
    space = space or space_of()
    objectives = max(len(settings.get("signs", ())), 1)
    check_optimizer(name, space, options=options, objectives=objectives)
    optimizer = make_optimizer(name, space, 0, starts, options, 100, objectives)
    return search(
        space, optimizer, lambda batch: (objective(each) for each in batch), Budget(trials), **settings
    )


def keys(found):
    return [trial.candidate.key for trial in found.trials]


@every_optimizer
def test_starts_come_first_and_in_order_however_many(name):
    space = space_of({"x": WIDE, "y": WIDE}, 6, Mask(1, 3))
    starts = list(np.random.default_rng(1).uniform(size=(27, space.n_axes)))
    found = run(name, trials=40, space=space, starts=starts)
    assert keys(found)[:27] == [space.decode(start).key for start in starts]
    assert len(set(keys(found))) == 40


@pytest.mark.parametrize("name", ["pso", "tpe", "cmaes", "nsga2", "auto"])
def test_each_start_is_told_its_own_loss(name):
    """The good starts come last, after more bad ones than a swarm has particles."""
    space, random = space_of({"x": WIDE, "y": WIDE}), np.random.default_rng(0)
    starts = [*random.uniform(0, 0.2, (25, 2)), *random.uniform(0.8, 1, (25, 2))]
    for sign in (1, -1):
        found = run(name, lambda c, s=sign: Outcome(-s * (c.params["x"] + c.params["y"])), 58, space, starts)
        later = [trial.candidate.params["x"] + trial.candidate.params["y"] for trial in found.trials[50:]]
        assert sign * np.median(later) > 2


def test_an_optimizer_of_three_arguments_gets_its_starts_tried_for_it(monkeypatch):
    class Centre:
        def __init__(self, space, seed, starts):
            self.points = [space.start()]

        def ask(self):
            return self.points

        def tell(self, losses):
            self.points = []

    monkeypatch.setattr(sys.modules[__name__], "Centre", Centre, raising=False)
    monkeypatch.setitem(OPTIMIZERS, "centre", f"{__name__}:Centre")
    space = space_of({"x": WIDE, "y": WIDE})
    found = run("centre", space=space, starts=[point_of(space, {"x": 3})])
    assert [trial.candidate.params for trial in found.trials] == [{"x": 3, "y": 0}, {"x": 0, "y": 0}]
    with pytest.raises(InputError, match="centre takes no options"):
        check_optimizer("centre", space, options={"size": 3})


def test_a_search_that_ends_within_its_starts_imports_no_library():
    program = """
import sys
from tuner.optimizers import OPTIMIZERS, check_optimizer, make_optimizer
from tuner.search.loop import Budget, search
from tuner.space import Space, parse_dimensions
from tuner.trial import Outcome
space = Space(parse_dimensions({"x": {"low": 0, "high": 1}}))
for name in OPTIMIZERS:
    check_optimizer(name, space)
    optimizer = make_optimizer(name, space, 0, [space.start(), space.start() / 2])
    search(space, optimizer, lambda batch: (Outcome(1.0) for _ in batch), Budget(2))
print(sorted({"optuna", "pyswarms", "cmaes", "scipy"} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "[]\n"


@pytest.mark.parametrize("name", OPTIONS)
def test_options_change_the_search_and_it_still_resumes(name):
    whole = run(name, options=OPTIONS[name])
    assert keys(whole) != keys(run(name))
    assert keys(run(name, options=OPTIONS[name], journalled=whole.trials[:17])) == keys(whole)


@pytest.mark.parametrize("option", OPTIONS["pso"])
def test_each_of_the_swarms_options_counts(option):
    assert keys(run("pso", trials=70, options={option: OPTIONS["pso"][option]})) != keys(
        run("pso", trials=70)
    )


def test_inertia_falls_over_the_budget_which_then_joins_the_identity():
    falling = SwarmOptions(inertia=(0.9, 0.4)).for_budget(200)
    assert [falling.inertia_after(trials) for trials in (0, 100, 900)] == pytest.approx([0.9, 0.65, 0.4])
    assert stated_options("pso", {"inertia": [0.9, 0.4]}, 200) == {
        "inertia": [0.9, 0.4],
        "inertia_trials": 200,
    }
    assert stated_options("pso", {"inertia": 0.5}, 200) == {"inertia": 0.5}


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("pso", {"particle": 30}, "no option 'particle'. Did you mean 'particles'"),
        ("pso", {"particles": 1}, "particles should be greater than or equal to 2"),
        ("pso", {"topology": "mesh"}, "topology should be 'star' or 'ring'"),
        ("pso", {"inertia": [0.9]}, "inertia"),
        ("random", {"batch": 2}, "random takes no options"),
        ("tpe", {"multivariat": True}, "Did you mean 'multivariate'"),
        ("tpe", {"seed": 3}, "takes the search's seed"),
        ("tpe", {"gamma": 0.2}, "TPESampler cannot do this search"),
        ("nsga2", {"crossover_prob": 2}, "crossover_prob should be less than or equal to 1"),
        ("optuna.samplers:QmcSampler", None, "Did you mean 'QMCSampler'"),
        ("optuna.samplers:BruteForceSampler", None, "BruteForceSampler cannot do this search"),
        ("absent:Sampler", None, "cannot import"),
        ("json:JSONDecoder", None, "neither an Optuna sampler"),
    ],
)
def test_a_mistake_is_refused_before_the_start(name, options, message):
    with pytest.raises(InputError, match=message):
        check_optimizer(name, space_of(), options=options)


@pytest.mark.parametrize(
    ("sampler", "options"),
    [("BruteForceSampler", None), ("GridSampler", {"search_space": {"n": [1, 2, 3], "kind": ["a", "b"]}})],
)
def test_a_sampler_that_runs_out_ends_the_search(sampler, options):
    space = space_of({"n": {"low": 1, "high": 4, "integer": True}, "kind": ["a", "b"]})
    found = run(f"optuna.samplers:{sampler}", lambda c: Outcome(c.params["n"]), space=space, options=options)
    assert (len(found.trials), found.ending) == (6 if options else 8, "covered")


def test_tpe_one_trial_at_a_time_is_optunas_own():
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(
        lambda trial: height(Candidate({name: trial.suggest_float(name, -4, 4) for name in "xy"})), 25
    )
    found = run("tpe", trials=25, space=space_of({"x": WIDE, "y": WIDE}), options={"batch": 1})
    assert [trial.outcome.loss for trial in found.trials] == pytest.approx(
        [each.value for each in study.trials]
    )


def test_tpe_resumes_after_it_has_forgotten_old_trials(monkeypatch):
    for name, count in {"LONGEST_HISTORY": 20, "BEST_KEPT": 4, "LATEST_KEPT": 10}.items():
        monkeypatch.setattr(f"tuner.optimizers.samplers.{name}", count)
    whole = run("tpe", trials=50)
    assert keys(run("tpe", trials=50, journalled=whole.trials[:41])) == keys(whole)


def test_auto_goes_on_from_its_first_stage_and_resumes_across_the_change():
    whole = run("auto", trials=700)
    assert whole.best.outcome.loss < 1e-6
    assert keys(run("auto", trials=340, journalled=whole.trials[:320])) == keys(whole)[:340]


@pytest.mark.parametrize("name", ["pso", "cmaes", "auto"])
@pytest.mark.parametrize(
    "loss", [lambda x: 1.0, lambda x: np.sign(x) * 1e308, lambda x: np.inf if x < 3.5 else x]
)
def test_flat_huge_and_mostly_failing_losses_do_not_end_a_search(name, loss):
    assert len(run(name, lambda c: Outcome(loss(c.params["x"])), 350).trials) == 350


@pytest.mark.parametrize("name", ["pso", "tpe", "cmaes", "nsga2"])
def test_a_short_list_is_learned(name):
    worth = np.zeros(40)
    worth[[3, 17, 31]] = 1
    found = run(name, lambda c: Outcome(-worth @ c.mask), 300, space_of({}, 40, Mask(1, 3)))
    assert found.best.outcome.loss <= -2


def test_searches_on_threads_share_nothing_with_each_other_or_numpys_generator():
    def disturbing(candidate):
        np.random.seed(None)  # noqa: NPY002
        return bowl(candidate)

    names = ["pso", "pso", "cmaes", "tpe", "nsga2", "auto"]
    with ThreadPoolExecutor(len(names)) as threads:
        together = list(threads.map(lambda name: keys(run(name, disturbing)), names))
    assert together == [keys(run(name)) for name in names]


def two_aims(candidate):
    x, y = candidate.params["x"], candidate.params["y"]
    values = (x**2 + y**2, -((x - 2) ** 2) - y**2)
    return Outcome(values[0], values[0], values=values) if y < 3 else Outcome(error="too high")


@pytest.mark.parametrize("name", ["tpe", "nsga2", "auto", "random", "grid"])
def test_several_objectives_give_a_front(name):
    found = run(name, two_aims, 81, space_of({"x": WIDE, "y": WIDE}), [np.full(2, 0.9)], signs=(-1, 1))
    front = pareto_front(found.trials, (-1, 1))
    assert len(front) >= 3
    assert all(-1 < trial.candidate.params["x"] < 3 for trial in front)


def test_an_optimizer_of_one_objective_refuses_several():
    with pytest.raises(InputError, match="For several, use one of: tpe, nsga2"):
        check_optimizer("pso", space_of(), objectives=2)


def test_the_front_is_what_comparing_every_pair_leaves():
    values = np.random.default_rng(0).integers(0, 6, (80, 3))
    trials = [Trial(n, Candidate({}), Outcome(0, values=tuple(row)), 0) for n, row in enumerate(values)]
    losses = values * [1, -1, 1]
    unbeaten = [
        n for n, row in enumerate(losses) if not any((o <= row).all() and (o < row).any() for o in losses)
    ]
    assert sorted(trial.number for trial in pareto_front(trials, (-1, 1, -1))) == unbeaten


def by_folds(candidate):
    scores = []
    for difficulty in (0.5, 2.0, 0.0, 1.0):
        scores.append(-height(candidate) - difficulty)
        if candidate.bar and candidate.bar.drops(scores):
            return Outcome(-np.mean(scores), np.mean(scores), fold_scores=tuple(scores), pruned=True)
    return Outcome(-np.mean(scores), np.mean(scores), fold_scores=tuple(scores))


@every_optimizer
def test_pruning_spares_the_best_and_resumes_exactly(name):
    space = space_of({"x": WIDE, "y": WIDE})
    whole = run(name, by_folds, 75, space, pruner=Pruner(1))
    pruned = [trial for trial in whole.trials if trial.outcome.pruned]
    assert pruned
    assert min(height(trial.candidate) for trial in pruned) > height(whole.best.candidate)
    resumed = run(name, by_folds, 75, space, pruner=Pruner(1), journalled=whole.trials[:66])
    assert [trial.outcome for trial in resumed.trials] == [trial.outcome for trial in whole.trials]


def test_the_bar_is_the_last_leader_and_a_fold_without_a_score_sets_none():
    rows = [(9.0, 5.0, np.nan, 1.0), *[(8.0, 8.0, 8.0, 8.0)] * 4, (0.0, 0.0, 0.0, 0.0)]
    trials = [Trial(n, Candidate({}), Outcome(n, fold_scores=row), 0) for n, row in enumerate(rows)]
    assert Pruner(1).bar(trials[:4]) is None
    bar = Pruner(1, margin=0).bar(trials)
    assert (bar.limits[:2], bar.loss) == ((8.0, 7.0), 4)
    assert [bar.drops(scores) for scores in ([7.9], [8], [9, 4.9], [0, 0, 0])] == [True, False, True, False]


@pytest.mark.parametrize(
    ("entry", "values"),
    [
        ({"low": 0, "high": 0.3, "step": 0.1}, [0.0, 0.1, 0.2, 0.3]),
        ({"low": -0.6, "high": 0.5, "step": 0.3}, [-0.6, -0.3, 0.0, 0.3]),
        ({"low": 10, "high": 45, "step": 10}, [10, 20, 30, 40]),
    ],
)
def test_a_step_gives_exactly_its_values_equally_often(entry, values):
    space = space_of({"v": entry})
    drawn = [space.decode(np.array([unit])).params["v"] for unit in np.linspace(0, 1, 40)]
    assert repr(drawn) == repr([value for value in values for _ in range(10)])
    assert [space.decode(point).params["v"] for point in space.grid()] == values


@pytest.mark.parametrize(
    "extra", [{"step": 0}, {"step": "1"}, {"step": 1, "log": True}, {"step": 2, "start": 2}]
)
def test_a_bad_step_is_refused(extra):
    with pytest.raises(InputError, match="step"):
        parse_dimensions({"v": {"low": 1, "high": 9, **extra}})


def test_a_stated_point_decodes_to_the_stated_values():
    layers = {"layers": [1, 2], "neurons": {"low": 1, "high": 9, "integer": True, "each": True}}
    space = space_of({**MIXED, "x": {"low": -5, "high": 7.3}, **layers})
    params = {"x": 0.0, "y": -3.7, "n": 29, "kind": "b", "share": 0.75, "layers": 2, "neurons": [8, 3]}
    check_start(space, params)
    assert space.decode(point_of(space, params)).params == params
    lenient = space.decode(point_of(space, {"x": 99, "kind": "c", "other": 1})).params
    assert (lenient["x"], lenient["kind"]) == (7.3, "a")
    for wrong in ({"x": 99}, {"kind": "c"}, {"other": 1}, {"share": 0.3}, {"n": 2.5}):
        with pytest.raises(InputError, match=next(iter(wrong))):
            check_start(space, wrong)


@every_optimizer
@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
@pytest.mark.parametrize(
    "table",
    [
        {"third": {"low": 0, "high": 1, "step": 1 / 3}, "n": {"low": -3, "high": 3, "integer": True}},
        {"flag": [1, True, None], "shape": [[1], [1, 2]], "fixed": "a"},
    ],
)
def test_odd_values_are_all_reached(name, table):
    space = space_of(table)
    found = run(name, lambda c: Outcome(len(str(c.params))), 99, space, [np.ones(space.n_axes)])
    assert (len(found.trials), found.ending) == (space.size, "covered")


def test_a_large_swarm_is_scattered_before_the_loop_gives_up():
    space = space_of({name: {"low": 0, "high": 11, "integer": True} for name in "ab"})
    found = run("pso", lambda c: Outcome(sum(c.params.values())), 130, space, options={"particles": 70})
    assert found.ending == "trials"
