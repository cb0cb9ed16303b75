"""Turning the resets and steps of one env into transitions."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from agents.core.batches import snapshot
from agents.core.env_spec import EnvSpec
from agents.core.rewards import Feedback, Ledger, ended_by_monitor
from agents.core.transitions import EndedByMonitor, Transition


class Tracker:
    """Where one env stands. An explorer is shown this as its situation."""

    def __init__(self, spec: EnvSpec, slot: int, must_split: bool = False) -> None:
        self.spec, self.slot = spec, slot
        self.observation: Any = None
        self.state: int | None = None
        self.first = True
        self.action_mask: np.ndarray | None = None  # true where an action is allowed
        self.feedback = Feedback(0.0, False, 0.0, 0.0)  # the parts of the latest reward
        self._ledger = Ledger(spec.reward_line, must_split)

    def reset(self, observation: Any, info: Mapping[str, Any]) -> None:
        self.state, self.first = self.spec.state(observation, info), True
        if self.spec.shows_pictures:
            self.observation = self.spec.picture(self.state or 0, info)
        else:
            self.observation = snapshot(observation)
        self.action_mask = info.get("action_mask")

    def step(
        self,
        action: Any,
        observation: Any,
        reward: Any,
        terminated: Any,
        truncated: Any,
        info: Mapping[str, Any],
    ) -> Transition:
        before, first = (self.observation, self.state), self.first
        self.reset(observation, info)
        self.first = False
        self.feedback = parts = self._ledger.read(reward, info)
        return (EndedByMonitor if terminated and ended_by_monitor(info) else Transition)(
            self.slot,
            *before,
            snapshot(self.spec.action(action)),
            parts.seen,
            parts.observed,
            parts.monitor_reward,
            self.observation,
            self.state,
            bool(terminated),
            bool(truncated),
            first,
        )

    @property
    def allowed(self) -> np.ndarray | None:
        """Which actions may be taken now, or None if any may."""
        if self.action_mask is None or np.all(self.action_mask):
            return None
        mask = np.asarray(self.action_mask, bool)
        if mask.shape != (self.spec.n_actions,) or not mask.any():
            raise ValueError(
                f"the env's action mask must allow some of {self.spec.n_actions} actions, but it "
                f"is {self.action_mask!r}"
            )
        return mask
