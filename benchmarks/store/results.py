"""A folder of results: one file per run, each complete in itself."""

import hashlib
import itertools
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import filelock

from agents.io import storage
from benchmarks.config.cell import Cell
from benchmarks.config.migrations import agent_from_version_1

_PARTS = ("labels", "task", "agent", "seed", "notes", "versions", "seconds", "summary")
_FAILED = ".failed"
_LEVELS = "study", "env", "agent"


class ConflictError(ValueError):
    """A folder holds results that were made with other settings."""


def _from_version_1(tree: dict[str, Any]) -> dict[str, Any]:
    """It knew one tolerance, and did not record the user's code."""
    if tree["task"].get("solved") == "return":
        tree["task"]["tolerance"] = "published"
    return tree | {"agent": agent_from_version_1(tree["agent"]), "code": {}}


FORMAT = storage.Format("result", _from_version_1)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The operating system holds the lock, and lets go of it however the sweep ends."""
    (folder / "runs").mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / "runs" / ".lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise ConflictError(
            f"another sweep is writing {folder}; wait for it to end, or use another folder"
        ) from None
    try:
        yield
    finally:
        lock.release()


def write(path: Path, name: str, answer: Mapping[str, Any] | str) -> str | None:
    """Store a result, or why there is none, so that a report can say so. Returns any failure."""
    if not isinstance(answer, str):
        try:
            storage.write(path, FORMAT, answer)
            path.with_suffix(_FAILED).unlink(missing_ok=True)
            return None
        except OSError as error:
            answer = str(error)
    with suppress(OSError):
        storage.write_atomically(path.with_suffix(_FAILED), f"{name}\n{answer}".encode())
    return f"{name}: {answer}"


def _slug(label: str) -> str:
    """Safe on any file system, and different for any two labels."""
    words = re.sub(r"[^A-Za-z0-9]+", "-", label).strip("-")[:40]
    return f"{words or 'label'}-{hashlib.sha256(label.encode()).hexdigest()[:8]}"


def result_path(folder: Path, labels: Mapping[str, str], seed: int) -> Path:
    parts = (_slug(labels[level]) for level in _LEVELS)
    return folder.joinpath("runs", *parts, f"seed-{seed}.safetensors")


def read_result(path: Path) -> dict[str, Any]:
    with storage.reading(path, FORMAT) as tree:
        if missing := [part for part in _PARTS if part not in tree]:
            raise KeyError(missing[0])
        if path.parts[-4:] != result_path(Path(), tree["labels"], tree["seed"]).parts[-4:]:
            raise ValueError("the file holds another run than its path says")
        return tree


def require_same(path: Path, result: Mapping[str, Any], cell: Cell, parts: tuple[str, ...]) -> None:
    for part in parts:
        for difference in _differences(_as_json(result[part]), _as_json(getattr(cell, part)), part):
            raise ConflictError(
                f"{path} was made with other settings: {difference}. "
                "Use another folder, or another label or title."
            )
        if result["code"].get(part, cell.code[part]) != cell.code[part]:
            raise ConflictError(
                f"{path} was made before your code for this {part} was changed. Use another "
                "folder, or another label or title, or delete the old runs."
            )


def _as_json(settings: Any) -> Any:
    return json.loads(json.dumps(settings))


def _differences(saved: Any, wanted: Any, name: str) -> Iterator[str]:
    if isinstance(saved, dict) and isinstance(wanted, dict):
        for key in saved | wanted:
            yield from _differences(saved.get(key), wanted.get(key), f"{name}.{key}")
    elif saved != wanted:
        yield f"{name} was {saved!r}, and is now {wanted!r}"


def refuse_conflicts(folder: Path, cell: Cell) -> None:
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
    tasks: dict[Path, Any] = {}  # of each env, since a table sets its agents side by side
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
            task = tasks.setdefault(directory.parent, _as_json(run["task"]))
            if _as_json(run["task"]) != task or (runs and _were_made_apart(runs[0], run)):
                problems.append(
                    f"{path}: it was made with other settings or code than those beside it"
                )
            else:
                runs.append(run)
        problems += _absences(directory, runs)
        if runs:
            yield runs


def _were_made_apart(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    is_other_code = one["code"] and other["code"] and one["code"] != other["code"]
    return bool(is_other_code) or _as_json(one["agent"]) != _as_json(other["agent"])


def _absences(directory: Path, runs: list[dict[str, Any]]) -> Iterator[str]:
    for failure in _failures_in(directory):
        yield f"{' / '.join(failure.labels.values())}, seed {failure.seed} failed: {failure.cause}"
    planned = {seed for run in runs for seed in range(*run["notes"].get("seeds", [0]))}
    tried = {path.stem for path in directory.iterdir()}
    if missing := sum(f"seed-{seed}" not in tried for seed in planned):
        name = " / ".join(runs[0]["labels"].values())
        yield f"{name}: {missing} of {len(planned)} runs are not done"


class Failure(NamedTuple):
    labels: dict[str, str]
    seed: int
    cause: str  # the last line of its traceback


def read_failures(folder: Path) -> list[Failure]:
    return [one for path in sorted(Path(folder).glob("runs/*/*/*")) for one in _failures_in(path)]


def _failures_in(directory: Path) -> Iterator[Failure]:
    for path in sorted(directory.glob(f"seed-*{_FAILED}")):
        seed = int(path.stem.removeprefix("seed-"))
        text = path.read_text(encoding="utf-8", errors="replace")
        name, _, cause = text.partition(f", seed {seed}\n")
        yield Failure(_labels_in(name, directory), seed, cause.strip().rpartition("\n")[2])


def _labels_in(name: str, directory: Path) -> dict[str, str]:
    """A label may itself hold " / ", so the name is split wherever gives this directory."""
    words = name.split(" / ")
    for first, second in itertools.combinations(range(1, len(words)), 2):
        labels = [" / ".join(part) for part in (words[:first], words[first:second], words[second:])]
        if tuple(map(_slug, labels)) == directory.parts[-3:]:
            return dict(zip(_LEVELS, labels, strict=True))
    return dict(zip(_LEVELS, directory.parts[-3:], strict=True))
