"""Each optimizer against Optuna's own TPE, on standard functions that are shifted and rotated.

    python benchmarks/optimizers.py [--seeds 100 105] [--trials 100 600] [--optimizers tpe auto]

Every seed draws a new shift and rotation, and every minimum is 0. Optuna runs as its manual shows:
`study.optimize` with the default sampler, one trial at a time, asking only for the active parameters.
"""

import argparse
import math
import time

import numpy as np
import optuna
from common import print_table
from scipy.stats import special_ortho_group

from tuner.optimizers import make_optimizer
from tuner.search.loop import Budget, search
from tuner.space import Space, parse_dimensions
from tuner.trial import Outcome

AXES = 5
SOLVED = 1e-3  # a value counts as no lower than this, so that one easy function cannot carry a mean
CONTINUOUS = {"low": -5.0, "high": 5.0}
LETTERS = ["a", "b", "c", "d"]


def sphere(z):
    return z @ z


def ellipsoid(z):
    return np.logspace(0, 4, len(z)) @ z**2


def rosenbrock(z):
    z = z / 2 + 1
    return np.sum(100 * (z[1:] - z[:-1] ** 2) ** 2 + (1 - z[:-1]) ** 2)


def rastrigin(z):
    return np.sum(z**2 + 10 - 10 * np.cos(2 * np.pi * z))


def ackley(z):
    z = 6 * z
    return 20 + math.e - 20 * np.exp(-0.2 * np.sqrt(np.mean(z**2))) - np.exp(np.mean(np.cos(2 * np.pi * z)))


def griewank(z):
    z = 100 * z
    return 1 + z @ z / 4000 - np.prod(np.cos(z / np.sqrt(np.arange(1, len(z) + 1))))


def levy(z):
    w = 1 + z / 2
    middle = np.sum((w[:-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:-1] + 1) ** 2))
    return np.sin(np.pi * w[0]) ** 2 + middle + (w[-1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2)


def zakharov(z):
    weighted = 0.5 * np.arange(1, len(z) + 1) @ z
    return z @ z + weighted**2 + weighted**4


def moved(function, names, random, whole=()):
    """`function` of the named parameters, rotated about a new minimum."""
    centre = random.uniform(-3, 3, len(names))
    centre = np.where([name in whole for name in names], centre.round(), centre)
    rotation = special_ortho_group.rvs(len(names), random_state=random)
    return lambda params: float(function(rotation @ (np.array([params[name] for name in names]) - centre)))


def continuous(function, axes=AXES):
    def problem(random):
        names = [f"x{axis}" for axis in range(axes)]
        return dict.fromkeys(names, CONTINUOUS), moved(function, names, random)

    return problem


def mixed(function):
    """Three numbers, two integers, and two choices that each add a penalty unless they are right."""

    def problem(random):
        space = dict.fromkeys(["x0", "x1", "x2"], CONTINUOUS)
        space |= {name: {"low": -5, "high": 5, "integer": True} for name in ("n0", "n1")}
        value = moved(function, list(space), random, whole=("n0", "n1"))
        penalties = {name: dict(zip(LETTERS, random.permutation(4), strict=True)) for name in ("c0", "c1")}
        space |= dict.fromkeys(penalties, LETTERS)
        return space, lambda params: value(params) + sum(by[params[name]] for name, by in penalties.items())

    return problem


def conditional(function):
    """A choice of three branches with two parameters each, and two shared ones. One branch reaches 0."""

    def problem(random):
        space = {"branch": LETTERS[:3], "x0": CONTINUOUS, "x1": CONTINUOUS}
        values = {}
        for branch, floor in zip(LETTERS[:3], random.permutation(3), strict=True):
            own = [f"{branch}0", f"{branch}1"]
            space |= {name: {**CONTINUOUS, "when": {"branch": [branch]}} for name in own}
            values[branch] = (moved(function, ["x0", "x1", *own], random), floor)

        def value(params):
            of_branch, floor = values[params["branch"]]
            return of_branch(params) + floor

        return space, value

    return problem


STANDARD = (sphere, ellipsoid, rosenbrock, rastrigin, ackley, griewank, levy, zakharov)
PROBLEMS = {
    **{function.__name__: continuous(function) for function in STANDARD},
    "mixed sphere": mixed(sphere),
    "mixed rosenbrock": mixed(rosenbrock),
    "conditional sphere": conditional(sphere),
    "conditional ackley": conditional(ackley),
}


def optunas_values(space, function, seed, trials):
    def objective(trial):
        params = {}
        for name, entry in space.items():
            if isinstance(entry, list):
                params[name] = trial.suggest_categorical(name, entry)
            elif all(params[parent] in values for parent, values in entry.get("when", {}).items()):
                suggest = trial.suggest_int if entry.get("integer") else trial.suggest_float
                params[name] = suggest(name, entry["low"], entry["high"])
        return function(params)

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(objective, trials)
    return [trial.value for trial in study.trials]


def our_values(optimizer, space, function, seed, trials):
    def evaluate(candidates):
        for candidate in candidates:
            value = function(candidate.params)
            yield Outcome(value, value)

    cube = Space(parse_dimensions(space))
    run = search(cube, make_optimizer(optimizer, cube, seed), evaluate, Budget(trials))
    return [trial.outcome.loss for trial in run.trials]


def measure(optimizer, problem, seeds, budgets):
    """The geometric mean of the best values at each budget, and the CPU seconds of a trial."""
    best, started = [], time.process_time()
    for seed in seeds:
        space, function = PROBLEMS[problem](np.random.default_rng(seed))
        if optimizer == "Optuna":
            values = optunas_values(space, function, seed, max(budgets))
        else:
            values = our_values(optimizer, space, function, seed, max(budgets))
        best.append([max(min(values[:budget]), SOLVED) for budget in budgets])
    return geometric_mean(best), (time.process_time() - started) / len(seeds) / max(budgets)


def geometric_mean(rows):
    return np.exp(np.log(rows).mean(axis=0))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs=2, default=[100, 105], help="from, and up to")
    parser.add_argument("--trials", type=int, nargs="+", default=[100, 600])
    parser.add_argument("--optimizers", nargs="+", default=["auto", "tpe", "cmaes", "pso", "nsga2", "random"])
    arguments = parser.parse_args()
    seeds, names = range(*arguments.seeds), ["Optuna", *arguments.optimizers]

    best = np.empty((len(PROBLEMS), len(names), len(arguments.trials)))
    seconds = np.empty(best.shape[:2])
    for row, problem in enumerate(PROBLEMS):
        for column, name in enumerate(names):
            best[row, column], seconds[row, column] = measure(name, problem, seeds, arguments.trials)

    for index, budget in enumerate(arguments.trials):
        ratios = best[:, 1:, index] / best[:, :1, index]
        rows = [
            [problem, f"{best[row, 0, index]:.3g}", *(f"{ratio:.2f}" for ratio in ratios[row])]
            for row, problem in enumerate(PROBLEMS)
        ]
        rows.append(["geometric mean", "", *(f"{ratio:.2f}" for ratio in geometric_mean(ratios))])
        print_table([f"{budget} trials", "Optuna's best", *arguments.optimizers], rows)
    print_table(["", *names], [["CPU ms a trial", *(f"{1000 * mean:.2f}" for mean in seconds.mean(axis=0))]])


if __name__ == "__main__":
    main()
