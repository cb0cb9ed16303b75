"""What happened during training, recorded apart from the agent."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from agents.analysis.coverage import Coverage
from agents.analysis.own_score import insert_own_score
from agents.core import success
from agents.core.batches import Action, StepResult
from agents.core.copies import OwnsArrays
from agents.core.env_spec import EnvSpec
from agents.core.layers import attribute
from agents.core.rewards import ended_by_monitor, true_reward
from agents.tabular.compiling.kernels import call
from agents.tabular.env_tables import EnvTables, find_tables
from agents.tabular.tally import end_episode, new_tally, record


class DivergedError(FloatingPointError):
    """An agent's weights, values or actions are no longer finite."""


def require_finite_actions(actions: Any) -> None:
    if not np.isfinite(actions).all():
        raise DivergedError(f"the agent diverged: it chose {actions}")


class Record:
    """What the envs of one run have done. The fused loop fills the tally itself."""

    def __init__(self, spec: EnvSpec, discount: float) -> None:
        self.spec = spec
        self.tally = new_tally(spec.n_states, spec.n_actions, discount)
        self.coverage = None if spec.n_states else Coverage(spec.env_observation_space)
        self.before_step: Callable[[], None] | None = None
        self.first_ending: int | None = None  # the step on which an env first terminated
        self.best_reward = -math.inf, 0  # the env's, and the first step that earned it

    @property
    def places(self) -> np.ndarray:
        """The visits to each env state, or to each bin of its observations."""
        if self.coverage is None:
            return self.tally.visits.reshape(self.spec.factors.env_states, -1).sum(axis=1)
        return self.coverage.visits

    def note(self, env_reward: float, terminated: bool) -> None:
        if env_reward > self.best_reward[0]:
            self.best_reward = env_reward, int(self.tally.totals[0]["steps"])
        if terminated and self.first_ending is None:
            self.first_ending = int(self.tally.totals[0]["steps"])


class Recorder(OwnsArrays, gym.Wrapper):
    """Tallies true rewards, and keeps `info["env_reward"]` from the agent."""

    keeps_task = True

    def __init__(self, env: gym.Env, discount: float = 0.99, record: Record | None = None) -> None:
        super().__init__(env)
        self._spec = EnvSpec.of(env)
        self.record = record or Record(self._spec, discount)
        self.tally = self.record.tally._replace(episode=np.array([0.0, 1.0]))
        self.state: int | None = None
        self._own_score = insert_own_score(env)
        self._threshold = success.threshold_of(attribute(env, "success_rule"))
        self._has_lost_a_life = False

    @property
    def only_tallies(self) -> bool:
        """Whether the fused loop may fill the tally in place of `step`."""
        return type(self) is Recorder and self.record.before_step is None

    @cached_property
    def _noisy_tables(self) -> EnvTables | None:
        tables = find_tables(self.env) if self._spec.is_monitored else None
        return tables if tables is not None and tables.reward_noise_std else None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        resets = self._own_score and self._own_score.resets
        observation, info = self.env.reset(seed=seed, options=options)
        if self._own_score is None or self._own_score.resets != resets:
            if self._has_lost_a_life:  # it was the end after all
                end_episode(self.tally)
            self.tally.episode[:] = 0.0, 1.0
        self._has_lost_a_life = False
        self.state = self._spec.state(observation, info)
        info.pop("env_reward", None)
        info.pop("events", None)
        return observation, info

    def step(self, action: Action) -> StepResult:
        if self.record.before_step:
            self.record.before_step()
        index = self._spec.action(action) if self._spec.n_actions else 0
        if isinstance(self.action_space, gym.spaces.Box):
            require_finite_actions(action)
        observation, reward, terminated, truncated, info = self.env.step(action)
        own = self._own_score
        of_env, of_monitor = true_reward(reward if own is None else own.take_reward(), info)
        observed = bool(info.get("reward_observed", True))
        self._has_lost_a_life = own is not None and terminated and not own.has_ended
        ended = bool(truncated or terminated) and not self._has_lost_a_life
        final = bool(terminated and not ended_by_monitor(info))
        last_reward = self._mean(index, of_env) if final else of_env
        won = ended and bool(success.is_success(info, True, final, last_reward, self._threshold))
        call(record, self.tally, self.state or 0, index, of_env + of_monitor, observed, won, ended)
        self.record.note(of_env, terminated)
        self.state = self._spec.state(observation, info)
        if self.record.coverage is not None:
            self.record.coverage.add(self._spec.env_observation(observation))
        info.pop("events", None)
        if "reward_observed" in info:
            for key in ("env_reward", *(() if observed else success.INFO_KEYS)):
                info.pop(key, None)
        return observation, reward, terminated, truncated, info

    def _mean(self, action: int, final_reward: float) -> float:
        """A final reward without its noise, which neither makes nor unmakes a success."""
        if (tables := self._noisy_tables) is None:
            return final_reward
        pair = (self.state or 0) * tables.n_actions + action
        rows = slice(*tables.offsets[pair : pair + 2])
        return float(tables.env_reward[rows][tables.terminated[rows]].max())
