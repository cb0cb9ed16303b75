"""Writes runs in progress: `python -m tests.data.formats.write_run_samples FOLDER`.

Run it once for each new format version. A released version's samples are never written again.
"""

import json
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
from stable_baselines3 import PPO

import agents
from agents.sb3 import load_checkpoint, save_checkpoint, with_explorer

SMALL = {"seed": 0, "n_steps": 64, "n_epochs": 1, "policy_kwargs": {"net_arch": [2]}}
KEYSDOORS = "keysdoors_gym:KeysDoors-3-v0"


def lake(size):
    """With observations of so many whole numbers."""
    space = gym.spaces.Box(0, 16, (size,))
    env = gym.make("FrozenLake-v1")
    return gym.wrappers.TransformObservation(env, lambda s: np.full(size, s, np.float32), space)


ENVS = {
    "cells": lambda: gym.make("CartPole-v1"),
    "table": lambda: gym.make("monitored_mdp:MonMDP/Loop-Button-v0"),
    "counts": lambda: lake(2),
    "etd": lambda: lake(33),
}


def model(name):
    return with_explorer(PPO)("MlpPolicy", ENVS[name](), **SMALL)


def resumed(name, folder):
    """From SB3's file, and from a checkpoint."""
    load_checkpoint(other := model(name), folder / f"{name}.safetensors")
    return with_explorer(PPO).load(folder / f"{name}.zip", ENVS[name]()), other


def known(model):
    view, bonus = model.explorer.view(), model.explorer.bonus
    visits = int(np.sum(view["visits"])) if "visits" in view else len(view.get("places", ()))
    weights = sum(weight.sum().item() for weight in model.policy.parameters())
    return [model.num_timesteps, model.explorer_steps, visits, bonus.steps if bonus else 0, weights]


def paid(bonus, frozen, steps, scale=None):
    env = agents.BonusWrapper(gym.make(KEYSDOORS, time_limit=20), bonus, scale, frozen=frozen)
    env.reset(seed=0)
    rewards = []
    for action in np.random.default_rng(0).integers(7, size=steps):
        _, reward, terminated, truncated, _ = env.step(action)
        rewards.append(reward)
        if terminated or truncated:
            env.reset()
    return rewards


def write(folder):
    folder.mkdir(parents=True)
    expected = {}
    for name in ENVS:
        trained = model(name).learn(384)
        trained.save(folder / name)
        save_checkpoint(trained, folder / f"{name}.safetensors")
        expected[name] = known(trained)
    for name, bonus in {"count": agents.CountBonus(), "smtw": agents.SmtWBonus()}.items():
        paid(bonus, False, 600)
        bonus.save(path := folder / f"bonus-{name}.safetensors")
        expected[path.stem] = paid(agents.Bonus.load(path), False, 30)
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
