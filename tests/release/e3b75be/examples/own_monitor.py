"""A monitor of your own: a supervisor who, once called, watches until wandering off."""

import gymnasium as gym

import agents
import monitored_mdp
from monitored_mdp import Outcome


class SupervisorMonitor(monitored_mdp.Monitor):
    monitor_states = 2  # away, watching
    monitor_actions = 2  # carry on, call

    def start_states(self):
        return [0]

    def outcomes(self, state, action, step):
        cost = -0.5 if action == 1 else 0.0
        if state == 0:
            return [Outcome(observed=False, reward=cost, next_state=action)]
        return [
            Outcome(observed=True, reward=cost, next_state=1, probability=0.9),
            Outcome(observed=True, reward=cost, next_state=0, probability=0.1),
        ]


on_any_env = SupervisorMonitor(gym.make("CartPole-v1"))
print(on_any_env.observation_space, on_any_env.action_space)

env = monitored_mdp.from_map("c.S..X.\n......C", monitor=SupervisorMonitor)
agent = agents.make_agent("directed", env, learning_rate=0.5, budget=30_000).learn(30_000)
print(f"return {agents.policy_return(env, agent.q_values):.3f} of {agents.optimal_return(env):.3f}")
