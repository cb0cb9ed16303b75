"""Asking a user's function a question of yes or no."""

from collections.abc import Callable
from typing import Any

import numpy as np

Predicate = Callable[[Any], Any]


def holds(name: str, predicate: Predicate, value: Any) -> bool:
    """`name` is the argument that gave the predicate, for errors."""
    try:
        answer = predicate(value)
    except Exception as error:
        raise ValueError(f"{_whose(name, predicate)} raised {error!r} on {value!r}") from error
    if np.size(answer) != 1 or np.asarray(answer).dtype != bool:
        raise ValueError(f"{_whose(name, predicate)} must return True or False, not {answer!r}")
    return bool(np.asarray(answer).item())


def _whose(name: str, predicate: Predicate) -> str:
    return f"the predicate {getattr(predicate, '__name__', predicate)}, given as {name},"
