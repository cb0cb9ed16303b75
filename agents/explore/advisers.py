"""Policies made from what has been played, which the learner may be taught if they prove better."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
import scipy

from agents.core.batches import Observations
from agents.core.env_spec import EnvSpec
from agents.core.episodes import LONGEST, Finished
from agents.core.features import Features
from agents.core.history import History
from agents.core.indices import env_part, join
from agents.core.neighbours import NearestSteps
from agents.core.observations import hash_rows
from agents.core.reader import Situations
from agents.core.transitions import Transitions

DISCOUNT = 0.99
BEST_EPISODES = 8
MAX_STEPS = 200_000  # remembered
REPEATING = 0.25  # the share of distinct observations below which each is a state of its own
_SWEEPS = 500
_MOST_PAIRS = 2**22


class Advice(NamedTuple):
    actions: np.ndarray
    is_given: np.ndarray  # false where the adviser knows nothing of the situation


class Adviser(Protocol):
    def advise(self, situations: Situations) -> Advice: ...


class _Episode(NamedTuple):
    value: float
    features: np.ndarray
    actions: np.ndarray
    returns: np.ndarray  # from each step on


class Experience:
    """What everyone has played: each step in brief, and the best episodes in full."""

    def __init__(self, spec: EnvSpec, n_envs: int) -> None:
        self.spec = spec
        self._features = Features(spec.env_observation_space)
        self._steps = History(MAX_STEPS)
        self._latest = History(LONGEST * n_envs)  # long enough to hold any episode under way
        self.best: list[_Episode] = []

    def describe(
        self, observations: Observations, states: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The features, ending in the monitor's state; a key of the state; one of its env part."""
        spec = self.spec
        of_env = self._features(spec.env_observation(observations, states))
        monitor = np.zeros(len(of_env), np.int64) + spec.monitor_states_of(observations, states)
        features = np.column_stack([of_env, monitor.astype(of_env.dtype)])
        if states is not None:
            return features, states, env_part(states, spec.factors.monitor_states)
        env_keys = hash_rows(of_env)
        return features, join(env_keys, monitor, spec.monitor_states), env_keys

    def add(self, batch: Transitions, rewards: np.ndarray, finished: list[Finished]) -> None:
        features, keys, env_keys = self.describe(batch.observations, batch.states)
        self._latest.add(slot=batch.slots, features=features, action=batch.actions, reward=rewards)
        next_keys = self.describe(batch.next_observations, batch.next_states)[1]
        choices = self.spec.actions.nearest_choices(batch.actions)
        flags = batch.first, batch.observed, batch.final, batch.terminated
        self._steps.add(
            facts=np.column_stack([keys, env_keys, next_keys, choices, *flags]),
            rewards=np.column_stack([batch.rewards, batch.monitor_rewards]),
        )
        for episode in finished:
            if len(self.best) < BEST_EPISODES or episode.value > self.best[-1].value:
                self._keep(episode)

    def _keep(self, episode: Finished) -> None:
        order = self._latest.in_order()
        rows = order[self._latest["slot"][order] == episode.slot][-episode.length :]
        returns = scipy.signal.lfilter([1], [1, -DISCOUNT], self._latest["reward"][rows[::-1]])[
            ::-1
        ]
        kept = _Episode(
            episode.value, self._latest["features"][rows], self._latest["action"][rows], returns
        )
        self.best = sorted([*self.best, kept], key=lambda one: -one.value)[:BEST_EPISODES]

    def _repeating_states(self) -> np.ndarray | None:
        """Their keys; or None if states are too many, or too seldom met again, to plan over."""
        keys, counts = np.unique(self._steps["facts"][:, 0], return_counts=True)
        repeats = self.spec.n_states or len(keys) < REPEATING * counts.sum()
        return keys if repeats and len(keys) * self.spec.actions.choices <= _MOST_PAIRS else None

    def is_deterministic(self) -> bool:
        """Whether states repeat, and each choice in each has had one outcome."""
        if self._repeating_states() is None:
            return False
        before, _, after, choices, _, observed, _, _ = self._steps["facts"].T
        order = np.lexsort((observed, choices, before))
        is_again = ~np.diff(np.array([before, choices])[:, order]).any(axis=0)
        moves_apart = np.diff(after[order]) != 0
        pays_apart = np.diff(self._steps["rewards"][order, 0]) * observed[order][:-1] != 0
        return not (is_again & (moves_apart | pays_apart)).any()

    def propose(self, to_beat: float) -> "Plan | Clone | None":
        """A new adviser; or None if no episode has returned more than `to_beat`."""
        if (keys := self._repeating_states()) is not None:
            return Plan.of(self, keys, self._steps["facts"], self._steps["rewards"])
        if not self.best or self.best[0].value <= to_beat:
            return None
        good = [one for one in self.best if one.value >= (self.best[0].value + to_beat) / 2]
        _, *columns = zip(*good, strict=True)
        return Clone(self, *map(np.concatenate, columns))

    def state_dict(self) -> dict[str, Any]:
        return {"steps": self._steps.state_dict(), "best": list(map(tuple, self.best))}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._steps.load_state_dict(state["steps"])
        self.best = [_Episode(*episode) for episode in state["best"]]


class Clone:
    """Acts as the best episodes did nearby."""

    expected_return = np.inf  # it is not known until tried

    def __init__(
        self, experience: Experience, features: np.ndarray, actions: np.ndarray, returns: np.ndarray
    ) -> None:
        self._experience = experience
        self.arrays = features, actions, returns
        self._policy = NearestSteps(features, actions, returns)

    def advise(self, situations: Situations) -> Advice:
        features = self._experience.describe(situations.observations, situations.states)[0]
        return Advice(self._policy(features), np.ones(len(features), bool))


class Plan:
    """The best policy for the states' counted outcomes, in which luck has been averaged out."""

    def __init__(
        self, experience: Experience, keys: np.ndarray, choices: np.ndarray, expected_return: float
    ) -> None:
        self._experience = experience
        self.arrays = keys, choices, expected_return
        self.expected_return = expected_return  # discounted, from the start

    @classmethod
    def of(
        cls, experience: Experience, keys: np.ndarray, facts: np.ndarray, rewards: np.ndarray
    ) -> "Plan":
        """By value iteration, over the choices that have been tried."""
        before, env_keys, after, choices, first, observed, final, terminated = facts.T
        codec = experience.spec.actions
        states, reached = _find(keys, before), _find(keys, after)
        pairs, size = states * codec.choices + choices, len(keys) * codec.choices
        env_states = np.unique(env_keys, return_inverse=True)[1]
        kinds = (
            env_states * codec.env_choices + env_part(choices, codec.monitor_choices)
        ) * 2 + final
        earned = _mean_seen(kinds, rewards[:, 0], observed) + rewards[:, 1]
        tries = np.bincount(pairs, minlength=size)
        weights = 1 / tries[pairs]
        mean_rewards = np.where(tries > 0, np.bincount(pairs, earned * weights, size), -np.inf)
        # A step that was cut short may lead to a state never acted in, which counts as staying.
        reached = np.where(reached >= 0, reached, states)
        chances = scipy.sparse.csr_array(
            (weights * (1 - terminated), (pairs, reached)), shape=(size, len(keys))
        )
        values = np.zeros(len(keys))
        for _ in range(_SWEEPS):
            q = (mean_rewards + DISCOUNT * (chances @ values)).reshape(len(keys), -1)
            values, earlier = q.max(axis=1), values
            if np.array_equal(values, earlier):
                break
        starts = values[states[first > 0]]
        return cls(
            experience, keys, q.argmax(axis=1), float(starts.mean()) if len(starts) else np.inf
        )

    def advise(self, situations: Situations) -> Advice:
        keys, choices, _ = self.arrays
        states = _find(
            keys, self._experience.describe(situations.observations, situations.states)[1]
        )
        return Advice(self._experience.spec.actions.of_choices(choices[states]), states >= 0)


def _find(ordered: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Where each key lies, or −1."""
    places = ordered.searchsorted(keys).clip(max=len(ordered) - 1)
    return np.where(ordered[places] == keys, places, -1)


def _mean_seen(kinds: np.ndarray, rewards: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """The mean reward seen in steps of each one's kind; or else the lowest, and at most 0."""
    seen = np.bincount(kinds, observed)[kinds]
    return np.where(
        seen > 0, np.bincount(kinds, rewards)[kinds] / seen.clip(1), rewards.min(initial=0)
    )
