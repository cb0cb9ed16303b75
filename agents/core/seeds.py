"""The seed of a run, for the plug-ins that were given none."""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np


def of_reset(given: int | Sequence[int | None] | None) -> int | None:
    """The first env's, so that one env and a vector env agree."""
    each = [given] if given is None or np.isscalar(given) else given
    return next((int(seed) for seed in each if seed is not None), None)  # type: ignore[arg-type, union-attr]


def or_global(seed: int | None) -> int:
    """With none, it follows NumPy's global generator, which it does not advance."""
    if seed is not None:
        return seed
    state: Any = np.random.get_state(legacy=False)["state"]  # noqa: NPY002
    return zlib.crc32(b"".join(np.asarray(part).tobytes() for part in state.values()))
