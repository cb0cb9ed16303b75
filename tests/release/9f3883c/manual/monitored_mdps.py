import gymnasium as gym
import monitored_mdp

env = gym.make("MonMDP/Hazard-Ask-v0", observability=0.8, render_mode="ansi")
env.reset(seed=0)
env_states, monitor_states, env_actions, monitor_actions = env.unwrapped.factors
observation, reward, terminated, truncated, info = env.step(
    2 * monitor_actions + 1
)  # right, and ask
print(env.render(), info)

env = monitored_mdp.from_map("c..X.C\n......", monitor="Ask", max_episode_steps=100)

taxi = monitored_mdp.AskMonitor(gym.make("Taxi-v4"))
cart = monitored_mdp.ButtonMonitor(gym.make("CartPole-v1"), button_state=None)
print(taxi.observation_space, cart.observation_space)  # Discrete; a Dict of env and monitor

class Tiring(monitored_mdp.Monitor):
    """Watches when asked, but may then need a step's rest."""

    monitor_states = 2  # fresh, resting
    monitor_actions = 2  # carry on, ask

    def start_states(self):
        return [0]

    def outcomes(
        self, state, action, step
    ):  # step has state, action, reward, next_state, terminated
        if state == 1 or action == 0:
            return [monitored_mdp.Outcome(observed=False, next_state=0)]
        return [
            monitored_mdp.Outcome(observed=True, reward=-0.1, next_state=rests, probability=0.5)
            for rests in (0, 1)
        ]


wrapped = Tiring(gym.make("FrozenLake-v1"), observability=0.9)
compiled = monitored_mdp.from_map("c.S..C", monitor=Tiring)
