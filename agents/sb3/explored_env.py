"""The one VecEnv wrapper through which a model with an explorer steps its env."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecEnv,
    VecEnvWrapper,
    VecMonitor,
    VecNormalize,
    unwrap_vec_normalize,
)
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

from agents.core.batches import Info
from agents.core.rewards import PARTS, RewardParts, note_own_score
from agents.core.run_log import LEARNER
from agents.core.transitions import Transitions
from agents.explore.driver import Driver
from agents.sb3.preparation import Preparation
from agents.sb3.vec_envs import has_method, read_step, reset_infos, spec_of, vec_layers
from agents.sb3.vector_adapter import VectorEnvAdapter
from agents.wrappers.monitor_files import MonitorFiles, files_of_vector

# By whether another acted in the step, and whether the episode is the learner's alone.
_MARKS = [
    [{"by_explorer": by_other, "handed_over": not (by_other or is_own)} for is_own in (False, True)]
    for by_other in (False, True)
]


class ExploredEnv(VecEnvWrapper):
    """It lies outside the model's own env, whose stack must stay as deep as its evaluation env's.

    `make_driver` takes the env's spec, the number of envs, and `masks`.
    """

    def __init__(self, venv: VecEnv, make_driver: Callable[..., Driver]) -> None:
        super().__init__(venv)
        *wrappers, self._base = vec_layers(venv)
        self.preparation = Preparation(venv)
        self._normaliser = unwrap_vec_normalize(venv)
        self._vec_monitors = [w for w in wrappers if isinstance(w, VecMonitor) and w.results_writer]
        self.files = _files_of(self._base)
        if has_method(venv, "report_states"):
            venv.env_method("report_states")
        masks = (
            partial(venv.env_method, "action_masks") if has_method(venv, "action_masks") else None
        )
        self.driver = make_driver(spec_of(self.preparation.beneath), self.num_envs, masks=masks)
        self.selects_actions = True  # false where the algorithm has asked the driver already
        self.actions: np.ndarray  # that ran in the latest step
        self.by_explorer: np.ndarray
        self.latest: tuple[Transitions, RewardParts]
        self.result: VecEnvStepReturn

    def reset(self) -> VecEnvObs:
        self.begin(observations := self.venv.reset())
        return observations

    def begin(self, observations: Any) -> None:
        """The env has been reset, and has shown these."""
        self.driver.reader.reset(self.preparation.latest(observations), reset_infos(self._base))
        self.driver.begin()

    def step_async(self, actions: np.ndarray) -> None:
        self.actions = self.driver.select_actions(actions) if self.selects_actions else actions
        self.by_explorer = self.driver.actors != LEARNER
        self._is_own = ~(self.by_explorer | self.driver.is_shared)
        if self.files.exist:
            self.files.write_only(self._is_own)
        self.venv.step_async(self.actions)

    def step_wait(self) -> VecEnvStepReturn:
        normaliser, driver = self._normaliser, self.driver
        if normaliser is not None and driver.changes_rewards:
            statistics = copy.copy(normaliser.ret_rms), normaliser.returns.copy()
        (observations, rewards, dones, infos), raw_infos = self._step_beneath()
        raw_rewards = rewards if normaliser is None else normaliser.get_original_reward()
        raw = self.preparation.latest(observations), raw_rewards, dones, raw_infos
        batch, parts = read_step(driver.reader, self.actions, raw, self._base)
        self.latest = batch, (parts := driver.observe(batch, parts))
        # Each is copied, since a VecEnv written by hand may give every env the same one.
        each = zip(infos, self.by_explorer.tolist(), self._is_own.tolist(), strict=True)
        infos = [info | _MARKS[by_explorer][is_own] for info, by_explorer, is_own in each]
        if driver.changes_rewards:
            for info, own in zip(infos, parts.as_info(), strict=True):
                note_own_score(info)
                info |= {PARTS: own, "extrinsic_reward": own[0] + own[1]}
            changed = parts.total.astype(np.float32)
            if normaliser is not None:
                added_outside = np.nan_to_num(rewards - normaliser.normalize_reward(raw_rewards))
                normaliser.ret_rms, normaliser.returns = statistics
                changed = _normalised(normaliser, changed, dones) + added_outside
            rewards = changed
        self.result = observations, rewards, dones, infos
        return self.result

    def _step_beneath(self) -> tuple[VecEnvStepReturn, Sequence[Info]]:
        """A VecMonitor has one file for all envs, so its rows are held back and then sifted."""
        if not self._vec_monitors:
            return self.preparation.step_wait(self.venv)
        held = [(one, one.results_writer, _Rows()) for one in self._vec_monitors]
        for monitor, _, rows in held:
            monitor.results_writer = rows  # type: ignore[assignment]
        try:
            result, raw_infos = self.preparation.step_wait(self.venv)
        finally:
            for monitor, writer, _ in held:
                monitor.results_writer = writer
        for _, writer, rows in held:
            for row in compress(rows.rows, self._is_own[result[2]]):
                writer.write_row(row)  # type: ignore[union-attr]
        return result, raw_infos


class _Rows:
    def __init__(self) -> None:
        self.rows: list[dict[str, float]] = []
        self.write_row = self.rows.append


def _files_of(base: VecEnv) -> MonitorFiles:
    if isinstance(base, VectorEnvAdapter):
        return files_of_vector(base.env)
    if isinstance(base, SubprocVecEnv) and any(base.env_is_wrapped(Monitor)):
        return MonitorFiles(
            base.num_envs, send=lambda env, value: base.set_attr("_monitor_message", value, env)
        )
    return MonitorFiles(base.num_envs, base.envs if isinstance(base, DummyVecEnv) else ())


def _normalised(normaliser: VecNormalize, rewards: np.ndarray, dones: np.ndarray) -> np.ndarray:
    """What VecNormalize would have done with these rewards, in place of the env's."""
    normaliser.old_reward = rewards
    if normaliser.training:
        normaliser.returns = normaliser.returns * normaliser.gamma + rewards
        normaliser.ret_rms.update(normaliser.returns)
    normaliser.returns[dones] = 0
    return normaliser.normalize_reward(rewards)
