"""An explorer between the rollouts of an on-policy algorithm."""

from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm

from agents.sb3.exploring import Exploring

STEPS_PER_AGENT_STEP = 1.0  # the most that the explorer takes, once it is past its search
_SHORTEST_TURN = 64  # steps in each env, so that A2C's short rollouts do not chop up its way


class OnPolicyExploring(Exploring, OnPolicyAlgorithm):
    """A rollout holds only the policy's own actions, from wherever the explorer left the envs."""

    _allowance = 0.0

    def collect_rollouts(
        self, env: Any, callback: BaseCallback, *arguments: Any, **named: Any
    ) -> bool:
        assert self._tapped is not None
        goes_on = self._explore(callback) and super().collect_rollouts(
            self._tapped, callback, *arguments, **named
        )
        if not goes_on:  # SB3 would go on from before the step on which it was stopped
            self._last_obs = self._tapped.observations  # type: ignore[assignment]
            self._last_episode_starts = self._tapped.result[2]
        return goes_on

    def _explore(self, callback: BaseCallback) -> bool:
        """Give the explorer its turn. Returns whether training is to go on."""
        assert self._tapped is not None
        env, explorer = self._tapped, self.explorer
        self._allowance = min(
            self._allowance + STEPS_PER_AGENT_STEP * self.n_steps, max(self.n_steps, _SHORTEST_TURN)
        )
        turn = int(self._allowance) if self._allowance >= _SHORTEST_TURN else 0
        # The last steps are the agent's, so that it learns from what the explorer found.
        last_step = self._total_timesteps - self.n_envs * min(
            self.n_steps, self._total_timesteps // (2 * self.n_envs)
        )
        while (turn > 0 or explorer.is_searching) and self.num_timesteps < last_step:
            chosen = env.exploration.choose()
            if all(action is None for action in chosen):
                break
            turn, self._allowance = turn - 1, max(self._allowance - 1, 0.0)
            actions = self._with_own_actions(chosen)
            new_obs, rewards, dones, infos = env.step(actions)
            self.num_timesteps += env.num_envs
            self.explorer_steps += sum(action is not None for action in chosen)
            self._last_obs = new_obs  # type: ignore[assignment]
            self._last_episode_starts = np.ones_like(dones)  # a recurrent policy has missed a step
            self._update_info_buffer(infos, dones)
            callback.update_locals(locals())
            if not callback.on_step():
                return False
        return True

    def _with_own_actions(self, chosen: list[Any]) -> np.ndarray:
        """The policy acts for each env that the explorer leaves alone."""
        if all(action is not None for action in chosen):
            return np.array(chosen, self.action_space.dtype)
        assert self._tapped is not None and self._last_obs is not None
        masks = {}
        if hasattr(self.rollout_buffer, "action_masks") and self._tapped.has_attr("action_masks"):
            masks = {"action_masks": np.stack(self._tapped.env_method("action_masks"))}
        own = self.predict(self._last_obs, **masks)[0]  # type: ignore[arg-type]
        return np.array(
            [o if c is None else c for o, c in zip(own, chosen, strict=True)], own.dtype
        )
