"""A kernel's disk cache is filled by a child process, and cannot outlive a change in a helper's file."""

import sys
from importlib import import_module

import pytest

from tuner.models import jit
from tuner.models.ann import mlp
from tuner.models.families import FAMILIES
from tuner.models.forest import kernel as forest
from tuner.models.svm import machines
from tuner.models.tree import cart

HELPER = """
from tuner.models import jit

@jit.inner
def step(x):
    return x + {}
"""
KERNEL = """
from a_helper import step
from tuner.models import jit

@jit.Kernel
def run(x: int):
    return step(x)
"""


def test_a_kernel_is_compiled_once_for_each_version_of_its_sources(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "a_kernel.py").write_text(KERNEL)

    def run_afresh(step):
        """The kernel's answer, and how often compiling was announced."""
        (tmp_path / "a_helper.py").write_text(HELPER.format(step))
        jit._digest.cache_clear()
        kernel, announced = import_module("a_kernel").run, []
        token = jit.ON_COMPILE.set(lambda: announced.append(1))
        answer = kernel(0)
        jit.ON_COMPILE.reset(token)
        del sys.modules["a_kernel"], sys.modules["a_helper"]
        assert not kernel.dispatcher.stats.cache_misses  # this process only ever loads it
        return answer, len(announced)

    # These also fail if a new Numba breaks the private ways that `jit` and `compiler` take.
    assert [run_afresh(step) for step in (1, 1, 20)] == [(1, 1), (1, 0), (20, 1)]


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_kernels_are_called_with_the_types_that_they_declare(task):
    """Any other would be compiled afresh, in this process."""
    for family in FAMILIES.values():
        if family.has_kernels:
            family.warm_up(task)
    kernels = machines.fit_and_vote, cart.grow_folds, forest.grow, forest.add_leaves, mlp.train, mlp.predict
    for kernel in kernels:
        assert kernel.dispatcher.signatures == [kernel.signature]
