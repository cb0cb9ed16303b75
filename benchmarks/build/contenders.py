"""From an experiment's words for an agent to the agent: ours, SB3's, or a user's own."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from agents.analysis.recorder import Recorder
from agents.bonuses.base import as_bonus
from agents.build import AGENTS, WRAP_KEYS, as_vector, assemble, is_deep, is_tabular, wrapped
from agents.core import checks
from agents.core.env_spec import EnvSpec
from benchmarks.build.env_pool import Pool
from benchmarks.build.environments import make_env
from benchmarks.build.plug_ins import live, make_plug_in
from benchmarks.build.pool_recorder import PoolRecorder
from benchmarks.config.sources import ROLES, Attachments, Sources
from keysdoors_gym.behaviours import BEHAVIOURS, make_behaviour
from monitored_mdp.monitors import AskMonitor

_MAX_ENVS = 1024


class Contender(NamedTuple):
    agent: Any
    env: gym.Env | gym.vector.VectorEnv  # in its wrappers; of several, the first


def _takes_plug_ins(kind: Any) -> bool:
    return is_tabular(kind) or is_deep(kind) or getattr(kind, "takes_plug_ins", False)


def resolve_agent(
    entry: Mapping[str, Any], measure: str, sources: Sources
) -> tuple[dict[str, Any], Attachments]:
    """An agent's settings, and what must travel with them."""
    attachments: Attachments = {}
    if measure == "bonuses":
        checks.one_of("behaviour", entry["name"], BEHAVIOURS)
        return dict(entry), attachments
    name, args = sources.maker(entry["name"], attachments), dict(entry["args"])
    kind = attachments.get(name) or AGENTS.find(name)
    is_ours = _takes_plug_ins(kind)
    if not (
        is_ours
        or callable(getattr(kind, "learn", None))
        or (callable(kind) and not isinstance(kind, type))
    ):
        raise TypeError("an agent's class needs a method learn(steps)")
    if hasattr(kind, "learn") and not isinstance(kind, type):
        raise TypeError(
            "each run makes its own agent, so give its class or a function that makes it"
        )

    def resolved(table: Mapping[str, Any], has_plug_ins: bool) -> dict[str, Any]:
        return {
            key: sources.plug_in(key, value, attachments)
            if has_plug_ins and key in ROLES
            else sources.plain(value, attachments, key if is_ours else "")
            for key, value in table.items()
        }

    wrap = args.pop("wrap", {})
    for key in wrap:
        checks.one_of("key of wrap", key, WRAP_KEYS)
    wrapped = {"wrap": resolved(wrap, True)} if wrap else {}
    return {"name": name, "args": resolved(args, is_ours) | wrapped}, attachments


def check_agent(
    agent: Mapping[str, Any], task: Mapping[str, Any], env: gym.Env, attachments: Attachments
) -> None:
    """Build once whatever is ours to build, so that bad settings stop a sweep before it starts."""
    if task["measure"] == "bonuses":
        make_behaviour(agent["name"], env)
        for bonus in task["bonuses"]:
            as_bonus(make_plug_in("bonus", bonus, attachments, 0)).attach(EnvSpec.of(env))
    elif agent["name"] not in attachments or is_deep(attachments[agent["name"]]):
        make_contender(agent, task, recorded_envs(agent, task, 0, attachments, env), 0, attachments)


def recorded_envs(
    agent: Mapping[str, Any],
    task: Mapping[str, Any],
    seed: int,
    attachments: Attachments,
    first: gym.Env | None = None,
) -> list[Recorder] | PoolRecorder:
    """The envs of one run, which share a record. `first` is one that is already made."""
    n_envs = checks.whole("n_envs", agent["args"].get("n_envs", 1), 1, _MAX_ENVS)
    kind = attachments.get(agent["name"]) or AGENTS.find(agent["name"])
    takes_a_pool = (is_deep(kind) or "n_envs" in agent["args"]) and "wrap" not in agent["args"]
    if task["env"].get("envpool") and takes_a_pool:
        return PoolRecorder(Pool(task["env"], n_envs, seed * n_envs), task["discount"])
    leader = Recorder(first or make_env(task["env"], seed, attachments), task["discount"])
    others = (make_env(task["env"], seed, attachments) for _ in range(n_envs - 1))
    return [leader, *(Recorder(env, record=leader.record) for env in others)]


def make_contender(
    agent: Mapping[str, Any],
    task: Mapping[str, Any],
    envs: list[Recorder] | PoolRecorder,
    seed: int,
    attachments: Attachments,
) -> Contender:
    kind: Any = attachments.get(agent["name"]) or AGENTS.find(agent["name"])

    def built(table: Mapping[str, Any], has_plug_ins: bool = True) -> dict[str, Any]:
        return {
            key: make_plug_in(key, value, attachments, seed)
            if has_plug_ins and key in ROLES
            else live(value, attachments)
            for key, value in table.items()
            if key not in ("wrap", "n_envs")
        }

    is_ours = _takes_plug_ins(kind)
    args, wrap = built(agent["args"], is_ours), built(agent["args"].get("wrap", {}))
    inner: Any = envs
    if noise := wrap.get("query", {}).pop("noise", 0):
        if "judge" in wrap["query"]:
            raise ValueError("a query's noise is added to the env's rewards, so it takes no judge")
        rng, noise = np.random.default_rng([seed, 9]), checks.number("noise", noise, 0)
        inner = [
            gym.wrappers.TransformReward(e, lambda r: rng.normal(float(r), noise)) for e in inner
        ]
    if "query" in wrap and "judge" not in wrap["query"] and not EnvSpec.of(inner[0]).is_monitored:
        inner = [AskMonitor(env, cost=0) for env in inner]
    singles_or_vector: Any = wrapped(inner, seed, **wrap)
    if is_deep(kind):
        import torch

        torch.set_num_threads(1)  # results must not depend on the number of cores
        torch.distributions.Distribution.set_default_validate_args(False)
        if args.pop("minigrid_bonus", False):
            scale = args.pop("bonus_scale", 1.0)
            singles_or_vector = [_with_action_bonus(env, scale) for env in singles_or_vector]
    env = singles_or_vector[0] if isinstance(singles_or_vector, list) else singles_or_vector
    if is_ours:
        made = assemble(kind, singles_or_vector, seed, task["steps"], args)
        return Contender(made, env)
    if "n_envs" in agent["args"]:
        env = as_vector(singles_or_vector)
        env.reset(seed=seed * env.num_envs)
    return Contender(kind(env, seed=seed, budget=task["steps"], **args), env)


def _with_action_bonus(env: gym.Env, scale: float) -> gym.Env:
    """MiniGrid's own count bonus, which has no scale, between two changes of the reward's unit."""
    wrappers = checks.import_extra("minigrid.wrappers", "dev")
    counted = wrappers.ActionBonus(gym.wrappers.TransformReward(env, lambda r: float(r) / scale))
    return gym.wrappers.TransformReward(counted, lambda reward: scale * float(reward))
