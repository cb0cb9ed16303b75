"""DQN finds a coin whose reward shows only while a costly button is on."""

import sys

import gymnasium as gym
import numpy as np
from stable_baselines3 import DQN

import agents
from agents.sb3 import with_explorer

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 20_000

env = gym.make("monitored_mdp:MonMDP/Coins-Button-v0")
model = with_explorer(DQN, agents.DirectedExplorer())(
    "MlpPolicy",
    env,
    gamma=0.9,
    learning_rate=lambda remaining: 1e-3 * remaining,
    batch_size=64,
    target_update_interval=250,
    seed=0,
)
model.learn(steps)

actions, _ = model.predict(np.arange(env.observation_space.n), deterministic=True)
print(f"return {agents.policy_return(env, actions):.3f} of {agents.optimal_return(env):.3f}")
