"""Monitored MDPs: envs whose rewards exist but are not always seen.

Importing this package registers `MonMDP/<World>-<Monitor>-v0`.
"""

from monitored_mdp.monitor import Monitor
from monitored_mdp.monitors import (
    AskMonitor,
    BatteryMonitor,
    ButtonMonitor,
    ExpertsMonitor,
    FullMonitor,
    LevelUpMonitor,
    RandomMonitor,
)
from monitored_mdp.own_rules import JudgeMonitor, RoomMonitor
from monitored_mdp.registry import from_map, register_envs
from monitored_mdp.steps import EnvStep, Outcome

__all__ = [
    "AskMonitor",
    "BatteryMonitor",
    "ButtonMonitor",
    "EnvStep",
    "ExpertsMonitor",
    "FullMonitor",
    "JudgeMonitor",
    "LevelUpMonitor",
    "Monitor",
    "Outcome",
    "RandomMonitor",
    "RoomMonitor",
    "from_map",
]

register_envs()
