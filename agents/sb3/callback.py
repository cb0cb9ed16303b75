"""Logging what exploration is doing."""

import math
from collections import deque

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback

from agents.explorers.base import no_reward_model_error


class ExplorationCallback(BaseCallback):
    """Logs under `exploration/`, and stops with an error at the first NaN reward.

    `true_return` is the mean undiscounted return of the last 100 episodes, with hidden rewards
    and without bonuses. `bonus` and `rewards_seen` are means per step since the last log. `beta`
    and `explorer_steps` appear where there is an explorer.
    """

    def __init__(self) -> None:
        super().__init__()
        self._returns: deque[float] = deque(maxlen=100)
        self._running = np.zeros(0)

    def _on_training_start(self) -> None:
        if self.locals.get("reset_num_timesteps", True) or not len(self._running):
            self._running = np.zeros(self.training_env.num_envs)

    def _on_step(self) -> bool:
        infos, rewards = self.locals["infos"], self.locals["rewards"]
        if (normaliser := self.model.get_vec_normalize_env()) is not None:
            rewards = normaliser.get_original_reward()
        for env, info in enumerate(infos):
            if math.isnan(rewards[env]) and getattr(self.model, "reward_model", None) is None:
                raise no_reward_model_error()
            if "env_reward" in info:
                self._running[env] += info["env_reward"] + info["monitor_reward"]
            else:
                self._running[env] += info.get("extrinsic_reward", rewards[env])
            if self.locals["dones"][env]:
                self._returns.append(self._running[env])
                self._running[env] = 0
            self.logger.record_mean(
                "exploration/rewards_seen", float(info.get("reward_observed", True))
            )
            self.logger.record_mean("exploration/bonus", info.get("bonus", 0.0))

        if self._returns:
            self.logger.record("exploration/true_return", sum(self._returns) / len(self._returns))
        if (explorer := getattr(self.model, "explorer", None)) is not None:
            self.logger.record("exploration/beta", explorer.beta)
            self.logger.record("exploration/explorer_steps", self.model.explorer_steps)  # type: ignore[attr-defined]
        elif "explorer_steps" in infos[0]:
            self.logger.record("exploration/beta", max(info["beta"] for info in infos))
            self.logger.record(
                "exploration/explorer_steps", sum(i["explorer_steps"] for i in infos)
            )
        return True
