"""Totals of a run's true rewards and visits, which the fused loop can keep too."""

import math
from typing import NamedTuple

import numpy as np

from agents.tabular.compiling.kernels import helper, kernel

TOTALS = np.dtype(
    [
        ("steps", np.int64),
        ("episodes", np.int64),
        ("rewards_seen", np.int64),
        ("first_success", np.int64),  # 0 until there is one
        ("reward", np.float64),  # true and undiscounted
        ("returns", np.float64),  # true and discounted, summed over finished episodes
    ]
)


class Tally(NamedTuple):
    totals: np.ndarray  # one record of TOTALS
    visits: np.ndarray  # (states, actions); empty where the env has no state indices
    discount: float
    episode: np.ndarray  # the return so far of the episode under way, and the next reward's weight


def new_tally(n_states: int = 0, n_actions: int = 0, discount: float = 0.99) -> Tally:
    visits = np.zeros((n_states, n_actions), np.int64)
    return Tally(np.zeros(1, TOTALS), visits, float(discount), np.array([0.0, 1.0]))


@helper
def end_episode(tally: Tally) -> None:
    totals = tally.totals[0]
    totals["episodes"] += 1
    totals["returns"] += tally.episode[0]
    tally.episode[0] = 0.0
    tally.episode[1] = 1.0


@kernel
def record(
    tally: Tally,
    state: int,
    action: int,
    reward: float,
    observed: bool,
    won: bool,
    ended: bool,
) -> None:
    totals = tally.totals[0]
    totals["steps"] += 1
    totals["rewards_seen"] += observed
    totals["reward"] += reward
    tally.episode[0] += tally.episode[1] * reward
    tally.episode[1] *= tally.discount
    if tally.visits.size:
        tally.visits[state, action] += 1
    if won and totals["first_success"] == 0:
        totals["first_success"] = totals["steps"]
    if ended:
        end_episode(tally)


def beta_of(visits: np.ndarray, steps: int) -> float:
    """ln t over the least visits of any action, in the states acted in."""
    acted_in = visits[visits.any(axis=1)]
    least = acted_in.min() if acted_in.size else 0
    return math.log(steps) / least if least else math.inf
