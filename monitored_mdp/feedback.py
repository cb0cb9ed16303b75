"""What a monitored step tells the agent."""

import math
from typing import Any

from monitored_mdp import checks

ENDED_BY_MONITOR = "ended_by_monitor"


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


def inner_feedback(reward: float, info: dict[str, Any]) -> tuple[float, float, bool]:
    """The env's reward, and the cost and verdict of any monitor further in."""
    if "reward_observed" not in info:
        return reward, 0.0, True
    cost, observed = info["monitor_reward"], info["reward_observed"]
    if math.isnan(reward) or math.isclose(reward, cost + info["proxy_reward"]):
        return info["env_reward"], cost, observed
    if observed and cost == 0:
        return reward, 0.0, True
    raise ValueError(
        "a wrapper between two monitors changed a reward that the inner one hid or charged for, so "
        "the env's part is not known. Put that wrapper inside both monitors, or outside both."
    )
