"""One flat Dict for both the env's observation and the monitor's state.

An observation that is not a Dict goes under the key "env". Stacked monitors share the key
"monitor", as `inner state * own states + own state`.
"""

from typing import Any

import gymnasium as gym
from gymnasium import spaces


class DictObservations:
    def __init__(self, inner: gym.Space, monitor_states: int, is_stacked: bool) -> None:
        self._is_dict = isinstance(inner, spaces.Dict)
        parts = dict(inner.spaces) if isinstance(inner, spaces.Dict) else {"env": inner}
        further_in = parts.pop("monitor", None)
        if further_in is not None and not (is_stacked and isinstance(further_in, spaces.Discrete)):
            raise ValueError(
                'the env\'s observation has a key "monitor", which a monitor needs; rename it'
            )
        self._is_stacked = further_in is not None
        self._each = monitor_states
        states = int(getattr(further_in, "n", 1)) * monitor_states
        self.space = spaces.Dict([*parts.items(), ("monitor", spaces.Discrete(states))])

    def join(self, observation: Any, state: int) -> dict[str, Any]:
        if not self._is_dict:
            return {"env": observation, "monitor": state}
        return {**observation, "monitor": observation.get("monitor", 0) * self._each + state}

    def of_env(self, observation: Any) -> Any:
        """The inner env's observation, without any monitors further in."""
        if not self._is_stacked:
            return observation
        own = {name: part for name, part in observation.items() if name != "monitor"}
        return own["env"] if own.keys() == {"env"} else own
