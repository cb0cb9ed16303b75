"""How kernels are compiled and cached.

Numba keys its cache on the file that holds a function, so an edit to a callee in another file
would leave old code running. Here the key also holds a digest of each kernel source that the file
imports, however indirectly.

Code that allocates nothing is compiled without reference counting, which would cost several
times the work of a tabular step.
"""

import gc
import hashlib
import logging
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils, event
from numba.core.registry import CPUDispatcher
from numba.extending import intrinsic

from agents.core import linking, references

F = TypeVar("F", bound=Callable[..., Any])
_ALWAYS = {"error_model": "numpy"}  # dividing by zero raises nothing
_ROOT = Path(__file__).parents[__name__.count(".")]
_IMPORT = re.compile(rb"^from (agents[\w.]*) import \(?\s*([\w, \n]+?)$", re.MULTILINE)


@cache
def _source(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def _imports(path: Path) -> list[Path]:
    """The files that may be behind a file's imports: each module, and each name as one."""
    return [
        _ROOT.joinpath(*module.decode().split("."), *inner).with_suffix(".py")
        for module, names in _IMPORT.findall(_source(path))
        for inner in [(), *zip(re.findall(r"\w+", names.decode()))]
    ]


@cache
def _digest(path: Path) -> str:
    sources, waiting = {}, [path]
    while waiting:
        if (file := waiting.pop()) not in sources:
            sources[file] = _source(file)
            waiting += _imports(file)
    kernels = sorted(source for source in sources.values() if __name__.encode() in source)
    checks_bounds = str(numba.config.BOUNDSCHECK).encode()  # type: ignore[attr-defined]
    rules = map(_source, map(Path, (__file__, linking.__file__, references.__file__)))
    return hashlib.sha256(b"".join([checks_bounds, *rules, *kernels])).hexdigest()


class _Notice(event.Listener):
    """Tells the user, once, why nothing seems to happen."""

    has_told = False

    def on_start(self, compiling: Any) -> None:
        if not self.has_told and compiling.data["dispatcher"].py_func.__module__.startswith(
            "agents."
        ):
            self.has_told = True
            logging.getLogger("agents").warning(
                "explore-gym is compiling; later runs reuse the result."
            )

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _Notice())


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


def _cached(function: F, **options: Any) -> F:
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return function
    # The cache files are named after this.
    function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename))[:12]}"
    options |= _ALWAYS | {"no_cfunc_wrapper": True}
    dispatcher = _Kernel(
        function, targetoptions=options | {"nopython": True}, pipeline_class=linking.Outermost
    )
    dispatcher._numba_type_ = linking.link(function, options)
    with suppress(RuntimeError):  # there is no writable folder, so compile in each process
        dispatcher.enable_caching()
    return cast(F, dispatcher)


def _linked(function: F, **options: Any) -> F:
    linking.link(function, options | _ALWAYS)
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
stop_on_ctrl_c = cast(Callable[[], None], intrinsic(_check_signals))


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
