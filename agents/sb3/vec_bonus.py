"""A bonus on a VecEnv."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper, unwrap_vec_normalize
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvObs, VecEnvStepReturn

from agents.bonuses.base import Bonus
from agents.bonuses.shaping import Shaper, add_entries, no_entries
from agents.core import seeds
from agents.sb3.vec_envs import has_method, read_step, reset_infos, spec_of, vec_layers


class VecBonus(VecEnvWrapper):
    """`BonusWrapper` for a VecEnv. The one bonus lives in this process, and serves all workers.

    Args:
        venv: A Stable-Baselines3 VecEnv, inside any VecNormalize.
        bonus: A `Bonus`, or its name.
        scale: The factor on the bonus; by default it is automatic.
        extrinsic_weight: The factor on the env's reward.
        frozen: While this attribute is true, the bonus learns nothing from these envs.

    Example:
        >>> from stable_baselines3.common.env_util import make_vec_env
        >>> venv = agents.sb3.VecBonus(make_vec_env("FrozenLake-v1", 2), "count", scale=0.5)
        >>> _ = venv.reset()
        >>> venv.step(np.array([0, 1]))[1]
        array([0.5, 0.5], dtype=float32)
    """

    states_reward_parts = True

    def __init__(
        self,
        venv: VecEnv,
        bonus: Bonus | str,
        scale: float | None = None,
        *,
        extrinsic_weight: float = 1.0,
        frozen: bool = False,
    ) -> None:
        spec = spec_of(venv)
        if unwrap_vec_normalize(venv) is not None:
            raise ValueError(
                "a bonus added outside VecNormalize never reaches a replay buffer; "
                "use VecNormalize(VecBonus(venv, bonus))"
            )
        super().__init__(venv)
        self._shaper = Shaper(bonus, spec, venv.num_envs, scale, extrinsic_weight)
        self.bonus = self._shaper.bonus
        self.run_log = self._shaper.log
        self.frozen = frozen
        self._base = vec_layers(venv)[-1]
        self._is_new_run = False
        self._seed: int | None = None

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        self._is_new_run, self._seed = True, seed
        return self.venv.seed(seed)

    def set_options(self, options: list[dict] | dict | None = None) -> None:
        self._is_new_run |= bool(options)
        self.venv.set_options(options)

    def reset(self) -> VecEnvObs:
        # The envs may have been seeded beneath this wrapper, as by make_vec_env.
        seed = seeds.of_reset(getattr(self._base, "_seeds", None))
        observations = self.venv.reset()
        self._shaper.begin(np.ones(self.num_envs, bool), self._is_new_run)
        if not self.frozen:
            self.bonus.follow_seed(self._seed if seed is None else seed)
        self._is_new_run = False
        self._shaper.reader.reset(observations, infos := reset_infos(self._base))
        for info in infos:
            info.update(no_entries())
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions
        self.venv.step_async(actions)

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = result = self.venv.step_wait()
        transitions, parts = read_step(self._shaper.reader, self._actions, result, self._base)
        shaped, entries = self._shaper.shape(transitions, parts, rewards, self.frozen)
        infos = list(map(dict, infos))  # a VecEnv written by hand may give the same one again
        add_entries(infos, entries)
        return (
            observations,
            shaped.astype(np.promote_types(rewards.dtype, np.float32)),
            dones,
            infos,
        )

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        if attr_name == "frozen":
            if len(list(self._get_indices(indices))) < self.num_envs:
                raise ValueError("VecBonus has one bonus for all its envs, so freeze them all")
            self.frozen = value
        self.venv.set_attr(attr_name, value, indices)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        if attr_name == "frozen":
            return [self.frozen for _ in self._get_indices(indices)]
        return self.venv.get_attr(attr_name, indices)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        answers = self.venv.env_method(method_name, *args, indices=indices, **kwargs)
        if method_name == "compute_reward":
            is_stacked = any(isinstance(layer, VecBonus) for layer in vec_layers(self.venv))
            is_stacked |= has_method(self.venv, "export_plug_ins")
            return [self._shaper.relabelled(rewards, args[-1], is_stacked) for rewards in answers]
        return answers
