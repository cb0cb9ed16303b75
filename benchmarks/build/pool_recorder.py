"""`Recorder` for an EnvPool env, which has no single envs to wrap."""

from typing import Any

import numpy as np
from gymnasium.vector import VectorWrapper

from agents.analysis.recorder import Record, require_finite_actions
from agents.core import success
from agents.core.batches import VectorStepResult, rows_of
from agents.core.env_spec import EnvSpec
from agents.tabular.compiling.kernels import call
from agents.tabular.tally import record
from benchmarks.build.env_pool import Pool


class PoolRecorder(VectorWrapper):
    def __init__(self, pool: Pool, discount: float) -> None:
        super().__init__(pool)
        self.record = Record(EnvSpec.of_vector(pool), discount)
        self._threshold = success.threshold_of(pool.success_rule)
        self._episodes = np.zeros((pool.num_envs, 2))
        self._tallies = [self.record.tally._replace(episode=row) for row in self._episodes]
        self._states = np.zeros(pool.num_envs, np.int64)
        self._is_resetting = np.zeros(pool.num_envs, bool)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        mask = (options or {}).get("reset_mask", np.ones(self.num_envs, bool))
        observations, infos = self.env.reset(seed=seed, options=options)
        self._episodes[mask] = 0.0, 1.0
        self._is_resetting[mask] = False
        if self.record.coverage is None:
            self._states[mask] = observations
        return observations, infos

    def step(self, actions: np.ndarray) -> VectorStepResult:
        if self.record.before_step:
            self.record.before_step()
        require_finite_actions(actions)
        observations, rewards, terminated, truncated, infos = result = self.env.step(actions)
        if not np.isfinite(rewards).all():
            raise ValueError(f"an env with no monitor returned the rewards {rewards}")
        ended = terminated | truncated
        won = success.is_success(infos, ended, terminated, rewards, self._threshold)
        indices = actions if self.record.spec.n_actions else np.zeros(self.num_envs, int)
        columns = self._states, indices, rewards.astype(float), won, ended, terminated
        steps = list(zip(*(np.asarray(column).tolist() for column in columns), strict=True))
        reached = rows_of(observations)
        for env in np.flatnonzero(~self._is_resetting).tolist():
            state, action, reward, has_won, has_ended, has_terminated = steps[env]
            call(record, self._tallies[env], state, action, reward, True, has_won, has_ended)
            self.record.note(reward, has_terminated)
            if self.record.coverage is not None:
                self.record.coverage.add(reached[env])
        if self.record.coverage is None:
            self._states[:] = observations
        self._is_resetting = ended
        return result
