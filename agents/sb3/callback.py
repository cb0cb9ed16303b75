"""Logging what exploration is doing."""

import math
from collections import deque

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback

from agents.core.rewards import PARTS, nan_reward_error, true_reward

_EPISODES = 100  # that the true return is a mean of


class ExplorationCallback(BaseCallback):
    """Logs under `exploration/`, and stops with an error at the first NaN reward.

    `true_return` is the mean undiscounted return of the last 100 episodes, with hidden rewards
    and without bonuses. `bonus` and `rewards_seen` are means per step since the last log. `beta`
    and `explorer_steps` appear where there is an explorer.

    Example:
        >>> from stable_baselines3 import A2C
        >>> model = A2C("MlpPolicy", gym.make("MonMDP/Loop-Full-v0"))
        >>> _ = model.learn(10, callback=agents.sb3.ExplorationCallback())
        >>> model.logger.name_to_value["exploration/rewards_seen"]
        1.0
    """

    def __init__(self) -> None:
        super().__init__()
        self._returns: deque[float] = deque(maxlen=_EPISODES)
        self._running = np.zeros(0)

    def _on_training_start(self) -> None:
        if self.locals.get("reset_num_timesteps", True) or not len(self._running):
            self._running = np.zeros(self.training_env.num_envs)

    def _on_step(self) -> bool:
        infos, rewards = self.locals["infos"], self.locals["rewards"]
        if (normaliser := self.model.get_vec_normalize_env()) is not None:
            rewards = normaliser.get_original_reward()
        for env, info in enumerate(infos):
            if math.isnan(rewards[env]):
                raise nan_reward_error()
            self._running[env] += sum(true_reward(rewards[env], info))
            if self.locals["dones"][env]:
                self._returns.append(self._running[env])
                self._running[env] = 0
            self.logger.record_mean(
                "exploration/rewards_seen", float(info.get("reward_observed", True))
            )
            self.logger.record_mean("exploration/bonus", info[PARTS][2] if PARTS in info else 0.0)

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
