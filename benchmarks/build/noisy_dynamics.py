"""The sparse cartpole, with a disturbance that the agent can neither see nor foresee."""

import gymnasium as gym
import numpy as np

from benchmarks.build.env_pool import PoolOfOne


class NoisyCartpole(gym.ActionWrapper):
    """Normal noise is added to each action, which lies between −1 and 1."""

    def __init__(self, deviation: float = 1.0) -> None:
        super().__init__(PoolOfOne({"id": "CartpoleSwingupSparse-v1", "flatten": True}, 0))
        self.horizon = self.get_wrapper_attr("horizon")
        self._deviation = deviation

    def action(self, action: np.ndarray) -> np.ndarray:
        return np.clip(self.np_random.normal(action, self._deviation), -1, 1)
