"""Draws from an agent's own random stream."""

import math

import numpy as np

from agents.tabular.compiling.kernels import helper, large_helper
from agents.tabular.core import uniform


@helper
def normal(random: np.ndarray) -> float:
    """By Box and Muller's transform."""
    return math.sqrt(-2 * math.log(1 - uniform(random))) * math.cos(2 * math.pi * uniform(random))


@large_helper
def gamma(random: np.ndarray, shape: float) -> float:
    """By the method of Marsaglia and Tsang (2000)."""
    factor = 1.0
    if shape < 1:
        factor, shape = uniform(random) ** (1 / shape) if shape else 0.0, shape + 1
    d = shape - 1 / 3
    while True:
        x = normal(random)
        v = (1 + x / math.sqrt(9 * d)) ** 3
        if v > 0 and math.log(1 - uniform(random)) < x * x / 2 + d * (1 - v + math.log(v)):
            return factor * d * v
