"""Reading a VecEnv, which resets within the step that ends an episode."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecEnvWrapper

from agents.core.batches import take
from agents.core.env_spec import EnvSpec
from agents.core.rewards import expected_line
from agents.core.tracker import Tracker
from agents.core.transitions import Transition


def vec_layers(venv: VecEnv) -> Iterator[VecEnv]:
    while isinstance(venv, VecEnvWrapper):
        yield venv
        venv = venv.venv
    yield venv


def spec_of(venv: VecEnv) -> EnvSpec:
    if not isinstance(venv, VecEnv):
        raise TypeError(
            f"expected a Stable-Baselines3 VecEnv, not {venv}. A single env takes BonusWrapper, "
            "and a Gymnasium vector env takes VectorBonusWrapper."
        )

    def look_up(name: str) -> Any:
        return venv.get_attr(name, 0)[0] if venv.has_attr(name) else None

    spec, base = EnvSpec.build(venv.observation_space, venv.action_space, look_up), venv.unwrapped
    if spec.is_monitored and isinstance(base, DummyVecEnv):
        return replace(spec, reward_line=expected_line(base.envs[0]))
    return spec


def reset_infos(venv: VecEnv) -> Sequence[dict[str, Any]]:
    return venv.unwrapped.reset_infos  # a wrapper's own list is never filled


def read_steps(
    trackers: list[Tracker], actions: Any, result: Any, venv: VecEnv
) -> list[Transition]:
    """A transition for each env, from what `step` returned. The trackers keep up."""
    observations, rewards, dones, infos = result
    steps = []
    each = zip(trackers, np.asarray(rewards).tolist(), dones.tolist(), infos, strict=True)
    for env, (tracker, reward, done, info) in enumerate(each):
        observation = take(observations, env)
        truncated = done and info.get("TimeLimit.truncated", False)
        reached = info["terminal_observation"] if done else observation
        steps.append(
            tracker.step(actions[env], reached, reward, done and not truncated, truncated, info)
        )
        if done:
            tracker.reset(observation, reset_infos(venv)[env])
    return steps
