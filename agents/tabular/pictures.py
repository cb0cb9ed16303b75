"""The state behind an observation, for `predict`, which gets no `info`."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space, iterate

from agents.core.batches import Observation, Observations
from agents.core.env_spec import EnvSpec
from agents.core.layers import attribute
from agents.core.observations import key_of


class StateFinder:
    def __init__(self, env: gym.Env, spec: EnvSpec) -> None:
        self._env, self._spec = env, spec
        self._is_discrete = isinstance(spec.observation_space, spaces.Discrete)
        self.states: dict[int, int] = {}
        self._met: set[int] = set()

    def needs(self, state: int) -> bool:
        return (
            not self._is_discrete and self._spec.states_from != "digits" and state not in self._met
        )

    def meet(self, observation: Observation, state: int) -> None:
        self._met.add(state)
        self.states[key_of(observation)] = state

    def find(self, observations: Observations) -> np.ndarray:
        """The state of one observation, or the states of a batch."""
        space = self._spec.observation_space
        if self._is_discrete:
            indices = np.asarray(observations)
            states = [self._spec.state(index, {}) for index in indices.reshape(-1).tolist()]
            return np.array(states, np.int64).reshape(indices.shape)
        if not _is_batch(space, observations):
            return np.array(self._find_one(observations))
        return np.array([self._find_one(one) for one in iterate(batch_space(space), observations)])

    def _find_one(self, observation: Observation) -> int:
        if self._spec.states_from == "digits":
            return self._spec.state(observation, {}) or 0
        key = key_of(observation)
        if key not in self.states and (observation_of := attribute(self._env, "observation_of")):
            self.states |= {key_of(observation_of(s)): s for s in range(self._spec.n_states)}
        if key not in self.states:
            raise ValueError(
                "the agent has not met this observation, so cannot tell its state. "
                'Use agent.q_values[info["state"]].argmax().'
            )
        return self.states[key]


def _is_batch(space: gym.Space, observations: Observations) -> bool:
    if isinstance(space, spaces.Dict):
        return any(_is_batch(part, observations[name]) for name, part in space.items())
    if isinstance(space, spaces.Tuple):
        return any(map(_is_batch, space, observations))
    return space.shape is not None and np.ndim(observations) > len(space.shape)
