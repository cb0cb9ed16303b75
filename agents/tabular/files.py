"""An agent's file, and its algorithm's tables by the names under which they are stored."""

from collections.abc import Iterator, Mapping
from functools import reduce
from typing import Any

import numpy as np

from agents.core import checks
from agents.tabular.algorithm import Algorithm, require_range

_LARGEST_COUNT = 2**62


def export_tables(algorithm: Algorithm, arrays: Any) -> dict[str, np.ndarray]:
    unlisted = set(_paths(arrays)) - {*algorithm.stored.values(), *algorithm.scratch}
    if unlisted:
        raise TypeError(f"{algorithm.name} must list {sorted(unlisted)} in `stored` or `scratch`")
    parts = {name: _at(arrays, path) for name, path in algorithm.stored.items()}
    return {name: p.as_rows() if hasattr(p, "as_rows") else _plain(p) for name, p in parts.items()}


def _plain(array: np.ndarray) -> np.ndarray:
    """A view of a record as a row of numbers."""
    return array.view(array.dtype[0]) if array.dtype.names else array


def import_tables(algorithm: Algorithm, fresh: Any, saved: Mapping[str, Any]) -> Any:
    """`fresh` with the saved tables in it, checked so that no kernel can go out of bounds."""
    saved = algorithm.upgraded(saved, export_tables(algorithm, fresh))
    for name, path in algorithm.stored.items():
        part = _at(fresh, path)
        if hasattr(part, "as_rows"):
            fresh = _replaced(fresh, path, part.from_rows(len(part.head), saved[name]))
        else:
            part = _plain(part)
            part[...] = checks.same_shape(name, saved[name], part)
            if part.dtype.kind == "i":
                require_range(name, part, 0, _LARGEST_COUNT)
    algorithm.after_loading(fresh)
    return fresh


def _paths(arrays: Any, prefix: str = "") -> Iterator[str]:
    for name, part in arrays._asdict().items():
        if isinstance(part, np.ndarray) or hasattr(part, "as_rows"):
            yield prefix + name
        elif hasattr(part, "_asdict"):
            yield from _paths(part, f"{prefix}{name}.")


def _at(arrays: Any, path: str) -> Any:
    return reduce(getattr, path.split("."), arrays)


def _replaced(arrays: Any, path: str, value: Any) -> Any:
    name, _, rest = path.partition(".")
    return arrays._replace(
        **{name: _replaced(getattr(arrays, name), rest, value) if rest else value}
    )
