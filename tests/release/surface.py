"""What a release promises, as data: its names, arguments, env ids and flags, and seeded results.

Run as a script against a release, it prints what `tests/release/<commit>/surface.json` holds.
"""

import importlib
import inspect
import json

import gymnasium as gym
import numpy as np
import typer

import agents
import keysdoors_gym  # noqa: F401
import monitored_mdp  # noqa: F401
from benchmarks.cli import app

PACKAGES = ["agents", "agents.sb3", "benchmarks", "keysdoors_gym", "monitored_mdp"]
AGENTS = "q-learning optimism ucb intrinsic q-counts directed r-max mon-mbie-eb planner".split()  # noqa: SIM905
# What the manual told users to call or define. Other methods were internal.
MEMBERS = """
act beta compute counts describe follow load load_state_dict outcomes pretrained reset restart save
setup start_states state_dict step steps success update action_values
""".split()  # noqa: SIM905


def parameters(function):
    if inspect.isclass(function):
        function = function.__new__ if issubclass(function, tuple) else function.__init__
    if not inspect.isfunction(function) and not inspect.ismethod(function):
        return []
    return [
        [one.name, one.kind.name, None if one.default is one.empty else repr(one.default)]
        for one in inspect.signature(function).parameters.values()
    ]


def signatures():
    found = {}
    for package in PACKAGES:
        module = importlib.import_module(package)
        for name in module.__all__:
            found[f"{package}.{name}"] = parameters(value := getattr(module, name))
            for member in MEMBERS if inspect.isclass(value) else ():
                if hasattr(value, member):
                    found[f"{package}.{name}.{member}"] = parameters(getattr(value, member))
    return found


def flags(command=None, words="explore-gym"):
    command = command or typer.main.get_command(app)
    found = {words: sorted(flag for parameter in command.params for flag in parameter.opts)}
    for name, inner in getattr(command, "commands", {}).items():
        found |= flags(inner, f"{words} {name}")
    return found


def env_ids():
    return sorted(name for name in gym.registry if name.startswith(("MonMDP/", "KeysDoors-")))


def fingerprint(values):
    """A sum in which each entry has a weight of its own."""
    values = np.ravel(values)
    return float(values @ np.cos(np.arange(len(values))))


def learned(name):
    noisy = gym.make("MonMDP/Hazard-Button-v0", reward_noise_std=0.01, observability=0.8)
    runs = [
        agents.make_agent(name, noisy, seed=1).learn(3000),
        agents.make_agent(name, gym.make("MonMDP/RiverSwim-Experts-v0"), seed=2).learn(2000),
        agents.make_agent(name, gym.make("MonMDP/Loop-Ask-v0"), bonus=agents.CountBonus()).learn(
            500
        ),
    ]
    tables = [fingerprint(table) for agent in runs for table in (agent.q_values, agent.visits)]
    return {"tables": tables, "settings": sorted(runs[0].settings)}


BONUSES = {
    "count": agents.CountBonus,
    "episodic count": lambda: agents.CountBonus("state", episodic=True),
    "constant": lambda: agents.ConstantBonus(-2.0, decay=agents.InverseSqrtDecay()),
    "smtw": lambda: agents.SmtWBonus.pretrained("keysdoors-5"),
    "smtw, paper": lambda: agents.SmtWBonus.pretrained("keysdoors-5-paper"),
}


def paid(name):
    envs = gym.make_vec("KeysDoors-5-v0", 3, time_limit=9)
    envs = agents.VectorBonusWrapper(envs, BONUSES[name](), 0.5)
    envs.reset(seed=0)
    actions = np.random.default_rng(0).integers(7, size=(100, 3))
    return fingerprint([envs.step(batch)[1] for batch in actions])


if __name__ == "__main__":
    surface = {"signatures": signatures(), "flags": flags(), "env ids": env_ids()}
    surface["agents"] = {name: learned(name) for name in AGENTS}
    surface["bonuses"] = {name: paid(name) for name in BONUSES}
    print(json.dumps(surface))
