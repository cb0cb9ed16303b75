"""The decorators of compiled functions.

Code that allocates nothing is compiled without reference counting, which would cost several
times the work of a tabular step.
"""

import gc
import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.core.registry import CPUDispatcher
from numba.extending import intrinsic, register_jitable

from agents.core import indices
from agents.core.kernel_cache import keep_on_disk

F = TypeVar("F", bound=Callable[..., Any])
_ALWAYS = {"error_model": "numpy"}  # dividing by zero raises nothing
_IS_COMPILING = not numba.config.DISABLE_JIT  # type: ignore[attr-defined]
# `linking` overrides numba's private methods, so it is used only where we have tested it.
LINKS_ITSELF = _IS_COMPILING and (0, 62) <= tuple(numba.version_info.short) <= (0, 68)
if LINKS_ITSELF:
    from agents.tabular.compiling import linking


class _Kernel(CPUDispatcher):
    """Python calls its machine code, and compiled code links it in as it would a helper."""

    _numba_type_: Any = None

    def compile(self, signature: Any) -> Any:
        # The compiler makes millions of objects that live until it ends, so collecting is wasted.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile(signature)
        finally:
            if was_collecting:
                gc.enable()


@cache
def _digest() -> str:
    """Numba keys its cache on a function's own file, and would miss an edit to a callee's."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parents[2].rglob("*.py")))
    kernels = [source for source in sources if b"agents.tabular.compiling" in source]
    shared = Path(indices.__file__).read_bytes()
    checks_bounds = str(numba.config.BOUNDSCHECK).encode()  # type: ignore[attr-defined]
    return hashlib.sha256(b"".join([checks_bounds, shared, *kernels])).hexdigest()[:12]


def _cached(function: F, **options: Any) -> F:
    if not _IS_COMPILING:
        return function
    function.__qualname__ += f"_{_digest()}"  # the cache files are named after this
    options |= _ALWAYS | {"no_cfunc_wrapper": True}
    if LINKS_ITSELF:
        dispatcher = _Kernel(
            function, targetoptions=options | {"nopython": True}, pipeline_class=linking.Outermost
        )
        dispatcher._numba_type_ = linking.link(function, options)
    else:
        dispatcher = numba.njit(**options)(function)
    keep_on_disk(dispatcher)
    return cast(F, dispatcher)


def _linked(function: F, **options: Any) -> F:
    if LINKS_ITSELF:
        linking.link(function, options | _ALWAYS)
    elif _IS_COMPILING:
        register_jitable(**options | _ALWAYS)(function)
    return function


def kernel(function: F) -> F:
    """A compiled function that Python can call too. It allocates nothing."""
    return _cached(function, _nrt=False, forceinline=True)


def allocating_kernel(function: F) -> F:
    """A kernel that makes arrays."""
    return _cached(function, _nrt=True)


def vector_kernel(function: F) -> F:
    """A kernel of finite numbers, whose sums and maxima may be taken in any order."""
    return _cached(function, _nrt=False, fastmath={"nnan", "ninf", "nsz", "reassoc"})


def helper(function: F) -> F:
    """Compiled into the kernels that use it. Having no entry from Python, it compiles faster."""
    return _linked(function, _nrt=False, forceinline=True)


def large_helper(function: F) -> F:
    """A helper that is called rather than copied into its callers."""
    return _linked(function, _nrt=False)


def allocating_helper(function: F) -> F:
    """A helper that makes arrays."""
    return _linked(function, _nrt=True)


def inlined(function: F) -> F:
    """Inlined before typing, which lets cached code pass it other kernels."""
    return cast(F, numba.njit(inline="always")(function))


def _check_signals(typing_context: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(cgutils.int32_t, [])
        check = cgutils.get_or_insert_function(builder.module, kind, "PyErr_CheckSignals")
        with cgutils.if_unlikely(builder, cgutils.is_not_null(builder, builder.call(check, []))):
            context.call_conv.return_exc(builder)  # whatever the signal's handler raised
        return context.get_dummy_value()

    return numba.void(), emit


# For long compiled loops, since Python handles no signal while one runs.
stop_on_ctrl_c = cast(
    Callable[[], None], intrinsic(_check_signals) if _IS_COMPILING else lambda: None
)
for _shared in (indices.env_part, indices.monitor_part, indices.join):
    helper(_shared)


_ENTRY_POINTS: dict[tuple[Any, type], Callable[..., Any]] = {}


def call(kernel: Any, arrays: tuple[Any, ...], *rest: Any) -> Any:
    """Call a kernel on a named tuple whose class always holds the same types.

    Numba would work those types out again on every call, at ten times the cost of a step.
    """
    key = kernel, type(arrays)
    if key not in _ENTRY_POINTS:
        signature = tuple(map(numba.typeof, (arrays, *rest)))
        _ENTRY_POINTS[key] = kernel.compile(signature) if hasattr(kernel, "compile") else kernel
    return _ENTRY_POINTS[key](arrays, *rest)
