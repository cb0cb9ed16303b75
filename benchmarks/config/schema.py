"""The keys of an experiment file, and reading one with errors that name the place."""

import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from agents.core import checks
from monitored_mdp.maps import decode

BUILT_IN = Path(__file__).parents[1] / "experiments"
VERSION = 1
_MAX_BYTES = 2**22
_NUMBER = (int, float)

STUDY = {
    "title": str,
    "description": str,
    "extends": str,
    "measure": str,
    "envs": list,
    "agents": list,
    "bonuses": list,
    "rules": list,
    "env_args": dict,
    "seeds": int,
    "first_seed": int,
    "steps": int,
    "checkpoints": int,
    "checkpoint_every": int,
    "discount": _NUMBER,
    "solved": str,
    "rollouts": int,
    "reference": str,
}
FILE = STUDY | {"version": int, "studies": list}
ENV = {
    "id": str,
    "map": str,
    "label": str,
    "args": dict,
    "grid": dict,
    "monitor": str,
    "monitor_args": dict,
    "minigrid": bool,
    "first_instance": int,
    "seeds_per_instance": int,
    "worst_reward": _NUMBER,
    "target_return": _NUMBER,
}
AGENT = {"name": str, "label": str, "args": dict, "grid": dict}
RULE = {"envs": list, "agents": list, "steps": int, "steps_factor": int, "args": dict}
_KIND_NAMES = {
    str: "text",
    int: "an integer",
    list: "a list",
    dict: "a table",
    bool: "true or false",
}


class ExperimentError(ValueError):
    """An experiment cannot run as written."""


@contextmanager
def at(place: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, OSError, ImportError, KeyError, AssertionError) as error:
        raise ExperimentError(f"{place}: {error}") from error


def checked(table: Any, keys: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise ValueError(f"expected a table, not {table!r}")
    for key, value in table.items():
        checks.one_of("key", key, keys)
        if not isinstance(value, keys[key]) or (isinstance(value, bool) and keys[key] is not bool):
            raise ValueError(
                f"{key} must be {_KIND_NAMES.get(keys[key], 'a number')}, not {value!r}"
            )
    return dict(table)


def built_in_names() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.toml"))


def locate(experiment: str | Path) -> Path:
    if experiment in built_in_names():
        return BUILT_IN / f"{experiment}.toml"
    path = Path(experiment)
    if not path.is_file():
        if path.suffix or len(path.parts) > 1:
            raise FileNotFoundError(f"{path}: there is no such experiment file")
        checks.one_of("experiment", str(experiment), built_in_names())
    return path


def read(path: Path) -> dict[str, Any]:
    if path.stat().st_size > _MAX_BYTES:
        raise ValueError(f"an experiment file holds at most {_MAX_BYTES:,} bytes; use grids")
    table = tomllib.loads(decode(path.read_bytes()).replace("\r\n", "\n").replace("\r", "\n"))
    if table.get("version", VERSION) != VERSION:
        raise ValueError(
            f"this release reads experiments of version {VERSION}, not {table['version']!r}"
        )
    return checked(table, FILE)


def studies_of(table: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Each study, over the file's top-level keys, over the built-in experiment it extends."""
    shared = {key: value for key, value in table.items() if key in STUDY}
    if "studies" in table:
        shared.pop("description", None)
    for number, own in enumerate(table.get("studies", [{}]), start=1):
        with at(f"study {number}"):
            study = _over(shared, checked(own, STUDY))
        if "extends" in study:
            checks.one_of("experiment to extend", study["extends"], built_in_names())
            base = next(studies_of(read(locate(study.pop("extends")))))
            # Published figures hold only for the experiment as published.
            study = _over(
                {k: v for k, v in base.items() if k not in ("reference", "description")}, study
            )
        yield study


def _over(base: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    spacing = {"checkpoints", "checkpoint_every"}
    replaced = spacing if spacing & own.keys() else set()
    return {key: value for key, value in base.items() if key not in replaced} | dict(own)


@cache
def built_in_rules() -> list[Any]:
    return [rule for name in built_in_names() for rule in read(locate(name)).get("rules", [])]
