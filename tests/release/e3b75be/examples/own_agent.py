"""An agent of your own, for `explore-gym run --agent examples.own_agent:Sarsa`."""

import numpy as np


class Sarsa:
    def __init__(self, env, seed, budget, learning_rate=0.5, epsilon=0.1):
        self.env, self.rng = env, np.random.default_rng(seed)
        self.learning_rate, self.epsilon = learning_rate, epsilon
        self.q_values = np.ones((env.observation_space.n, env.action_space.n))

    def choose(self, state):
        values = self.q_values[state]
        explores = self.rng.random() < self.epsilon
        return self.rng.choice(np.flatnonzero(explores | (values == values.max())))

    def learn(self, steps):
        state, _ = self.env.reset()
        action = self.choose(state)
        for _ in range(steps):
            next_state, reward, terminated, truncated, _ = self.env.step(action)
            next_action = self.choose(next_state)
            target = reward + 0.99 * self.q_values[next_state, next_action] * (not terminated)
            self.q_values[state, action] += self.learning_rate * (
                target - self.q_values[state, action]
            )
            state, action = next_state, next_action
            if terminated or truncated:
                state, _ = self.env.reset()
                action = self.choose(state)
