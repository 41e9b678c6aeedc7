"""A program that compiles one module's kernels into the disk cache: python -m tuner.models.compiler MODULE.

Numba optimises each inner function and makes machine code for it, then does both again in every caller.
Here that is done once, for the whole kernel, which halves the time. It takes changes to Numba's insides,
so it has a process to itself. If it fails, `jit.Kernel` compiles in the ordinary way.
"""

import gc
import os
import signal
import sys
from importlib import import_module
from typing import Any

OPTIMISATION_LEVEL = 2
KNOWN_RELEASES = [(0, 68)]  # of Numba. Any other compiles in its own way


def compile_kernels(module: str) -> None:
    import numba

    from tuner.models.jit import Kernel

    kernels = [each for each in vars(import_module(module)).values() if isinstance(each, Kernel)]
    if numba.version_info.short in KNOWN_RELEASES:
        _optimise_only({kernel.dispatcher.py_func.__qualname__ for kernel in kernels})
    for kernel in kernels:
        kernel.dispatcher.compile(kernel.signature)


def _optimise_only(kernel_names: set[str]) -> None:
    from numba.core.codegen import JITCodeLibrary, JITCPUCodegen
    from numba.core.cpu import CPUContext

    class Library(JITCodeLibrary):
        """A function's code. Unless it is a kernel's, it is left as it is, to be linked into one."""

        def _optimize_functions(self, module: Any) -> None:
            module.data_layout = self._codegen._data_layout

        def _optimize_final_module(self) -> None:
            if self.name in kernel_names:
                builder = self._codegen._pass_builder(opt=OPTIMISATION_LEVEL)
                builder.getModulePassManager().run(self._final_module, builder)

        def _finalize_final_module(self) -> None:
            if self.name in kernel_names:
                super()._finalize_final_module()
            self._finalized = True

    make_executable = CPUContext.get_executable

    def get_executable(context: Any, library: Any, *details: Any) -> Any:
        if library.name in kernel_names:
            return make_executable(context, library, *details)
        library.finalize()
        return [].copy  # Numba wants a distinct built-in function to know it by, and never calls it

    JITCPUCodegen._library_class = Library
    CPUContext.get_executable = get_executable  # type: ignore[method-assign]


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # or the parent would start again from nothing as it stops
    gc.disable()
    sys.modules["scipy"] = None  # type: ignore[assignment]  # Numba would import it to look for BLAS
    compile_kernels(sys.argv[1])
    os._exit(0)  # freeing the compiler's objects one by one is slow
