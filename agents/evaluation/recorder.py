"""What happened during training, recorded apart from the agent."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from agents.core.compiled import call, kernel
from agents.core.copies import OwnsArrays
from agents.core.env_spec import EnvSpec
from agents.core.rewards import ended_by_monitor, is_success, true_reward
from agents.core.tables import find_tables
from agents.evaluation.coverage import Coverage

TOTALS = np.dtype(
    [
        ("steps", np.int64),
        ("episodes", np.int64),
        ("rewards_seen", np.int64),
        ("first_success", np.int64),  # 0 until there is one
        ("reward", np.float64),  # true and undiscounted
        ("returns", np.float64),  # true and discounted, summed over finished episodes
    ]
)


class Tally(NamedTuple):
    totals: np.ndarray  # one record of TOTALS
    visits: np.ndarray  # (states, actions); empty where the env has no state indices
    discount: float
    episode: np.ndarray  # the return so far of the episode under way, and the next reward's weight


def new_tally(n_states: int = 0, n_actions: int = 0, discount: float = 0.99) -> Tally:
    visits = np.zeros((n_states, n_actions), np.int64)
    return Tally(np.zeros(1, TOTALS), visits, float(discount), np.array([0.0, 1.0]))


@kernel
def record(
    tally: Tally,
    state: int,
    action: int,
    reward: float,
    observed: bool,
    won: bool,
    ended: bool,
) -> None:
    totals = tally.totals[0]
    totals["steps"] += 1
    totals["rewards_seen"] += observed
    totals["reward"] += reward
    tally.episode[0] += tally.episode[1] * reward
    tally.episode[1] *= tally.discount
    if tally.visits.size:
        tally.visits[state, action] += 1
    if won and totals["first_success"] == 0:
        totals["first_success"] = totals["steps"]
    if ended:
        totals["episodes"] += 1
        totals["returns"] += tally.episode[0]
        tally.episode[0], tally.episode[1] = 0.0, 1.0


class Recorder(OwnsArrays, gym.Wrapper):
    """Tallies true rewards, and keeps `info["env_reward"]` from the agent.

    The fused loop fills the tally itself, so this wrapper does not turn that loop off.
    """

    keeps_task = True

    def __init__(self, env: gym.Env, discount: float = 0.99) -> None:
        super().__init__(env)
        self._spec = spec = EnvSpec.of(env)
        self.tally = new_tally(spec.n_states, spec.n_actions, discount)
        self.before_step: Callable[[], None] | None = None
        self.state: int | None = None
        self._leader: Recorder | None = None
        self._coverage = None if spec.n_states else Coverage(spec.env_observation_space)
        self.first_ending: int | None = None  # the step on which the env first terminated
        self.best_reward = -math.inf, 0  # the env's, and the first step that earned it

    @cached_property
    def _noisy_tables(self) -> Any:
        tables = find_tables(self.env) if self._spec.is_monitored else None
        return tables if tables is not None and tables.reward_noise_std else None

    def alongside(self, env: gym.Env) -> "Recorder":
        """A recorder of another env that adds to the same tally."""
        other = Recorder(env)
        other.tally = self.tally._replace(episode=other.tally.episode)
        other._leader, other._coverage = self, self._coverage
        return other

    @property
    def places(self) -> np.ndarray:
        """The visits to each env state, or to each bin of its observations."""
        if self._coverage is None:
            return self.tally.visits.reshape(self._spec.factors.env_states, -1).sum(axis=1)
        return np.array(list(self._coverage.visits.values()))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self.tally.episode[:] = 0.0, 1.0
        self.state = self._spec.state(observation, info)
        info.pop("env_reward", None)
        info.pop("events", None)
        return observation, info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        if before_step := (self._leader or self).before_step:
            before_step()
        index = self._spec.action(action) if self._spec.n_actions else 0
        observation, reward, terminated, truncated, info = self.env.step(action)
        of_env, of_monitor = true_reward(reward, info)
        observed = bool(info.get("reward_observed", not math.isnan(reward)))
        if "reward_observed" in info:
            info.pop("env_reward", None)
        won = terminated and is_success(True, self._mean(index, of_env), ended_by_monitor(info))
        outcome = of_env + of_monitor, observed, bool(won), bool(terminated or truncated)
        call(record, self.tally, self.state or 0, index, *outcome)
        self.state, leader = self._spec.state(observation, info), self._leader or self
        if self._coverage is not None:
            self._coverage.add(self._spec.env_observation(observation))
        if of_env > leader.best_reward[0]:
            leader.best_reward = of_env, int(self.tally.totals[0]["steps"])
        if terminated and leader.first_ending is None:
            leader.first_ending = int(self.tally.totals[0]["steps"])
        info.pop("events", None)
        return observation, reward, terminated, truncated, info

    def _mean(self, action: int, final_reward: float) -> float:
        """A final reward without its noise, which neither makes nor unmakes a success."""
        if (tables := self._noisy_tables) is None:
            return final_reward
        pair = (self.state or 0) * tables.n_actions + action
        rows = slice(*tables.offsets[pair : pair + 2])
        return float(tables.env_reward[rows][tables.terminated[rows]].max())


def beta_of(visits: np.ndarray, steps: int) -> float:
    """ln t over the least visits of any action, in the states acted in."""
    acted_in = visits[visits.any(axis=1)]
    least = acted_in.min() if acted_in.size else 0
    return math.log(steps) / least if least else math.inf
