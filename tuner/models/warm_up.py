"""Compiling a family's kernels before its search, so that no trial or budget pays for it."""

from collections.abc import Callable

from tuner.models.pipeline import Model


def warm_up(model: Model, on_compile: Callable[[], None]) -> None:
    """`on_compile` is called once if the family's kernels are not in Numba's cache."""
    from numba.core import event

    class FirstCompile(event.Listener):
        told = False

        def on_start(self, started: event.Event) -> None:
            if not self.told:
                self.told = True
                on_compile()

        def on_end(self, ended: event.Event) -> None:
            """Only the start is news."""

    with event.install_listener("numba:compile", FirstCompile()):
        model.family.warm_up(model.task)
