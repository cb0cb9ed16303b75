"""A bonus of your own: it pays for reaching a state that has not been reached for a while."""

import gymnasium as gym
import numpy as np

import agents


class RecencyBonus(agents.Bonus):
    def setup(self):
        if not self.layout.n_states:
            raise TypeError("RecencyBonus needs discrete states")
        self.last_reached = np.zeros(self.layout.n_states, int)

    def compute(self, transitions):
        return [(self.steps - self.last_reached[step.next_state]) ** 0.5 for step in transitions]

    def update(self, transitions):
        for step in transitions:
            self.last_reached[step.next_state] = self.steps

    def state_dict(self):
        return {"last_reached": self.last_reached}

    def load_state_dict(self, state):
        self.last_reached = state["last_reached"].copy()


for scale in (0.0, 0.01):
    env = agents.BonusWrapper(gym.make("monitored_mdp:MonMDP/Empty-Full-v0"), RecencyBonus(), scale)
    agent = agents.make_agent("optimism", env, q_init=-1.0).learn(2_000)
    print(f"scale {scale}: {agent.visits.any(axis=1).sum()} of 36 cells visited")
