"""The one file format: a tree of plain values and arrays in a safetensors file.

The header holds the kind of file, its version, the tree as JSON and a checksum. Nothing in a file
can run code.
"""

import json
import os
import shutil
import socket
import tempfile
import uuid
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import safetensors
import safetensors.numpy

from agents.io import trees

PathLike = str | os.PathLike[str]
Tree = dict[str, Any]
Migration = Callable[[Tree], Tree]
_LONGEST_IN_HEADER = 2**24  # characters; safetensors refuses a header of more than 100 MB
_TREE = "tree"  # the tensor that holds a longer one


class Format:
    """A kind of file, and its chain of migrations: from version 1 to 2, from 2 to 3, and so on."""

    def __init__(self, kind: str, *migrations: Migration) -> None:
        self.kind, self.migrations, self.version = kind, migrations, 1 + len(migrations)

    def upgraded(self, tree: dict[str, Any], version: int) -> dict[str, Any]:
        for migration in self.migrations[version - 1 :]:
            tree = migration(tree)
        return tree


class FileFormatError(ValueError):
    """A file is empty, damaged, of another kind, or does not fit its use.

    Example:
        >>> open("empty", "w").close()
        >>> try:
        ...     agents.Bonus.load("empty")
        ... except agents.FileFormatError as error:
        ...     print(error)
        empty: the file is empty
    """


class NewerFormatError(FileFormatError):
    """A later release wrote the file."""


@contextmanager
def _replacing(path: PathLike) -> Iterator[Path]:
    """Leave either the old file or the whole new one, whatever interrupts the write.

    It is written in a hidden folder that is named after this process. If the process is killed,
    the next save beside it removes that folder.
    """
    path = Path(path)
    host = f"{zlib.crc32(socket.gethostname().encode()):x}"
    scratch = path.with_name(f".partial-{host}-{os.getpid()}-{uuid.uuid4().hex}")
    try:
        scratch.mkdir(parents=True)
        for other in path.parent.glob(f".partial-{host}-*-*"):
            if not psutil.pid_exists(int(other.name.split("-")[2])):
                shutil.rmtree(other, ignore_errors=True)
        yield scratch / "file"
        (scratch / "file").replace(path)
    except OSError as error:
        raise OSError(error.errno, f"cannot write {path}: {error.strerror}") from error
    except safetensors.SafetensorError as error:
        raise OSError(f"cannot write {path}: {error}") from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def write_atomically(path: PathLike, data: bytes) -> None:
    with _replacing(path) as partial:
        partial.write_bytes(data)


def write(path: PathLike, form: Format, tree: Mapping[str, Any]) -> None:
    arrays: dict[str, np.ndarray] = {}
    text = json.dumps(trees.encode(tree, arrays))
    if len(text) > _LONGEST_IN_HEADER:
        arrays[_TREE], text = np.frombuffer(text.encode(), np.uint8), ""
    header = {"kind": form.kind, "version": form.version, "checksum": _checksum(text, arrays)}
    # One entry, because safetensors orders several at random and equal trees should be equal files.
    metadata = {"explore-gym": f"{json.dumps(header)}\n{text}"}
    with _replacing(path) as partial:
        partial.touch()
        usual_mode = partial.stat().st_mode  # safetensors makes its file private
        safetensors.numpy.save_file(arrays, partial, metadata)  # straight from the arrays' memory
        partial.chmod(usual_mode)


@contextmanager
def reading(path: PathLike, form: Format) -> Iterator[dict[str, Any]]:
    """Yield a file's tree, migrated. A fault found here or by the caller names the file."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"{path}: there is no such file")
    with faults_of(path):
        yield _read(Path(path), form)


def to_bytes(form: Format, tree: Mapping[str, Any]) -> bytes:
    """A file's contents, for a file of someone else's to hold."""
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder) / form.kind, form, tree)
        return path.read_bytes()


def from_bytes(form: Format, data: bytes, holder: PathLike = "") -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder, faults_of(holder or f"the stored {form.kind}"):
        (path := Path(folder) / form.kind).write_bytes(data)
        return _read(path, form)


@contextmanager
def faults_of(path: PathLike) -> Iterator[None]:
    """Report faults in what was read from `path` as faults of that file."""
    try:
        yield
    except FileFormatError:
        raise
    except KeyError as error:
        raise FileFormatError(f"{path}: the file lacks {error}") from error
    except (ValueError, TypeError, IndexError, AttributeError, RuntimeError) as error:
        raise FileFormatError(f"{path}: {error}") from error


def _read(path: Path, form: Format) -> dict[str, Any]:
    kind = form.kind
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
    if header["version"] not in range(1, form.version + 1):
        raise NewerFormatError(
            f"{path}: the file has format version {header['version']}, and this release reads up "
            f"to {form.version}; upgrade explore-gym"
        )
    if header["checksum"] != _checksum(text, arrays):
        raise ValueError("the file is damaged: its checksum does not match")
    tree = json.loads(
        text or arrays[_TREE].tobytes(), object_hook=lambda node: trees.decode(node, arrays)
    )
    return form.upgraded(tree, header["version"])


def _checksum(text: str, arrays: Mapping[str, np.ndarray]) -> int:
    checksum = zlib.crc32(text.encode())
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(f"{name}{array.dtype.str}{array.shape}".encode(), checksum)
        checksum = zlib.crc32(array.reshape(-1).view(np.uint8).data, checksum)
    return checksum
