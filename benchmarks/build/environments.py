"""From an experiment's words for an env to the env."""

import itertools
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym

import keysdoors_gym  # noqa: F401 (registers its ids)
import monitored_mdp
from agents.core import checks
from benchmarks.config.sources import Sources
from monitored_mdp.maps import read_map
from monitored_mdp.monitors import MONITORS


def expand_env(table: Mapping[str, Any], sources: Sources) -> Iterator[dict[str, Any]]:
    """An entry per id that `{a,b}` spells. A map is read in, so that workers need no file."""
    env = dict(table)
    if ("id" in env) == ("map" in env):
        raise ValueError("an env needs either an id or a map")
    if "id" in env and env["id"] not in gym.registry and _looks_like_a_file(env["id"], sources):
        env["map"] = env.pop("id")
    if "map" in env:
        is_file = "\n" not in env["map"] and _looks_like_a_file(env["map"], sources)
        path = sources.path(env["map"])
        rows = read_map(path if is_file else env["map"])
        label = "-".join([path.stem if is_file else "Map", env.get("monitor", "Full")])
        yield env | {"map": "\n".join(rows) + "\n", "label": label}
        return
    pieces = re.split(r"\{(.*?)\}", env["id"])
    choices = [
        [c.strip() for c in piece.split(",")] if i % 2 else [piece]
        for i, piece in enumerate(pieces)
    ]
    for parts in itertools.product(*choices):
        module, _, name = "".join(parts).rpartition(":")
        if module and module not in ("keysdoors_gym", "monitored_mdp"):
            sources.module(module)
        checks.one_of("env", name, gym.registry)
        yield env | {"id": "".join(parts)}


def _looks_like_a_file(name: str, sources: Sources) -> bool:
    return bool(re.search(r"\w\.[A-Za-z]{2,4}$", name)) or (
        len(name) < 200 and sources.path(name).is_file()
    )


def env_label(env: Mapping[str, Any]) -> str:
    name = re.sub(r"^(.*:)?(MonMDP/)?|-v0$", "", env["id"])
    return f"{name}-{env['monitor']}" if "monitor" in env else name


def make_env(env: Mapping[str, Any], seed: int, **more: Any) -> gym.Env:
    args, monitor_args = env.get("args", {}) | more, env.get("monitor_args", {})
    if "monitor" in env:
        checks.one_of("monitor", env["monitor"], MONITORS)
    if "map" in env:
        return monitored_mdp.from_map(env["map"], env.get("monitor", "Full"), **args | monitor_args)
    if "first_instance" in env:
        each = checks.whole("seeds_per_instance", env.get("seeds_per_instance", 1), 1)
        args["instance"] = env["first_instance"] + seed // each
    try:
        made = gym.make(env["id"], **args)
    except gym.error.Error as error:
        raise ValueError(str(error)) from error
    if env.get("minigrid"):
        from benchmarks.build.minigrid_view import MiniGridView

        made = MiniGridView(made)
    return MONITORS[env["monitor"]](made, **monitor_args) if "monitor" in env else made


def env_from_words(name: str, monitor: str | None = None, **args: Any) -> gym.Env:
    """An env from an id or a map file, as typed on the command line."""
    entry = {"id": name} | ({"monitor": monitor} if monitor else {})
    return make_env(next(expand_env(entry, Sources(Path(), None))), 0, **args)
