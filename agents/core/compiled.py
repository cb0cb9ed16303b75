"""How kernels are compiled and cached.

Numba keys its cache on the file that holds a function, so an edit to a callee in another file
would leave old code running. Here the key also holds a digest of every kernel source.

Code that allocates nothing is compiled without reference counting, which would cost several
times the work of a tabular step.
"""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

F = TypeVar("F", bound=Callable[..., Any])
_PACKAGE = Path(__file__).parents[__name__.count(".") - 1]


@cache
def _digest() -> str:
    digest = hashlib.sha256(f"boundscheck={numba.config.BOUNDSCHECK}".encode())  # type: ignore[attr-defined]
    for path in sorted(_PACKAGE.rglob("*.py")):
        source = path.read_bytes()
        if __name__.encode() in source or path == Path(__file__):
            digest.update(source)
    return digest.hexdigest()[:12]


def _cached(function: F, **options: Any) -> F:
    function.__qualname__ += f"_{_digest()}"  # the cache files are named after this
    options |= {"error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # there is no writable folder, so compile in each process
        return cast(F, numba.njit(**options)(function))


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
    return cast(F, register_jitable(_nrt=False, forceinline=True, error_model="numpy")(function))


def large_helper(function: F) -> F:
    """A helper that is called rather than copied into its callers."""
    return cast(F, register_jitable(_nrt=False, error_model="numpy")(function))


def allocating_helper(function: F) -> F:
    """A helper that makes arrays."""
    return cast(F, register_jitable(_nrt=True, error_model="numpy")(function))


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
stop_on_ctrl_c: Callable[[], None] = intrinsic(_check_signals)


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
