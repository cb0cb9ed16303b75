"""What a monitored step tells the agent."""

import math
from typing import Any

from monitored_mdp import checks

ENDED_BY_MONITOR = "ended_by_monitor"


def hidden_value(unobserved: str) -> float:
    """What stands in for an env reward that was not seen."""
    return checks.look_up("value of unobserved", unobserved, {"zero": 0.0, "nan": math.nan})


def feedback(env_reward: float, monitor_reward: float, shown: float | None) -> dict[str, Any]:
    """`shown` is what the agent is told of the env's reward, or None if that is hidden."""
    return {
        "reward_observed": shown is not None,
        "proxy_reward": 0.0 if shown is None else shown,
        "monitor_reward": monitor_reward,
        "env_reward": env_reward,
    }


def no_feedback() -> dict[str, Any]:
    """The info of a reset, which has the keys of a step's because Minari needs that."""
    return feedback(0.0, 0.0, None)


def inner_feedback(reward: float, info: dict[str, Any]) -> tuple[float, float | None, float]:
    """The env's reward, and what any monitor further in showed of it and charged."""
    if "reward_observed" not in info:
        return reward, reward, 0.0
    cost, observed = info["monitor_reward"], info["reward_observed"]
    if math.isnan(reward) or math.isclose(reward, cost + info["proxy_reward"]):
        return info["env_reward"], info["proxy_reward"] if observed else None, cost
    if observed and cost == 0:
        return reward, reward, 0.0
    raise ValueError(
        "a wrapper between two monitors changed a reward that the inner one hid or charged for, so "
        "the env's part is not known. Put that wrapper inside both monitors, or outside both."
    )
