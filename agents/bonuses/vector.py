"""A bonus on a Gymnasium vector env."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import iterate

from agents.bonuses.base import Bonus
from agents.bonuses.shaping import Shaper
from agents.core.env_spec import EnvSpec


class VectorBonusWrapper(VectorWrapper):
    """`BonusWrapper` for a vector env in any autoreset mode. All the envs share one bonus."""

    def __init__(
        self,
        env: VectorEnv,
        bonus: Bonus,
        scale: float = 1.0,
        *,
        extrinsic_weight: float = 1.0,
        frozen: bool = False,
    ) -> None:
        super().__init__(env)
        spec = EnvSpec.build(
            env.single_observation_space, env.single_action_space, partial(vector_attribute, env)
        )
        self._shaper = Shaper(bonus, spec, env.num_envs, scale, extrinsic_weight)
        self.bonus, self.frozen = bonus, frozen
        self._mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._ended = np.zeros(env.num_envs, bool)

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        others = dict(options or {})
        mask = np.asarray(others.pop("reset_mask", np.ones(self.num_envs, bool)))
        observations, infos = self.env.reset(seed=seed, options=options)
        for env, observation in enumerate(iterate(self.observation_space, observations)):
            if mask[env]:
                new_run = seed is not None or bool(others)
                self._shaper.reset(env, observation, info_of(infos, env), new_run)
                self._ended[env] = False
        return observations, infos

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        observations, rewards, terminated, truncated, infos = self.env.step(actions)
        ended = terminated | truncated
        stepped, transitions, step_infos = [], [], []
        each = zip(
            iterate(self.action_space, actions),
            iterate(self.observation_space, observations),
            strict=True,
        )
        for env, (action, observation) in enumerate(each):
            info = info_of(infos, env)
            if self._mode is AutoresetMode.NEXT_STEP and self._ended[env]:
                self._shaper.reset(env, observation, info)  # a filler step, which earns nothing
                continue
            was_reset = self._mode is AutoresetMode.SAME_STEP and ended[env]
            reached = infos["final_obs"][env] if was_reset else observation
            step_infos.append(info_of(infos["final_info"], env) if was_reset else info)
            ends = terminated[env], truncated[env]
            tracker = self._shaper.trackers[env]
            transitions.append(tracker.step(action, reached, rewards[env], *ends, step_infos[-1]))
            stepped.append(env)
            if was_reset:
                self._shaper.reset(env, observation, info)
        self._ended = ended

        shaped, infos = np.zeros(self.num_envs), dict(infos)
        if stepped:
            shaped[stepped] = self._shaper.shape(
                transitions, rewards[stepped], step_infos, self.frozen
            )
        for key in ("extrinsic_reward", "bonus"):
            infos[key], infos[f"_{key}"] = np.zeros(self.num_envs), np.ones(self.num_envs, bool)
            infos[key][stepped] = [info[key] for info in step_infos]
            if "final_info" in infos:
                infos["final_info"] = infos["final_info"] | {
                    key: infos[key] * ended,
                    f"_{key}": ended,
                }
        return observations, shaped, terminated, truncated, infos


def info_of(infos: Mapping[str, Any], env: int) -> dict[str, Any]:
    """One env's part of a vector env's infos."""
    return {
        key: info_of(values, env) if isinstance(values, dict) else values[env]
        for key, values in infos.items()
        if f"_{key}" in infos and infos[f"_{key}"][env]
    }


def vector_attribute(env: VectorEnv, name: str) -> Any:
    """An attribute of the first env, or None."""
    base: Any = env.unwrapped
    if not hasattr(base, "call"):
        return getattr(base, name, None)
    # Asking a worker for an attribute that it lacks would kill it.
    is_there = base.call("has_wrapper_attr", name)[0]
    return base.call("get_wrapper_attr", name)[0] if is_there else None
