"""Reading a VecEnv, which resets within the step that ends an episode."""

from collections.abc import Iterator, Sequence
from typing import Any

import gymnasium as gym
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper

from agents.core.env_spec import EnvSpec


def vec_layers(venv: VecEnv) -> Iterator[VecEnv]:
    while isinstance(venv, VecEnvWrapper):
        yield venv
        venv = venv.venv
    yield venv


def spec_of(venv: VecEnv, observation_space: gym.Space | None = None) -> EnvSpec:
    if not isinstance(venv, VecEnv):
        raise TypeError(
            f"expected a Stable-Baselines3 VecEnv, not {venv}. A single env takes BonusWrapper, "
            "and a Gymnasium vector env takes VectorBonusWrapper."
        )

    def look_up(name: str) -> Any:
        return venv.get_attr(name, 0)[0] if venv.has_attr(name) else None

    space = venv.observation_space if observation_space is None else observation_space
    return EnvSpec.build(space, venv.action_space, look_up)


def one_of_batch(observations: Any, env: Any) -> Any:
    if isinstance(observations, dict):
        return {name: part[env] for name, part in observations.items()}
    if isinstance(observations, tuple):
        return tuple(part[env] for part in observations)
    return observations[env]


def ending(done: bool, info: dict[str, Any]) -> tuple[bool, bool]:
    """Terminated and truncated."""
    truncated = bool(done and info.get("TimeLimit.truncated", False))
    return bool(done) and not truncated, truncated


def reset_infos(venv: VecEnv) -> Sequence[dict[str, Any]]:
    return venv.unwrapped.reset_infos  # a wrapper's own list is never filled
