"""rl-baselines3-zoo's training script, with an explorer. It takes the zoo's own arguments:

python train_with_zoo.py --algo ppo --env MountainCar-v0
"""

from rl_zoo3.train import train
from rl_zoo3.utils import ALGOS

from agents.sb3 import with_explorer

for name in ("ppo", "a2c", "dqn", "sac", "td3"):
    ALGOS[name] = with_explorer(ALGOS[name])

if __name__ == "__main__":
    train()
