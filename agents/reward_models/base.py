"""Estimates of the env rewards that were not seen."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from agents.core import checks, storage
from agents.core.env_spec import EnvSpec
from agents.core.observations import as_vector, require_arrays
from agents.core.plugin import PlugIn, Transition
from agents.networks.mlp import Mlp, RunningMoments
from agents.tabular.core import add_to_mean


class RewardModel(PlugIn):
    """Learns the env's reward for an env state and env action, whatever the monitor did."""

    def __init__(self, unseen_value: float | None) -> None:
        self._unseen = None if unseen_value is None else checks.number("unseen_value", unseen_value)
        self._lowest = 0.0

    @property
    def cautious_value(self) -> float:
        return self._lowest if self._unseen is None else self._unseen

    def update(self, transitions: Sequence[Transition]) -> None:
        for step in transitions:
            if step.observed:
                self._lowest = min(self._lowest, step.reward)
                self.learn(step, step.action // self.layout.factors.monitor_actions)

    def learn(self, step: Transition, env_action: int) -> None:
        raise NotImplementedError

    def estimate(self, observations: Any, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """For joint states and actions. `observations` is an iterable, read only if needed."""
        raise NotImplementedError

    def reward_for(self, step: Transition) -> float:
        """The env reward to hand an agent for a step."""
        state, action = np.array([step.state or 0]), np.array([step.action])
        return float(self.estimate([step.observation], state, action)[0])

    def state_dict(self) -> dict[str, Any]:
        return {"lowest": self._lowest}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._lowest = checks.number("the lowest reward", state["lowest"])


class TableRewardModel(RewardModel):
    """The mean reward seen for each env state and action.

    One never seen counts as `unseen_value`: by default the lowest reward seen, and at most 0.
    """

    def __init__(self, unseen_value: float | None = None) -> None:
        super().__init__(unseen_value)

    def setup(self) -> None:
        self.layout.require_discrete_actions("TableRewardModel")
        if not self.layout.n_states:
            raise TypeError("TableRewardModel needs discrete states; use NetworkRewardModel")
        shape = self.layout.factors.env_states, self.layout.factors.env_actions
        checks.fits_in_memory(
            "the reward table", 16.0 * shape[0] * shape[1], "Use NetworkRewardModel."
        )
        self.means, self.counts = np.zeros(shape), np.zeros(shape, np.int64)

    def learn(self, step: Transition, env_action: int) -> None:
        assert step.state is not None
        env_state = step.state // self.layout.factors.monitor_states
        add_to_mean(self.means, self.counts, (env_state, env_action), step.reward)

    def estimate(self, observations: Any, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
        factors = self.layout.factors
        pairs = states // factors.monitor_states, actions // factors.monitor_actions
        return np.where(self.counts[pairs] > 0, self.means[pairs], self.cautious_value)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"means": self.means, "counts": self.counts}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self.means[:] = storage.same_shape("means", state["means"], self.means)
        self.counts[:] = storage.same_shape("counts", state["counts"], self.counts).clip(0)


class NetworkRewardModel(RewardModel):
    """A small network, fitted to the last `memory` rewards seen. A seen reward passes unchanged.

    Its estimates stay within the range of the rewards seen. An action whose reward was never seen
    counts as `unseen_value`: by default the lowest reward seen, and at most 0.
    """

    _BATCH = 32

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
        self._hidden = checks.whole("hidden", hidden, 1, 2**16)
        self._learning_rate = checks.number("learning_rate", learning_rate, 0)
        self._memory = checks.whole("memory", memory, 1)
        self._rng = np.random.default_rng(checks.whole("seed", seed))

    def setup(self) -> None:
        self.layout.require_discrete_actions("NetworkRewardModel")
        self._space = self.layout.env_observation_space
        require_arrays(self._space, "NetworkRewardModel")
        size, env_actions = spaces.flatdim(self._space), self.layout.factors.env_actions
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

    def _vector(self, observation: Any) -> np.ndarray:
        return as_vector(self._space, self.layout.env_observation(observation))

    def learn(self, step: Transition, env_action: int) -> None:
        inputs, actions, rewards, seen, limits = self._arrays.values()
        earlier = int(seen.sum())
        row = earlier % self._memory
        inputs[row], actions[row], rewards[row] = (
            self._vector(step.observation),
            env_action,
            step.reward,
        )
        seen[env_action] += 1
        limits[:] = (
            (min(limits[0], step.reward), max(limits[1], step.reward)) if earlier else step.reward
        )
        self._inputs.add(inputs[row : row + 1])
        self._rewards.add(rewards[row : row + 1])

        batch = self._rng.integers(min(earlier + 1, self._memory), size=self._BATCH)
        targets = (rewards[batch] - self._rewards.mean) / self._rewards.std
        taken = actions[batch, None] == np.arange(len(seen))
        self._network.fit(
            self._inputs.standardise(inputs[batch]), targets, self._learning_rate, taken
        )

    def estimate(self, observations: Any, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
        env_actions = actions // self.layout.factors.monitor_actions
        inputs = self._inputs.standardise(np.array([self._vector(one) for one in observations]))
        outputs = self._network(inputs)[np.arange(len(inputs)), env_actions]
        rewards = np.clip(outputs * self._rewards.std + self._rewards.mean, *self._arrays["range"])
        return np.where(self._arrays["seen"][env_actions] > 0, rewards, self.cautious_value)

    def reward_for(self, step: Transition) -> float:
        return step.reward if step.observed else super().reward_for(step)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {
            "arrays": self._arrays,
            "network": self._network.state_dict(),
            "moments": [self._inputs.sums, self._rewards.sums],
            "random": self._rng.bit_generator.state,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        for name, own in self._arrays.items():
            own[:] = storage.same_shape(name, state["arrays"][name], own)
        self._network.load_state_dict(state["network"])
        for moments, sums in zip((self._inputs, self._rewards), state["moments"], strict=True):
            moments.load(sums)
        self._rng.bit_generator.state = state["random"]


def choose_reward_model(given: Any, spec: EnvSpec) -> RewardModel:
    if given is None:
        return TableRewardModel() if spec.n_states else NetworkRewardModel()
    if not isinstance(given, RewardModel):
        raise TypeError(f"expected a TableRewardModel or a NetworkRewardModel, not {given!r}")
    return given
