"""From an experiment's words for an agent to the agent: ours, SB3's, or a user's own."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym

import agents
from agents.bonuses.base import as_bonus
from agents.core import checks
from agents.core.env_spec import EnvSpec
from agents.evaluation.recorder import Recorder
from agents.explorers.registry import as_explorer
from agents.registry import AGENTS, is_deep, is_tabular
from agents.reward_models.registry import as_reward_model
from benchmarks.build.environments import make_env
from benchmarks.build.plug_ins import live, make_plug_in
from benchmarks.config.sources import ROLES, Attachments, Sources
from keysdoors_gym.behaviours import BEHAVIOURS, make_behaviour

_WRAP_KEYS = ("explorer", "reward_model", "bonus", "bonus_scale")
_MAX_ENVS = 1024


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
        checks.one_of("key of wrap", key, _WRAP_KEYS)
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
        make_contender(agent, task, Recorder(env), 0, attachments)


def make_contender(
    agent: Mapping[str, Any],
    task: Mapping[str, Any],
    env: Recorder,
    seed: int,
    attachments: Attachments,
) -> Any:
    kind: Any = attachments.get(agent["name"]) or AGENTS.find(agent["name"])

    def built(table: Mapping[str, Any], has_plug_ins: bool = True) -> dict[str, Any]:
        return {
            key: make_plug_in(key, value, attachments, seed)
            if has_plug_ins and key in ROLES
            else live(value, attachments)
            for key, value in table.items()
            if key != "wrap"
        }

    is_ours = _takes_plug_ins(kind)
    args, wrap = built(agent["args"], is_ours), built(agent["args"].get("wrap", {}))
    if is_deep(kind):
        more = range(checks.whole("n_envs", args.pop("n_envs", 1), 1, _MAX_ENVS) - 1)
        others = [env.alongside(make_env(task["env"], seed, attachments)) for _ in more]
        return _deep_model(kind, [env, *others], seed, wrap, args)
    (wrapped,) = _wrapped([env], seed, **wrap)
    make: Any = (
        (lambda *given, **named: agents.make_agent(kind, *given, **named)) if is_ours else kind
    )
    return make(wrapped, seed=seed, budget=task["steps"], **args)


def _wrapped(
    envs: list[Any],
    seed: int,
    explorer: Any = None,
    reward_model: Any = None,
    bonus: Any = None,
    bonus_scale: float | None = None,
) -> list[Any]:
    """The envs in Gymnasium wrappers, which share their plug-ins."""
    spec, model = EnvSpec.of(envs[0]), None
    if reward_model or (explorer is not None and spec.is_monitored):
        model = as_reward_model(None if isinstance(reward_model, bool) else reward_model, spec)
    if explorer is not None:
        explorer = as_explorer(explorer)
        envs = [agents.ExploreWrapper(env, explorer, seed, reward_model=model) for env in envs]
    elif model is not None:
        envs = [agents.RewardModelWrapper(env, model) for env in envs]
    return envs if bonus is None else [agents.BonusWrapper(env, bonus, bonus_scale) for env in envs]


def _deep_model(
    kind: Any, envs: list[Any], seed: int, wrap: dict[str, Any], args: dict[str, Any]
) -> Any:
    import torch

    from agents.sb3.building import make_model

    torch.set_num_threads(1)  # results must not depend on the number of cores
    torch.distributions.Distribution.set_default_validate_args(False)
    model = args.pop("reward_model", None)
    if args.get("explorer") is None:
        wrap = {"reward_model": model} | wrap
    elif model:
        args["reward_model"] = as_reward_model(
            None if model is True else model, EnvSpec.of(envs[0])
        )
    envs = _wrapped(envs, seed, **wrap)
    if args.pop("minigrid_bonus", False):
        envs = [_with_action_bonus(env, args.get("bonus_scale", 1.0)) for env in envs]
    return make_model(kind, envs, seed, **args)


def _with_action_bonus(env: gym.Env, scale: float) -> gym.Env:
    """MiniGrid's own count bonus, which has no scale, between two changes of the reward's unit."""
    wrappers = checks.import_extra("minigrid.wrappers", "dev")
    counted = wrappers.ActionBonus(gym.wrappers.TransformReward(env, lambda r: float(r) / scale))
    return gym.wrappers.TransformReward(counted, lambda reward: scale * float(reward))
