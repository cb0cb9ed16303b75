"""Scoring an agent's current policy: exactly where the env has tables, otherwise by rollouts."""

import copy
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from agents.analysis.exact import Evaluation, ExactScorer
from agents.build import is_deep
from agents.core.env_spec import EnvSpec
from agents.core.layers import attribute, layers
from agents.tabular.env_tables import find_tables
from benchmarks.build.env_pool import Pool
from benchmarks.build.environments import make_env
from benchmarks.config.sources import Attachments
from benchmarks.run import policies
from benchmarks.run.games import EnvGames, PoolGames

SHARE_LOST = 0.05  # by a policy that counts as solving its env
ROUNDING = 1e-9  # as a share of a return
_ROLLOUT_LIMIT = 10_000  # steps, for an env with no time limit
_EVALUATION_SEEDS = 10**9  # far from any training seed
_MOST_AT_ONCE = 32  # episodes that a network plays side by side
_FEWEST_RANDOM_EPISODES = 10


def solving_return(optimal: float, random: float, tolerance: str) -> float:
    """The least return that counts as solved, where `random` is that of uniform actions."""
    if tolerance == "published":
        return optimal - SHARE_LOST * max(1.0, abs(optimal))
    gain = min(abs(optimal), optimal - random)  # over doing nothing, and over doing anything
    return optimal - SHARE_LOST * gain - ROUNDING * max(abs(optimal), abs(random))


class TableScorer:
    method = "exact"

    def __init__(self, env: gym.Env, task: Mapping[str, Any]) -> None:
        self._env = env
        self._spec = EnvSpec.of(env)
        self._exact = ExactScorer(env, task["discount"], task["env"].get("worst_reward"))
        self.optimal_return = optimal = self._exact.optimal_return()
        self.target = None
        if optimal != 0 or self._exact.tables.env_reward.max() > 0:
            tolerance = task.get("tolerance", "published")
            self.target = solving_return(optimal, self.random_return(), tolerance)
        self.policy = np.zeros(0, bool)  # (states, actions): which actions are greedy
        self._latest = Evaluation(0.0, 0.0)

    def random_return(self) -> float:
        return self._exact.expected_return(np.zeros((self._spec.n_states, self._spec.n_actions)))

    def __call__(self, agent: Any) -> Evaluation:
        values = policies.q_values_of(agent)
        if values is None:
            actions = policies.policy_of(agent, [self._env], True)(self._observations(), ())
            values = np.array(list(map(self._spec.action, actions)))
        policy = self._exact.greedy(values)
        if not np.array_equal(policy, self.policy):
            self.policy = policy
            self._latest = self._exact.evaluate(policy)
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

    def __init__(
        self, games: EnvGames | PoolGames, trained_on: gym.Env, task: Mapping[str, Any], seed: int
    ) -> None:
        self._games = games
        self._trained_on = trained_on
        self._task = task
        self._seed = _EVALUATION_SEEDS + seed * max(task["rollouts"], _FEWEST_RANDOM_EPISODES)
        self.events: dict[str, float] = {}  # that the env counts, per episode of the latest policy

    def random_return(self) -> float:
        policy = policies.random_policy(copy.deepcopy(self._games.envs[0].action_space), self._seed)
        episodes = max(self._task["rollouts"], _FEWEST_RANDOM_EPISODES)
        return self._play(lambda envs: policy, episodes).expected_return

    def __call__(self, agent: Any) -> Evaluation:
        for env in self._games.envs:
            _copy_statistics(self._trained_on, env)
        is_greedy = self._task.get("evaluation") != "sampled"
        with policies.apart_from_training(agent, self._seed):
            return self._play(
                lambda envs: policies.policy_of(agent, envs, is_greedy), self._task["rollouts"]
            )

    def _play(
        self, make_policy: Callable[[list[gym.Env]], policies.Policy], episodes: int
    ) -> Evaluation:
        total, wins = 0.0, 0
        events = Counter[str]()
        games = self._games
        for first in range(0, episodes, games.size):
            games.start(self._seed + first, count := min(games.size, episodes - first))
            policy = make_policy(games.envs[:count])
            for step in range(_ROLLOUT_LIMIT):
                rewards = games.step(policy(games.observations, games.infos))
                total += self._task["discount"] ** step * float(rewards.sum())
                if games.is_over.all():
                    break
            wins += int(games.has_won.sum())
            events.update(games.events)
        self.events = {f"events: {name}": count / episodes for name, count in events.items()}
        return Evaluation(total / episodes, wins / episodes if games.knows_success else np.nan)


def _copy_statistics(trained_on: gym.Env, scored_on: gym.Env) -> None:
    """Freeze each NormalizeObservation at what it has learned in training."""
    sources, targets = (
        [layer for layer in layers(env) if "obs_rms" in vars(layer)]
        for env in (trained_on, scored_on)
    )
    for source, target in zip(sources, targets, strict=True):
        target.obs_rms = copy.deepcopy(source.obs_rms)
        target.update_running_mean = False


def make_scorer(
    env: gym.Env, agent: Any, task: Mapping[str, Any], seed: int, attachments: Attachments
) -> TableScorer | RolloutScorer:
    """A policy that samples, has a memory or heeds masks is more than a table of actions."""
    is_table = not (
        task.get("evaluation") == "sampled"
        or policies.is_recurrent(agent)
        or policies.takes_masks(agent)
    )
    if is_table and not task["env"].get("envpool") and find_tables(env) is not None:
        return TableScorer(env, task)
    at_once = min(task["rollouts"], _MOST_AT_ONCE) if is_deep(type(agent)) else 1
    if task["env"].get("envpool"):
        games = PoolGames(Pool(task["env"], at_once, seed), make_env(task["env"], seed))
        return RolloutScorer(games, env, task, seed)
    envs = [make_env(task["env"], seed, attachments) for _ in range(at_once)]
    return RolloutScorer(EnvGames(envs), env, task, seed)


def holds_from(steps: np.ndarray, holds: np.ndarray) -> int | None:
    """The first checkpoint from which a condition holds until the end."""
    failures = np.flatnonzero(~holds)
    first = failures[-1] + 1 if len(failures) else 0
    return int(steps[first]) if first < len(steps) else None
