"""Reading any VecEnv. It resets within the step that ends an episode."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnv, VecEnvWrapper

from agents.core.batches import Info, Observations, own_batch, put, take
from agents.core.env_spec import EnvSpec
from agents.core.layers import layers, vector_layers
from agents.core.reader import StepReader
from agents.core.rewards import RewardParts
from agents.core.transitions import Transitions
from agents.sb3.vector_adapter import VectorEnvAdapter

# What a VecEnv that was written by hand may raise, where its envs cannot be asked anything.
_NO_ANSWER = AttributeError, NotImplementedError, LookupError, TypeError


def vec_layers(venv: VecEnv) -> list[VecEnv]:
    """From the outside in. A wrapper around another library's pool is the last."""
    found = [venv]
    while isinstance(found[-1], VecEnvWrapper) and isinstance(found[-1].venv, VecEnv):
        found.append(found[-1].venv)
    return found


def vec_attribute(venv: VecEnv, name: str) -> Any:
    """An attribute of the first env, or None."""
    try:
        return venv.get_attr(name, [0])[0] if venv.has_attr(name) else None
    except _NO_ANSWER:
        return None


def has_method(venv: VecEnv, name: str) -> bool:
    base = vec_layers(venv)[-1]
    if isinstance(base, SubprocVecEnv):  # fetching a method would copy its whole env
        return base.has_attr(name)
    return (
        base.has_attr(name)
        if isinstance(base, VectorEnvAdapter)
        else callable(vec_attribute(venv, name))
    )


def _all_layers(venv: VecEnv) -> Iterator[object]:
    *outer, base = vec_layers(venv)
    yield from outer
    if isinstance(base, DummyVecEnv):
        yield from layers(base.envs[0])
    elif isinstance(base, VectorEnvAdapter):
        yield from vector_layers(base.env)


def spec_of(venv: VecEnv) -> EnvSpec:
    if not isinstance(venv, VecEnv):
        raise TypeError(
            f"expected a Stable-Baselines3 VecEnv, not {venv}. A single env takes BonusWrapper, "
            "and a Gymnasium vector env takes VectorBonusWrapper."
        )
    both = venv.observation_space, venv.action_space
    spec = EnvSpec.build(*both, lambda name: vec_attribute(venv, name), _all_layers(venv))
    base = vec_layers(venv)[-1]
    if (
        spec.is_monitored
        and isinstance(base, SubprocVecEnv)
        and any(base.env_is_wrapped(gym.RewardWrapper))
    ):
        unreadable = "a RewardWrapper in another process"
        return replace(spec, reward_change=spec.reward_change._replace(unreadable=unreadable))
    return spec


def reset_infos(base: VecEnv) -> Sequence[Info]:
    """Of the innermost VecEnv, since a wrapper's own list is never filled."""
    return vars(base).get("reset_infos") or [{} for _ in range(base.num_envs)]


def read_step(
    reader: StepReader,
    actions: np.ndarray,
    result: tuple[Observations, np.ndarray, np.ndarray, Sequence[Info]],
    base: VecEnv,
) -> tuple[Transitions, RewardParts]:
    observations, rewards, dones, infos = result
    dones = np.array(dones, bool)
    if not np.count_nonzero(dones):
        return reader.step(actions, observations, rewards, dones, dones, infos)
    reached = own_batch(reader.spec.shown_space, observations)
    truncated = np.zeros(len(dones), bool)
    for env in np.flatnonzero(dones).tolist():
        truncated[env] = infos[env].get("TimeLimit.truncated", False)
        last = infos[env].get("terminal_observation")
        # SB3 does without it, and the next episode's start would pass for something new.
        put(reached, env, take(reader.observations, env) if last is None else last)
    step = reader.step(actions, reached, rewards, dones & ~truncated, truncated, infos)
    reader.reset(observations, reset_infos(base), dones)
    return step
