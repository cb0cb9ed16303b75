"""Objects that stay sound when they are unpickled onto a memory map."""

from typing import Any

import numpy as np


class OwnsArrays:
    """joblib hands back large arrays read-only, and a kernel that wrote to one would crash."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: _owned(value) for name, value in state.items()})


def _owned(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        is_borrowed = isinstance(value, np.memmap) or not value.flags.writeable
        return np.array(value) if is_borrowed else value
    if isinstance(value, tuple):
        return getattr(type(value), "_make", tuple)(map(_owned, value))
    if isinstance(value, list | dict):  # in place, because another object may share it
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            value[key] = _owned(value[key])
    return value
