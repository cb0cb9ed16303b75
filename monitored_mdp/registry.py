"""The Gymnasium ids, and envs from a user's own map."""

import os
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from monitored_mdp import checks
from monitored_mdp.families import FAMILIES
from monitored_mdp.maps import read_map
from monitored_mdp.monitor import Monitor
from monitored_mdp.monitors import MONITORS
from monitored_mdp.worlds import WORLDS

_ENTRY_POINTS: dict[str, Any] = {
    "entry_point": "monitored_mdp.env:MonitoredEnv",
    "vector_entry_point": "monitored_mdp.vector:MonitoredVectorEnv",
}

# The time limit of each env without tables, and the monitors that it is registered with.
_BEYOND_TABLES = {
    "Maze": (200, MONITORS),
    "Pictures": (50, MONITORS),
    "Plants": (100, ("Room", "Ask")),
    "NoisyScreen": (100, ()),
}


def register_envs() -> None:
    for task, (time_limit, monitors) in _BEYOND_TABLES.items():
        for chosen in (None, *monitors):
            gym.register(
                f"MonMDP/{'-'.join(filter(None, [task, chosen]))}-v0",
                "monitored_mdp.beyond_tables.making:make",
                max_episode_steps=time_limit,
                kwargs={"task": task, "monitor": chosen},
            )
    limits = {name: limit for name, (_, limit) in FAMILIES.items()}
    for name, limit in (
        {name: world.time_limit for name, world in WORLDS.items()} | limits
    ).items():
        for monitor in MONITORS:
            gym.register(
                f"MonMDP/{name}-{monitor}-v0",
                max_episode_steps=limit,
                kwargs={"world": name, "monitor": monitor},
                **_ENTRY_POINTS,
            )


def from_map(
    source: str | os.PathLike[str],
    monitor: str | type[Monitor] = "Full",
    max_episode_steps: int = 100,
    **arguments: Any,
) -> gym.Env:
    """Make an env from a map.

    Args:
        source: The map as text, or the path of a file.
        monitor: A built-in monitor's name, or a subclass of `Monitor`.
        max_episode_steps: The time limit.
        arguments: For the env and the monitor, as in `gym.make`.

    Example:
        >>> monitored_mdp.from_map("c.S..C", "Ask", cost=0.1).unwrapped.factors
        (6, 1, 5, 2)
    """
    spec = EnvSpec(
        "MonMDP/Map-v0",
        max_episode_steps=checks.whole("max_episode_steps", max_episode_steps, 1),
        kwargs={"world": list(read_map(source)), "monitor": monitor},
        **_ENTRY_POINTS,
    )
    return gym.make(spec, **arguments)
