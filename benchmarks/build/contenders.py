"""From an experiment's words for an agent to the agent: ours, SB3's, or a user's own."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym

import agents
from agents.core import checks
from agents.core.env_spec import EnvSpec
from agents.evaluation.recorder import Recorder
from agents.tabular.registry import ALGORITHMS
from benchmarks.build.environments import make_env
from benchmarks.config.sources import PLUG_IN_ROLES, Sources, make_plug_in
from keysdoors_gym.behaviours import BEHAVIOURS, make_behaviour

DEEP_AGENTS = ("ppo", "dqn")


def name_of(agent: Any) -> Any:
    return f"{agent.__module__}:{agent.__qualname__}" if isinstance(agent, type) else agent


def resolve_agent(
    entry: Mapping[str, Any], measure: str, sources: Sources
) -> tuple[dict[str, Any], dict[str, Any]]:
    """An agent's settings, and what must travel with them."""
    name, args = entry["name"], dict(entry["args"])
    attachments: dict[str, Any] = {}
    if measure == "bonuses":
        checks.one_of("behaviour", name, BEHAVIOURS)
    elif isinstance(name, type) or ":" in name:
        attachments["class"] = name if isinstance(name, type) else _import_class(name, sources)
        if not callable(getattr(attachments["class"], "learn", None)):
            raise TypeError("an agent's class needs a method learn(steps)")
    else:
        checks.one_of("agent", name, [*ALGORITHMS, *DEEP_AGENTS])
        args |= {r: sources.plug_in(args[r], attachments) for r in PLUG_IN_ROLES if r in args}
    return {"name": name_of(name), "args": args}, attachments


def _import_class(name: str, sources: Sources) -> Any:
    module_name, _, class_name = name.partition(":")
    module = sources.module(module_name)
    classes = [key for key, value in vars(module).items() if isinstance(value, type)]
    checks.one_of(f"class in {module_name}", class_name, classes)
    return getattr(module, class_name)


def check_agent(
    agent: Mapping[str, Any], task: Mapping[str, Any], env: gym.Env, attachments: Mapping[str, Any]
) -> None:
    """Build once whatever is ours to build, so that bad settings stop a sweep before it starts."""
    if task["measure"] == "bonuses":
        make_behaviour(agent["name"], env)
        for bonus in task["bonuses"]:
            make_plug_in(bonus, attachments, 0).attach(EnvSpec.of(env))
    elif "class" not in attachments:
        make_contender(agent, task, Recorder(env), 0, attachments)


def make_contender(
    agent: Mapping[str, Any],
    task: Mapping[str, Any],
    env: Recorder,
    seed: int,
    attachments: Mapping[str, Any],
) -> Any:
    name, args, budget = agent["name"], dict(agent["args"]), task["steps"]
    if "class" in attachments:
        return attachments["class"](env, seed=seed, budget=budget, **args)
    args |= {
        role: make_plug_in(args[role], attachments, seed) for role in PLUG_IN_ROLES if role in args
    }
    if name in DEEP_AGENTS:
        from benchmarks.build.deep import make_deep_agent

        more = range(checks.whole("n_envs", args.pop("n_envs", 1), 1, 1024) - 1)
        envs = [env, *(env.alongside(make_env(task["env"], seed)) for _ in more)]
        return make_deep_agent(name, envs, seed, **args)
    return agents.make_agent(name, env, seed=seed, budget=budget, **args)
