"""Argument checks whose errors name the argument."""

import difflib
import math
import numbers
import operator
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

T = TypeVar("T")


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    if not (
        isinstance(value, numbers.Real) and math.isfinite(value) and low <= float(value) <= high
    ):
        bounds = "" if low == -math.inf else f" from {low:g} to {high:g}"
        raise ValueError(f"{name} must be a finite number{bounds}, not {value!r}")
    return float(value)


def whole(name: str, value: Any, low: int, high: float = math.inf) -> int:
    try:
        if low <= (index := operator.index(value)) <= high:
            return index
    except TypeError:
        pass
    bounds = f"of {low} or more" if high == math.inf else f"from {low} to {high}"
    raise ValueError(f"{name} must be an integer {bounds}, not {value!r}")


def one_of(name: str, value: Any, valid: Iterable[Any]) -> None:
    options = list(valid)
    if value not in options:
        nearest = difflib.get_close_matches(str(value), map(str, options), n=1)
        hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
        raise ValueError(f"unknown {name} {value!r}.{hint} Choose from {options}.")


def look_up(name: str, key: str, table: Mapping[str, T]) -> T:
    one_of(name, key, table)
    return table[key]
