"""Numba's compiler, changed so that each piece of code is optimised and assembled only once.

Numba does both again at every level of nested calls, which doubles the wait on a first run. Here a
function that only kernels call stays a *fragment* of LLVM until a kernel takes it in, and one
kernel calls another's finished machine code.
"""

import functools
import gc
import types
from typing import Any

from numba.core import codegen, compiler, funcdesc, typed_passes, untyped_passes

from mixtura.kernels.vector.loops import keep_loops_short

# They serve closures and array expressions, which kernels do not have.
_IDLE_PASSES = untyped_passes.InlineClosureLikes, typed_passes.NopythonRewrites


class _Kernel(codegen.JITCodeLibrary):  # type: ignore[misc]
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.callees: list[Any] = []  # the origins of the kernels that must be loaded first

    def add_linking_library(self, library: Any) -> None:
        if origin := getattr(library, "origin", None):
            self.callees.append(origin)
        else:
            self.callees += getattr(library, "callees", [])
            super().add_linking_library(library)

    def add_ir_module(self, module: Any) -> None:
        keep_loops_short(module)
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        """Without Numba's preliminary round, which inlines the fragments before they are tidied."""
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)

    def _verify_declare_only_symbols(self) -> None:
        """The callees are only declared."""


class _Fragment(_Kernel):
    codegen = types.SimpleNamespace(set_env=lambda *_: None)

    def _optimize_final_module(self) -> None:
        """Left to the kernel."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _mangle(kernel: str, name: str, arguments: Any, **tags: Any) -> Any:
    """A kernel has the same symbol in every process, so it leaves out Numba's tags."""
    return funcdesc.default_mangler(name, arguments, **{} if name.endswith(kernel) else tags)


class Compiler(compiler.Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        state = self.state
        kind = _Fragment if state.flags.no_cpython_wrapper else _Kernel
        state.library = kind(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        if kind is _Kernel:
            state.targetctx.mangler = functools.partial(_mangle, state.func_id.func_qualname)
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [step for step in pipeline.passes if step[0] not in _IDLE_PASSES]
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        collecting = gc.isenabled()
        gc.disable()  # it would take a sixth of the time
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()
