"""A cache of compiled code that never stops a run."""

import logging
from contextlib import suppress
from functools import cache
from typing import Any

from numba.core.caching import FunctionCache


@cache
def _tell_once() -> None:
    logging.getLogger("agents").warning("explore-gym is compiling; later runs reuse the result.")


class _ForgivingCache(FunctionCache):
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


def keep_on_disk(dispatcher: Any) -> None:
    with suppress(RuntimeError):  # there is no writable folder, so compile in each process
        dispatcher._cache = _ForgivingCache(dispatcher.py_func)
