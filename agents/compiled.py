"""How kernels are compiled and cached.

Numba keys its cache on the file that holds a function, so an edit to a callee in another file
would leave old code running. Here the key also holds a digest of every kernel source.
"""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


@cache
def _digest() -> str:
    digest = hashlib.sha256(f"boundscheck={numba.config.BOUNDSCHECK}".encode())  # type: ignore[attr-defined]
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        source = path.read_bytes()
        if b"agents.compiled" in source:
            digest.update(source)
    return digest.hexdigest()[:12]


def _cached(function: F, **options: Any) -> F:
    function.__qualname__ += f"_{_digest()}"  # the cache files are named after this
    options["error_model"] = "numpy"
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # there is no writable folder, so compile in each process
        return cast(F, numba.njit(**options)(function))


def kernel(function: F) -> F:
    """Compile a function that allocates nothing, without the cost of counting references."""
    return _cached(function, _nrt=False, forceinline=True)


def allocating_kernel(function: F) -> F:
    """Compile a function that makes arrays, or calls one that does."""
    return _cached(function, _nrt=True)


def vector_kernel(function: F) -> F:
    """Compile a function of finite numbers whose sums and maxima may be taken in any order."""
    return _cached(function, _nrt=False, fastmath={"nnan", "ninf", "nsz", "reassoc"})


def inlined(function: F) -> F:
    """Compile a function into its callers, which lets cached code pass it other kernels."""
    return cast(F, numba.njit(inline="always")(function))
