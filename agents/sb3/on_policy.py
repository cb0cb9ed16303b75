"""An explorer that plays the start of an on-policy algorithm's episodes."""

import math
from typing import Any

import numpy as np
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm

from agents.sb3.exploring import LONGEST_TURN, Exploring
from agents.sb3.rollouts import leave_out_rows

HEAD_START = 0.2  # the share of all timesteps by which the explorer may be ahead of the agent
LONGEST_WAIT = 1_000  # the agent's steps in one episode, after which the explorer gets another turn


class OnPolicyExploring(Exploring, OnPolicyAlgorithm):
    """The explorer's steps are left out of every update, which so stays on-policy."""

    def _attach(self) -> None:
        super()._attach()
        assert self._tapped is not None
        self._tapped.choose_actions = self._choose_actions  # type: ignore[method-assign]
        self._turns = np.zeros(
            self.n_envs, np.int64
        )  # the explorer's steps in a row; or minus the agent's

    def collect_rollouts(
        self, env: Any, callback: Any, rollout_buffer: Any, *rest: Any, **named: Any
    ) -> bool:
        assert self._tapped is not None
        self._led: list[np.ndarray] = []
        with leave_out_rows(rollout_buffer, self._led):
            goes_on = super().collect_rollouts(
                self._tapped, callback, rollout_buffer, *rest, **named
            )
        if not goes_on:  # SB3 would go on from before the step on which it was stopped
            self._last_obs = self._tapped.observations  # type: ignore[assignment]
            self._last_episode_starts = self._tapped.result[2]
        return goes_on

    def _choose_actions(self, actions: np.ndarray) -> np.ndarray:
        """The policy's, with the explorer's in each env where it is its turn."""
        assert self._tapped is not None
        exploration, turns, explorer = self._tapped.exploration, self._turns, self.explorer
        is_ahead = 2 * self.explorer_steps > self.num_timesteps + HEAD_START * self._total_timesteps
        may_begin = np.array([now.first or explorer.gives_advice for now in exploration.trackers])
        may_begin = (may_begin | (turns <= -LONGEST_WAIT)) & (not is_ahead)
        asked = (
            np.where(turns > 0, turns < LONGEST_TURN, may_begin & ~self._has_arrived)
            | explorer.is_searching
        )
        chosen = exploration.choose(asked)
        is_led = np.array([action is not None for action in chosen])
        self._turns = np.where(is_led, np.maximum(turns, 0) + 1, np.minimum(turns, 0) - 1)
        self._led.append(is_led)
        self.explorer_steps += int(is_led.sum())
        if is_led.any():
            actions[is_led] = [action for action in chosen if action is not None]
        return actions

    def _on_env_step(self, before: Any, result: Any) -> None:
        super()._on_env_step(before, result)
        assert self._tapped is not None
        has_arrived = self._led[-1] & self._tapped.tap.latest.arrived
        self._turns[has_arrived] = 0
        # Once it has handed over, the rest of the episode is the agent's.
        self._has_arrived = has_arrived | (
            self._has_arrived & ~result[2] & (self._turns > -LONGEST_WAIT)
        )

    _has_arrived: Any = np.False_

    def _has_data(self) -> bool:
        own = np.size(self._led) - np.count_nonzero(self._led)
        batches = math.ceil(np.size(self._led) / (getattr(self, "batch_size", None) or math.inf))
        return bool(own > max(batches, 1))  # then some minibatch has two steps

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_led", "_turns", "_has_arrived"]
