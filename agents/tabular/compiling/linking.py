"""Compiled functions that are linked into their callers, and have no machine code of their own.

Numba optimises and assembles each function together with all that it calls, so that code five
calls deep is worked on five times. It also compiles a function again for each literal argument,
and for each caller's options. Here each is lowered once, and only the outermost is optimised.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite.binding import Linkage
from numba.core import compiler, types
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

_MANGLED = "_ZN"  # how the symbol of a compiled Python function begins


class _Library(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        codegen: Any = self._codegen
        module.data_layout = codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:  # numba sets up its passes for those too
                passes, builder = codegen._function_pass_manager()
                passes.run(function, builder)


class _Unassembled(_Library):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Whole(_Library):
    def _optimize_final_module(self) -> None:
        # A named tuple is passed field by field. A private function can drop those it never reads.
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr and function.name.startswith(_MANGLED):
                function.linkage = Linkage.internal
        # Numba would first make a lighter pass, to prune reference counts that we hardly have.
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class Outermost(compiler.Compiler):
    """The pipeline of a function that Python calls."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _Whole(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


def link(function: Callable[..., Any], options: dict[str, Any]) -> types.Function:
    """Let compiled code call `function`, by position. Returns its type there."""

    @cache
    def lowered(arguments: tuple[types.Type, ...]) -> Any:
        flags: Any = compiler.Flags()
        target = cpu_target.target_context
        defaults = {"nopython": True, "forceinline": False, "fastmath": False}
        cpu_target.options.parse_as_flags(flags, defaults | options)
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        library = _Unassembled(target.codegen(), function.__qualname__)
        return compiler.compile_extra(
            cpu_target.typing_context, target, function, arguments, None, flags, {}, library
        )

    class Template(AbstractTemplate):
        key = function

        def generic(self, arguments: tuple[types.Type, ...], keywords: dict[str, Any]) -> Any:
            return None if keywords else lowered(tuple(map(types.unliteral, arguments))).signature

    @lower_builtin(function, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = lowered(signature.args)
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, arguments)

    kind = types.Function(Template)
    infer_global(function, kind)
    return kind
