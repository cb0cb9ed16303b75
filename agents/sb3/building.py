"""A model of any Stable-Baselines3 or sb3-contrib algorithm, with plug-ins, from plain settings."""

import inspect
from collections.abc import Sequence
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import stable_baselines3
import torch
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import DummyVecEnv

from agents.bonuses.base import as_bonus, scale_of
from agents.core import checks
from agents.sb3.explorer import with_explorer
from agents.sb3.vec_bonus import VecBonus

# Settings that take a class, and where a bare name such as "ReLU" is looked up.
_CLASSES = {
    "activation_fn": (torch.nn, torch.nn.Module),
    "optimizer_class": (torch.optim, torch.optim.Optimizer),
    "replay_buffer_class": (stable_baselines3, stable_baselines3.common.buffers.BaseBuffer),
}
_SCHEDULES = ("learning_rate", "clip_range", "clip_range_vf")
_ADAM_EPSILONS = {"PPO": 1e-5, "DQN": 1e-8}  # SB3's own, for the algorithms given a fused Adam


def make_model(
    algorithm: Any,
    envs: Sequence[gym.Env],
    seed: int,
    *,
    explorer: Any = None,
    reward_model: Any = None,
    bonus: Any = None,
    bonus_scale: float | None = None,
    reward_scale: float = 1.0,
    policy: Any = None,
    **arguments: Any,
) -> Any:
    own = list(inspect.signature(make_model).parameters)[3:-1]
    theirs = inspect.signature(algorithm.__init__).parameters
    if not any(one.kind is one.VAR_KEYWORD for one in theirs.values()):
        valid = [*own, *sorted(theirs.keys() - {"self", "env", "seed", "policy"})]
        for name in arguments:
            checks.one_of(f"setting of {algorithm.__name__}", name, valid)

    if checks.number("reward_scale", reward_scale) != 1:
        envs = [gym.wrappers.TransformReward(env, partial(_times, reward_scale)) for env in envs]
    venv: Any = DummyVecEnv([partial(lambda env: env, env) for env in envs])
    if bonus is not None:
        bonus = as_bonus(bonus)
        venv = VecBonus(venv, bonus, scale_of(bonus, bonus_scale, "bonus_scale") * reward_scale)

    arguments = _as_sb3_takes_them(arguments, venv.action_space)
    of_policy = _as_sb3_takes_them(arguments.get("policy_kwargs") or {}, venv.action_space)
    if policy is None:
        is_dict = isinstance(venv.observation_space, gym.spaces.Dict)
        kinds = [
            name
            for name in algorithm.policy_aliases
            if name.startswith("MultiInput" if is_dict else "Mlp")
        ]
        policy = next(iter(kinds), "MlpPolicy")
        takes = inspect.signature(algorithm.policy_aliases[policy]).parameters
        if "normalize_images" in takes and not is_dict:  # in a Dict, it would get convolutions
            of_policy.setdefault("normalize_images", False)  # small grids of bytes are not pictures
    if algorithm.__name__ in _ADAM_EPSILONS and "optimizer_class" not in of_policy:
        of_policy.setdefault(
            "optimizer_kwargs", {"fused": True, "eps": _ADAM_EPSILONS[algorithm.__name__]}
        )
    if explorer is not None:
        algorithm = with_explorer(algorithm, explorer, reward_model)
    arguments = {"device": "cpu"} | arguments | {"policy_kwargs": of_policy}
    return algorithm(policy, venv, seed=seed * len(envs), **arguments)


def _times(scale: float, reward: Any) -> float:
    return scale * float(reward)


def _as_sb3_takes_them(arguments: dict[str, Any], actions: gym.Space) -> dict[str, Any]:
    converted = dict(arguments)
    for name, value in arguments.items():
        if name in _CLASSES and isinstance(value, str):
            home, base = _CLASSES[name]
            kinds = {
                n: k for n, k in vars(home).items() if isinstance(k, type) and issubclass(k, base)
            }
            checks.one_of(f"value of {name}", value, kinds)
            converted[name] = kinds[value]
        elif name in _SCHEDULES and isinstance(value, list | tuple):
            converted[name] = LinearSchedule(value[0], value[1], end_fraction=1.0)
        elif name == "train_freq" and isinstance(value, list):
            converted[name] = tuple(value)
        elif name == "action_noise" and isinstance(value, int | float):
            converted[name] = NormalActionNoise(
                np.zeros(actions.shape or ()), np.full(actions.shape or (), value)
            )
    return converted
