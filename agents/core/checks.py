"""Argument checks whose errors name the argument."""

import difflib
import importlib
import math
from collections.abc import Iterable
from types import ModuleType
from typing import Any

import numpy as np

MAX_TABLE_BYTES = 4 * 2**30


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    is_number = isinstance(value, int | float | np.integer | np.floating)
    if not is_number or isinstance(value, bool) or not math.isfinite(value):
        raise ValueError(f"{name} must be a finite number, not {value!r}")
    return float(_within(name, value, low, high))


def whole(name: str, value: Any, low: int = 0, high: float = 2**62) -> int:
    if not isinstance(value, int | np.integer) or isinstance(value, bool):
        raise ValueError(f"{name} must be an integer, not {value!r}")
    return int(_within(name, value, low, high))


def _within(name: str, value: Any, low: float, high: float) -> Any:
    if value < low:
        raise ValueError(f"{name} must be at least {low:,}, not {value}")
    if value > high:
        raise ValueError(f"{name} must be at most {high:,}, not {value}")
    return value


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be true or false, not {value!r}")
    return bool(value)


def one_of(kind: str, value: Any, valid: Iterable[str]) -> None:
    names = list(valid)
    if value in names:
        return
    message = f"unknown {kind} {value!r}."
    for nearest in difflib.get_close_matches(str(value), names, n=1, cutoff=0.4):
        message += f" Did you mean {nearest!r}?"
    if 0 < len(names) <= 24:
        message += f" Valid: {', '.join(names)}."
    raise ValueError(message)


def fits_in_memory(what: str, n_bytes: float, instead: str) -> None:
    if n_bytes > MAX_TABLE_BYTES:
        raise ValueError(
            f"{what} would take {n_bytes / 2**30:,.1f} GiB, over the limit of "
            f"{MAX_TABLE_BYTES // 2**30} GiB. {instead}"
        )


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f'this needs {module}, from the [{extra}] extra: pip install ".[{extra}]" in a clone '
            "of explore-gym"
        ) from error
