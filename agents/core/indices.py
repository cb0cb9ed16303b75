"""Joint states and actions: `env part * the monitor's size + monitor part`.

These work on numbers and arrays, in Python and in kernels.
"""

from typing import Any, NamedTuple

from agents.core.compiled import helper


class Factors(NamedTuple):
    env_states: int
    monitor_states: int
    env_actions: int
    monitor_actions: int


@helper
def env_part(joint: Any, monitor_size: int) -> Any:
    return joint // monitor_size


@helper
def monitor_part(joint: Any, monitor_size: int) -> Any:
    return joint % monitor_size


@helper
def join(of_env: Any, of_monitor: Any, monitor_size: int) -> Any:
    return of_env * monitor_size + of_monitor
