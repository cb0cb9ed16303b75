"""Joint states and actions: `env part * the monitor's size + monitor part`.

These work on numbers and arrays, in Python and in kernels.
"""

from typing import NamedTuple, TypeVar

import numpy as np

Index = TypeVar("Index", int, np.ndarray)


class Factors(NamedTuple):
    env_states: int
    monitor_states: int
    env_actions: int
    monitor_actions: int


def env_part(joint: Index, monitor_size: int) -> Index:
    return joint // monitor_size


def monitor_part(joint: Index, monitor_size: int) -> Index:
    return joint % monitor_size


def join(of_env: Index, of_monitor: Index | int, monitor_size: int) -> Index:
    return of_env * monitor_size + of_monitor
