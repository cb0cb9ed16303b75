"""PPO on four workers that share one count table. The logged returns are the true ones."""

import sys

import gymnasium as gym
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

import agents
from agents.sb3 import ExplorationCallback, VecBonus

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 50_000

bonus = agents.CountBonus(decay=agents.LinearDecay(steps))
venv = make_vec_env(lambda: gym.make("monitored_mdp:MonMDP/Loop-Full-v0"), n_envs=4, seed=0)
model = PPO("MlpPolicy", VecBonus(venv, bonus, scale=0.1), n_steps=128, seed=0, verbose=1)
model.learn(steps, callback=ExplorationCallback(), log_interval=2)

print(f"{len(bonus.counts)} pairs were visited, {sum(bonus.counts.values())} times in all")
