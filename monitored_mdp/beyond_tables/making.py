"""The entry point of the envs without tables."""

import inspect
from typing import Any

import gymnasium as gym

from monitored_mdp import checks
from monitored_mdp.beyond_tables.drawn import DrawnEnv
from monitored_mdp.beyond_tables.maze import Maze
from monitored_mdp.beyond_tables.noisy_screen import NoisyScreen
from monitored_mdp.beyond_tables.pictures import Pictures
from monitored_mdp.beyond_tables.plants import Plants
from monitored_mdp.monitors import MONITORS
from monitored_mdp.own_rules import RoomMonitor

_TASKS: dict[str, type[DrawnEnv]] = {
    "Maze": Maze,
    "Pictures": Pictures,
    "Plants": Plants,
    "NoisyScreen": NoisyScreen,
}


def make(task: str, monitor: str | None = None, **arguments: Any) -> gym.Env:
    """Each argument goes to the env if that takes it, and otherwise to the monitor."""
    kind = checks.look_up("task", task, _TASKS)
    own = inspect.signature(kind).parameters.keys() if monitor else arguments.keys()
    env = kind(**{name: value for name, value in arguments.items() if name in own})
    if monitor is None:
        return env
    given = {name: value for name, value in arguments.items() if name not in own}
    wrapper = checks.look_up("monitor", monitor, MONITORS | {"Room": RoomMonitor})
    made = env.monitor = wrapper(env, **env.arguments_of(monitor) | given)
    made._saved_kwargs = {}  # the id's own arguments rebuild it
    return made


make.metadata = DrawnEnv.metadata  # type: ignore[attr-defined]
