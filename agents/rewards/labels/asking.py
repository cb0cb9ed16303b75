"""Between an agent that knows only the env's own spaces, and a monitor that can be asked."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces

from agents.core.batches import Info, Observations
from agents.core.env_spec import EnvSpec
from agents.core.indices import join
from agents.core.reader import with_final_infos
from agents.core.rewards import PARTS
from agents.core.transitions import Transitions

_MONITORS_KEYS = {"reward_observed", "proxy_reward", "monitor_reward", PARTS}


class Asking:
    """With a judge there is no monitor, and all passes through but the reward."""

    def __init__(self, spec: EnvSpec, look_up: Callable[[str], Any], has_judge: bool) -> None:
        self.has_monitor = not has_judge
        self._spec = spec
        own = spec.observation_space, spec.action_space
        if has_judge and spec.is_monitored:
            raise ValueError("give QueryWrapper either a monitor or a judge, not both")
        if self.has_monitor:
            factors = spec.declared
            if factors is None or (factors.monitor_states, factors.monitor_actions) != (1, 2):
                raise TypeError(
                    "QueryWrapper needs a judge, or an env in one monitor whose two actions are "
                    "not to ask and to ask: QueryWrapper(AskMonitor(env)), or "
                    "QueryWrapper(env, judge=rate)"
                )
            if (
                (spec.observation_space, spec.action_space) != look_up("monitored_spaces")
                or spec.reward_change[:2] != (1, 0)
                or spec.reward_change.unreadable
            ):
                raise TypeError(
                    "a wrapper between the monitor and QueryWrapper changes what passes through "
                    "it. Put that wrapper inside the monitor, or outside QueryWrapper."
                )
            own = look_up("unmonitored_spaces")
        self.own_spec = replace(
            EnvSpec.build(*own, lambda name: None),
            success_threshold=spec.success_threshold,
            reward_threshold=spec.reward_threshold,
        )

    def own_observation(self, observations: Observations) -> Observations:
        """Of one env, or of a vector env."""
        space = self.own_spec.observation_space
        if not self.has_monitor:
            return observations
        if isinstance(space, spaces.Discrete):
            return observations + int(space.start)
        return (
            {name: observations[name] for name in space}
            if isinstance(space, spaces.Dict)
            else observations["env"]
        )

    def own_mask(self, mask: np.ndarray) -> np.ndarray:
        return mask[..., ::2] if self.has_monitor and self._spec.n_actions else mask

    def own_info(self, info: Info) -> Info:
        own = {
            key: value for key, value in info.items() if key.removeprefix("_") not in _MONITORS_KEYS
        }
        if "action_mask" in own:
            own["action_mask"] = self.own_mask(own["action_mask"])
        if "final_obs" in own:
            own["final_obs"] = np.fromiter(
                (None if one is None else self.own_observation(one) for one in own["final_obs"]),
                object,
            )
            own["final_info"] = self.own_info(own["final_info"])
        return own

    def with_asks(self, actions: np.ndarray, asked: np.ndarray) -> np.ndarray:
        """The monitored env's actions."""
        codec, asks = self.own_spec.actions, asked.astype(np.int64)
        if codec.is_discrete:
            return join(codec.read(actions), asks, 2)
        added = np.eye(2)[asks] if codec.is_box else asks
        return np.column_stack([np.reshape(actions, (len(asks), -1)), added]).astype(
            self._spec.action_space.dtype
        )

    def with_shown_rewards(self, batch: Transitions, info: Info, asked: np.ndarray) -> Transitions:
        if not self.has_monitor:
            return batch
        if "final_info" in info:
            info = with_final_infos(info, batch.ended)
        observed = asked & info.get("reward_observed", False)
        return batch.replace(
            observed=observed, rewards=np.where(observed, info.get("proxy_reward", 0.0), 0.0)
        )
