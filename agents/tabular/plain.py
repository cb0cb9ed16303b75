"""Q-learning as anyone would write it, against Gymnasium alone, in place of a user's own."""

from typing import Any

import numpy as np


class PlainQLearner:
    """ε-greedy Q-learning in plain Python, which knows nothing of monitors or guides."""

    def __init__(
        self,
        env: Any,
        seed: int,
        budget: int,
        learning_rate: float = 0.5,
        epsilon: float = 0.1,
        discount: float = 0.99,
    ) -> None:
        self._env, self._rng = env, np.random.default_rng(seed)
        self._learning_rate, self._epsilon, self._discount = learning_rate, epsilon, discount
        if not hasattr(env.observation_space, "n"):
            raise TypeError(f"plain-q needs Discrete observations, not {env.observation_space}")
        self.q_values = np.zeros((env.observation_space.n, env.action_space.n))

    def learn(self, steps: int) -> "PlainQLearner":
        q, (state, _) = self.q_values, self._env.reset()
        for _ in range(steps):
            explores = self._rng.random() < self._epsilon
            options = np.flatnonzero(explores | (q[state] == q[state].max()))
            action = options[self._rng.integers(len(options))]
            next_state, reward, terminated, truncated, _ = self._env.step(action)
            target = reward + self._discount * q[next_state].max() * (not terminated)
            q[state, action] += self._learning_rate * (target - q[state, action])
            state = self._env.reset()[0] if terminated or truncated else next_state
        return self
