"""A folder of results: one file per run, each complete in itself."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agents.core import storage

if TYPE_CHECKING:
    from benchmarks.config.experiment import Cell

_PARTS = ("labels", "task", "agent", "seed", "notes", "versions", "seconds", "summary")


class ConflictError(ValueError):
    """A folder holds results that were made with other settings."""


def _slug(label: str) -> str:
    """Safe on any file system, and different for any two labels."""
    words = re.sub(r"[^A-Za-z0-9]+", "-", label).strip("-")[:40]
    return f"{words or 'label'}-{hashlib.sha256(label.encode()).hexdigest()[:8]}"


def result_path(folder: Path, labels: Mapping[str, str], seed: int) -> Path:
    parts = (_slug(labels[level]) for level in ("study", "env", "agent"))
    return folder.joinpath("runs", *parts, f"seed-{seed}.safetensors")


def read_result(path: Path) -> dict[str, Any]:
    with storage.reading(path, "result") as tree:
        if missing := [part for part in _PARTS if part not in tree]:
            raise KeyError(missing[0])
        if path.parts[-4:] != result_path(Path(), tree["labels"], tree["seed"]).parts[-4:]:
            raise ValueError("the file holds another run than its path says")
        return tree


def require_same(
    path: Path, result: Mapping[str, Any], cell: "Cell", parts: tuple[str, ...]
) -> None:
    for part in parts:
        for difference in _differences(
            result[part], json.loads(json.dumps(getattr(cell, part))), part
        ):
            raise ConflictError(
                f"{path} was made with other settings: {difference}. "
                "Use another folder, or another label or title."
            )


def _differences(saved: Any, wanted: Any, name: str) -> Iterator[str]:
    if isinstance(saved, dict) and isinstance(wanted, dict):
        for key in saved | wanted:
            yield from _differences(saved.get(key), wanted.get(key), f"{name}.{key}")
    elif saved != wanted:
        yield f"{name} was {saved!r}, and is now {wanted!r}"


def refuse_conflicts(folder: Path, cell: "Cell") -> None:
    """An agent's runs share its settings, and all the agents on an env share the task."""
    own = result_path(folder, cell.labels, 0).parent
    for files, parts in (
        (own.glob("*.safetensors"), ("task", "agent")),
        (own.parent.glob("*/*.safetensors"), ("task",)),
    ):
        for path in files:
            try:
                require_same(path, read_result(path), cell, parts)
                break
            except storage.NewerFormatError:
                raise
            except storage.FileFormatError:
                continue


def read_cells(folder: Path, problems: list[str]) -> Iterator[list[dict[str, Any]]]:
    """The runs of one cell at a time, by seed. Files that cannot be used go in `problems`."""
    directories = sorted(path for path in Path(folder).glob("runs/*/*/*") if path.is_dir())
    if not directories:
        raise FileNotFoundError(f"{folder} holds no results; `explore-gym run --out` makes them")
    for directory in directories:
        runs: list[dict[str, Any]] = []
        for path in sorted(
            directory.glob("seed-*.safetensors"), key=lambda p: (len(p.name), p.name)
        ):
            try:
                run = read_result(path)
            except (storage.FileFormatError, OSError) as error:
                problems.append(str(error))
                continue
            if runs and any(run[part] != runs[0][part] for part in ("task", "agent")):
                problems.append(f"{path}: it was made with other settings than the runs beside it")
            else:
                runs.append(run)
        if runs:
            yield runs
