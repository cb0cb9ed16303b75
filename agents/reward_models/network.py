"""A reward model for observations that do not repeat."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from agents.core import checks, storage
from agents.core.observations import as_vectors, require_arrays
from agents.networks.mlp import MAX_WIDTH, Mlp
from agents.networks.moments import RunningMoments
from agents.reward_models.base import Pairs, RewardModel
from agents.reward_models.endings import Endings

_BATCH_SIZE = 32


class NetworkRewardModel(RewardModel):
    """A small NumPy network, fitted to the rewards seen. Its estimates stay within their range.

    Rewards that end an episode are rare and often large, so they are kept apart: each counts as the
    nearest one seen, and none can leak to a step that an agent could repeat.

    Args:
        unseen_value: For an action whose reward was never seen. By default the lowest reward
            seen, and at most 0.
        hidden: The width of its one hidden layer.
        learning_rate: Adam's. It takes a step for each reward seen.
        memory: How many of the latest rewards it is fitted to.
        seed: Fixes its first weights and its batches.

    Example:
        >>> env = monitored_mdp.AskMonitor(gym.make("CartPole-v1"), cost=0)
        >>> env = agents.RewardModelWrapper(env, agents.NetworkRewardModel())
        >>> _ = env.reset()
        >>> [env.step(asks)[1] for asks in (0, 1, 0)]
        [0.0, 1.0, 1.0]
    """

    def __init__(
        self,
        unseen_value: float | None = None,
        *,
        hidden: int = 64,
        learning_rate: float = 3e-3,
        memory: int = 10_000,
        seed: int = 0,
    ) -> None:
        super().__init__(unseen_value)
        self._hidden = checks.whole("hidden", hidden, 1, MAX_WIDTH)
        self._learning_rate = checks.number("learning_rate", learning_rate, 0)
        self._memory = checks.whole("memory", memory, 1)
        self._rng = np.random.default_rng(checks.whole("seed", seed))

    def setup(self) -> None:
        self.layout.require_discrete_or_box_actions("NetworkRewardModel")
        self._space = self.layout.env_observation_space
        require_arrays(self._space, "NetworkRewardModel")
        size, env_actions = spaces.flatdim(self._space), self.layout.factors.env_actions
        if not env_actions:  # a Box action joins the inputs, and there is one output
            size, env_actions = size + self.layout.env_action_size, 1
        self._endings = Endings(size)
        checks.fits_in_memory(
            "the reward network's memory", 4.0 * size * self._memory, "Lower memory=."
        )
        self._network = Mlp(size, self._hidden, env_actions, self._rng)
        self._inputs, self._rewards = RunningMoments(size), RunningMoments(1)
        self._arrays: dict[str, np.ndarray] = {
            "inputs": np.zeros((self._memory, size), np.float32),
            "actions": np.zeros(self._memory, np.int64),
            "rewards": np.zeros((self._memory, 1)),
            "seen": np.zeros(env_actions, np.int64),
            "range": np.zeros(2),
        }

    def learn(self, pairs: Pairs, rewards: np.ndarray) -> None:
        each = zip(*self._read(pairs), rewards, pairs.final, strict=True)
        for vector, action, reward, is_final in each:
            if is_final:
                self._endings.add(vector, action, reward)
            elif (held := self._remember(vector, action, reward)) and self._varies:
                self._fit(held)

    @property
    def _varies(self) -> bool:
        return bool(np.ptp(self._arrays["range"]))

    def _read(self, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
        """The network's inputs, and which output each pair is about."""
        vectors = as_vectors(self._space, pairs.observations)
        if self.layout.n_actions:
            return vectors, pairs.actions
        return np.hstack([vectors, pairs.actions], dtype=np.float32), np.zeros(
            len(vectors), np.int64
        )

    def _remember(self, vector: np.ndarray, action: int, reward: float) -> int:
        """Returns how many examples the memory now holds."""
        inputs, actions, rewards, seen, limits = self._arrays.values()
        earlier = int(seen.sum())
        row = earlier % self._memory
        inputs[row], actions[row], rewards[row] = vector, action, reward
        seen[action] += 1
        limits[:] = (min(limits[0], reward), max(limits[1], reward)) if earlier else reward
        self._inputs.add(inputs[row : row + 1])
        self._rewards.add(rewards[row : row + 1])
        return min(earlier + 1, self._memory)

    def _fit(self, held: int) -> None:
        inputs, actions, rewards, seen, _ = self._arrays.values()
        batch = self._rng.integers(held, size=_BATCH_SIZE)
        targets = (rewards[batch] - self._rewards.mean) / self._rewards.std
        taken = actions[batch, None] == np.arange(len(seen))
        self._network.fit(
            self._inputs.standardise(inputs[batch]), targets, self._learning_rate, taken
        )

    def estimate(self, pairs: Pairs) -> np.ndarray:
        (vectors, actions), limits = self._read(pairs), self._arrays["range"]
        rewards = np.full(len(vectors), limits[0])
        if self._varies:
            outputs = self._network(self._inputs.standardise(vectors))[
                np.arange(len(vectors)), actions
            ]
            rewards = np.clip(outputs * self._rewards.std + self._rewards.mean, *limits)
        rewards[self._arrays["seen"][actions] == 0] = self.cautious_value
        for row in np.flatnonzero(pairs.final):
            rewards[row] = self._endings.nearest(vectors[row], actions[row], otherwise=rewards[row])
        return rewards

    def state_dict(self) -> dict[str, Any]:
        return {
            "arrays": self._arrays,
            "endings": self._endings.state_dict(),
            "network": self._network.state_dict(),
            "moments": [self._inputs.sums, self._rewards.sums],
            "random": self._rng.bit_generator.state,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        for name, own in self._arrays.items():
            own[:] = storage.same_shape(name, state["arrays"][name], own)
        if "endings" in state:  # version 1 kept them among the others
            self._endings.load_state_dict(state["endings"])
        self._network.load_state_dict(state["network"])
        for moments, sums in zip((self._inputs, self._rewards), state["moments"], strict=True):
            moments.load(sums)
        self._rng.bit_generator.state = state["random"]
