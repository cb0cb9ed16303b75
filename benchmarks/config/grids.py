"""Grids of settings."""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any

from benchmarks.config.specs import AgentEntry

MAX_RUNS = 1_000_000


def args_at(entry: AgentEntry, point: Mapping[str, Any]) -> dict[str, Any]:
    args = dict(entry.args)
    for key, value in point.items():
        args = _with(args, key, value)
    return args


def words_of(point: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in point.items())


def _with(table: Any, key: str, value: Any) -> dict[str, Any]:
    """A key such as "bonus.value" reaches into a table, or into a plug-in given by name."""
    table = {"name": table} if isinstance(table, str) else dict(table)
    first, _, rest = key.partition(".")
    return table | {first: _with(table.get(first, {}), rest, value) if rest else value}


def grid_points(grid: Mapping[str, list[Any]]) -> Iterator[tuple[dict[str, Any], str]]:
    """Each combination of a grid's values, and the words that tell it from the others."""
    for name, values in grid.items():
        if not values:
            raise ValueError(f"grid.{name} must be a list of values, not {values!r}")
    refuse_too_many(math.prod(map(len, grid.values())), MAX_RUNS)
    for chosen in itertools.product(*grid.values()):
        point = dict(zip(grid, chosen, strict=True))
        yield point, f" ({words_of(point)})" if point else ""


def refuse_too_many(runs: int, room: int) -> None:
    if runs > room:
        raise ValueError(f"a sweep holds at most {MAX_RUNS:,} runs; split this one into several")
