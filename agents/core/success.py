"""What a success is, for the runner, the explorers and the guides alike.

An episode is a success when its last `info` says so. Where `info` is silent, the env's attribute
`success_rule` decides; our envs set it, and a user may set it on any other. With neither, nothing
is a success.
"""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from agents.core import checks

INFO_KEYS = ("is_success", "success")  # Stable-Baselines3's, and Gymnasium-Robotics' mazes'
# By each rule, the reward that an episode's last step must exceed, if the env terminated it.
RULES = {"terminated": -np.inf, "rewarded-ending": 0.0, "info": np.inf}
Flags = TypeVar("Flags", bool, np.ndarray)


def threshold_of(rule: str | None) -> float:
    if rule is not None:
        checks.one_of("success rule", rule, RULES)
    return RULES[rule or "info"]


def reports_success(info: Mapping[str, Any]) -> bool:
    return any(key in info for key in INFO_KEYS)


def is_success(
    info: Mapping[str, Any], ended: Flags, final: Flags, env_reward: Any, threshold: float
) -> Flags:
    """Of one step, or of a vector env's. `final` says that the env itself terminated."""
    for key in INFO_KEYS:
        if key in info:
            return ended & np.asarray(info[key], bool)
    return final & (env_reward > threshold)
