"""A bonus on a VecEnv."""

import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper, unwrap_vec_normalize
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

from agents.bonuses.base import Bonus
from agents.bonuses.shaping import Shaper
from agents.sb3.vec_envs import ending, one_of_batch, reset_infos, spec_of


class VecBonus(VecEnvWrapper):
    """`BonusWrapper` for a VecEnv. The one bonus lives in this process, and serves all workers."""

    def __init__(
        self,
        venv: VecEnv,
        bonus: Bonus,
        scale: float = 1.0,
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
        self.bonus, self.frozen = bonus, frozen

    def reset(self) -> VecEnvObs:
        base = self.unwrapped
        new_runs = [
            seed is not None or bool(o) for seed, o in zip(base._seeds, base._options, strict=True)
        ]
        observations = self.venv.reset()
        for env, info in enumerate(reset_infos(self)):
            self._shaper.reset(env, one_of_batch(observations, env), info, new_runs[env])
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions
        self.venv.step_async(actions)

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = self.venv.step_wait()
        given, transitions = rewards.tolist(), []
        for env, done in enumerate(dones.tolist()):
            observation, info = one_of_batch(observations, env), infos[env]
            reached = info["terminal_observation"] if done else observation
            tracker = self._shaper.trackers[env]
            transitions.append(
                tracker.step(self._actions[env], reached, given[env], *ending(done, info), info)
            )
            if done:
                self._shaper.reset(env, observation, reset_infos(self)[env])
        shaped = self._shaper.shape(transitions, given, infos, self.frozen)
        return observations, np.array(shaped, rewards.dtype), dones, infos
