"""A reward model for discrete states."""

import numpy as np

from agents.core import checks
from agents.rewards.base import Pairs, RewardModel

_BYTES_PER_PAIR = 16


class TableRewardModel(RewardModel):
    """The mean reward seen for each env state and action (Parisi et al., AAMAS 2024).

    Args:
        unseen_value: For a reward never seen. By default the lowest seen, and at most 0.

    Example:
        >>> model = agents.TableRewardModel(unseen_value=-1)
        >>> env = agents.RewardModelWrapper(gym.make("MonMDP/Empty-Ask-v0"), model)
        >>> _ = env.reset()
        >>> [env.step(asks)[1] for asks in (0, 1, 0)]
        [-1.0, -0.2, 0.0]
    """

    saved_fields = {"means": "means", "counts": "counts"}

    keeps_seen_rewards = False
    reads_observations = False

    def setup(self) -> None:
        self.layout.require_discrete_actions("TableRewardModel")
        if not self.layout.n_states:
            raise TypeError("TableRewardModel needs discrete states; use NetworkRewardModel")
        shape = self.layout.factors.env_states, self.layout.factors.env_actions
        size = _BYTES_PER_PAIR * shape[0] * shape[1]
        checks.fits_in_memory("the reward table", size, "Use NetworkRewardModel.")
        self.means, self.counts = np.zeros(shape), np.zeros(shape, np.int64)

    def learn(self, pairs: Pairs, rewards: np.ndarray) -> None:
        each = zip(pairs.states.tolist(), pairs.actions.tolist(), rewards.tolist(), strict=True)
        for state, action, reward in each:
            self.counts[state, action] += 1
            self.means[state, action] += (reward - self.means[state, action]) / self.counts[
                state, action
            ]

    def estimate(self, pairs: Pairs) -> np.ndarray:
        at = pairs.states, pairs.actions
        return np.where(self.counts[at] > 0, self.means[at], self.cautious_value)
