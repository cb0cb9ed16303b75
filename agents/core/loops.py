"""Loops over a batch's rows, written once: Python runs them for a few envs, and numba for many.

Each NumPy call costs as much as several rows of such a loop, so neither suits both sizes alone.
"""

import sys
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])
MOST_IN_PYTHON = 16  # envs; so that a small run never waits to import numba


def row_loop(function: F) -> F:
    """The function's first argument has a row for each env."""

    @cache
    def compiled() -> Any:
        import numba

        from agents.core.kernel_cache import keep_on_disk

        dispatcher = numba.njit(function, boundscheck=True, error_model="numpy")
        keep_on_disk(dispatcher)
        return dispatcher

    @wraps(function)
    def run(*arrays: Any) -> Any:
        is_compiled = len(arrays[0]) > MOST_IN_PYTHON or "numba" in sys.modules
        return (compiled() if is_compiled else function)(*arrays)

    return cast(F, run)
