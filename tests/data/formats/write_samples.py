"""Writes a sample of each kind of file: `python -m tests.data.formats.write_samples FOLDER`.

Run it once for each new format version. A released version's samples are never written again.
"""

import json
import sys
from pathlib import Path

import gymnasium as gym
from stable_baselines3 import SAC

import agents
import benchmarks
import monitored_mdp
from agents.sb3 import save_checkpoint, with_explorer
from tests.helpers import AGENTS, pair, play, random_actions

SMALL = {"features": 2, "fit_every": 8}
PLUG_INS = {
    "sum": lambda: agents.CountBonus("state") + agents.HashBonus(),
    "e3b": lambda: agents.E3BBonus(**SMALL),
    "network": lambda: agents.NetworkRewardModel(hidden=4, memory=20),
    "directed": agents.DirectedExplorer,
}


def wrapped(plug_in):
    if isinstance(plug_in, agents.Bonus):
        return agents.BonusWrapper(pair("Loop-Ask"), plug_in, scale=1)
    env = monitored_mdp.AskMonitor(gym.make("CartPole-v1"))
    if isinstance(plug_in, agents.Explorer):
        return agents.ExploreWrapper(env, plug_in, seed=0, max_steps=9, reward_model="network")
    return agents.RewardModelWrapper(env, plug_in)


def paid(env):
    return sum(
        step[1] + step[4].get("explorer_steps", 0) for step in play(env, random_actions(env, 40))
    )


def model():
    small = {
        "buffer_size": 50,
        "learning_starts": 20,
        "batch_size": 4,
        "policy_kwargs": {"net_arch": [2]},
    }
    return with_explorer(SAC, "directed")("MlpPolicy", gym.make("Pendulum-v1"), seed=0, **small)


def write(folder):
    expected = {}
    for name in AGENTS:
        agent = agents.make_agent(
            name, pair("Loop-Ask"), **({"horizon": 9} if name == "ucbvi" else {})
        ).learn(300)
        agent.save(folder / f"{name}.safetensors")
        expected[name] = agent.q_values.sum()
    for name, make in PLUG_INS.items():
        paid(wrapped(plug_in := make()))
        plug_in.save(path := folder / f"plug-in-{name}.safetensors")
        expected[path.stem] = paid(wrapped(type(plug_in).load(path)))
    save_checkpoint(model().learn(30), folder / "checkpoint.safetensors")
    episode = agents.Episode([0, 1, 2], [2, 2], rewards=[0, 1], terminated=True)
    agents.Demonstrations(gym.spaces.Discrete(3), 5, [episode]).save(
        folder / "demonstrations.safetensors"
    )
    experiment = {
        "envs": ["MonMDP/Loop-Ask-v0"],
        "agents": ["directed"],
        "seeds": 1,
        "checkpoints": 2,
    }
    benchmarks.run_experiment(experiment, folder / "results", steps=2_000, jobs=1, progress=False)
    (folder / "results" / "runs" / ".lock").unlink(missing_ok=True)
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
