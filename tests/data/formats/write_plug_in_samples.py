"""Writes trained plug-ins: `python -m tests.data.formats.write_plug_in_samples FOLDER`.

Run it once for each new format version. A released version's samples are never written again.
"""

import json
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
from stable_baselines3 import DQN, PPO

import agents
import monitored_mdp
from agents.sb3 import with_explorer

SMALL = {"features": 2, "hidden": 4, "fit_every": 16}
PENDULUM, BUTTON, KEYSDOORS = "Pendulum-v1", "MonMDP/Loop-Button-v0", "keysdoors_gym:KeysDoors-3-v0"
PLUG_INS = {
    "count": (KEYSDOORS, agents.CountBonus),
    "count-of-dicts": (PENDULUM, lambda: agents.CountBonus("state", state_fn=signs)),
    "hash": (PENDULUM, agents.HashBonus),
    "rnd": (PENDULUM, lambda: agents.RNDBonus(hidden=4)),
    "rnd-auto": (KEYSDOORS, lambda: agents.RNDBonus(hidden=2, encoder="auto")),
    "icm": (PENDULUM, lambda: agents.ICMBonus(**SMALL)),
    "etd": (PENDULUM, lambda: agents.ETDBonus(**SMALL)),
    "noveld": (PENDULUM, lambda: agents.NovelDBonus(**SMALL)),
    "ride": ("CartPole-v1", lambda: agents.RIDEBonus(**SMALL)),
    "re3": (BUTTON, lambda: agents.RE3Bonus(**SMALL)),
    "ngu": (PENDULUM, lambda: agents.NGUBonus(**SMALL)),
    "disagreement": (PENDULUM, lambda: agents.DisagreementBonus(2, **SMALL)),
    "network": ("CartPole-v1", lambda: agents.NetworkRewardModel(hidden=4, memory=50)),
    "network-box": (PENDULUM, lambda: agents.NetworkRewardModel(hidden=4, memory=50)),
    "ensemble": (PENDULUM, lambda: agents.EnsembleRewardModel(members=2, memory=50)),
}
SMALL_NETWORK = {"seed": 0, "policy_kwargs": {"net_arch": [2]}}
MODELS = {
    "ppo-cells": (PPO, "directed", "MountainCar-v0", {"n_steps": 64}),
    "ppo-guide": (PPO, "smtw", KEYSDOORS, {"n_steps": 64}),
    "ppo-neural": (PPO, "neural", "MountainCar-v0", {"n_steps": 64}),
    "dqn-table": (DQN, "directed", BUTTON, {"buffer_size": 200}),
}


def signs(observation):
    return {"up": bool(observation[0] > 0), "left": bool(observation[1] > 0)}


def load(name, path):
    given = {"state_fn": signs} if name == "count-of-dicts" else {}
    return type(PLUG_INS[name][1]()).load(path, **given)


def paid(name, plug_in, frozen, steps, scale=None):
    """Each reward, by default at the plug-in's own scale. A frozen reward model is shown none."""
    env = gym.make(PLUG_INS[name][0], max_episode_steps=30)
    if isinstance(plug_in, agents.Bonus):
        env = agents.BonusWrapper(env, plug_in, scale, extrinsic_weight=0, frozen=frozen)
    else:
        shaped = gym.wrappers.TransformReward(env, lambda r: r + env.unwrapped.state[0])
        monitored = monitored_mdp.FullMonitor(shaped, observability=float(not frozen))
        env = agents.RewardModelWrapper(monitored, plug_in, frozen=frozen)
    env.reset(seed=int(frozen))
    env.action_space.seed(int(frozen))
    rewards = []
    for _ in range(steps):
        _, reward, terminated, truncated, _ = env.step(env.action_space.sample())
        rewards.append(reward)
        if terminated or truncated:
            env.reset()
    return rewards


def visits_known(model):
    view = model.explorer.view()
    return int(np.sum(view["visits"])) if "visits" in view else len(view.get("places", ()))


def write(folder):
    folder.mkdir(parents=True)
    expected = {}
    for name, (_, make) in PLUG_INS.items():
        paid(name, plug_in := make(), False, 1_100 if name == "hash" else 100)
        plug_in.save(path := folder / f"{name}.safetensors")
        expected[name] = np.round(paid(name, load(name, path), True, 25), 9).tolist()
    for name, (algorithm, explorer, env, settings) in MODELS.items():
        model = with_explorer(algorithm, explorer)("MlpPolicy", env, **SMALL_NETWORK, **settings)
        model.learn(128).save(folder / name)
        expected[name] = [model.num_timesteps, model.explorer_steps, visits_known(model)]
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
