"""An explorer that plays the start of an on-policy algorithm's episodes."""

import math
from contextlib import nullcontext
from typing import Any

import numpy as np
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm

from agents.sb3.exploring import LONGEST_TURN, Exploring
from agents.sb3.rollouts import leave_out_rows, rest_policy

HEAD_START = 0.2  # the share of all timesteps by which the explorer may be ahead of the agent
LONGEST_WAIT = 1_000  # the agent's steps in one episode, after which the explorer gets another turn


class OnPolicyExploring(Exploring, OnPolicyAlgorithm):
    """The explorer's steps are left out of every update, which so stays on-policy."""

    def _attach(self) -> None:
        super()._attach()
        assert self._tapped is not None
        self._tapped.choose_actions = self._choose_actions  # type: ignore[method-assign]
        # The explorer's steps in a row; or minus the agent's.
        self._turns = np.zeros(self.n_envs, np.int64)
        self._has_arrived = np.zeros(self.n_envs, bool)
        self._chosen: list[Any] | None = None

    def collect_rollouts(
        self, env: Any, callback: Any, rollout_buffer: Any, *rest: Any, **named: Any
    ) -> bool:
        assert self._tapped is not None
        self._led: list[np.ndarray] = []
        # One pass of the policy serves several envs, a guide may decline at any step, and a
        # recurrent policy must see every step.
        may_rest = not (
            self.n_envs > 1 or self.explorer.gives_advice or hasattr(self.policy, "lstm_actor")
        )
        resting = rest_policy(self.policy, rollout_buffer, self._explorer_goes_on)
        with leave_out_rows(rollout_buffer, self._led), resting if may_rest else nullcontext():
            goes_on = super().collect_rollouts(
                self._tapped, callback, rollout_buffer, *rest, **named
            )
        if not goes_on:  # SB3 would go on from before the step on which it was stopped
            self._last_obs = self._tapped.observations  # type: ignore[assignment]
            self._last_episode_starts = self._tapped.result[2]
        return goes_on

    def _explorer_goes_on(self) -> bool:
        """Whether it took the last step and takes the next, for which it is asked now."""
        if self._turns[0] <= 0:
            return False
        self._chosen = self._ask_explorer()
        return self._chosen[0] is not None

    def _choose_actions(self, actions: np.ndarray) -> np.ndarray:
        """The policy's, with the explorer's in each env where it is its turn."""
        chosen, self._chosen = self._chosen or self._ask_explorer(), None
        for env, action in enumerate(chosen):
            is_led, turn = action is not None, int(self._turns[env])
            self._turns[env] = max(turn, 0) + 1 if is_led else min(turn, 0) - 1
            if is_led:
                actions[env] = action
                self.explorer_steps += 1
        self._led.append(self._turns > 0)
        return actions

    def _ask_explorer(self) -> list[Any]:
        assert self._tapped is not None
        exploration, explorer = self._tapped.exploration, self.explorer
        is_ahead = 2 * self._timesteps_led > self.num_timesteps + HEAD_START * self._total_timesteps
        asked = []
        for env, (now, turn) in enumerate(
            zip(exploration.trackers, self._turns.tolist(), strict=True)
        ):
            may_begin = now.first or explorer.gives_advice or turn <= -LONGEST_WAIT
            may_begin = may_begin and not (is_ahead or self._has_arrived[env])
            asked.append(turn < LONGEST_TURN if turn > 0 else may_begin)
        return exploration.choose(np.logical_or(asked, explorer.is_searching))

    def _on_env_step(self, before: Any, result: Any) -> None:
        super()._on_env_step(before, result)
        assert self._tapped is not None
        has_arrived = self._led[-1] & self._tapped.tap.latest.arrived
        self._turns[has_arrived] = 0
        # Once it has handed over, the rest of the episode is the agent's.
        self._has_arrived = has_arrived | (
            self._has_arrived & ~result[2] & (self._turns > -LONGEST_WAIT)
        )

    def _has_data(self) -> bool:
        own = np.size(self._led) - np.count_nonzero(self._led)
        batches = math.ceil(np.size(self._led) / (getattr(self, "batch_size", None) or math.inf))
        return bool(own > max(batches, 1))  # then some minibatch has two steps

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_led", "_turns", "_has_arrived", "_chosen"]
