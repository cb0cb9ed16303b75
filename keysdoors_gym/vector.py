"""Many KeysDoors envs, stepped at once with NumPy."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from keysdoors_gym import rendering, rules
from keysdoors_gym.env import KeysDoorsEnv, instance_option
from keysdoors_gym.instance import checked, make_instance
from keysdoors_gym.time_limit import episode_steps

_MAX_CELLS = 100_000_000  # over all envs


class KeysDoorsVectorEnv(VectorEnv):
    """What `gym.make_vec` returns. It takes the single env's arguments and `autoreset_mode`.

    One generator serves all copies, so a seed fixes the batch as a whole.
    """

    heeds_reset_mask = True
    success_rule = "rewarded-ending"

    def __init__(
        self,
        num_envs: int = 1,
        max_episode_steps: int | None = None,
        time_limit: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        limit_of_spec: int | None = None,
        **arguments: Any,
    ) -> None:
        one = KeysDoorsEnv(**arguments)
        if one.render_mode == "human":
            raise ValueError('a vector env renders as "ansi" or "rgb_array", not "human"')
        self.num_envs = checked("num_envs", num_envs, 1, _MAX_CELLS // one.size**2)
        self.size, self.n_states, self.views = one.size, one.n_states, one.views
        self.pictures = one.pictures
        self.render_mode, self._shows_pixels = one.render_mode, one.obs_type == "pixels"
        self.metadata = one.metadata | {"autoreset_mode": AutoresetMode(autoreset_mode)}
        self.single_action_space = one.action_space
        self.action_space = batch_space(one.action_space, num_envs)
        self.single_observation_space = one.observation_space
        self.observation_space = batch_space(one.observation_space, num_envs)

        self._limit = episode_steps(one.size, time_limit, limit_of_spec)
        if max_episode_steps not in (None, -1):
            self._limit = min(self._limit, checked("max_episode_steps", max_episode_steps, 1))
        self._envs = np.arange(num_envs)
        self._numbers = [one.instance] * num_envs
        first = rules.Boards.of([make_instance(one.size, one.instance or 0)])
        self._boards = rules.Boards(*(np.repeat(part, num_envs, axis=0) for part in first))
        self._states, self._steps = np.zeros((2, num_envs), np.int64)
        self._is_over: np.ndarray | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        options = dict(options or {})
        chosen = np.asarray(options.pop("reset_mask", self._envs >= 0))
        if chosen.shape != self._envs.shape or chosen.dtype != bool:
            raise ValueError(f"reset_mask needs one boolean for each of {self.num_envs} envs")
        if self._is_over is None:
            self._is_over, chosen = np.zeros(self.num_envs, bool), self._envs >= 0
        for env in self._envs[chosen] if options else ():
            self._numbers[env] = number = instance_option(options, None)
            self._set_board(env, number or 0)
        self._begin(self._envs[chosen])
        self._is_over[chosen] = False
        return self._observations(), self._infos(chosen.copy())

    def step(
        self, actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        mode = self.metadata["autoreset_mode"]
        if self._is_over is None or (mode is AutoresetMode.DISABLED and self._is_over.any()):
            raise gym.error.ResetNeeded("reset each env before its first step, and after it ends")
        actions = np.asarray(actions)
        if actions.dtype.kind not in "iu" or actions.shape != self._envs.shape:
            raise ValueError(f"actions must be {self.num_envs} integers, not {actions!r}")
        for env in (actions.argmin(), actions.argmax()):
            checked(f"the action of env {env}", actions[env], 0, rules.WAIT)

        self._states, rewards, won = rules.advance(self._boards, self._envs, self._states, actions)
        self._steps += 1
        if self._is_over.any():  # these take a filler step, which only resets them
            rewards[self._is_over], won[self._is_over] = 0.0, False
            self._begin(self._envs[self._is_over])
        timed_out = self._steps >= self._limit
        self._is_over = over = won | timed_out

        finals: dict[str, Any] = {}
        if mode is AutoresetMode.SAME_STEP and over.any():
            last, reached = np.full(self.num_envs, None, object), self._observations()
            for env in self._envs[over]:
                last[env] = reached[env]
            finals = {"final_obs": last, "final_info": self._infos(over)}
            finals |= {"_final_obs": over, "_final_info": over}
            self._begin(self._envs[over])
            self._is_over = np.zeros_like(over)
        return self._observations(), rewards, won, timed_out, self._infos(self._envs >= 0) | finals

    def render(self) -> tuple[Any, ...] | None:
        if self.render_mode is None:
            return None
        pictures = rules.observe(self._boards, self._envs, self._states)
        held = (self._states // self.size**2).tolist()
        return tuple(
            rendering.draw(*each, self.render_mode) for each in zip(pictures, held, strict=True)
        )

    def _begin(self, envs: np.ndarray) -> None:
        for env in envs.tolist():
            if self._numbers[env] is None:
                self._set_board(env, int(self.np_random.integers(2**62)))
        self._states[envs] = self.np_random.random(len(envs)) * self.size**2
        self._steps[envs] = 0

    def _set_board(self, env: int, number: int) -> None:
        board = rules.Boards.of([make_instance(self.size, number)])
        for of_all, of_one in zip(self._boards, board, strict=True):
            of_all[env] = of_one[0]

    def _observations(self) -> np.ndarray:
        if self._shows_pixels:
            return rules.observe(self._boards, self._envs, self._states)
        return self._states.copy()

    def _infos(self, present: np.ndarray) -> dict[str, Any]:
        infos = {"state": self._states * present, "_state": present}
        if not self._shows_pixels:
            layouts = np.stack([self._boards.key_rows, self._boards.door_rows], axis=1)
            infos |= {"layout": layouts * present[:, None, None], "_layout": present}
        return infos
