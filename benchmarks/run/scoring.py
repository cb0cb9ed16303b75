"""Scoring an agent's current policy: exactly where the env has tables, otherwise by rollouts."""

import inspect
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from agents.core.env_spec import EnvSpec
from agents.core.layers import attribute, time_limit
from agents.core.rewards import ended_by_monitor, is_success, true_reward
from agents.core.tables import find_tables
from agents.evaluation.exact import Evaluation, ExactScorer
from agents.evaluation.reach import steps_to_reward
from benchmarks.build.environments import make_env

TOLERANCES = ("relative", "published")
SHARE_LOST = 0.05  # by a policy that counts as solving its env
ROUNDING = 1e-9  # as a share of a return
_ROLLOUT_LIMIT = 10_000  # steps, for an env with no time limit
_EVALUATION_SEEDS = 10**9  # far from any training seed


def require_a_way_to_win(env: gym.Env) -> None:
    """Where every prize is out of reach, doing nothing is optimal, and would count as solving."""
    tables, limit = find_tables(env), time_limit(env) or math.inf
    needed = None if tables is None else steps_to_reward(tables)
    if needed == math.inf:
        raise ValueError("no way leads from the start to any positive reward; check the map")
    if needed is not None and needed > limit:
        raise ValueError(
            f"its nearest positive reward takes {needed} steps, but episodes end after {limit}. "
            f"Set max_episode_steps to {needed} or more, in its args or with --max-episode-steps."
        )


def solving_return(optimal: float, random: float, tolerance: str) -> float:
    """The least return that counts as solved, where `random` is that of uniform actions."""
    if tolerance == "published":
        return optimal - SHARE_LOST * max(1.0, abs(optimal))
    gain = min(abs(optimal), optimal - random)  # over doing nothing, and over doing anything
    return optimal - SHARE_LOST * gain - ROUNDING * max(abs(optimal), abs(random))


class TableScorer:
    method = "exact"

    def __init__(self, env: gym.Env, task: Mapping[str, Any]) -> None:
        self._env, self._spec = env, EnvSpec.of(env)
        self._exact = exact = ExactScorer(env, task["discount"], task["env"].get("worst_reward"))
        self.optimal_return: float | None = (optimal := exact.optimal_return())
        tolerance, shape = (
            task.get("tolerance", "published"),
            (self._spec.n_states, self._spec.n_actions),
        )
        random = exact.expected_return(np.zeros(shape)) if tolerance == "relative" else optimal
        has_task = optimal != 0 or exact.tables.env_reward.max() > 0
        self.target = solving_return(optimal, random, tolerance) if has_task else None
        self.policy = np.zeros(0, bool)  # (states, actions): which actions are greedy
        self._latest = Evaluation(0.0, 0.0)

    def __call__(self, agent: Any) -> Evaluation:
        values = getattr(agent, "q_values", None)
        if values is None:
            predictor = _Predictor(agent, self._env)
            values = np.array([self._spec.action(predictor(seen)) for seen in self._observations()])
        policy = self._exact.greedy(values)
        if not np.array_equal(policy, self.policy):
            self.policy, self._latest = policy, self._exact.evaluate(policy)
        return self._latest

    def _observations(self) -> Sequence[Any]:
        states = range(self._spec.n_states)
        if isinstance(self._env.observation_space, gym.spaces.Discrete):
            return [self._spec.first_state + state for state in states]
        return list(map(attribute(self._env, "observation_of"), states))


class RolloutScorer:
    method = "rollouts"
    optimal_return = target = None
    policy = np.zeros(0, bool)

    def __init__(self, env: gym.Env, task: Mapping[str, Any], seed: int) -> None:
        self._env, self._task = env, task
        self._spec, self._seed = EnvSpec.of(env).numbered(), _EVALUATION_SEEDS + seed
        self.events: dict[str, float] = {}  # that the env counts, per episode of the latest policy

    def __call__(self, agent: Any) -> Evaluation:
        values, episodes = getattr(agent, "q_values", None), self._task["rollouts"]
        total, wins, events = 0.0, 0, Counter[str]()
        for episode in range(episodes):
            observation, info = self._env.reset(seed=None if episode else self._seed)
            predictor = _Predictor(agent, self._env) if values is None else None
            for step in range(_ROLLOUT_LIMIT):
                if predictor is not None:
                    action = predictor(observation)
                else:
                    state = self._spec.state(observation, info)
                    action = int(np.argmax(values[state])) + self._spec.first_action  # type: ignore[index]
                observation, reward, terminated, truncated, info = self._env.step(action)
                of_env, of_monitor = true_reward(reward, info)
                total += self._task["discount"] ** step * (of_env + of_monitor)
                wins += is_success(bool(terminated), of_env, ended_by_monitor(info))
                events.update(info.get("events", {}))
                if terminated or truncated:
                    break
        self.events = {f"events: {name}": count / episodes for name, count in events.items()}
        return Evaluation(total / episodes, wins / episodes)


def make_scorer(
    env: gym.Env, agent: Any, task: Mapping[str, Any], seed: int, attachments: Any
) -> TableScorer | RolloutScorer:
    """A policy that has a memory, or heeds masks, is more than a table of actions."""
    is_table = not (_is_recurrent(agent) or _takes_masks(agent)) and find_tables(env) is not None
    return (
        TableScorer(env, task)
        if is_table
        else RolloutScorer(make_env(task["env"], seed, attachments), task, seed)
    )


def _is_recurrent(agent: Any) -> bool:
    return hasattr(getattr(agent, "policy", None), "lstm_actor")


def _takes_masks(agent: Any) -> bool:
    return (
        hasattr(agent, "predict") and "action_masks" in inspect.signature(agent.predict).parameters
    )


class _Predictor:
    """An agent's greedy actions within one episode."""

    def __init__(self, agent: Any, env: gym.Env) -> None:
        if not hasattr(agent, "predict"):
            raise TypeError(
                f"{type(agent).__name__} needs q_values or predict() in order to be scored"
            )
        self._agent, self._masks = agent, _takes_masks(agent) and attribute(env, "action_masks")
        self._memory = {"state": None} if _is_recurrent(agent) else {}

    def __call__(self, observation: Any) -> Any:
        masks = {"action_masks": self._masks()} if self._masks else {}
        answer = self._agent.predict(observation, deterministic=True, **self._memory, **masks)
        if self._memory:
            self._memory["state"] = answer[1]
        action = answer[0] if isinstance(answer, tuple) else answer
        return action.item() if isinstance(action, np.ndarray) and action.ndim == 0 else action


def holds_from(steps: np.ndarray, holds: np.ndarray) -> int | None:
    """The first checkpoint from which a condition holds until the end."""
    failures = np.flatnonzero(~holds)
    first = failures[-1] + 1 if len(failures) else 0
    return int(steps[first]) if first < len(steps) else None
