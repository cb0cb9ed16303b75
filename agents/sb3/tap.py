"""Showing an explorer each step of a model's env, and filling in the rewards that it returns."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper, VecNormalize, VecTransposeImage
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

from agents.core.batches import take
from agents.explorers.base import Explorer
from agents.explorers.exploration import Exploration, Observed
from agents.sb3.vec_envs import read_steps, reset_infos, spec_of, vec_layers


class _Tap(VecEnvWrapper):
    exploration: Exploration
    latest: Observed
    advice: list[np.ndarray | None]  # for the observations that the latest step was taken from
    masks: list[np.ndarray | None]  # likewise

    def __init__(self, venv: VecEnv) -> None:
        super().__init__(venv)
        self._has_masks = venv.has_attr("action_masks")

    def reset(self) -> VecEnvObs:
        observations = self.venv.reset()
        for env, tracker in enumerate(self.exploration.trackers):
            tracker.reset(take(observations, env), reset_infos(self)[env])
        self._ask_for_masks()
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        explorer, trackers = self.exploration.explorer, self.exploration.trackers
        self._actions, self.advice = actions, [explorer.advise(now) for now in trackers]
        self.masks = [now.allowed if self._has_masks else None for now in trackers]
        self.venv.step_async(actions)

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = result = self.venv.step_wait()
        steps = read_steps(self.exploration.trackers, self._actions, result, self)
        self._ask_for_masks()
        self.latest = self.exploration.observe(steps, rewards)
        if self.exploration.reward_model is not None:
            rewards = self.latest.parts.sum(axis=1).astype(rewards.dtype)
        self.rewards = rewards.copy()
        for info, is_led in zip(infos, self.exploration.is_led, strict=True):
            info["by_explorer"] = is_led
        return observations, rewards, dones, infos

    def _ask_for_masks(self) -> None:
        if self._has_masks:
            masks = self.venv.env_method("action_masks")
            for tracker, mask in zip(self.exploration.trackers, masks, strict=True):
                tracker.action_mask = mask


class TappedEnv(VecEnvWrapper):
    """A model's env, tapped beneath the wrappers that only prepare its data for a network.

    The tap is spliced in for each call alone, because SB3 compares the stacks of its training and
    evaluation envs, and other models may use the same env.
    """

    def __init__(self, venv: VecEnv, explorer: Explorer, reward_model: Any) -> None:
        super().__init__(venv)
        above = [w for w in vec_layers(venv) if isinstance(w, VecNormalize | VecTransposeImage)]
        self._above: VecEnvWrapper = above[-1] if above else self
        self.is_transposed = any(isinstance(w, VecTransposeImage) and not w.skip for w in above)
        self.tap = _Tap(self._above.venv)
        if self.tap.has_attr("report_states"):
            self.tap.env_method("report_states")
        self.exploration = Exploration(explorer, reward_model, spec_of(self.tap), self.num_envs)
        self.tap.exploration = self.exploration

    @contextmanager
    def _spliced(self) -> Iterator[VecEnv]:
        self._above.venv = self.tap
        try:
            yield self.venv
        finally:
            self._above.venv = self.tap.venv

    def reset(self) -> VecEnvObs:
        with self._spliced() as venv:
            self.observations = venv.reset()
        return self.observations

    def step_async(self, actions: np.ndarray) -> None:
        with self._spliced() as venv:
            venv.step_async(self.choose_actions(actions))

    def choose_actions(self, actions: np.ndarray) -> np.ndarray:
        """Set by an algorithm that has not yet asked the explorer."""
        return actions

    def step_wait(self) -> VecEnvStepReturn:
        with self._spliced() as venv:
            result = venv.step_wait()
        before, self.observations, self.result = self.observations, result[0], result
        self.on_step(before, result)
        return result

    def on_step(self, before: VecEnvObs, result: VecEnvStepReturn) -> None:
        """Set by the algorithm. It is called before any callback can stop the training."""
