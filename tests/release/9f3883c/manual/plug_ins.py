import gymnasium as gym
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.env_util import make_vec_env

import agents, monitored_mdp
from agents.sb3 import ExplorationCallback, VecBonus

venv = make_vec_env(lambda: gym.make("MonMDP/Empty-Full-v0"), n_envs=4)
venv = VecBonus(venv, agents.CountBonus(), scale=0.1)
model = PPO("MlpPolicy", venv, n_steps=64).learn(256, callback=ExplorationCallback())

class Travel(agents.Bonus):
    def compute(self, transitions):
        return [float(step.next_state != step.state) for step in transitions]


envs = agents.VectorBonusWrapper(gym.make_vec("MonMDP/Empty-Full-v0", 8), Travel())

from agents.sb3 import with_explorer

env = agents.ExploreWrapper(gym.make("MonMDP/Coins-Button-v0"), agents.DirectedExplorer(), seed=0)
PPO("MlpPolicy", env, n_steps=64).learn(64)


def build():
    env = gym.make("MonMDP/Coins-Button-v0")
    return with_explorer(DQN, agents.DirectedExplorer())("MlpPolicy", env, buffer_size=1000)


model = build().learn(200)

from agents.sb3 import load_checkpoint, save_checkpoint

save_checkpoint(model, "run.safetensors")
resumed = build()
load_checkpoint(resumed, "run.safetensors")
resumed.learn(100, reset_num_timesteps=False)

from stable_baselines3.common.vec_env import VecMonitor
from agents.sb3 import VectorEnvAdapter

venv = VecMonitor(VectorEnvAdapter(gym.make_vec("MonMDP/Empty-Button-v0", 16)))
PPO("MlpPolicy", venv, n_steps=16).learn(256)
