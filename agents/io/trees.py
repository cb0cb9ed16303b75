"""Plain values, containers, arrays and tensors as JSON beside arrays, and back unchanged."""

import sys
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from agents.core import checks

ARRAY = "__array__"
_TYPE = "__type__"
_FACTORIES = {kind.__name__: kind for kind in (int, float, list, dict, set)}
_SEQUENCES = {kind.__name__: kind for kind in (tuple, set, frozenset)}
_BUILDERS: dict[str, Callable[..., Any]] = {
    **_SEQUENCES,
    "dict": dict,
    "Counter": lambda pairs: Counter(dict(pairs)),
    "defaultdict": lambda pairs, factory: defaultdict(_FACTORIES[factory], pairs),
    "deque": deque,
    "bytes": np.ndarray.tobytes,
    "scalar": lambda array: array[()],
    "tensor": lambda array, kind: _tensor(array, kind),
}


def encode(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """What `json.dumps` takes. Arrays go to `arrays`, and are not copied."""

    def typed(kind: str, *arguments: Any) -> dict[str, Any]:
        return {_TYPE: [kind, *(encode(argument, arrays) for argument in arguments)]}

    if isinstance(value, np.generic):
        is_exact = value.dtype.kind != "f" or value.dtype == np.float64
        return value.item() if is_exact else typed("scalar", np.asarray(value))
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, np.ndarray):
        if value.dtype.kind not in "biuf":
            raise TypeError(f"cannot save an array of {value.dtype}, only one of numbers")
        native = np.asarray(value, value.dtype.newbyteorder("="), order="C")
        arrays[name := str(len(arrays))] = native
        return {ARRAY: name}
    if isinstance(value, list):
        return [encode(part, arrays) for part in value]
    if isinstance(value, Mapping):
        pairs = [list(pair) for pair in value.items()]
        if isinstance(value, Counter):
            return typed("Counter", pairs)
        if isinstance(value, defaultdict) and value.default_factory in _FACTORIES.values():
            return typed("defaultdict", pairs, value.default_factory.__name__)  # type: ignore[union-attr]
        if all(isinstance(key, str) and key not in (ARRAY, _TYPE) for key in value):
            return {key: encode(part, arrays) for key, part in pairs}
        return typed("dict", pairs)
    for name, kind in _SEQUENCES.items():
        if isinstance(value, kind):
            return typed(name, list(value))
    if isinstance(value, deque):
        return typed("deque", list(value), value.maxlen)
    if isinstance(value, bytes):
        return typed("bytes", np.frombuffer(value, np.uint8))
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        held = value.detach().cpu()
        held = held.float() if held.dtype == torch.bfloat16 else held  # NumPy lacks that type
        return typed("tensor", held.numpy(), str(value.dtype))
    raise TypeError(
        f"cannot save a {type(value).__name__}, only plain values, containers, arrays and tensors"
    )


def decode(node: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> Any:
    """The `object_hook` that undoes `encode`."""
    if ARRAY in node:
        return arrays[node[ARRAY]]
    if _TYPE in node:
        kind, *arguments = node[_TYPE]
        return _BUILDERS[kind](*arguments)
    return node


def can_encode(value: Any) -> bool:
    try:
        encode(value, {})
    except TypeError:
        return False
    return True


def _tensor(array: np.ndarray, kind: str) -> Any:
    torch = checks.import_extra("torch", "deep")
    tensor = torch.tensor(array)
    return tensor.bfloat16() if kind == str(torch.bfloat16) else tensor
