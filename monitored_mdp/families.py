"""The worlds that are made from arguments."""

from collections.abc import Callable
from typing import Any

from gymnasium.envs.registration import load_env_creator

UNBROKEN_RUN = 5_000  # steps, over which Strehl and Littman score their two problems

# The function that makes each world, and its time limit.
FAMILIES = {
    "DeepSea": ("monitored_mdp.classics:deep_sea", None),
    "ClassicRiverSwim": ("monitored_mdp.classics:classic_river", UNBROKEN_RUN),
    "SixArms": ("monitored_mdp.classics:six_arms", UNBROKEN_RUN),
}


def maker_of(family: str) -> Callable[..., Any]:
    return load_env_creator(FAMILIES[family][0])
