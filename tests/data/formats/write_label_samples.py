"""Writes a label file and a checkpoint: `python -m tests.data.formats.write_label_samples FOLDER`.

Run it once for each new format version. A released version's samples are never written again.
"""

import json
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
from stable_baselines3 import PPO

import agents
from agents.sb3 import save_checkpoint


def rate(observation, action, next_observation):
    return float(next_observation[2])


def model(path=None):
    env = agents.QueryWrapper(gym.make("CartPole-v1"), 0.1, judge=rate, path=path, seed=0)
    return env, PPO("MlpPolicy", env, seed=0, n_steps=64, policy_kwargs={"net_arch": [2]})


def estimates(env):
    env.frozen = True
    env.reset(seed=9)
    rewards = [env.step(step % 2)[1] for step in range(8)]
    env.frozen = False
    return rewards


def write(folder):
    """The file has more labels than the checkpoint, and NumPy prints oddly meanwhile."""
    folder.mkdir(parents=True)
    with np.printoptions(precision=3):
        env, learner = model(folder / "labels.db")
    save_checkpoint(learner.learn(256), folder / "checkpoint.safetensors")
    expected = {"saved": env.labels, "estimates": estimates(env)}
    learner.learn(128)
    (folder / "expected.json").write_text(json.dumps(expected | {"labels": env.labels}) + "\n")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
