"""Compiling a family's kernels before its search, so that no trial or budget pays for it."""

from collections.abc import Callable

import numpy as np

from tuner.models.families import load
from tuner.models.folds import Fold
from tuner.models.pipeline import Model


def warm_up(model: Model, on_compile: Callable[[], None]) -> None:
    """Run the kernels on four rows. `on_compile` is called once if they are not in Numba's cache."""
    family = model.family
    if not (family.evaluator or family.has_compiled_estimator):
        return
    from numba.core import event

    class FirstCompile(event.Listener):
        told = False

        def on_start(self, started: event.Event) -> None:
            if not self.told:
                self.told = True
                on_compile()

        def on_end(self, ended: event.Event) -> None:
            """Only the start is news."""

    n_classes = 2 if model.task == "classification" else 0
    X, y, source = np.eye(4), np.array([0, 1, 0, 1], np.int64 if n_classes else float), np.arange(4)
    with event.install_listener("numba:compile", FirstCompile()):
        if family.evaluator:
            load(family.evaluator)([Fold(X, X, y, source)], n_classes)({}, np.ones(4, dtype=bool))
        else:
            model.fit_estimator(model.config({}), X, y, source).predict(X)
