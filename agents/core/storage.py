"""The one file format: a tree of plain values and arrays in a safetensors file.

The header holds the kind of file, its version, the tree as JSON and a checksum. Nothing in a file
can run code.
"""

import json
import os
import uuid
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

PathLike = str | os.PathLike[str]
VERSIONS = {"agent": 1, "plug-in": 1, "demonstrations": 1, "checkpoint": 1, "result": 1}
_ARRAY = "__array__"


class FileFormatError(ValueError):
    """A file is empty, damaged, of another kind, or does not fit its use."""


class NewerFormatError(FileFormatError):
    """A later release wrote the file."""


def write_atomically(path: PathLike, data: bytes) -> None:
    """Leave either the old file or the whole new one, whatever interrupts the write."""
    path = Path(path)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(data)
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, f"cannot write {path}: {error.strerror}") from error
    finally:
        if partial.exists():
            partial.unlink()


def write(path: PathLike, kind: str, tree: Mapping[str, Any]) -> None:
    arrays: dict[str, np.ndarray] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise TypeError(f"cannot save a {type(value).__name__}, only plain values and arrays")
        arrays[name := str(len(arrays))] = np.asarray(value, order="C")
        return {_ARRAY: name}

    text = json.dumps(tree, default=set_aside)
    header = {"kind": kind, "version": VERSIONS[kind], "checksum": _checksum(text, arrays)}
    # One entry, because safetensors orders several at random and equal trees should be equal files.
    metadata = {"explore-gym": f"{json.dumps(header)}\n{text}"}
    write_atomically(path, safetensors.numpy.save(arrays, metadata))


@contextmanager
def reading(path: PathLike, kind: str) -> Iterator[dict[str, Any]]:
    """Yield a file's tree. A fault in the file, found here or by the caller, names the file."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"{path}: there is no such file")
    with faults_of(path):
        yield _read(Path(path), kind)


@contextmanager
def faults_of(path: PathLike) -> Iterator[None]:
    """Report faults in what was read from `path` as faults of that file."""
    try:
        yield
    except FileFormatError:
        raise
    except KeyError as error:
        raise FileFormatError(f"{path}: the file lacks {error}") from error
    except (ValueError, TypeError, IndexError, AttributeError) as error:
        raise FileFormatError(f"{path}: {error}") from error


def _read(path: Path, kind: str) -> dict[str, Any]:
    if path.stat().st_size == 0:
        raise ValueError("the file is empty")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            first_line, _, text = (file.metadata() or {})["explore-gym"].partition("\n")
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        header = json.loads(first_line)
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        raise ValueError(
            f"the file is truncated or damaged, or is not an explore-gym {kind} file ({error})"
        ) from error
    if header["kind"] != kind:
        raise ValueError(f"this is a file of kind {header['kind']!r}, where {kind!r} is needed")
    if header["version"] not in range(1, VERSIONS[kind] + 1):
        raise NewerFormatError(
            f"{path}: the file has format version {header['version']}, and this release reads up "
            f"to {VERSIONS[kind]}; upgrade explore-gym"
        )
    if header["checksum"] != _checksum(text, arrays):
        raise ValueError("the file is damaged: its checksum does not match")
    tree: dict[str, Any] = json.loads(
        text, object_hook=lambda node: arrays[node[_ARRAY]] if _ARRAY in node else node
    )
    return tree


def _checksum(text: str, arrays: Mapping[str, np.ndarray]) -> int:
    checksum = zlib.crc32(text.encode())
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(f"{name}{array.dtype.str}{array.shape}".encode(), checksum)
        checksum = zlib.crc32(array.reshape(-1).view(np.uint8).data, checksum)
    return checksum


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
