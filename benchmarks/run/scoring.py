"""Scoring an agent's current policy: exactly where the env has tables, otherwise by rollouts."""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from agents.core.env_spec import EnvSpec, attribute, is_success, read_feedback
from agents.core.tables import find_tables
from agents.evaluation.exact import Evaluation, ExactScorer
from benchmarks.build.environments import make_env

_ROLLOUT_LIMIT = 10_000  # steps, for an env with no time limit
_EVALUATION_SEEDS = 10**9  # far from any training seed


class TableScorer:
    method = "exact"

    def __init__(self, env: gym.Env, task: Mapping[str, Any]) -> None:
        self._env, self._spec = env, EnvSpec.of(env)
        self._exact = ExactScorer(env, task["discount"], task["env"].get("worst_reward"))
        self.optimal_return: float | None = self._exact.optimal_return()
        self.policy = np.zeros(0, bool)  # (states, actions): which actions are greedy
        self._latest = Evaluation(0.0, 0.0)

    def __call__(self, agent: Any) -> Evaluation:
        values = getattr(agent, "q_values", None)
        if values is None:
            actions = [self._spec.action(_predict(agent, seen)) for seen in self._observations()]
            values = np.array(actions)
        policy = self._exact.greedy(values)
        if not np.array_equal(policy, self.policy):
            self.policy, self._latest = policy, self._exact.evaluate(policy)
        return self._latest

    def _observations(self) -> Sequence[Any]:
        space, states = self._env.observation_space, range(self._spec.n_states)
        if isinstance(space, gym.spaces.Discrete):
            return [int(space.start) + state for state in states]
        return list(map(attribute(self._env, "observation_of"), states))


class RolloutScorer:
    method = "rollouts"
    optimal_return = None
    policy = np.zeros(0, bool)

    def __init__(self, task: Mapping[str, Any], seed: int) -> None:
        self._env, self._task = make_env(task["env"], seed), task
        self._spec, self._seed = EnvSpec.of(self._env), _EVALUATION_SEEDS + seed

    def __call__(self, agent: Any) -> Evaluation:
        values, episodes = getattr(agent, "q_values", None), self._task["rollouts"]
        total, wins = 0.0, 0
        for episode in range(episodes):
            observation, info = self._env.reset(seed=None if episode else self._seed)
            for step in range(_ROLLOUT_LIMIT):
                if values is None:
                    action = _predict(agent, observation)
                else:
                    state = self._spec.state(observation, info)
                    action = int(np.argmax(values[state])) + self._spec.first_action
                observation, reward, terminated, truncated, info = self._env.step(action)
                seen = read_feedback(reward, info)
                env_reward = info.get("env_reward", seen.env_reward)
                total += self._task["discount"] ** step * (env_reward + seen.monitor_reward)
                wins += is_success(bool(terminated), env_reward)
                if terminated or truncated:
                    break
        return Evaluation(total / episodes, wins / episodes)


def make_scorer(env: gym.Env, task: Mapping[str, Any], seed: int) -> TableScorer | RolloutScorer:
    return RolloutScorer(task, seed) if find_tables(env) is None else TableScorer(env, task)


def _predict(agent: Any, observation: Any) -> Any:
    if not hasattr(agent, "predict"):
        raise TypeError(f"{type(agent).__name__} needs q_values or predict() in order to be scored")
    answer = agent.predict(observation, deterministic=True)
    action = answer[0] if isinstance(answer, tuple) else answer
    return action.item() if isinstance(action, np.ndarray) and action.ndim == 0 else action


def solving_return(optimal_return: float) -> float:
    return optimal_return - 0.05 * max(1.0, abs(optimal_return))


def holds_from(steps: np.ndarray, holds: np.ndarray) -> int | None:
    """The first checkpoint from which a condition holds until the end."""
    failures = np.flatnonzero(~holds)
    first = failures[-1] + 1 if len(failures) else 0
    return int(steps[first]) if first < len(steps) else None
