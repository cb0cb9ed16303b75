"""A bonus on a Gymnasium vector env."""

import math
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper

from agents.bonuses.base import Bonus
from agents.bonuses.shaping import Shaper
from agents.core.env_spec import EnvSpec
from agents.core.layers import autoreset_mode
from agents.core.vector_tracker import VectorTracker


class VectorBonusWrapper(VectorWrapper):
    """`BonusWrapper` for a vector env in any autoreset mode. All the envs share one bonus.

    Args:
        env: What `gym.make_vec` returns.
        bonus: A `Bonus`, or its name.
        scale: The factor on the bonus; by default its `usual_scale`.
        extrinsic_weight: The factor on the env's reward.
        frozen: While this attribute is true, the bonus learns nothing from these envs.

    Example:
        >>> envs = agents.VectorBonusWrapper(gym.make_vec("MonMDP/Empty-Full-v0", 4), "count")
        >>> _ = envs.reset()
        >>> envs.step(np.array([0, 0, 0, 1]))[1].round(2)
        array([1.  , 0.71, 0.58, 1.  ])
    """

    def __init__(
        self,
        env: VectorEnv,
        bonus: Bonus | str,
        scale: float | None = None,
        *,
        extrinsic_weight: float = 1.0,
        frozen: bool = False,
    ) -> None:
        spec = EnvSpec.of_vector(env)
        super().__init__(env)
        self._shaper = shaper = Shaper(bonus, spec, env.num_envs, scale, extrinsic_weight)
        self.bonus, self.frozen = shaper.bonus, frozen
        self._mode, self._everyone = autoreset_mode(env), np.ones(env.num_envs, bool)
        slots = np.array([tracker.slot for tracker in shaper.trackers])
        self._tracker = VectorTracker(shaper.trackers[0].spec, slots, self._mode)

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        others = dict(options or {})
        chosen = np.array(others.pop("reset_mask", self._everyone))
        observations, infos = self.env.reset(seed=seed, options=options)
        for env in np.flatnonzero(chosen).tolist():
            own_seed = seed[env] if isinstance(seed, list | tuple) else seed
            self._shaper.begin(env, new_run=own_seed is not None or bool(others))
        self._tracker.reset(observations, infos, chosen)
        nothing = np.zeros(self.num_envs)
        _, entries = self._shaper.shape(nothing, [nothing] * 3, nothing)
        return observations, infos | _masked(entries, chosen)

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        observations, rewards, terminated, truncated, infos = self.env.step(actions)
        rewards = np.array(rewards, float)
        batch, stepped, parts = self._tracker.step(
            actions, observations, rewards, terminated, truncated, infos
        )
        if len(batch) == self.num_envs:
            bonuses = self.bonus(batch, self.frozen)
        else:  # a filler step, which only resets, earns nothing
            bonuses, fillers = np.zeros(self.num_envs), (~stepped).nonzero()[0]
            bonuses[stepped] = self.bonus(batch, self.frozen) if len(batch) else ()
            rewards[fillers] = parts[:, fillers] = 0
        if math.isnan(rewards.sum()):
            rewards = np.where(np.isnan(rewards), parts.sum(axis=0), rewards)
        shaped, entries = self._shaper.shape(rewards, parts, bonuses)

        infos = infos | entries | _masks(entries, self._everyone.copy())
        if self._mode is AutoresetMode.SAME_STEP and "final_info" in infos:
            infos["final_info"] = infos["final_info"] | _masked(entries, terminated | truncated)
        return observations, shaped, terminated, truncated, infos


def _masked(entries: dict[str, np.ndarray], present: np.ndarray) -> dict[str, Any]:
    """As Gymnasium batches infos."""
    values = {key: (array.T * present).T for key, array in entries.items()}
    return values | _masks(entries, present)


def _masks(entries: dict[str, np.ndarray], present: np.ndarray) -> dict[str, np.ndarray]:
    return {f"_{key}": present for key in entries}
