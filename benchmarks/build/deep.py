"""PPO and DQN from Stable-Baselines3, with the plug-ins that an experiment names."""

import inspect
from collections.abc import Sequence
from functools import partial
from typing import Any

import gymnasium as gym

import agents
from agents.core import checks
from agents.core.env_spec import EnvSpec
from agents.reward_models.base import choose_reward_model
from agents.sb3 import VecBonus, with_explorer


def make_deep_agent(
    name: str,
    envs: Sequence[gym.Env],
    seed: int,
    *,
    explorer: Any = None,
    bonus: agents.Bonus | None = None,
    bonus_scale: float = 1.0,
    minigrid_bonus: bool = False,
    reward_model: bool = False,
    reward_scale: float = 1.0,
    **hyperparameters: Any,
) -> Any:
    import torch
    from stable_baselines3 import DQN, PPO
    from stable_baselines3.common.vec_env import DummyVecEnv

    algorithm: Any = {"ppo": PPO, "dqn": DQN}[name]
    own = list(inspect.signature(make_deep_agent).parameters)[3:-1]
    theirs = set(inspect.signature(algorithm).parameters) - {"policy", "env", "seed", "device"}
    for key in hyperparameters:
        checks.one_of(
            f"setting of {name}", key, ["n_envs", *own, *sorted(theirs - {"tensorboard_log"})]
        )
    torch.set_num_threads(1)  # results must not depend on the number of cores
    torch.distributions.Distribution.set_default_validate_args(False)

    spec = EnvSpec.of(envs[0])
    model = choose_reward_model(None, spec) if reward_model or spec.is_monitored else None

    def wrapped(env: gym.Env) -> gym.Env:
        if reward_model:
            env = agents.RewardModelWrapper(env, model)
        if explorer is not None and name == "ppo":
            env = agents.ExploreWrapper(env, explorer, seed, reward_model=model)
        if minigrid_bonus:
            env = _with_action_bonus(env, bonus_scale)
        if reward_scale != 1:
            env = gym.wrappers.TransformReward(env, lambda reward: reward_scale * float(reward))
        return env

    venv: Any = DummyVecEnv([partial(wrapped, env) for env in envs])
    if bonus is not None:
        venv = VecBonus(venv, bonus, bonus_scale * reward_scale)
    if explorer is not None and name == "dqn":
        algorithm = with_explorer(algorithm, explorer)

    if isinstance(hyperparameters.get("learning_rate"), list):
        first, last = hyperparameters["learning_rate"]
        hyperparameters["learning_rate"] = lambda left: last + left * (first - last)
    policy_kwargs = hyperparameters.pop("policy_kwargs", {}) | {"normalize_images": False}
    policy_kwargs["optimizer_kwargs"] = {"fused": True, "eps": 1e-5 if name == "ppo" else 1e-8}
    policy = (
        "MultiInputPolicy" if isinstance(spec.observation_space, gym.spaces.Dict) else "MlpPolicy"
    )
    return algorithm(
        policy,
        venv,
        seed=seed * len(envs),
        device="cpu",
        policy_kwargs=policy_kwargs,
        **hyperparameters,
    )


def _with_action_bonus(env: gym.Env, scale: float) -> gym.Env:
    """MiniGrid's own count bonus, which has no scale, between two changes of the reward's unit."""
    wrappers = checks.import_extra("minigrid.wrappers", "dev")
    counted = wrappers.ActionBonus(gym.wrappers.TransformReward(env, lambda r: float(r) / scale))
    return gym.wrappers.TransformReward(counted, lambda reward: scale * float(reward))
