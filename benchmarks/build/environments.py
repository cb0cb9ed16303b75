"""From an experiment's words for an env to the env."""

import copy
import itertools
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import load_env_creator

import keysdoors_gym  # noqa: F401 (registers its ids)
import monitored_mdp
from agents.core import checks, success
from agents.core.batches import Action, StepResult
from benchmarks.build.env_pool import PoolOfOne
from benchmarks.build.from_tables import from_tables
from benchmarks.build.plug_ins import live
from benchmarks.build.views import seen_through, view_of
from benchmarks.build.wrappers import resolve_wrappers, with_wrappers
from benchmarks.config.sources import ATTACHED, Attachments, Sources
from monitored_mdp.maps import read_map
from monitored_mdp.monitors import MONITORS

_OUR_PACKAGES = ("keysdoors_gym", "monitored_mdp")
_NOT_IN_A_POOL = {"map", "monitor", "from_tables", "first_instance", "wrappers"}
ALL_MONITORS = MONITORS | {"Room": monitored_mdp.RoomMonitor, "Judge": monitored_mdp.JudgeMonitor}


def expand_env(
    table: Mapping[str, Any], sources: Sources, attachments: Attachments
) -> Iterator[dict[str, Any]]:
    """An entry per id that `{a,b}` spells. A map is read in, so that workers need no file."""
    env = dict(table)
    if ("id" in env) == ("map" in env):
        raise ValueError("an env needs either an id or a map")
    if "monitor" in env:
        env["monitor"] = sources.maker(env["monitor"], attachments)
    if env.get("envpool"):
        if unusable := _NOT_IN_A_POOL & env.keys():
            raise ValueError(f"an EnvPool env takes no {min(unusable)}")
        if not isinstance(env.get("success", ""), str):
            raise ValueError("an EnvPool env takes the name of a success rule, and no function")
        yield env
        return
    if "wrappers" in env:
        env["wrappers"] = list(resolve_wrappers(env["wrappers"], sources, attachments))
    if not isinstance(env.get("id", ""), str):  # from Python: an env, or what makes one
        yield env | {"id": sources.plain(env["id"], attachments)[ATTACHED]}
        return
    if "id" in env and env["id"] not in gym.registry and _looks_like_a_file(env["id"], sources):
        env["map"] = env.pop("id")
    if "map" in env:
        if "wrappers" in env:
            raise ValueError("a map takes no wrappers, since it is scored from its tables")
        is_file = "\n" not in env["map"] and _looks_like_a_file(env["map"], sources)
        rows = read_map(sources.path(env["map"]) if is_file else env["map"])
        stem = sources.path(env["map"]).stem if is_file else "Map"
        yield env | {
            "map": "\n".join(rows) + "\n",
            "label": f"{stem}-{_short(env.get('monitor', 'Full'))}",
        }
        return
    pieces = re.split(r"\{(.*?)\}", env["id"])
    choices = [
        [c.strip() for c in piece.split(",")] if i % 2 else [piece]
        for i, piece in enumerate(pieces)
    ]
    for parts in itertools.product(*choices):
        _attach(env_id := "".join(parts), sources, attachments)
        yield env | {"id": env_id}


def _attach(env_id: str, sources: Sources, attachments: Attachments) -> None:
    """A worker may not have run the code that registered the id, so the registration travels."""
    module_name, _, name = env_id.rpartition(":")
    module = sources.module(module_name) if module_name not in ("", *_OUR_PACKAGES) else None
    if name not in gym.registry and callable(getattr(module, name, None)):
        attachments[env_id] = getattr(module, name)
        return
    if name.startswith("ALE/"):
        checks.import_extra("ale_py", "suite")
    elif name.startswith("MinAtar/") and name not in gym.registry:  # no import registers these
        checks.import_extra("minatar.gym", "suite").register_envs()
    checks.one_of("env", name, gym.registry)
    spec = gym.registry[name]
    if not name.startswith(("MonMDP/", "KeysDoors-")):
        is_named = isinstance(spec.entry_point, str)
        entry_point: Any = load_env_creator(str(spec.entry_point)) if is_named else spec.entry_point
        attachments[env_id] = replace(spec, entry_point=entry_point)


def _looks_like_a_file(name: str, sources: Sources) -> bool:
    return bool(re.search(r"\w\.[A-Za-z]{2,4}$", name)) or sources.holds(name)


def _short(name: str) -> str:
    return re.sub(r"^(.*:)?(.*<locals>\.)?(MonMDP/)?|-v0$| [0-9a-f]{16}$", "", name)


def env_label(env: Mapping[str, Any]) -> str:
    return "-".join(_short(env[key]) for key in ("id", "monitor") if key in env)


def instance_of(env: Mapping[str, Any], seed: int) -> int:
    return int(env["first_instance"] + seed // env.get("seeds_per_instance", 1))


def make_env(
    env: Mapping[str, Any], seed: int, attachments: Attachments | None = None, **more: Any
) -> gym.Env:
    attachments = attachments or {}
    args, monitor_args = (live(env.get(key, {}), attachments) for key in ("args", "monitor_args"))
    args |= more
    name = env.get("monitor", "Full")
    if name not in attachments:
        checks.one_of("monitor", name, ALL_MONITORS)
    monitor = attachments.get(name) or ALL_MONITORS[name]
    rule = live(env.get("success"), attachments)
    if "map" in env and name == "Judge":  # it has no tables, so it wraps the map's env
        made = monitor(monitored_mdp.from_map(env["map"], **args), **monitor_args)
        return _with_success(made, rule)
    if "map" in env:
        chosen: Any = name if name in MONITORS else monitor
        return _with_success(
            monitored_mdp.from_map(env["map"], chosen, **args | monitor_args), rule
        )
    if env.get("envpool"):
        return _with_success(PoolOfOne(env, seed), rule)
    if "first_instance" in env:
        args["instance"] = instance_of(env, seed)
    made = _with_success(_make(attachments.get(env["id"], env["id"]), args), rule)
    space, changes = view_of(env, made.observation_space)
    if changes:
        made = gym.wrappers.TransformObservation(made, partial(seen_through, changes), space)
    made = with_wrappers(made, env.get("wrappers", ()), attachments)
    if "monitor" in env:
        made = monitor(made, **monitor_args)
    return from_tables(made) if env.get("from_tables") else made


def _with_success(env: gym.Env, rule: str | Callable[..., bool] | None) -> gym.Env:
    if callable(rule):
        return _SuccessByFunction(env, rule)
    if rule is not None:
        success.threshold_of(rule)
        env.unwrapped.success_rule = rule  # type: ignore[attr-defined]
    return env


class _SuccessByFunction(gym.Wrapper):
    success_rule = "info"

    def __init__(self, env: gym.Env, rule: Callable[..., bool]) -> None:
        super().__init__(env)
        self._rule = rule

    def step(self, action: Action) -> StepResult:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if not success.reports_success(info):
            info = info | {"is_success": bool(self._rule(observation, reward, terminated, info))}
        return observation, reward, terminated, truncated, info


def _make(source: Any, args: dict[str, Any]) -> gym.Env:
    if isinstance(source, gym.Env):
        if args:
            raise ValueError("an env that is already made takes no arguments")
        return copy.deepcopy(source)
    try:
        if callable(source):
            limit = args.pop("max_episode_steps", None)
            made = source(**args)
            return made if limit is None else gym.wrappers.TimeLimit(made, limit)
        return gym.make(source, **args)
    except gym.error.Error as error:
        raise ValueError(str(error)) from error


def env_from_words(name: str, monitor: str | None = None, **args: Any) -> gym.Env:
    """An env from an id or a map file, as typed on the command line."""
    entry, attachments = {"id": name} | ({"monitor": monitor} if monitor else {}), Attachments()
    return make_env(
        next(expand_env(entry, Sources(Path(), None), attachments)), 0, attachments, **args
    )
