"""Many copies of a monitored env, stepped at once with NumPy."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from monitored_mdp import checks
from monitored_mdp.env import MonitoredEnv
from monitored_mdp.feedback import ENDED_BY_MONITOR

MAX_ENVS = 1_000_000


class MonitoredVectorEnv(VectorEnv):
    """What `gym.make_vec` returns. It takes the single env's arguments and `autoreset_mode`.

    One generator serves all copies, so a seed fixes the batch as a whole.
    """

    heeds_reset_mask = True
    success_rule = "rewarded-ending"

    def __init__(
        self,
        num_envs: int = 1,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **arguments: Any,
    ) -> None:
        self.num_envs = checks.whole("num_envs", num_envs, 1, MAX_ENVS)
        checks.one_of("render_mode", arguments.get("render_mode"), [None, "ansi", "rgb_array"])
        self._single = MonitoredEnv(**arguments)
        self._tables = tables = self._single.tables
        self._time_limit = np.iinfo(np.int64).max
        if max_episode_steps not in (None, -1):
            self._time_limit = checks.whole("max_episode_steps", max_episode_steps, 1)
        self._mode = AutoresetMode(autoreset_mode)
        self.metadata = self._single.metadata | {"autoreset_mode": self._mode}
        self.render_mode, self.factors = self._single.render_mode, self._single.factors
        self.single_observation_space = self._single.observation_space
        self.single_action_space = self._single.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

        self._starts = np.flatnonzero(tables.start)
        self._start_edges = np.cumsum(tables.start[self._starts])[:-1]
        self._row_counts = np.diff(tables.offsets)
        self._most_rows = int(self._row_counts.max())
        self._states = np.zeros(num_envs, np.int64)
        self._elapsed = np.zeros(num_envs, np.int64)
        self._ended = np.zeros(num_envs, bool)
        self._observed = np.zeros(num_envs, bool)
        self._has_reset = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        everyone = np.ones(self.num_envs, bool)
        mask = np.array((options or {}).get("reset_mask", everyone))
        if mask.dtype != bool or mask.shape != everyone.shape:
            raise ValueError(f"reset_mask must be {self.num_envs} booleans, not {mask!r}")
        self._restart(np.flatnonzero(mask if self._has_reset else everyone))
        self._has_reset = True
        nothing = np.zeros((2, self.num_envs))
        return self._states.copy(), self._infos(nothing[0], nothing[1], ~everyone, ~everyone, mask)

    def step(
        self, actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        tables = self._tables
        pairs = self._states * tables.n_actions + self._checked(actions)
        fillers = np.flatnonzero(self._ended)
        if len(fillers) and self._mode is AutoresetMode.DISABLED:
            raise gym.error.ResetNeeded(f"env {fillers[0]} has ended; reset it with a reset_mask")
        rows = self._draw_rows(pairs)
        env_reward, cost = tables.env_reward[rows], tables.monitor_reward[rows]
        observed, terminated = tables.observed[rows], tables.terminated[rows]
        if tables.reward_noise_std:
            live = ~self._ended
            env_reward[live] += tables.reward_noise_std * self.np_random.standard_normal(live.sum())
        self._states = tables.next_state[rows]
        self._elapsed += 1
        if len(fillers):
            self._restart(fillers)
            env_reward[fillers] = cost[fillers] = 0.0
            observed[fillers] = terminated[fillers] = False
        truncated = self._elapsed >= self._time_limit
        self._ended, self._observed = terminated | truncated, observed

        by_monitor = (
            terminated & tables.ended_by_monitor[rows]
            if self._single.may_end_episodes
            else terminated
        )
        infos = self._infos(env_reward, cost, observed, by_monitor, np.ones(self.num_envs, bool))
        rewards = cost + infos["proxy_reward"]
        if self._single.hidden_value != 0:
            rewards[~observed & (self._elapsed > 0)] = self._single.hidden_value
        if self._mode is AutoresetMode.SAME_STEP and self._ended.any():
            infos = self._restart_at_once(infos)
        return self._states.copy(), rewards, terminated, truncated, infos

    def render(self) -> tuple[Any, ...] | None:
        if self.render_mode is None:
            return None
        frames = []
        for state, elapsed, observed in zip(
            self._states, self._elapsed, self._observed, strict=True
        ):
            self._single.place(int(state), bool(observed) if elapsed else None)
            frames.append(self._single.render())
        return tuple(frames)

    def _checked(self, actions: np.ndarray) -> np.ndarray:
        if not self._has_reset:
            raise gym.error.ResetNeeded("call reset() before step()")
        actions = np.asarray(actions)
        if actions.shape != (self.num_envs,) or actions.dtype.kind not in "iu":
            raise ValueError(
                f"expected {self.num_envs} integer actions, not {actions.dtype} {actions.shape}"
            )
        actions = actions.astype(np.int64, copy=False)
        unsigned = actions.view(np.uint64)  # a negative action becomes huge, so one test serves
        if unsigned.max() >= self._tables.n_actions:
            env = unsigned.argmax()
            checks.whole(
                f"the action of env {env}", int(actions[env]), 0, self._tables.n_actions - 1
            )
        return actions

    def _draw_rows(self, pairs: np.ndarray) -> np.ndarray:
        rows = self._tables.offsets[pairs]
        if self._most_rows > 1:
            spare = self._row_counts[pairs] - 1
            unsure = np.flatnonzero((spare > 0) & ~self._ended)
            picked, last = rows[unsure], rows[unsure] + spare[unsure]
            uniform = self.np_random.random(len(unsure))
            total = self._tables.probability[picked]
            for _ in range(self._most_rows - 1):
                moves_on = (uniform >= total) & (picked < last)
                picked += moves_on
                total += self._tables.probability[picked] * moves_on
            rows[unsure] = picked
        return rows

    def _restart(self, envs: np.ndarray) -> None:
        picks: Any = 0
        if len(self._starts) > 1:
            picks = self._start_edges.searchsorted(self.np_random.random(len(envs)), side="right")
        self._states[envs] = self._starts[picks]
        self._elapsed[envs] = 0
        self._ended[envs] = False

    def _restart_at_once(self, infos: dict[str, Any]) -> dict[str, Any]:
        """Move the last step of each ended episode to `final_obs` and `final_info`."""
        ended = self._ended.copy()
        final_observations = np.full(self.num_envs, None, object)
        final_observations[ended] = self._states[ended]
        self._restart(np.flatnonzero(ended))
        parts = [infos[key] for key in ("env_reward", "monitor_reward", "reward_observed")]
        parts.append(infos.get(ENDED_BY_MONITOR, ended))
        going_on = self._infos(*(part * ~ended for part in parts), present=infos["_env_reward"])  # type: ignore[misc]
        return going_on | {
            "final_obs": final_observations,
            "_final_obs": ended,
            "final_info": self._infos(*(part * ended for part in parts), present=ended),  # type: ignore[misc]
            "_final_info": ended,
        }

    def _infos(
        self,
        env_reward: np.ndarray,
        cost: np.ndarray,
        observed: np.ndarray,
        by_monitor: np.ndarray,
        present: np.ndarray,
    ) -> dict[str, Any]:
        values = {
            "reward_observed": observed,
            "proxy_reward": env_reward * observed,
            "monitor_reward": cost,
            "env_reward": env_reward,
        }
        if self._single.may_end_episodes:
            values[ENDED_BY_MONITOR] = by_monitor
        return values | {f"_{key}": present for key in values}
