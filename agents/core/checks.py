"""Argument checks whose errors name the argument."""

import difflib
import importlib
import math
from collections.abc import Iterable
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from agents.core.batches import largest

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


def indices(name: str, values: ArrayLike | None, first: int, size: int) -> np.ndarray:
    """A batch of integers from `first`, as 64-bit indices from 0. Kernels check no bounds."""
    array = np.asarray(values)
    if array.dtype.kind in "iub" and (array.ndim <= 1 or array.size == len(array)):
        shifted = array.astype(np.int64).ravel()
        if first:
            shifted -= first
        # A negative index becomes huge, so that one test serves both ends.
        unsigned = shifted.view(np.uint64)
        if len(shifted) == 0 or largest(unsigned) < size:
            return shifted
        values = array.reshape(-1)[unsigned.argmax()].item()
    elif array.size == 1:
        values = array.item()
    raise ValueError(
        f"{name} must be an integer from {first} to {first + size - 1}, not {values!r}"
    )


def same_shape(name: str, saved: Any, expected: np.ndarray) -> np.ndarray:
    """Return a saved array if it can stand in for `expected`."""
    if not isinstance(saved, np.ndarray):
        raise ValueError(f"{name} is not an array")
    if (saved.shape, saved.dtype) != (expected.shape, expected.dtype):
        raise ValueError(
            f"{name} is {saved.dtype} {saved.shape}, but must be {expected.dtype} {expected.shape}"
        )
    if saved.dtype.kind == "f" and not np.isfinite(saved).all():
        raise ValueError(f"{name} holds values that are not finite")
    return saved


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
