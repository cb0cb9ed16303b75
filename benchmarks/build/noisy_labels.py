"""A noisy judge, for experiments on labels."""

import math
from collections.abc import Sequence

import gymnasium as gym
import numpy as np

from agents.core import checks


def with_noisy_rewards(envs: Sequence[gym.Env], noise: float, seed: int) -> list[gym.Env]:
    """Add Gaussian noise, of `noise` times the standard deviation of all their rewards so far."""
    noise, rng = checks.number("noise", noise, 0), np.random.default_rng([seed, 9])
    count = mean = squares = 0.0

    def judged(reward: float) -> float:
        nonlocal count, mean, squares
        count, gap = count + 1, reward - mean
        mean += gap / count
        squares += gap * (reward - mean)
        return reward + noise * math.sqrt(squares / count) * rng.normal()

    return [gym.wrappers.TransformReward(env, lambda r: judged(float(r))) for env in envs]
