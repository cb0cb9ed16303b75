"""What a monitored step tells the agent."""

import math
from typing import Any

from monitored_mdp import checks


def hidden_value(unobserved: str) -> float:
    """What stands in for an env reward that was not seen."""
    return checks.look_up("value of unobserved", unobserved, {"zero": 0.0, "nan": math.nan})


def feedback(env_reward: float, monitor_reward: float, observed: bool) -> dict[str, Any]:
    return {
        "reward_observed": observed,
        "proxy_reward": env_reward if observed else 0.0,
        "monitor_reward": monitor_reward,
        "env_reward": env_reward,
    }


def no_feedback() -> dict[str, Any]:
    """The info of a reset, which has the keys of a step's because Minari needs that."""
    return feedback(0.0, 0.0, False)
