"""A cache of kernels that is never stale, and never stops a run.

Numba keys its cache on the file that holds a function, so an edit to a callee in another file
would leave old code running. Here the key also holds a digest of every file of kernels.
"""

import hashlib
import logging
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache

_PACKAGE = Path(__file__).parents[2]


@cache
def digest() -> str:
    sources = (path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py")))
    kernels = [source for source in sources if b"agents.tabular.compiling" in source]
    shared = (_PACKAGE / "core" / "indices.py").read_bytes()
    checks_bounds = str(numba.config.BOUNDSCHECK).encode()  # type: ignore[attr-defined]
    return hashlib.sha256(b"".join([checks_bounds, shared, *kernels])).hexdigest()[:12]


@cache
def _tell_once() -> None:
    logging.getLogger("agents").warning("explore-gym is compiling; later runs reuse the result.")


class ForgivingCache(FunctionCache):
    """A damaged entry is compiled again, and a full disk keeps nothing."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            loaded = super().load_overload(signature, context)
        except Exception:  # unpickling damaged bytes can raise anything
            with suppress(OSError):
                self.flush()
            loaded = None
        if loaded is None:
            _tell_once()
        return loaded

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)
